"""From a raw log to trips: stretches that the train drove one way without a break.

A log's clock may be in any unit, so time is counted in rows of its usual interval.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from rail_det.geometry.polyline import Polyline, lengths_along

_LONGEST_BRIDGE = 2000.0  # a longer gap in the positions ends the trip
_STRIDE = 5.0  # between the positions kept, which is what removes standstills
_SHORTEST = 25.0  # less than this between two reversals is wander, not travel
_LOOK_BACK = 300


@dataclass(frozen=True)
class Trip:
    line: Polyline
    odometer: np.ndarray | None = None  # at the line's vertices
    guessed: tuple[np.ndarray, ...] = ()  # long stretches that were bridged across a gap in the log
    time: np.ndarray | None = None  # at the line's vertices

    def figures(self) -> dict[str, float | None]:
        """Its length and duration. The ends are timed by the rest, as a wait before turning back is no part of it."""
        line, share = self.line, min(0.25, 50 / self.line.length)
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
        sound = (np.diff(stations) > 0).all() and abs(stations[-1] / self.line.length - 1) < 0.1
        return Polyline(self.line.xy, stations) if sound else self.line


def _ticks(time: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows' order, and their times in usual intervals. Rows that share a coarse stamp are spread out."""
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
    restarts = not backwards and 0 < (np.diff(time) < 0).sum() < 0.05 * count and _mean_run(order) < 3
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


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _sound_stretches(xy: np.ndarray, ticks: np.ndarray, timed: bool) -> list[list[slice]]:
    """Cut the log where it jumps, and keep the most rows that a train can have driven, trip by trip.

    A receiver can stay 200 m off for a minute, so the rows next to a jump do not show which side is right.
    """
    steps, waits = np.diff(xy, axis=0), np.maximum(np.diff(ticks), 1e-6)
    usual = ndimage.median_filter(steps / waits[:, None], (9, 1), mode="mirror")
    speed = np.hypot(*usual.T)
    jumps = np.hypot(*(steps - usual * waits[:, None]).T) > 4 + 0.5 * speed * np.minimum(waits, 2)
    if len(xy) < 10 or jumps.mean() > 0.35:  # too sparse or uneven to judge: a line drawn by hand
        return [[slice(0, len(xy))]]
    first = np.concatenate([[0], np.flatnonzero(jumps | (waits > 5)) + 1])
    last = np.append(first[1:], len(xy)) - 1
    # Rows that are off still move in step with the train, so all of them help to give its heading.
    entering, leaving = (_unit(usual[np.clip(rows, 0, len(usual) - 1)]) for rows in (first, last - 1))
    fastest = np.maximum(ndimage.maximum_filter1d(speed, 25), 0.3 * np.percentile(speed, 95))
    rows = (last - first + 1).astype(float)
    best, before, joined = rows.copy(), np.full(len(first), -1), np.zeros(len(first), bool)
    for j in range(1, len(first)):
        i = np.arange(max(0, j - _LOOK_BACK), j)
        chord, wait = xy[first[j]] - xy[last[i]], ticks[first[j]] - ticks[last[i]]
        span = np.hypot(*chord.T)
        # On an arc, the chord runs midway between the directions at its ends.
        axis = _unit(leaving[i] + entering[j] * np.where(leaving[i] @ entering[j] < 0, -1, 1)[:, None])
        aside = np.abs(chord[:, 0] * axis[:, 1] - chord[:, 1] * axis[:, 0])
        in_reach = (
            span < 15 + 2 * wait * np.maximum(fastest[last[i]], fastest[first[j] - 1]) if timed else True
        )
        drivable = (aside < 10 + 0.07 * span) & in_reach
        pause = ticks[first[j]] - ticks[first[j] - 1] > 25
        fresh_start = np.where((pause & (i == j - 1)) | (span > 1000), np.minimum(20, rows[j] / 2 + 4), 300)
        gains = best[i] - np.where(drivable, 1.5 + aside / 3 * (span < 100), fresh_start)
        k = gains.argmax()
        if gains[k] > 0:
            best[j], before[j], joined[j] = (
                rows[j] + gains[k],
                i[k],
                drivable[k] and span[k] < _LONGEST_BRIDGE,
            )
    trips: list[list[slice]] = [[]]
    j = int(best.argmax())
    while j >= 0:
        trips[0].insert(0, slice(first[j], last[j] + 1))
        if not joined[j]:
            trips.insert(0, [])
        j = before[j]
    return trips[1:]


def _strides(rows: np.ndarray) -> np.ndarray:
    """Rows that are each a stride from the one before, and the last."""
    moved = np.unique(np.floor(lengths_along(rows[:, :2])), return_index=True)[1]
    kept, (x0, y0) = [0], rows[0, :2]
    for index, (x, y) in zip(moved.tolist(), rows[moved, :2].tolist(), strict=True):
        if (x - x0) ** 2 + (y - y0) ** 2 >= _STRIDE**2:
            kept.append(index)
            x0, y0 = x, y
    return rows[[*(kept[:-1] or kept), len(rows) - 1]]


def _one_way(rows: np.ndarray) -> list[np.ndarray]:
    """Split where the train reverses, but not where a standing receiver wanders."""
    steps = _unit(np.diff(rows[:, :2], axis=0))
    turns = np.flatnonzero((steps[:-1] * steps[1:]).sum(axis=1) < 0) + 1
    parts = [rows[a : b + 1] for a, b in pairwise([0, *turns, len(rows) - 1])]
    long = [part for part in parts if lengths_along(part[:, :2])[-1] >= _SHORTEST]
    trips: list[np.ndarray] = []
    for part in long or parts[:1]:
        if trips:
            end, ahead = trips[-1][-1, :2], _unit(trips[-1][-1, :2] - trips[-1][-min(6, len(trips[-1])), :2])
            if (
                ahead @ _unit(part[min(5, len(part) - 1), :2] - part[0, :2]) > 0.5
                and np.hypot(*(part[0, :2] - end)) < 60
            ):
                beyond = np.maximum.accumulate((part[:, :2] - end) @ ahead > 2)
                trips[-1] = np.vstack([trips[-1], part[beyond]])
                continue
        trips.append(part)
    return trips


def smooth(rows: np.ndarray, spread: float) -> np.ndarray:
    """Rows every few metres, without the noise and without cutting the curves. The first two columns are xy."""
    along = lengths_along(rows[:, :2])
    stations = np.linspace(0, along[-1], max(2, round(along[-1] / 4) + 1))
    even = np.column_stack([np.interp(stations, along, column) for column in rows.T])
    pad = int(2 * spread)
    padded = np.pad(even, ((pad, pad), (0, 0)), "reflect", reflect_type="odd")
    once = ndimage.gaussian_filter1d(padded, spread / 4, axis=0)
    return (2 * once - ndimage.gaussian_filter1d(once, spread / 4, axis=0))[pad:-pad]


def _bridged(rows: np.ndarray) -> Trip:
    """Fill each gap with the curve that leaves and arrives as the train did."""
    steps, parts, guessed, done = np.diff(rows[:, :2], axis=0), [], [], 0
    spans = np.hypot(*steps.T)
    for gap in np.flatnonzero(spans > max(30, 3 * np.median(spans))):
        sides = steps[max(0, gap - 5) : max(gap, 1)], steps[min(gap + 1, len(steps) - 1) : gap + 6]
        leaving, arriving = (_unit(np.median(_unit(side), axis=0)) * spans[gap] for side in sides)
        t = np.linspace(0, 1, int(spans[gap] / _STRIDE))[1:-1, None]
        curve = rows[gap] + (rows[gap + 1] - rows[gap]) * t
        chord = rows[gap + 1, :2] - rows[gap, :2]
        curve[:, :2] += t * (1 - t) * ((1 - t) * (leaving - chord) - t * (arriving - chord))
        parts += [rows[done : gap + 1], curve]
        done = gap + 1
        guessed += [curve[:, :2]] * bool(spans[gap] > 150)
    rows = smooth(np.vstack([*parts, rows[done:]]), 8)
    return Trip(Polyline(rows[:, :2]), rows[:, 2], tuple(guessed), rows[:, 3])


def split_trips(
    xy: np.ndarray, time: np.ndarray | None = None, odometer: np.ndarray | None = None
) -> list[Trip]:
    """The trips in a log, in the order that they were driven."""
    order, ticks = _ticks(time, len(xy))
    rows = np.column_stack(
        [xy, *(np.full(len(xy), np.nan) if column is None else column for column in (odometer, time))]
    )[order]
    trips = []
    for stretches in _sound_stretches(rows[:, :2], ticks, timed=time is not None):
        driven = _strides(np.vstack([rows[stretch] for stretch in stretches]))
        trips += [_bridged(part) for part in _one_way(driven) if lengths_along(part[:, :2])[-1] >= _STRIDE]
    return trips
