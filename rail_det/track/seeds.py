"""Places from which a track can be followed, and the gauge that they agree on."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft
from scipy.spatial import cKDTree

from rail_det.cloud.tiles import TILE_M, tile_numbers
from rail_det.track import ridges
from rail_det.track.surface import CELLS, FINE, Surface

HEAD_WIDTH_M = 0.072
USUAL_GAUGES_M = np.array([1.435, 1.0, 1.067, 1.372, 1.52, 1.6, 1.668])
SAME_GAUGE_M = 0.03
_SPACINGS_M = np.arange(1.04, 1.78, 0.005)  # of the heads' centres
_USUAL_WEIGHT, _STANDARD_WEIGHT = 1.5, 1.7  # of a vote; guard rails and spare rails make pairs at any spacing
# A tile's lines show as a ray in its spectrum.
_FEWEST_TOPS = 14
_HEADINGS = np.radians(np.arange(0, 180, 1.5))
_CYCLES = (5, 24)  # across a tile; slower waves are patches of plants
_LEAST_LINEARITY = 2.6  # the ray's power over the mean
_LEAST_BRANCHING = 2.0  # likewise, where a track leaves another
_TURNOUT_SINES = (0.03, 0.35)  # of the angle between the two
_OTHER_RAY_STEPS = 8  # of heading, from which a second ray counts; sleepers can outshine the rails
# Around the tile's middle, in that direction
_ALONG_M, _ASIDE_BINS = 5.0, 560
_MOST_TURN, _TURNS = 0.04, 8
FAR_SIGHT = 2.0  # times as far along the rails, to find those that have only a point or two a metre
_MOST_SPARSE_TOPS = 600
_LEAST_CLEARNESS = 2.6
_MOST_RAILS = 14
_MOST_GRADE, _MOST_CANT_M, _SAME_GRADE = 0.1, 0.22, 0.025
_TOP_SCATTER_M = 0.025  # the median distance of a rail's tops from one line


@dataclass(frozen=True)
class Seed:
    """Two rails side by side. Lengths are metres from the surface's origin."""

    xyz: np.ndarray  # midway between their tops
    heading: float
    grade: float
    spacing: float
    cant: float
    clearness: float


@cache
def _rays() -> np.ndarray:
    """For each heading, the mean over the frequencies square to it, as a matrix on a flat half spectrum."""
    rays, cycles = np.zeros((FINE, FINE // 2 + 1, len(_HEADINGS)), np.float32), np.arange(*_CYCLES, 0.5)
    for n, heading in enumerate(_HEADINGS):
        way = np.array([-np.sin(heading), np.cos(heading)]) * (1 if np.cos(heading) >= 0 else -1)
        np.add.at(rays[..., n], tuple(np.rint(np.outer(way, cycles)).astype(int)), 1 / len(cycles))
    return rays.reshape(-1, len(_HEADINGS))


def _linearity(surface: Surface, slots: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """For some tiles and each heading: how far the tops, or just some of them, form lines that way."""
    spectra = fft.rfft2(surface.raised(among)[slots].astype(np.float32))
    power = (spectra.real**2 + spectra.imag**2).reshape(len(slots), len(_rays())) @ _rays()
    return power / power.mean(axis=1, keepdims=True)


def _busy_tiles(surface: Surface, top_cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slots and the middles of the tiles that have enough of these tops."""
    slots = np.flatnonzero(np.bincount(top_cells // CELLS**2, minlength=1) >= _FEWEST_TOPS)
    return slots, (tile_numbers(surface.tiles.keys[slots]) + 0.5) * TILE_M - surface.origin[:2]


def branching_tiles(
    surface: Surface, off_rails: np.ndarray, known: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """Like ``lined_tiles``, for lines that leave a track at a turnout's angle. ``known`` has its x, y and heading."""
    slots, middles = _busy_tiles(surface, surface.top_cells[off_rails])
    distance, nearest = cKDTree(known[:, :2]).query(middles)
    slots, middles, nearest = (one[distance < TILE_M] for one in (slots, middles, nearest))
    power, turn = _linearity(surface, slots, off_rails), np.abs(np.sin(_HEADINGS - known[nearest, 2:]))
    peak = (power > np.roll(power, 1, axis=1)) & (power > np.roll(power, -1, axis=1))
    power *= peak & (turn > _TURNOUT_SINES[0]) & (turn < _TURNOUT_SINES[1])
    best = power.max(axis=1, initial=0)
    return [
        (middles[n], _HEADINGS[power[n].argmax()]) for n in np.argsort(-best) if best[n] > _LEAST_BRANCHING
    ]


def lined_tiles(surface: Surface) -> list[tuple[np.ndarray, float]]:
    """The middle of each tile whose tops form lines, and their heading. The clearest come first."""
    slots, middles = _busy_tiles(surface, surface.top_cells)
    power = _linearity(surface, slots)
    found: list[tuple[float, np.ndarray, float]] = []
    for _ in range(2):
        best = power.argmax(axis=1)
        found += zip(power.max(axis=1), middles, _HEADINGS[best], strict=True)
        near = (best[:, None] + np.arange(-_OTHER_RAY_STEPS, _OTHER_RAY_STEPS + 1)) % len(_HEADINGS)
        np.put_along_axis(power, near, 0, axis=1)
    return [
        (xy, heading)
        for linearity, xy, heading in sorted(found, key=lambda one: -one[0])
        if linearity > _LEAST_LINEARITY
    ]


def _top_line(along: np.ndarray, z: np.ndarray) -> tuple[float, float] | None:
    """A rail's height at 0 and its grade, if its tops lie on one line."""
    order = np.argsort(along)
    third = len(order) // 3
    (s0, z0), (s1, z1) = (
        (along[part].mean(), np.sort(z[part])[third // 2]) for part in (order[:third], order[-third:])
    )
    grade = (z1 - z0) / max(s1 - s0, 1.0)
    level = np.sort(z - grade * along)
    height = level[len(level) // 2]
    straight = (np.abs(level - height) < _TOP_SCATTER_M).sum() * 2 >= len(level)
    return (height, grade) if straight and abs(grade) < _MOST_GRADE else None


def seeds_at(
    tops: np.ndarray, tree: cKDTree, free: np.ndarray, middle: np.ndarray, heading: float, sight: float = 1.0
) -> list[Seed]:
    """Every pair of rails near a tile's middle, among the tops that are ``free``. The clearest come first."""
    near = np.array(
        tree.query_ball_point(middle, np.hypot(sight * _ALONG_M, _ASIDE_BINS * ridges.BIN_M / 2)), int
    )
    xyz = tops[near[free[near]]]
    axes = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])
    along, aside = ((xyz[:, :2] - middle) @ axes).T
    inside = np.abs(along) < sight * _ALONG_M
    along, aside, z = along[inside], aside[inside], xyz[inside, 2]
    if len(z) < _FEWEST_TOPS or (sight > 1 and len(z) > _MOST_SPARSE_TOPS):
        return []
    turns = np.linspace(-_MOST_TURN, _MOST_TURN, 1 + int(_TURNS * sight))
    clearness = ridges.clearness(along, aside, turns, _ASIDE_BINS)[0]
    best, offsets, peaks = clearness.max(axis=0), ridges.offsets(_ASIDE_BINS), list[np.intp]()
    while len(peaks) < _MOST_RAILS and best[place := best.argmax()] > _LEAST_CLEARNESS:
        peaks.append(place)
        best[max(place - 7, 0) : place + 8] = 0
    seeds = []
    for right, left in (
        (a, b) for a in peaks for b in peaks if _SPACINGS_M[0] < offsets[b] - offsets[a] < _SPACINGS_M[-1]
    ):
        both = np.minimum(clearness[:, right], clearness[:, left])
        if both.max() < _LEAST_CLEARNESS:
            continue
        turn = turns[both.argmax()]
        level = aside - turn * along
        own = [np.abs(level - offsets[place]) < ridges.ON_RAIL_M for place in (right, left)]
        lines = [line for rail in own if rail.sum() >= 3 and (line := _top_line(along[rail], z[rail]))]
        if (
            len(lines) < 2
            or abs(lines[1][0] - lines[0][0]) > _MOST_CANT_M
            or abs(lines[1][1] - lines[0][1]) > _SAME_GRADE
        ):
            continue
        (low, high), (height, grade) = (level[rail].mean() for rail in own), np.mean(lines, axis=0)
        cant, xy = lines[1][0] - lines[0][0], middle + axes[:, 1] * (low + high) / 2
        seeds.append(
            Seed(np.append(xy, height), heading + turn, grade, np.hypot(high - low, cant), cant, both.max())
        )
    return sorted(seeds, key=lambda seed: -seed.clearness)


def agreed_spacing(seeds_by_tile: list[list[Seed]]) -> float | None:
    """The spacing of rails that most tiles show. Each tile votes once for a spacing, however many pairs have it."""
    votes = np.zeros(len(_SPACINGS_M))
    for seeds in filter(None, seeds_by_tile):
        votes += np.max(
            [
                seed.clearness * np.exp(-(((_SPACINGS_M - seed.spacing) / SAME_GAUGE_M) ** 2))
                for seed in seeds
            ],
            axis=0,
        )
    apart = np.abs(_SPACINGS_M[:, None] - HEAD_WIDTH_M - USUAL_GAUGES_M)
    weights = np.where(
        apart[:, 0] < SAME_GAUGE_M,
        _STANDARD_WEIGHT,
        np.where(apart.min(axis=1) < SAME_GAUGE_M, _USUAL_WEIGHT, 1),
    )
    best = (votes * weights).argmax()
    usual = apart[best].min() < SAME_GAUGE_M
    return (
        float(USUAL_GAUGES_M[apart[best].argmin()] + HEAD_WIDTH_M if usual else _SPACINGS_M[best])
        if votes.any()
        else None
    )
