"""The railway's course and the ground beside it.

Places are given as ``s`` along the surveyed track, ``t`` to its left and ``h`` above its rails.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from rail_det.simulate.permanent_way import PermanentWay
from rail_det.simulate.shapes import Mesh, Rng, log_uniform, maybe, sheet, sign

OVERRUN = 40.0  # the scenery goes on this far beyond both ends of the survey
_KNOWN = 400.0  # and the course this far
_ABUTMENT = 5.0  # from the end of a bridge to where the ground is lowest
_PLATFORM_EDGE = 1.7  # from the track


def wander(rng: Rng, s: np.ndarray, spacing: float, values: ArrayLike) -> np.ndarray:
    """A profile that moves between random choices of ``values``, about ``spacing`` metres apart."""
    knots = s[0] + np.cumsum(rng.uniform(0.5, 1.5, int(2 * (s[-1] - s[0]) / spacing) + 3)) * spacing - spacing
    return np.interp(s, knots, rng.choice(np.asarray(values), len(knots)))


@dataclass(frozen=True)
class Stretch:
    """A bridge's, or a platform's."""

    start: float
    end: float
    height: float

    def ramp(self, s: np.ndarray, length: float) -> np.ndarray:
        return np.clip(np.minimum(s - self.start, self.end - s) / length, 0, 1)


@dataclass(frozen=True)
class Platform(Stretch):
    edge: float  # its offset at the track
    back: float
    island: bool = False

    def covers(self, t: np.ndarray | float, margin: float = 0.0) -> np.ndarray:
        return np.asarray((t > min(self.edge, self.back) - margin) & (t < max(self.edge, self.back) + margin))


class Line:
    def __init__(
        self, rng: Rng, length: float, tracks: int, ruggedness: float, variety: float, stations_per_km: float
    ) -> None:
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
        self.steep = rng.random() < 0.15 * variety  # rock cuttings and retaining walls
        self.slope = rng.uniform(1.5, 8) if self.steep else rng.uniform(0.3, 0.8)
        self.shoulder += 0.4 * self.steep
        self.grass = variety * maybe(rng, 0.5, 0, 0.1)  # how far it scatters the returns from the ground
        self.ditch = rng.uniform(0.3, 1.2) * (rng.random() < 0.4)
        relief = rng.uniform(2, 10) if self.steep else rng.uniform(0, 1) ** 1.5 * (1.5 + 6.5 * ruggedness)
        left = wander(rng, s, 200, np.array([-1, -0.6, 0, 0.6, 1]) * relief)
        self.relief = {1: left, -1: left * rng.choice([1, 1, 1, 0.3, -1])}
        self.bumps = rng.normal(0, 1, (6, 3)) * [0.35, 0.45, 3]
        self.bumpiness = rng.uniform(0, 0.05 + 0.08 * ruggedness)
        self.bridges = [
            Stretch(at, at + log_uniform(rng, 18, 110), rng.uniform(3, 12))
            for at in self.sites(rng, 0.8 * ruggedness)
        ]
        self.platforms: list[Platform] = []
        for at in self.sites(rng, stations_per_km):
            if all(at - 70 > other.end for other in self.platforms):
                self.platforms += self._station(rng, at - 70, at - 70 + rng.uniform(60, 220))
        self.way = PermanentWay(self, rng.spawn(1)[0], variety)

    def _station(self, rng: Rng, start: float, end: float) -> list[Platform]:
        height, side, platforms = rng.uniform(0.3, 1.2), sign(rng), []
        for own in (side, -side)[: 1 + (rng.random() < 0.5)]:
            back = self.beside(own, _PLATFORM_EDGE + log_uniform(rng, 2, 7))
            platforms.append(Platform(start, end, height, self.beside(own, _PLATFORM_EDGE), back))
        for right, left in pairwise(self.tracks):
            if left - right > 5.5:
                platforms.append(
                    Platform(start, end, height, right + _PLATFORM_EDGE, left - _PLATFORM_EDGE, True)
                )
        return platforms

    def platform_at(self, s: float, t: float, margin: float = 0.0) -> Platform | None:
        return next(
            (one for one in self.platforms if one.start < s < one.end and one.covers(t, margin)), None
        )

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
        """The nearest offset at which an asset can stand: on a bridge's deck, on no cliff or platform's edge."""
        if self.steep or any(bridge.start - 2 < s < bridge.end + 2 for bridge in self.bridges):
            t = float(np.clip(t, self.beside(-1, self.shoulder - 0.7), self.beside(1, self.shoulder - 0.7)))
        if (platform := self.platform_at(s, t, 0.35)) and not platform.covers(t, -0.4):
            t = float(
                np.clip(t, min(platform.edge, platform.back) + 0.4, max(platform.edge, platform.back) - 0.4)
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
            h -= bridge.height * bridge.ramp(s, _ABUTMENT) * (beyond > 0)
        for platform in self.platforms:
            h += (platform.height - h) * platform.ramp(s, 6) * platform.covers(t)
        return h

    def on_ground(self, s: ArrayLike, t: ArrayLike, above: ArrayLike = 0.0) -> np.ndarray:
        return self.point(s, t, self.ground(s, t) + np.asarray(above))

    def _verge(self, s: np.ndarray, out: np.ndarray, side: int) -> list[Mesh]:
        """The ground on one side. Under a bridge it goes on to the middle, and the deck's side is open."""
        verge = sheet(self.on_ground(s, self.beside(side, 0) + side * out)).reshape(len(s) - 1, -1, 6, 3)
        closed, parts = np.ones(verge.shape[:2], bool), []
        for bridge in self.bridges:
            if (under := bridge.ramp(s[:, 0], _ABUTMENT) == 1).sum() > 1:
                closed[under[:-1] & under[1:], np.searchsorted(out, self.shoulder) - 1] = False
                across = np.array([self.beside(side, self.shoulder + 0.01), self.tracks.mean()])
                road = self.point(s[under], across, self.ground(s[under], across[0]))
                walls = [
                    sheet(np.stack([end, self.point(at, across, -0.8)]))
                    for end, at in zip(road[[0, -1]], s[under][[0, -1]], strict=True)
                ]
                parts += [sheet(road), *walls]
        return [verge[closed].reshape(-1, 3, 3), *parts]

    def surface(self, start: float, end: float) -> tuple[Mesh, Mesh]:
        """The ballast and the rest of the ground between two values of ``s``."""
        s = np.arange(np.floor(start / 2) * 2, end + 2, 2.0)[:, None]
        out = np.concatenate([[1.71, 2.5, self.shoulder - 0.01, self.shoulder + 0.01], np.arange(3, 20, 0.8)])
        backs = [np.abs(one.back - self.tracks).min() for one in self.platforms if not one.island]
        edges = [back + step for back in backs for step in (-0.01, 0.01)]
        out = np.unique(np.concatenate([[1.69], out, edges, np.arange(20, 46, 2.5)]))
        sides = [part for side in (1, -1) for part in self._verge(s, out, side)]
        s, t = np.broadcast_arrays(s, np.sort((self.tracks[:, None] + [-1.69, -1.39, 1.39, 1.69]).ravel()))
        if islands := [t for one in self.platforms if one.island for t in (one.edge + 0.01, one.back - 0.01)]:
            s, t = np.broadcast_arrays(s[:, :1], np.unique([*t[0], *islands]))
        return sheet(self.on_ground(s, t, self.way.bed(s, t))), np.concatenate(sides)
