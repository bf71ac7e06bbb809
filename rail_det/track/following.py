"""Follow a pair of rails from a seed, step by step and both ways."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from rail_det.geometry.frames import turned
from rail_det.geometry.polyline import runs_of
from rail_det.track import ridges
from rail_det.track.seeds import FAR_SIGHT, Seed

STEP_M = 4.0  # and how far a step looks ahead and back
_TURNS, _BINS = np.linspace(-0.048, 0.048, 13), 51
_OFFSETS_M = ridges.offsets(_BINS)
# How far the rails may lie from where they are expected, and how that grows with each metre on which none were seen
_SIGMA_M, _SIGMA_GROWTH = 0.05, 0.012
_SIGMA_TURN, _SIGMA_TURN_GROWTH = 0.014, 0.0005
_HEIGHT_M, _HEIGHT_GROWTH = 0.06, 0.005
_LEAST_CLEARNESS, _LEAST_ALONE = 1.6, 3.5  # of each rail; and of one whose partner is hidden
_CURVATURE_GAIN, _GRADE_GAIN, _CANT_GAIN = 0.35, 0.3, 0.5
# A step scores its two rails' clearness, less what chance gives. The track ends where the sum was highest.
_CHANCE, _MOST_GAIN, _UNSEEN_COST, _ALONE_COST = 4.3, 6.0, 2.0, 0.5
_GIVE_UP = 16.0  # below the highest sum, which carries it across 30 m without rails
_FAINT_SCORE = 1.0
_LEAST_SCORE = 9.0
_JOINED_M, _JOINED_SINE = 0.07, 0.06  # from a track that is known, in offset and in heading
# Ridges in a row that make a field, beyond those from rail to rail, and how clear each is beside the rails
_FURROWS, _FURROW_SHARE = 4, 0.4
_FURROW_PLACES, _FURROW_BINS = 6, 560  # at which that is judged
_RAIL_MARGIN_M = 0.13
_OWN_MARGIN_M = 0.65  # outside its rails, in which guard rails, spare rails and a third rail lie


@dataclass(frozen=True)
class _Place:
    x: float
    y: float
    z: float
    heading: float
    grade: float
    cant: float
    curvature: float = 0.0

    def ahead(self) -> "_Place":
        middle = self.heading + self.curvature * STEP_M / 2
        x, y = self.x + STEP_M * math.cos(middle), self.y + STEP_M * math.sin(middle)
        return _Place(
            x,
            y,
            self.z + self.grade * STEP_M,
            self.heading + self.curvature * STEP_M,
            self.grade,
            self.cant,
            self.curvature,
        )


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0


class Follower:
    """Finds the tracks of one spacing among a surface's tops."""

    def __init__(self, tops: np.ndarray, tree: cKDTree, spacing: float) -> None:
        self.tops, self.tree, self.spacing = tops, tree, spacing
        self.free = np.ones(len(tops), bool)  # the tops that belong to no track yet
        self.off_rails = np.ones(len(tops), bool)  # and those that lie on none's rails
        self.known = np.zeros((0, 3))  # x, y and heading of every step so far

    def _measure(self, at: _Place, unseen_m: float) -> tuple[_Place, float, int, np.ndarray]:
        """As ``_look``, but further where the rails are faint. That counts each top more often, and so scores less."""
        near = self._look(at, unseen_m, 1.0)
        if near[1] > _FAINT_SCORE:
            return near
        place, score, rails, own = self._look(at, unseen_m, FAR_SIGHT)
        return (place, score / FAR_SIGHT, rails, own) if rails == 2 and score / FAR_SIGHT > near[1] else near

    def _look(self, at: _Place, unseen_m: float, sight: float) -> tuple[_Place, float, int, np.ndarray]:
        """The place corrected by the rails near it, its score, how many rails were seen, and the tops around.

        Those are rows of an index and the metres outside the nearer rail.
        """
        near = np.array(self.tree.query_ball_point((at.x, at.y), sight * STEP_M + 0.2), int)
        x, y, z = (self.tops[near] - (at.x, at.y, at.z)).T
        cos, sin, half = (
            math.cos(at.heading),
            math.sin(at.heading),
            math.sqrt(self.spacing**2 - at.cant**2) / 2,
        )
        along, turns = x * cos + y * sin, _TURNS / sight
        aside = y * cos - x * sin - at.curvature / 2 * along**2
        own, side = np.stack([near, np.abs(aside) - half], axis=1), np.sign(aside)
        aside, z = aside - side * half, z - at.grade * along - side * (at.cant / 2)
        kept = np.flatnonzero(
            (np.abs(aside) < 2 * _OFFSETS_M[-1]) & (np.abs(z) < _HEIGHT_M + _HEIGHT_GROWTH * unseen_m)
        )
        along, aside, z, left = along[kept], aside[kept], z[kept], side[kept] > 0
        clearness = ridges.clearness(along, aside, turns, _BINS, left, 2)
        sigma, sigma_turn = _SIGMA_M + _SIGMA_GROWTH * unseen_m, _SIGMA_TURN + _SIGMA_TURN_GROWTH * unseen_m
        odds = clearness.sum(axis=0) - (_OFFSETS_M / sigma) ** 2 / 2 - (turns[:, None] / sigma_turn) ** 2 / 2
        row, column = divmod(int(odds.argmax()), _BINS)
        weaker, clearer = sorted(clearness[:, row, column])
        if weaker >= _LEAST_CLEARNESS:
            rails, score = 2, min(weaker + min(clearer, 2 * weaker) - _CHANCE, _MOST_GAIN)
        elif clearer >= _LEAST_ALONE and abs(_OFFSETS_M[column]) < 2 * _SIGMA_M:
            rails, score = 1, -_ALONE_COST
        else:
            return at, -_UNSEEN_COST, 0, own

        on_rail = np.abs(aside - _OFFSETS_M[column] - turns[row] * along) < ridges.ON_RAIL_M
        along, aside, z, left = along[on_rail], aside[on_rail], z[on_rail], left[on_rail]
        # A line through the tops, which turns only as far as they show: a few metres of rail say little.
        middle = along.mean()
        turn = float(
            (along - middle)
            @ aside
            / ((along - middle) @ (along - middle) + (ridges.BIN_M * 2 / sigma_turn) ** 2)
        )
        shift, reach = float(aside.mean() - turn * middle), STEP_M + unseen_m
        high, low = (_median(z[left]), _median(z[~left])) if rails == 2 else (_median(z),) * 2
        corrected = _Place(
            at.x - shift * sin,
            at.y + shift * cos,
            at.z + (high + low) / 2,
            at.heading + turn,
            at.grade + _GRADE_GAIN * (high + low) / 2 / reach,
            min(max(at.cant + _CANT_GAIN * (high - low), -self.spacing / 5), self.spacing / 5),
            at.curvature + _CURVATURE_GAIN * turn / reach,
        )
        return corrected, score, rails, own

    @staticmethod
    def _is_on(at: _Place, known: np.ndarray) -> bool:
        if not len(known):
            return False
        dx, dy = known[:, 0] - at.x, known[:, 1] - at.y
        near = np.flatnonzero(dx * dx + dy * dy < (0.7 * STEP_M) ** 2)
        aside = dy[near] * math.cos(at.heading) - dx[near] * math.sin(at.heading)
        return bool(
            ((np.abs(aside) < _JOINED_M) & (np.abs(np.sin(known[near, 2] - at.heading)) < _JOINED_SINE)).any()
        )

    def _one_way(self, at: _Place, known: np.ndarray) -> tuple[list[tuple[_Place, int, np.ndarray]], float]:
        steps, total, best, end, unseen_m = list[tuple[_Place, int, np.ndarray]](), 0.0, 0.0, 0, 0.0
        while total > best - _GIVE_UP:
            at, score, rails, own = self._measure(at.ahead(), unseen_m)
            steps.append((at, rails, own))
            total, unseen_m = total + score, 0.0 if rails else unseen_m + STEP_M
            if total > best:
                best, end = total, len(steps)
            if self._is_on(at, known):  # at a turnout, or round a loop
                return steps[: len(steps) if rails and total > best - _GIVE_UP / 2 else end], best
            if len(steps) % 8 == 0:
                known = np.vstack([known, *((one.x, one.y, one.heading) for one, _, _ in steps[-16:-8])])
        return steps[:end], best

    def _is_furrowed(self, places: list[_Place]) -> bool:
        """Whether the two rails are only two of many evenly spaced ridges, as in a field or on a ribbed roof."""
        total = np.zeros(_FURROW_BINS)
        for at in places[:: 1 + len(places) // _FURROW_PLACES]:
            near = self.tree.query_ball_point((at.x, at.y), _FURROW_BINS * ridges.BIN_M / 2)
            along, aside = turned(self.tops[near, :2] - (at.x, at.y), -at.heading).T
            own = np.abs(along) < STEP_M
            profile = ridges.clearness(
                along[own], (aside - at.curvature / 2 * along**2)[own], np.zeros(1), _FURROW_BINS
            )
            total += profile[0, 0, :: 1 if math.cos(at.heading - places[0].heading) > 0 else -1]
        best, offsets = ndimage.maximum_filter1d(total, 5), ridges.offsets(_FURROW_BINS)
        least = _FURROW_SHARE * np.interp([-self.spacing / 2, self.spacing / 2], offsets, best).min()
        for between in range(1, 6):
            teeth = (np.arange(-_FURROWS, _FURROWS + between + 1) / between - 0.5) * self.spacing
            for first, last in runs_of(np.interp(teeth, offsets, best, 0, 0) > least):
                if first <= _FURROWS < last - between and last - first >= between + _FURROWS:
                    return True
        return False

    def follow(self, seed: Seed) -> np.ndarray | None:
        """A row for each step along the seed's track: x, y, z, cant and the number of rails that were seen."""
        x, y, z = seed.xyz.tolist()
        at, score, rails, own = self._measure(_Place(x, y, z, seed.heading, seed.grade, seed.cant), 0.0)
        if rails < 2 or self._is_on(at, self.known):
            return None
        at = _Place(at.x, at.y, at.z, at.heading, at.grade, at.cant)
        onward, gained = self._one_way(at, self.known)
        known = np.vstack([self.known, *((one.x, one.y, one.heading) for one, _, _ in onward[2:])])
        back, more = self._one_way(_Place(at.x, at.y, at.z, at.heading + math.pi, -at.grade, -at.cant), known)
        if score + gained + more < _LEAST_SCORE:
            return None
        steps = [*back[::-1], (at, rails, own), *onward]
        tops, outside = np.vstack([own for _, _, own in steps]).T
        self.free[tops[outside < _OWN_MARGIN_M].astype(int)] = False
        if self._is_furrowed([one for one, rails, _ in steps if rails == 2]):
            return None
        self.off_rails[tops[np.abs(outside) < _RAIL_MARGIN_M].astype(int)] = False
        self.known = np.vstack([self.known, [(one.x, one.y, one.heading) for one, _, _ in steps]])
        rows = np.array([(one.x, one.y, one.z, one.cant, rails) for one, rails, _ in steps])
        rows[: len(back), 3] *= -1
        return rows
