"""A track's canted frame: metres along its rows, left in the plane of the rails' tops, and up from that plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rail_det.geometry.frames import unit


@dataclass(frozen=True)
class CantedFrame:
    """Rows a metre apart. Cross-sections are upright, as even a steep grade tilts them by little."""

    xyz: np.ndarray  # (n, 3): the centre line, in the metric frame
    roll: np.ndarray  # radians, positive with the left rail high

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: slice) -> "CantedFrame":
        return CantedFrame(self.xyz[rows], self.roll[rows])

    @cached_property
    def ahead(self) -> np.ndarray:
        """Unit vectors in plan, shaped (n, 2)."""
        return unit(np.gradient(self.xyz[:, :2], axis=0))

    @cached_property
    def unrolled(self) -> np.ndarray:
        """For each row, what to add to an offset in plan so that a straight line's offsets rise evenly."""
        heading = np.unwrap(np.arctan2(*np.diff(self.xyz[:, :2], axis=0).T[::-1]))
        return np.concatenate([[0], np.cumsum(heading - heading[0])])

    def at(self, values: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Between the values for each row."""
        return np.interp(along, np.arange(len(self)), values)

    def in_plan(self, xy: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Along the track and to its left, for places (n, 2) within some metres of the rows ``near``."""
        for _ in range(2):
            rows = np.rint(near).astype(np.intp).clip(0, len(self) - 1)
            x, y = (xy[:, axis] - self.xyz[:, axis].take(rows) for axis in range(2))
            cos, sin = (self.ahead[:, axis].take(rows) for axis in range(2))
            near = rows + x * cos + y * sin
        return near, y * cos - x * sin

    def canted(self, along: np.ndarray, aside: np.ndarray, rise: np.ndarray) -> np.ndarray:
        """Shaped (n, 3), from level and plumb distances from the centre line."""
        roll = self.at(self.roll, along)
        cos, sin = np.cos(roll), np.sin(roll)
        return np.column_stack([along, aside * cos + rise * sin, rise * cos - aside * sin])

    def plumb(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The level and plumb distances from the centre line, of places (n, 3) in this frame."""
        along, left, up = places.T
        roll = self.at(self.roll, along)
        return left * np.cos(roll) - up * np.sin(roll), left * np.sin(roll) + up * np.cos(roll)

    def from_map(self, xyz: np.ndarray, near: np.ndarray) -> np.ndarray:
        along, aside = self.in_plan(xyz[:, :2], near)
        return self.canted(along, aside, xyz[:, 2] - self.at(self.xyz[:, 2], along))

    def to_map(self, places: np.ndarray) -> np.ndarray:
        (aside, rise), along = self.plumb(places), places[:, 0]
        x, y, z, cos, sin = (self.at(column, along) for column in (*self.xyz.T, *self.ahead.T))
        return np.column_stack([x - aside * sin, y + aside * cos, z + rise])
