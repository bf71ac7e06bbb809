"""The linear reference: the one definition of chainage and offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rail_det.geometry.polyline import Polyline

SAME_ROUTE_M = 8.0  # two lines this near each other are one route, as the tracks of a double line are


class Located(NamedTuple):
    """One value for each place. Lengths are metres."""

    line: np.ndarray  # the index of the line that it is counted on
    chainage: np.ndarray
    offset: np.ndarray  # to the left of rising chainage
    distance: np.ndarray  # to the line itself, and not to its continuation beyond an end


@dataclass(frozen=True)
class LinearReference:
    """Lines in the metric frame, whose stations are the chainage. The first is the main line."""

    lines: Sequence[Polyline]

    def locate(self, xy: np.ndarray) -> Located:
        """Places shaped (n, 2), each on its nearest line. Where another line laps over it, the main line wins."""
        found = np.array([line.locate(xy) for line in self.lines])
        handicap = SAME_ROUTE_M * (np.arange(len(self.lines)) > 0)
        nearest = (found[:, 2] + handicap[:, None]).argmin(axis=0)
        return Located(nearest, *found[nearest, :, np.arange(len(xy))].T)

    def starting_at(self, chainage: float) -> "LinearReference":
        return LinearReference([Polyline(line.xy, line.stations + chainage) for line in self.lines])

    def to_json(self) -> list[list[list[float]]]:
        """For each line, rows of x, y and chainage."""
        return [np.column_stack([line.xy, line.stations]).round(6).tolist() for line in self.lines]

    @staticmethod
    def from_json(lines: list[list[list[float]]]) -> "LinearReference":
        return LinearReference([Polyline(rows[:, :2], rows[:, 2]) for rows in map(np.array, lines)])
