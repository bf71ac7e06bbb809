"""Lines in plan, with distances along them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from rail_det.geometry.frames import unit


def lengths_along(xy: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(xy, axis=0).T))])


def bridge(
    start: np.ndarray, leaving: np.ndarray, end: np.ndarray, arriving: np.ndarray, step: float
) -> np.ndarray:
    """Places about ``step`` apart between two others, on the cubic that has these unit directions at its ends."""
    chord = end - start
    span = np.hypot(*chord[:2])
    t = np.linspace(0, 1, max(2, round(span / step) + 1))[1:-1, None]
    return (
        start + chord * t + t * (1 - t) * ((1 - t) * (leaving * span - chord) - t * (arriving * span - chord))
    )


class Polyline:
    """``stations`` label the vertices in rising order; by default they are the lengths along the line."""

    def __init__(self, xy: np.ndarray, stations: np.ndarray | None = None) -> None:
        moves = np.concatenate([[True], np.diff(lengths_along(xy)) > 1e-6])
        self.xy = np.asarray(xy[moves], float)
        self.stations = lengths_along(self.xy) if stations is None else np.asarray(stations[moves], float)
        self.start, self.end = float(self.stations[0]), float(self.stations[-1])
        self.length = self.end - self.start

    def at(self, stations: ArrayLike) -> np.ndarray:
        """Positions on the line, which goes straight on beyond its ends."""
        stations = np.asarray(stations, float)
        i = np.clip(np.searchsorted(self.stations, stations) - 1, 0, len(self.xy) - 2)
        share = (stations - self.stations[i]) / (self.stations[i + 1] - self.stations[i])
        return self.xy[i] + share[..., None] * (self.xy[i + 1] - self.xy[i])

    def direction(self, stations: ArrayLike, reach: float = 5.0) -> np.ndarray:
        """Unit vectors along the line, averaged over ``reach`` either way."""
        chord = self.at(np.asarray(stations) + reach) - self.at(np.asarray(stations) - reach)
        return chord / np.linalg.norm(chord, axis=-1, keepdims=True)

    def between(self, start: float, end: float) -> np.ndarray:
        first, last = np.searchsorted(self.stations, [start + 1e-3, end - 1e-3])
        return np.vstack([self.at(start), self.xy[first:last], self.at(end)])

    def steps(self, spacing: float) -> np.ndarray:
        """Evenly spaced stations from end to end."""
        return np.linspace(self.start, self.end, max(2, int(np.ceil(self.length / spacing)) + 1))

    def reversed(self) -> "Polyline":
        return Polyline(self.xy[::-1], self.start + self.end - self.stations[::-1])

    def simplified(self, tolerance: float) -> "Polyline":
        """With fewer vertices, which keep their stations."""
        line = shapely.linestrings(np.column_stack([self.xy, self.stations]))
        rows = shapely.get_coordinates(shapely.simplify(line, tolerance), include_z=True)
        return Polyline(rows[:, :2], rows[:, 2])

    @cached_property
    def _index(self) -> "Polylines":
        return Polylines([self])

    def locate(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's station, its offset to the left, and its distance from the line."""
        found = self._index.nearest(xy)
        return found.station, found.offset, found.distance


class Nearest(NamedTuple):
    """For each place. Beyond a line's ends, station and offset follow its straight continuation."""

    which: np.ndarray  # the index of the nearest line
    station: np.ndarray
    offset: np.ndarray  # to the left
    distance: np.ndarray  # to the line itself
    ahead: np.ndarray  # (n, 2): the line's direction there

    @property
    def beyond(self) -> np.ndarray:
        """How far each place lies beyond the line's end."""
        return np.sqrt(np.maximum(self.distance**2 - self.offset**2, 0))


class Polylines:
    """Several lines in one spatial index."""

    def __init__(self, lines: Sequence[Polyline]) -> None:
        self._xy, self._stations = (
            np.vstack([line.xy for line in lines]),
            np.concatenate([line.stations for line in lines]),
        )
        # The entry after the last belongs to no line, and also serves as the one before the first.
        self._owner = np.pad(
            np.repeat(np.arange(len(lines)), [len(line.xy) for line in lines]), (0, 1), constant_values=-1
        )
        self._first = np.flatnonzero(self._owner[:-1] == self._owner[1:])
        self._tree = shapely.STRtree(shapely.linestrings(self._xy[self._first[:, None] + [0, 1]]))

    def within(self, xy: np.ndarray, reach: float) -> np.ndarray:
        """The indices of the lines that come this near one place."""
        return np.unique(self._owner[self._first[self._tree.query(shapely.Point(xy), "dwithin", reach)]])

    def nearest(self, xy: np.ndarray) -> Nearest:
        (_, segment), distance = self._tree.query_nearest(
            shapely.points(xy), all_matches=False, return_distance=True
        )
        i, owner, stations = self._first[segment], self._owner, self._stations
        step, relative = self._xy[i + 1] - self._xy[i], xy - self._xy[i]
        share = (relative * step).sum(axis=1) / (step**2).sum(axis=1)
        share = np.clip(
            share,
            np.where(owner[i - 1] == owner[i], 0, -np.inf),
            np.where(owner[i + 2] == owner[i], 1, np.inf),
        )
        left = step[:, 0] * relative[:, 1] - step[:, 1] * relative[:, 0]
        offset = np.copysign(np.hypot(*(relative - share[:, None] * step).T), left)
        return Nearest(
            owner[i], stations[i] + share * (stations[i + 1] - stations[i]), offset, distance, unit(step)
        )


def runs_of(flags: np.ndarray) -> np.ndarray:
    """The first index and the index after the last of each run of true values, as rows."""
    return np.flatnonzero(np.diff(np.concatenate([[0], flags.astype(np.int8), [0]]))).reshape(-1, 2)
