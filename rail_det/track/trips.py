"""From a raw log to trips: stretches that the train drove one way without a break.

A log's clock may be in any unit, so time is counted in rows of its usual interval.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from rail_det.formats.dataset import TripFigures
from rail_det.geometry.frames import unit
from rail_det.geometry.polyline import Polyline, bridge, lengths_along
from rail_det.track.jumps import sound_stretches

_STRIDE_M = 5.0  # between the positions kept, which is what removes standstills
_SHORTEST_M = 25.0  # less than this between two reversals is wander, not travel
_RESUME_WITHIN_M = 60.0  # a part that starts this near the end of the last, the same way, continues it
_RESUME_COSINE = 0.5  # of the angle between the two
_RESUME_AHEAD_M = 2.0
_HEADING_STRIDES = 5  # over which the direction at an end or a gap is taken
_GAP_M, _GAP_STRIDES = 30.0, 3  # a step longer than both, in usual strides, is a gap in the log
_GUESSED_FROM_M = 150.0  # a curve across a longer gap may leave the track
_SAMPLE_M, _SMOOTHING_M = 4.0, 8.0
_UNTIMED_END_M = 50.0  # in which the train may stand before it turns back
_ODOMETER_TOLERANCE = 0.1  # of a trip's length; an odometer further off does not count metres
_MOST_RESTARTS_SHARE = 0.05  # of the rows; a clock that steps back more often is only shuffled
_INTERLEAVED_ROWS = 3  # sorting by a clock that restarts leaves fewer rows than this together


@dataclass(frozen=True)
class Trip:
    line: Polyline
    odometer: np.ndarray | None = None  # at the line's vertices
    guessed: tuple[np.ndarray, ...] = ()  # long stretches that were bridged across a gap in the log
    time: np.ndarray | None = None  # at the line's vertices

    def figures(self) -> TripFigures:
        """Its length and duration. The ends are timed by the rest, as a wait before turning back is no part of it."""
        line, share = self.line, min(0.25, _UNTIMED_END_M / self.line.length)
        inner = line.start + line.length * np.array([share, 1 - share])
        seconds = (
            np.nan
            if self.time is None
            else np.ptp(np.interp(inner, line.stations, self.time)) / (1 - 2 * share)
        )
        return {
            "metres": round(self.by_odometer().length, 1),
            "seconds": round(seconds, 1) if np.isfinite(seconds) else None,
        }

    def by_odometer(self) -> Polyline:
        """The line with the odometer's distances, if it has one that counts metres."""
        if self.odometer is None or not np.isfinite(self.odometer).all():
            return self.line
        stations = np.abs(self.odometer - self.odometer[0])
        sound = (np.diff(stations) > 0).all() and abs(
            stations[-1] / self.line.length - 1
        ) < _ODOMETER_TOLERANCE
        return Polyline(self.line.xy, stations) if sound else self.line


def _ticks(time: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows' order, and their times in usual intervals. Rows that share a coarse stamp are spread_m out."""
    rows = np.arange(count)
    if time is None or np.isfinite(time).sum() < 2:
        return rows, rows.astype(float)
    time = np.interp(rows, rows[np.isfinite(time)], time[np.isfinite(time)])
    backwards = (np.diff(time) < 0).sum() > (np.diff(time) > 0).sum()
    order = (
        rows[::-1][np.argsort(time[::-1], kind="stable")] if backwards else np.argsort(time, kind="stable")
    )
    stamps, first = np.unique(time[order], return_index=True)
    # A clock that starts again, as in logs joined end to end, cannot order the rows.
    restarts = (
        not backwards
        and 0 < (np.diff(time) < 0).sum() < _MOST_RESTARTS_SHARE * count
        and _mean_run(order) < _INTERLEAVED_ROWS
    )
    if len(stamps) < 3 or restarts:
        return rows, rows.astype(float)
    interval = np.median(np.diff(stamps) / np.diff(first))
    return order, np.interp(
        rows,
        [*first, count],
        [*(stamps - stamps[0]) / interval, (stamps[-1] - stamps[0]) / interval + count - first[-1]],
    )


def _mean_run(order: np.ndarray) -> float:
    """How many rows, on average, stay next to each other in a new order."""
    return len(order) / (1 + (np.diff(order) != 1).sum())


def _strides(rows: np.ndarray) -> np.ndarray:
    """Rows that are each a stride from the one before, and the last."""
    moved = np.unique(np.floor(lengths_along(rows[:, :2])), return_index=True)[1]
    kept, (x0, y0) = [0], rows[0, :2]
    for index, (x, y) in zip(moved.tolist(), rows[moved, :2].tolist(), strict=True):
        if (x - x0) ** 2 + (y - y0) ** 2 >= _STRIDE_M**2:
            kept.append(index)
            x0, y0 = x, y
    return rows[[*(kept[:-1] or kept), len(rows) - 1]]


def _one_way(rows: np.ndarray) -> list[np.ndarray]:
    """Split where the train reverses, but not where a standing receiver wanders."""
    steps = unit(np.diff(rows[:, :2], axis=0))
    turns = np.flatnonzero((steps[:-1] * steps[1:]).sum(axis=1) < 0) + 1
    parts = [rows[a : b + 1] for a, b in pairwise([0, *turns, len(rows) - 1])]
    long = [part for part in parts if lengths_along(part[:, :2])[-1] >= _SHORTEST_M]
    trips: list[np.ndarray] = []
    for part in long or parts[:1]:
        if trips:
            end, ahead = (
                trips[-1][-1, :2],
                unit(trips[-1][-1, :2] - trips[-1][-min(_HEADING_STRIDES + 1, len(trips[-1])), :2]),
            )
            if (
                ahead @ unit(part[min(_HEADING_STRIDES, len(part) - 1), :2] - part[0, :2]) > _RESUME_COSINE
                and np.hypot(*(part[0, :2] - end)) < _RESUME_WITHIN_M
            ):
                beyond = np.maximum.accumulate((part[:, :2] - end) @ ahead > _RESUME_AHEAD_M)
                trips[-1] = np.vstack([trips[-1], part[beyond]])
                continue
        trips.append(part)
    return trips


def reverses(xy: np.ndarray) -> bool:
    """Whether a line, shaped (n, 2), turns back on itself anywhere. No designed line does."""
    steps = np.diff(xy, axis=0)
    steps = steps[steps.any(axis=1)]
    return bool(((steps[:-1] * steps[1:]).sum(axis=1) < 0).any())


def smooth(rows: np.ndarray, spread_m: float) -> np.ndarray:
    """Rows every few metres, without the noise and without cutting the curves. The first two columns are xy."""
    along = lengths_along(rows[:, :2])
    stations = np.linspace(0, along[-1], max(2, round(along[-1] / _SAMPLE_M) + 1))
    even = np.column_stack([np.interp(stations, along, column) for column in rows.T])
    pad = int(2 * spread_m)
    padded = np.pad(even, ((pad, pad), (0, 0)), "reflect", reflect_type="odd")
    once = ndimage.gaussian_filter1d(padded, spread_m / _SAMPLE_M, axis=0)
    return (2 * once - ndimage.gaussian_filter1d(once, spread_m / _SAMPLE_M, axis=0))[pad:-pad]


def _bridged(rows: np.ndarray) -> Trip:
    """Fill each gap with the curve that leaves and arrives as the train did."""
    steps, parts, guessed, done = np.diff(rows[:, :2], axis=0), [], [], 0
    spans = np.hypot(*steps.T)
    for gap in np.flatnonzero(spans > max(_GAP_M, _GAP_STRIDES * np.median(spans))):
        sides = (
            steps[max(0, gap - _HEADING_STRIDES) : max(gap, 1)],
            steps[min(gap + 1, len(steps) - 1) : gap + 1 + _HEADING_STRIDES],
        )
        leaving, arriving = (unit(np.median(unit(side), axis=0)) for side in sides)
        xy = bridge(rows[gap, :2], leaving, rows[gap + 1, :2], arriving, _STRIDE_M)
        curve = np.column_stack([xy, np.linspace(rows[gap, 2:], rows[gap + 1, 2:], len(xy) + 2)[1:-1]])
        parts += [rows[done : gap + 1], curve]
        done = gap + 1
        guessed += [curve[:, :2]] * bool(spans[gap] > _GUESSED_FROM_M)
    rows = smooth(np.vstack([*parts, rows[done:]]), _SMOOTHING_M)
    return Trip(Polyline(rows[:, :2]), rows[:, 2], tuple(guessed), rows[:, 3])


def split_trips(
    xy: np.ndarray, time: np.ndarray | None = None, odometer: np.ndarray | None = None
) -> list[Trip]:
    """The trips in a log, in the order that they were driven. ``xy`` is (n, 2), in the metric frame."""
    order, ticks = _ticks(time, len(xy))
    rows = np.column_stack(
        [xy, *(np.full(len(xy), np.nan) if column is None else column for column in (odometer, time))]
    )[order]
    trips = []
    for stretches in sound_stretches(rows[:, :2], ticks, timed=time is not None):
        driven = _strides(np.vstack([rows[stretch] for stretch in stretches]))
        trips += [_bridged(part) for part in _one_way(driven) if lengths_along(part[:, :2])[-1] >= _STRIDE_M]
    return trips
