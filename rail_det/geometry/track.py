"""A track: its centre line in three dimensions, with its gauge and cant."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rail_det.geometry.polyline import Polyline, lengths_along


@dataclass(frozen=True)
class Track:
    """Rows about a metre apart, in order along it. Lengths are metres, in the metric frame."""

    xyz: np.ndarray  # (n, 3): midway between the rails' heads, at the mean height of their tops
    gauge: np.ndarray  # between the heads' inner faces
    cant: np.ndarray  # the left rail's top minus the right's
    points: np.ndarray  # on both heads, for each metre; 0 where the line is carried across unseen rails

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: slice | np.ndarray) -> "Track":
        return Track(self.xyz[rows], self.gauge[rows], self.cant[rows], self.points[rows])

    @property
    def measured(self) -> np.ndarray:
        return self.points > 0

    @cached_property
    def line(self) -> Polyline:
        return Polyline(self.xyz[:, :2])

    def reversed(self) -> "Track":
        return replace(self[::-1], cant=-self.cant[::-1])

    @staticmethod
    def joined(parts: "list[Track]") -> "Track":
        names = ("xyz", "gauge", "cant", "points")
        return Track(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def by_metre(self) -> "Track":
        """With its rows exactly a metre apart in plan."""
        along = lengths_along(self.xyz[:, :2])
        even = np.arange(0, along[-1] + 1e-6)
        x, y, z, gauge, cant = (
            np.interp(even, along, column) for column in (*self.xyz.T, self.gauge, self.cant)
        )
        nearest = np.rint(np.interp(even, along, np.arange(len(along)))).astype(int)
        return Track(np.column_stack([x, y, z]), gauge, cant, self.points[nearest])
