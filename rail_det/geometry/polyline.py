"""A line in plan, with distances along it."""

from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike


def lengths_along(xy: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(xy, axis=0).T))])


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

    @cached_property
    def _segments(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.linestrings(np.stack([self.xy[:-1], self.xy[1:]], axis=1)))

    def locate(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's station, its offset to the left, and its distance from the line.

        Beyond the ends, station and offset follow the line's straight continuation; the distance does not.
        """
        (_, i), distance = self._segments.query_nearest(
            shapely.points(xy), all_matches=False, return_distance=True
        )
        step, relative = self.xy[i + 1] - self.xy[i], xy - self.xy[i]
        share = (relative * step).sum(axis=1) / (step**2).sum(axis=1)
        share = np.clip(share, np.where(i == 0, -np.inf, 0), np.where(i == len(self.xy) - 2, np.inf, 1))
        left = step[:, 0] * relative[:, 1] - step[:, 1] * relative[:, 0]
        offset = np.copysign(np.hypot(*(relative - share[:, None] * step).T), left)
        return self.stations[i] + share * (self.stations[i + 1] - self.stations[i]), offset, distance


def runs_of(flags: np.ndarray) -> np.ndarray:
    """The first index and the index after the last of each run of true values, as rows."""
    return np.flatnonzero(np.diff(np.concatenate([[0], flags.astype(np.int8), [0]]))).reshape(-1, 2)
