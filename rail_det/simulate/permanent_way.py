"""The tracks themselves: rails, sleepers, cant and turnouts, and the things that look like rails or hide them.

Places are given as in ``line.py``. Heights are from the middle of the rails' tops.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rail_det.simulate.shapes import Mesh, Rng, join, pick, sheet, sign

if TYPE_CHECKING:
    from rail_det.simulate.line import Line

GAUGES_M: dict[float, float] = {1.435: 14, 1.0: 1, 1.067: 1, 1.52: 2, 1.6: 1, 1.668: 1}
# Half a rail's section, from the middle of its top to its foot: metres across and down. It is near to 60 E1.
_HALF_SECTION_M = (
    np.array(
        [
            (0, 0),
            (10, 0.2),
            (22, 1.3),
            (30, 4.5),
            (34.5, 9.5),
            (36, 14),
            (37, 37),
            (8, 51),
            (8, 140),
            (75, 160),
            (75, 172),
        ]
    )
    / 1000
)
_HEAD_WIDTH_M = 0.072
_MOST_CANT_M, _CANT_PER_CURVATURE_M2 = 0.16, (40.0, 120.0)
_SLEEPER_SPACING_M = 0.6
_TURNOUT_M = (45.0, 70.0)  # from one track to the next
_WIDEST_TURNOUT_M = 5.5  # between tracks that a turnout joins; masts stand in wider gaps
_TURNOUT_CLEAR_M = 2.2  # two tracks nearer than this are not plain track


@dataclass(frozen=True)
class Track:
    """Offsets ``t`` at rising ``s``. Between them it moves over in a reverse curve."""

    s: tuple[float, ...]
    t: tuple[float, ...]

    def offset(self, s: ArrayLike) -> np.ndarray:
        place = np.interp(np.asarray(s, float), self.s, np.arange(len(self.s)))
        share = place % 1
        eased = np.floor(place) + np.where(share < 0.5, 2 * share**2, 1 - 2 * (1 - share) ** 2)
        return np.interp(eased, np.arange(len(self.t)), self.t)

    def between(self, start: float, end: float, step: float) -> np.ndarray:
        """Values of ``s`` that are whole steps, so that every part of a scene has the same."""
        return (
            np.arange(np.ceil(max(start, self.s[0]) / step), np.floor(min(end, self.s[-1]) / step) + 1) * step
        )


@dataclass(frozen=True)
class Lookalike:
    """Something long beside or between the rails of a track."""

    track: Track
    start: float
    end: float
    aside: float  # from the track's centre line
    section: np.ndarray  # (n, 2): across and up


def _rail_section(scale: float) -> np.ndarray:
    half = _HALF_SECTION_M * [1, -scale]
    return np.vstack([half[:0:-1] * [-1, 1], half])


def _box_section(width: float, top: float, bottom: float) -> np.ndarray:
    return np.array([(-width / 2, bottom), (-width / 2, top), (width / 2, top), (width / 2, bottom)])


class PermanentWay:
    def __init__(self, line: "Line", rng: Rng, variety: float) -> None:
        self.line, self.rng = line, rng
        gauge = pick(rng, GAUGES_M) if variety else 1.435
        self.gauges = gauge + np.interp(line.s, line.s[::40], rng.normal(0.002, 0.002, len(line.s[::40])))
        self.section = _rail_section(rng.uniform(0.86, 1.0))
        self.sleeper_top = float(self.section[:, 1].min())
        self.ballast = self.sleeper_top - rng.uniform(0.005, 0.06)
        self.roughness = rng.uniform(0.005, 0.018)  # of the ballast
        curvature = np.gradient(line.heading)
        most = _MOST_CANT_M * gauge / 1.435
        self.cants = np.clip(-curvature * rng.uniform(*_CANT_PER_CURVATURE_M2), -most, most)
        self.tracks = [Track((line.s[0], line.s[-1]), (t, t)) for t in line.tracks]
        self.lookalikes: list[Lookalike] = []
        self.crossings = [(s, s + rng.uniform(5, 14)) for s in line.sites(rng, 0.3 + 0.7 * variety)]
        self.hidden: list[tuple[float, float, float]] = []  # from, to and t of each parked wagon
        if variety and len(line.tracks) > 1 and rng.random() < 0.35:
            self._make_a_loop()
        for track in self.tracks:
            self._lay_lookalikes(track, variety)

    def _make_a_loop(self) -> None:
        """An outer track leaves its neighbour and joins it again."""
        rng, (outer, inner) = self.rng, ((0, 1), (-1, -2))[self.rng.integers(2)]
        own, other = self.line.tracks[[outer, inner]]
        if own != 0 and abs(own - other) < _WIDEST_TURNOUT_M:
            start, turnout = rng.uniform(-100, 0.4 * self.line.length), rng.uniform(*_TURNOUT_M)
            end = start + rng.uniform(300, 900)
            self.tracks[outer] = Track((start, start + turnout, end - turnout, end), (other, own, own, other))

    def _lay_lookalikes(self, track: Track, variety: float) -> None:
        rng, line, half = self.rng, self.line, float(self.spacing(0)) / 2
        for bridge in line.bridges:
            inside = half - rng.uniform(0.25, 0.4)
            self.lookalikes += [
                Lookalike(track, bridge.start - 5, bridge.end + 5, side * inside, self.section)
                for side in (1, -1)
            ]
        for s in line.sites(
            rng, 0.3 + 0.7 * variety
        ):  # new rails, laid out between the old or on the sleepers' ends
            aside = rng.choice([rng.uniform(0.1, half - 0.25), half + rng.uniform(0.3, 0.5)])
            sides, end = [(1, -1), (1,), (-1,)][rng.integers(3)], s + rng.uniform(30, 150)
            self.lookalikes += [Lookalike(track, s, end, side * aside, self.section) for side in sides]
        for s in line.sites(rng, 0.5 * variety):  # a cable trough, or a third rail
            trough = (
                _box_section(rng.uniform(0.2, 0.35), rng.uniform(-0.12, 0.02), -0.5),
                rng.uniform(1.75, 1.95),
            )
            section, aside = (
                trough if rng.random() < 0.7 else (self.section + np.array([0, 0.08]), half + 0.4)
            )
            self.lookalikes.append(Lookalike(track, s, s + rng.uniform(60, 300), sign(rng) * aside, section))

    def add_crossovers(self, per_km: float, is_free: Callable[[float, float, float], bool]) -> None:
        """Join neighbouring tracks where nothing stands between them."""
        pairs = [(a, b) for a, b in pairwise(self.line.tracks) if b - a < _WIDEST_TURNOUT_M]
        for start in self.line.sites(self.rng, per_km * bool(pairs)):
            ends = pairs[self.rng.integers(len(pairs))][:: sign(self.rng)]
            track = Track((start, start + self.rng.uniform(*_TURNOUT_M)), ends)
            s = track.between(-np.inf, np.inf, 2.0)
            clear = all(is_free(at, t, 0.8) for at, t in zip(s, track.offset(s), strict=True))
            alone = all(
                other.s[-1] < start - 20 or other.s[0] > s[-1] + 20
                for other in self.tracks[len(self.line.tracks) :]
            )
            if clear and alone and all(self.runs_at(at, t) for at in (start - 20, s[-1] + 20) for t in ends):
                self.tracks.append(track)

    def runs_at(self, s: float, t: float) -> bool:
        return any(one.s[0] <= s <= one.s[-1] and abs(one.offset(s) - t) < 0.05 for one in self.tracks)

    def spacing(self, s: ArrayLike) -> np.ndarray:
        """Between the centres of the rails' heads."""
        return np.interp(np.asarray(s, float), self.line.s, self.gauges) + _HEAD_WIDTH_M

    def roll(self, s: ArrayLike) -> np.ndarray:
        """Of a vehicle on the track, in radians: positive with the left rail high."""
        return np.arcsin(np.interp(np.asarray(s, float), self.line.s, self.cants) / self.spacing(s))

    def canted(self, s: ArrayLike, t: ArrayLike, left: ArrayLike, up: ArrayLike) -> np.ndarray:
        """The scene's coordinates of places in the canted frame of the track at offset ``t``."""
        cos, sin = np.cos(self.roll(s)), np.sin(self.roll(s))
        left, up = np.asarray(left), np.asarray(up)
        return self.line.point(s, t + left * cos - up * sin, left * sin + up * cos)

    def bed(self, s: np.ndarray, t: np.ndarray) -> np.ndarray:
        """How far the ballast lies above the level ground of the formation. It follows each track's cant."""
        aside = t[..., None] - self.line.tracks
        aside = np.take_along_axis(aside, np.abs(aside).argmin(axis=-1)[..., None], -1)[..., 0]
        return (self.ballast + 0.18 + aside * np.tan(self.roll(s))) * np.clip(
            (1.69 - np.abs(aside)) / 0.3, 0, 1
        )

    def _extruded(self, track: Track, s: np.ndarray, aside: ArrayLike, section: np.ndarray) -> Mesh:
        """A section swept along a track. Where the track moves over, square to it is further across the line."""
        t = track.offset(s)
        widened = np.hypot(1, track.offset(s + 0.5) - track.offset(s - 0.5))
        left = (np.broadcast_to(aside, s.shape)[:, None] + section[:, 0]) * widened[:, None]
        return sheet(self.canted(s[:, None], t[:, None], left, section[:, 1]))

    def meshes(self, start: float, end: float) -> Mesh:
        parts = []
        for track in self.tracks:
            if len(s := track.between(start, end, 1.0 if len(set(track.t)) > 1 else 2.0)) < 2:
                continue
            parts += [self._extruded(track, s, side * self.spacing(s) / 2, self.section) for side in (1, -1)]
            s = track.between(start, end, _SLEEPER_SPACING_M)[:, None, None]
            along, up = _box_section(0.26, self.sleeper_top, self.sleeper_top - 0.1).T
            left = np.array([[-1], [1]]) * (self.spacing(s) / 2 + 0.5)
            parts.append(sheet(self.canted(s + along, track.offset(s), left, up)))
        for one in self.lookalikes:
            if len(s := one.track.between(max(start, one.start), min(end, one.end), 2.0)) > 1:
                parts.append(self._extruded(one.track, s, one.aside, one.section))
        for first, last in self.crossings:
            for t in self.line.tracks if start < last and first < end else ():
                s = np.linspace(first, last, 6)[:, None]
                parts.append(sheet(self.canted(s, t, [-1.7, -1.4, 1.4, 1.7], [-0.2, -0.004, -0.004, -0.2])))
        return join(parts)

    def truth(self, start: float, end: float) -> pd.DataFrame:
        """A row for each metre of each track, the driven one first. ``plain`` is neither turnout nor hidden."""
        tables = []
        for number, track in enumerate(sorted(self.tracks, key=lambda one: any(one.t)), 1):
            s = track.between(start, end, 1.0)
            t = track.offset(s)
            near = sum(
                (s >= one.s[0]) & (s <= one.s[-1]) & (np.abs(one.offset(s) - t) < _TURNOUT_CLEAR_M)
                for one in self.tracks
            )
            plain = np.array(near == 1)
            for first, last, at in [*((*ends, None) for ends in self.crossings), *self.hidden]:
                plain &= (s < first - 1) | (s > last + 1) | (at is not None and np.abs(t - at) > 1)
            table = pd.DataFrame(self.line.point(s, t, 0), columns=["x", "y", "z"])
            gauge, cant = (np.interp(s, self.line.s, values) for values in (self.gauges, self.cants))
            tables.append(table.assign(track=number, s=s, offset=t, gauge=gauge, cant=cant, plain=plain))
        return pd.concat(tables, ignore_index=True)
