"""The railway's course and the ground beside it.

Places are given as ``s`` along the surveyed track, ``t`` to its left and ``h`` above its rails.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rail_det.simulate.permanent_way import PermanentWay
from rail_det.simulate.shapes import Mesh, Rng, log_uniform, sheet, sign

OVERRUN = 40.0  # the scenery goes on this far beyond both ends of the survey
_KNOWN = 400.0  # and the course this far


def wander(rng: Rng, s: np.ndarray, spacing: float, values: ArrayLike) -> np.ndarray:
    """A profile that moves between random choices of ``values``, about ``spacing`` metres apart."""
    knots = s[0] + np.cumsum(rng.uniform(0.5, 1.5, int(2 * (s[-1] - s[0]) / spacing) + 3)) * spacing - spacing
    return np.interp(s, knots, rng.choice(np.asarray(values), len(knots)))


@dataclass(frozen=True)
class Stretch:
    """A bridge, or a platform on one side."""

    start: float
    end: float
    height: float
    side: int = 0
    width: float = 0.0

    def ramp(self, s: np.ndarray, length: float) -> np.ndarray:
        return np.clip(np.minimum(s - self.start, self.end - s) / length, 0, 1)


class Line:
    def __init__(self, rng: Rng, length: float, tracks: int, ruggedness: float, variety: float) -> None:
        self.length = length
        self.s = s = np.arange(-_KNOWN, length + _KNOWN)
        bend = 1 / log_uniform(rng, 2500 - 2250 * ruggedness, 4000)
        heading = np.cumsum(wander(rng, s, 250, [0, 0, bend, -bend]))
        # The line swings about one bearing, so that it never crosses itself.
        self.heading = 1.2 * np.sin(heading / 1.2) + rng.uniform(0, 2 * np.pi)
        grade = wander(rng, s, 400, np.array([0, 1, -1]) * rng.uniform(0.002, 0.006 + 0.02 * ruggedness))
        self.course = np.cumsum(np.column_stack([np.cos(self.heading), np.sin(self.heading), grade]), axis=0)
        self.course -= self.course[int(_KNOWN)]

        gaps = np.full(tracks, rng.uniform(3.9, 4.8))
        if tracks > 1 and rng.random() < 0.25 * ruggedness:
            gaps[rng.integers(1, tracks)] = rng.uniform(6, 9)
        offsets = np.cumsum(gaps)
        self.tracks = offsets - rng.choice(offsets)
        self.shoulder = rng.uniform(3.0, 6.0)
        self.bed = rng.uniform(0.15, 0.6) * (rng.random() < 0.85)
        self.slope = rng.uniform(0.3, 0.8)
        self.ditch = rng.uniform(0.3, 1.2) * (rng.random() < 0.4)
        relief = rng.uniform(0, 1) ** 1.5 * (1.5 + 6.5 * ruggedness)
        left = wander(rng, s, 200, np.array([-1, -0.6, 0, 0.6, 1]) * relief)
        self.relief = {1: left, -1: left * rng.choice([1, 1, 1, 0.3, -1])}
        self.bumps = rng.normal(0, 1, (6, 3)) * [0.35, 0.45, 3]
        self.bumpiness = rng.uniform(0, 0.05 + 0.08 * ruggedness)
        self.bridges = [
            Stretch(at, at + rng.uniform(25, 110), rng.uniform(3, 12))
            for at in self.sites(rng, 0.4 * ruggedness)
        ]
        self.platforms = [
            Stretch(at, at + rng.uniform(60, 220), rng.uniform(0.4, 1.1), sign(rng), rng.uniform(3, 7))
            for at in self.sites(rng, 0.8 * ruggedness)
        ]
        self.way = PermanentWay(self, rng.spawn(1)[0], variety)

    def sites(self, rng: Rng, per_km: float) -> np.ndarray:
        """Random values of ``s``, at the given rate."""
        count = rng.poisson(per_km * (self.length + 2 * OVERRUN) / 1000)
        return np.sort(rng.uniform(-OVERRUN, self.length + OVERRUN, count))

    def outer(self, side: int) -> float:
        """The offset of the outermost track on the left (1) or the right (-1)."""
        return float(self.tracks[-1] if side > 0 else self.tracks[0])

    def beside(self, side: int, distance: float) -> float:
        return self.outer(side) + side * distance

    def standing(self, s: float, t: float) -> float:
        """The nearest offset at which an asset can stand: on a bridge, that is on the deck."""
        if any(bridge.start - 2 < s < bridge.end + 2 for bridge in self.bridges):
            return float(
                np.clip(t, self.beside(-1, self.shoulder - 0.7), self.beside(1, self.shoulder - 0.7))
            )
        return t

    def heading_at(self, s: ArrayLike) -> np.ndarray:
        return self._sample(self.heading, s)

    def _sample(self, values: np.ndarray, s: ArrayLike) -> np.ndarray:
        index = np.asarray(s, float) + _KNOWN
        low = np.clip(index.astype(int), 0, len(values) - 2)
        return values[low] + (values[low + 1] - values[low]) * (index - low)

    def point(self, s: ArrayLike, t: ArrayLike, h: ArrayLike) -> np.ndarray:
        """The scene's coordinates of places along the line."""
        s, t, h = np.broadcast_arrays(s, t, h)
        heading = self.heading_at(s)
        x, y, z = (self._sample(column, s) for column in self.course.T)
        return np.stack([x - t * np.sin(heading), y + t * np.cos(heading), z + h], axis=-1)

    def ground(self, s: ArrayLike, t: ArrayLike) -> np.ndarray:
        """The height of the ground, platforms and bridge decks included."""
        s, t = np.broadcast_arrays(np.asarray(s, float), np.asarray(t, float))
        out = np.maximum(t - self.tracks[-1], self.tracks[0] - t)
        h = -0.18 - self.bed * np.clip((out - 1.7) / 0.8, 0, 1)
        beyond = np.maximum(out - self.shoulder, 0)
        relief = np.where(t > 0, self._sample(self.relief[1], s), self._sample(self.relief[-1], s))
        h = h + np.clip(relief, -beyond * self.slope, beyond * self.slope)
        h -= self.ditch * np.clip(1 - np.abs(beyond - 4) / 1.8, 0, 1)
        waves = sum(np.sin(a * s + b * t + phase) for a, b, phase in self.bumps)
        h += self.bumpiness * waves * np.clip((out - 2) / 6, 0, 1)
        for bridge in self.bridges:
            h -= bridge.height * bridge.ramp(s, 8) * (beyond > 0)
        for platform in self.platforms:
            across = platform.side * (t - self.outer(platform.side)) - 1.7
            h += (platform.height - h) * platform.ramp(s, 6) * ((across > 0) & (across < platform.width))
        return h

    def on_ground(self, s: ArrayLike, t: ArrayLike, above: ArrayLike = 0.0) -> np.ndarray:
        return self.point(s, t, self.ground(s, t) + np.asarray(above))

    def surface(self, start: float, end: float) -> tuple[Mesh, Mesh]:
        """The ballast and the rest of the ground between two values of ``s``."""
        s = np.arange(np.floor(start / 2) * 2, end + 2, 2.0)[:, None]
        out = np.concatenate([[1.71, 2.5, self.shoulder - 0.01, self.shoulder + 0.01], np.arange(3, 20, 0.8)])
        edges = [1.7 + platform.width + step for platform in self.platforms for step in (-0.01, 0.01)]
        out = np.unique(np.concatenate([[1.69], out, edges, np.arange(20, 46, 2.5)]))
        sides = [sheet(self.on_ground(s, self.beside(side, 0) + side * out)) for side in (1, -1)]
        s, t = np.broadcast_arrays(s, np.sort((self.tracks[:, None] + [-1.69, -1.39, 1.39, 1.69]).ravel()))
        return sheet(self.on_ground(s, t, self.way.bed(s, t))), np.concatenate(sides)
