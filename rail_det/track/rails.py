"""Measure a track that was followed: its centre line, gauge and cant, from all the points on its rails' heads."""

from dataclasses import dataclass

import numpy as np

from rail_det.geometry.frames import unit
from rail_det.geometry.polyline import lengths_along, runs_of
from rail_det.geometry.smoothing import smoothed
from rail_det.geometry.track import Track
from rail_det.track import heads, ridges
from rail_det.track.following import STEP_M
from rail_det.track.seeds import HEAD_WIDTH_M
from rail_det.track.surface import CELLS, Surface

_REACH_M = 0.11  # each side of a rail, in which its points are gathered
_PAINT_STEP_M = 0.125
# Each round takes the points this far aside, and from this far under to this far over the last round's result.
_ROUNDS_M = ((0.1, 0.065, 0.04), (0.075, 0.04, 0.04), (0.065, 0.04, 0.04))
_MOST_POINTS_A_METRE = 300  # more add nothing that the pose's error does not swamp
# Against one point for each metre. Gauge and cant change slowly, so they are averaged over 15 m or more.
_STIFFNESS = {"plan": 3e3, "height": 1e4, "gauge": 4e5, "cant": 6e4}
_ROUGH_STIFFNESS = 30.0  # of the steps that were followed
_CORRECTED_M, _CORRECTION_STIFFNESS = (
    48,
    400.0,
)  # a head's look is judged on this length, and smoothed by its points
# A rail is unseen where it has no top for this long, and for as long as this many usually take.
_SHORTEST_UNSEEN_M, _UNSEEN_TOPS = 3, 7
_TOP_WITHIN_M = 0.08  # in height
_FEWEST_METRES = 8


@dataclass(frozen=True)
class _Guide:
    """A smooth line near the track, with a row for each metre."""

    xyz: np.ndarray
    ahead: np.ndarray  # (n, 2), unit vectors
    cant: np.ndarray
    half: np.ndarray  # from the centre line to a rail, in plan

    @staticmethod
    def along(steps: np.ndarray, spacing: float) -> "_Guide":
        # One more step each way takes in the rails that the first and last looked at.
        places, rails = (
            np.pad(steps[:, :4], ((1, 1), (0, 0)), "reflect", reflect_type="odd"),
            np.pad(steps[:, 4], 1),
        )
        stations = lengths_along(places[:, :2])
        even = np.arange(0, stations[-1])
        rows = np.column_stack([np.interp(even, stations, column) for column in places.T])
        seen = np.interp(even, stations, rails > 0).round()
        rows = smoothed(rows, np.maximum(seen, 1e-4), _ROUGH_STIFFNESS * STEP_M**3, order=3)
        cant = rows[:, 3].clip(-spacing / 5, spacing / 5)
        return _Guide(
            rows[:, :3], unit(np.gradient(rows[:, :2], axis=0)), cant, np.sqrt(spacing**2 - cant**2) / 2
        )

    @property
    def left(self) -> np.ndarray:
        return self.ahead[:, ::-1] * [-1, 1]

    def rail_cells(self, surface: Surface) -> tuple[np.ndarray, np.ndarray]:
        """The surface's cells along both rails, and the row that each lies at."""
        aside = (
            np.array([-1, 1])[:, None, None] * self.half + np.array([-_REACH_M, 0, _REACH_M])[:, None]
        ).reshape(6, -1, 1)
        along = np.arange(-0.5, 0.5, _PAINT_STEP_M)[:, None, None, None]
        places = self.xyz[:, :2] + aside * self.left + along * self.ahead
        return surface.cells_at(places.reshape(-1, 2)), np.tile(
            np.arange(len(self.xyz)), places.size // 2 // len(self.xyz)
        )

    def beside(
        self, xyz: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For points near these rows: the nearest row, the rail (1 is left, -1 right), and metres left of and over it."""
        x, y, z = (xyz[:, axis] - self.xyz[:, axis].take(rows) for axis in range(3))
        cos, sin = self.ahead[:, 0].take(rows), self.ahead[:, 1].take(rows)
        along, aside = x * cos + y * sin, y * cos - x * sin
        side = np.sign(aside)
        z -= along * np.gradient(self.xyz[:, 2]).take(rows) + side * (self.cant / 2).take(rows)
        return rows, side, aside - side * self.half.take(rows), z


def _seen(rows: np.ndarray, side: np.ndarray, count: int) -> np.ndarray:
    """Where both rails stand out, from their tops. On a level crossing there are points, but no tops."""
    seen = np.ones(count, bool)
    for rail in (1, -1):
        tops = np.bincount(rows[side == rail], minlength=count)
        usual = max(tops.mean(), 1e-3)
        for first, last in runs_of(tops <= usual / 8):
            if last - first >= max(_SHORTEST_UNSEEN_M, _UNSEEN_TOPS / usual) or first == 0 or last == count:
                seen[first:last] = False
    return seen


def _running_mean(rows: np.ndarray, values: np.ndarray, counts: np.ndarray, quantity: str) -> np.ndarray:
    means = np.bincount(rows, values, len(counts)) / np.maximum(counts, 1)
    return smoothed(means, np.minimum(counts, _MOST_POINTS_A_METRE), _STIFFNESS[quantity])


def _head_corrections(
    rows: np.ndarray, side: np.ndarray, aside: np.ndarray, up: np.ndarray, count: int
) -> np.ndarray:
    """Shaped (across and up, right and left, rows)."""
    parts = max(1, round(count / _CORRECTED_M))
    *found, points = heads.corrections(aside, up, (side > 0) * parts + rows * parts // count, 2 * parts)
    middles, weights = (np.arange(parts) + 0.5) * count / parts, points.reshape(2, parts)
    return np.array(
        [
            [
                np.interp(np.arange(count), middles, smoothed(own, weight, _CORRECTION_STIFFNESS, order=1))
                for own, weight in zip(values.reshape(2, parts), weights, strict=True)
            ]
            for values in found
        ]
    )


def _measure(guide: _Guide, points: tuple[np.ndarray, ...], seen: np.ndarray) -> Track:
    rows, side, aside, up = points
    # Each of these is what to add to the guide: to the left, upwards, and to each rail outwards and by its cant.
    shift, rise, wider, tilt = np.zeros((4, len(seen)))
    for within, under, over in _ROUNDS_M:
        left, high = (
            aside - shift.take(rows) - side * wider.take(rows),
            up - rise.take(rows) - side * tilt.take(rows),
        )
        kept = np.flatnonzero((np.abs(left) < within) & (high > -under) & (high < over))
        own, sign, counts = rows[kept], side[kept], np.bincount(rows[kept], minlength=len(seen))
        shift = _running_mean(own, aside[kept] - sign * wider.take(own), counts, "plan")
        rise = _running_mean(own, up[kept] - sign * tilt.take(own), counts, "height")
        wider = _running_mean(own, sign * (aside[kept] - shift.take(own)), counts, "gauge")
        tilt = _running_mean(own, sign * (up[kept] - rise.take(own)), counts, "cant")
    left, high = (
        aside - shift.take(rows) - side * wider.take(rows),
        up - rise.take(rows) - side * tilt.take(rows),
    )
    roll = np.arctan2(guide.cant / 2 + tilt, guide.half + wider)
    slope = roll.take(rows)
    across, upward = _head_corrections(rows, side, left + high * slope, high - left * slope, len(seen))
    across, upward = across - upward * roll, upward + across * roll
    xy = guide.xyz[:, :2] + guide.left * (shift + across.mean(axis=0))[:, None]
    cant = guide.cant + 2 * tilt + upward[1] - upward[0]
    gauge = np.hypot(2 * (guide.half + wider) + across[1] - across[0], cant) - HEAD_WIDTH_M
    z = guide.xyz[:, 2] + rise + upward.mean(axis=0)
    return Track(np.column_stack([xy, z]), gauge, cant, np.maximum(counts, 1.0) * seen)


def measure_tracks(surface: Surface, followed: list[np.ndarray], spacing: float) -> list[Track]:
    """From the rows that ``Follower.follow`` gives, to tracks in the metric frame."""
    guides = [_Guide.along(steps, spacing) for steps in followed if len(steps) > 1]
    if not guides:
        return []
    painted = [guide.rail_cells(surface) for guide in guides]
    row_of_cell = np.full(len(surface.tiles.keys) * CELLS**2 + 1, -1, np.int32)
    for cells, _ in painted:
        row_of_cell[cells] = 0
    xyz, cell_of_point = surface.points_in(row_of_cell >= 0)
    tracks = []
    for guide, (cells, rows) in zip(guides, painted, strict=True):
        row_of_cell[:] = -1
        row_of_cell[cells] = rows
        tops = row_of_cell.take(surface.top_cells)
        rows, side, aside, up = guide.beside(surface.tops[tops >= 0], tops[tops >= 0])
        on_rail = (np.abs(aside) < ridges.ON_RAIL_M) & (np.abs(up) < _TOP_WITHIN_M)
        if (seen := _seen(rows[on_rail], side[on_rail], len(guide.xyz))).sum() < _FEWEST_METRES:
            continue
        rows = row_of_cell.take(cell_of_point)
        index = np.flatnonzero((rows >= 0) & seen.take(rows))
        index = index[np.abs(xyz[index, 2] - guide.xyz[:, 2].take(rows[index])) < _REACH_M + spacing / 10]
        points = guide.beside(xyz[index], rows[index].astype(np.intp))
        near = np.flatnonzero((np.abs(points[2]) < _REACH_M) & (np.abs(points[3]) < _REACH_M))
        track = _measure(guide, tuple(values[near] for values in points), seen)
        first, last = np.flatnonzero(seen)[[0, -1]]
        tracks.append(
            Track(track.xyz + surface.origin, track.gauge, track.cant, track.points)[first : last + 1]
        )
    return tracks
