"""The linear reference: the one definition of chainage and offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rail_det.geometry.polyline import Polyline

SAME_ROUTE_M = 8.0  # two lines this near each other are one route, as the tracks of a double line are
_PAST_END_M = 0.5  # this far beyond the end of a line still counts as on it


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
    ends: bool = (
        False  # whether chainage and offset are NaN beyond the lines' ends, and do not go straight on
    )

    def locate(self, xy: np.ndarray) -> Located:
        """Places shaped (n, 2), each on its nearest line. Where another line laps over it, the main line wins."""
        found = np.array([line.locate(xy) for line in self.lines])
        handicap = SAME_ROUTE_M * (np.arange(len(self.lines)) > 0)
        nearest = (found[:, 2] + handicap[:, None]).argmin(axis=0)
        chainage, offset, distance = found[nearest, :, np.arange(len(xy))].T
        if self.ends:
            start, end = np.array([(line.start, line.end) for line in self.lines])[nearest].T
            beyond = (chainage < start - _PAST_END_M) | (chainage > end + _PAST_END_M)
            chainage, offset = np.where(beyond, np.nan, [chainage, offset])
        return Located(nearest, chainage, offset, distance)

    def starting_at(self, chainage: float) -> "LinearReference":
        return LinearReference(
            [Polyline(line.xy, line.stations + chainage) for line in self.lines], self.ends
        )

    def to_json(self) -> dict[str, Any]:
        """Each line is rows of x, y and chainage."""
        lines = [np.column_stack([line.xy, line.stations]).round(6).tolist() for line in self.lines]
        return {"lines": lines, "ends": self.ends}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "LinearReference":
        lines = [Polyline(rows[:, :2], rows[:, 2]) for rows in map(np.array, stored["lines"])]
        return LinearReference(lines, stored.get("ends", False))
