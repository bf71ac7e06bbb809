"""The linear reference: the one definition of line, chainage, offset, track and track distance."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rail_det.geometry.polyline import Polyline, Polylines

SAME_ROUTE_M = 8.0  # two lines this near each other are one route, as the tracks of a double line are
_PAST_END_M = 0.5  # this far beyond the end of a line still counts as on it
_PAST_TRACK_END_M = 5.0  # and of a track, whose last metres in a scan seldom show
NO_TRACK = 0


class Located(NamedTuple):
    """One value for each place. Lengths are metres."""

    line: np.ndarray  # the index of the line that it is counted on
    chainage: np.ndarray
    offset: np.ndarray  # to the left of rising chainage
    distance: np.ndarray  # to the line itself, and not to its continuation beyond an end
    track: np.ndarray  # the nearest one's number; NaN, as is its distance, where no rails were measured
    track_distance: np.ndarray


def _rows(course: Polyline) -> list[list[float]]:
    return np.column_stack([course.xy, course.stations]).round(6).tolist()


def _course(rows: list[list[float]]) -> Polyline:
    return Polyline(np.array(rows)[:, :2], np.array(rows)[:, 2])


@dataclass(frozen=True)
class Line:
    """A stretch with one chainage, which rises along its course."""

    course: Polyline
    # Rows of a station and its chainage, with a straight line between each two. Without any, the two are the same.
    ties: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    ends: bool = False  # whether chainage and offset are NaN beyond its ends, and do not go straight on

    def chainage(self, stations: np.ndarray) -> np.ndarray:
        if not len(self.ties):
            return stations
        return stations + np.interp(stations, self.ties[:, 0], self.ties[:, 1] - self.ties[:, 0])

    def reaches(self, stations: np.ndarray) -> np.ndarray:
        inside = (stations >= self.course.start - _PAST_END_M) & (stations <= self.course.end + _PAST_END_M)
        return inside | (not self.ends)

    def locate(self, xy: np.ndarray) -> np.ndarray:
        """Rows of chainage, offset and distance."""
        station, offset, distance = self.course.locate(xy)
        return np.array(
            [*np.where(self.reaches(station), [self.chainage(station), offset], np.nan), distance]
        )

    def shifted(self, metres: float) -> "Line":
        """With so much more chainage everywhere."""
        return replace(
            self, course=Polyline(self.course.xy, self.course.stations + metres), ties=self.ties + metres
        )


@dataclass(frozen=True)
class Guide:
    """A stretch of track, or of line without rails. What lies nearest to it is counted on its line."""

    course: Polyline
    line: int  # an index
    track: int = NO_TRACK


@dataclass(frozen=True)
class LinearReference:
    """All in the metric frame. The first line is the main one."""

    lines: Sequence[Line]
    guides: Sequence[Guide] = ()

    @staticmethod
    def along(courses: Sequence[Polyline]) -> "LinearReference":
        return LinearReference([Line(course) for course in courses])

    @cached_property
    def _guides(self) -> Polylines:
        return Polylines([guide.course for guide in self.guides])

    def _line_and_track(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if not self.guides:  # the nearest line then; where another laps over the main one, that wins
            apart = [line.course.locate(xy)[2] + SAME_ROUTE_M * (n > 0) for n, line in enumerate(self.lines)]
            return np.argmin(apart, axis=0), np.full(len(xy), np.nan), np.full(len(xy), np.nan)
        near = self._guides.nearest(xy)
        line, track = np.array([(guide.line, guide.track) for guide in self.guides])[near.which].T
        known = (track != NO_TRACK) & (near.beyond < _PAST_TRACK_END_M)
        return line, np.where(known, track, np.nan), np.where(known, np.abs(near.offset), np.nan)

    def locate(self, xy: np.ndarray) -> Located:
        """Places shaped (n, 2), each on the line of its nearest track."""
        (line, track, track_distance), along = self._line_and_track(xy), np.empty((3, len(xy)))
        for n in np.unique(line):
            along[:, line == n] = self.lines[n].locate(xy[line == n])
        return Located(line, along[0], along[1], along[2], track, track_distance)

    def to_json(self) -> dict[str, Any]:
        """A course is rows of x, y and station."""
        return {
            "lines": [
                {"course": _rows(one.course), "ties": one.ties.tolist(), "ends": one.ends}
                for one in self.lines
            ],
            "guides": [
                {"course": _rows(one.course), "line": one.line, "track": one.track} for one in self.guides
            ],
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "LinearReference":
        return LinearReference(
            [
                Line(_course(one["course"]), np.reshape(one["ties"], (-1, 2)), one["ends"])
                for one in stored["lines"]
            ],
            [Guide(_course(one["course"]), one["line"], one["track"]) for one in stored["guides"]],
        )
