"""Lay out long things: fences, barriers, hedges, parapets, canopies, bridges overhead and tunnels."""

from collections.abc import Callable

import numpy as np

from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Mesh, Rng, bars, flakes, join, log_uniform, maybe, path, sheet, sign

# Builds a stretch of a structure through points on the ground. Equal random numbers give an equal design.
Run = Callable[[Rng, np.ndarray], Mesh]
_UP = np.array([0.0, 0.0, 1.0])


def _slab(ground: np.ndarray, low: float, high: float, thickness: float) -> Mesh:
    along = ground[-1] - ground[0]
    half = np.cross(along, _UP) / np.linalg.norm(along) * thickness / 2
    outline = np.array(
        [-half + low * _UP, -half + high * _UP, half + high * _UP, half + low * _UP, -half + low * _UP]
    )
    ends = [sheet((end + outline[[0, 1, 3, 2]]).reshape(2, 2, 3)) for end in ground[[0, -1]]]
    return join([sheet(ground[:, None] + outline), *ends])


def fence(rng: Rng, ground: np.ndarray) -> Mesh:
    height, gauge = rng.uniform(0.9, 2.4), log_uniform(rng, 0.01, 0.06)
    parts = [bars(ground - 0.3 * _UP, ground + height * _UP, rng.uniform(0.05, 0.14))]
    parts += [path(ground + z * _UP, gauge, 3) for z in np.linspace(height - 0.05, 0.2, rng.integers(2, 7))]
    if rng.random() < 0.5:
        pales = np.linspace(ground[:-1], ground[1:], rng.integers(8, 24)).reshape(-1, 3)
        parts.append(bars(pales, pales + height * _UP, gauge, 3))
    return join(parts)


def barrier(rng: Rng, ground: np.ndarray) -> Mesh:
    height = rng.uniform(1.2, 4.5) + maybe(rng, 0.25, 0, 2.5)
    posts = bars(
        ground[::2] - _UP, ground[::2] + (height + rng.uniform(0, 0.3)) * _UP, rng.uniform(0.15, 0.35)
    )
    return join([_slab(ground, -1, height, rng.uniform(0.05, 0.15)), posts])


def wall(rng: Rng, ground: np.ndarray) -> Mesh:
    height, thickness = rng.uniform(0.5, 2.5), rng.uniform(0.2, 0.5)
    piers = [bars(ground[::2] - _UP, ground[::2] + (height + 0.2) * _UP, thickness + 0.2)] * (
        rng.random() < 0.4
    )
    return join([_slab(ground, -1, height, thickness), *piers])


def hedge(rng: Rng, ground: np.ndarray) -> Mesh:
    height, width, kind = rng.uniform(0.8, 2.8), rng.uniform(0.6, 1.6), rng.random()
    stems = np.linspace(ground[:-1], ground[1:], rng.integers(100, 400)).reshape(-1, 3)
    leaves = stems + rng.uniform([-width / 2, -width / 2, 0], [width / 2, width / 2, height], stems.shape)
    return join(
        [flakes(rng, leaves, 0.18)] * (kind > 0.15)
        + [_slab(ground, -0.5, height - 0.1, width * 0.8)] * (kind < 0.45)
    )


def scrub(rng: Rng, ground: np.ndarray) -> Mesh:
    """A bank of bushes and overhanging crowns, as high as the masts."""
    height, leaf = rng.uniform(2, 11), rng.uniform(0.15, 0.4)
    rng = np.random.default_rng(int(abs(ground[0, 0]) * 1000))  # no two stretches grow alike
    clumps = np.linspace(ground[:-1], ground[1:], int(height) + 1).reshape(-1, 3)
    clumps = (
        clumps + rng.normal(0, [0.6, 0.6, 0], clumps.shape) + rng.uniform(0, height, (len(clumps), 1)) * _UP
    )
    spread = rng.uniform(0.2, 0.6, (len(clumps), 1, 1))
    leaves = clumps[:, None] + rng.normal(0, 1, (len(clumps), int(rng.uniform(3, 12) / leaf**2), 3)) * spread
    return flakes(rng, leaves.reshape(-1, 3), leaf)


def trough(rng: Rng, ground: np.ndarray) -> Mesh:
    return _slab(ground, -0.3, rng.uniform(0.05, 0.3), rng.uniform(0.25, 0.5))


def canopy(rng: Rng, ground: np.ndarray) -> Mesh:
    height = rng.uniform(3, 4.5)
    columns = bars(ground[1::3], ground[1::3] + height * _UP, rng.uniform(0.15, 0.3), int(rng.choice([4, 8])))
    return join([columns, _slab(ground, height, height + 0.2, rng.uniform(2, 3.5))])


def lay(scene: Scene, run: Run, rng: Rng, start: float, end: float, t: float) -> None:
    """Lay a structure along the line, leaving gaps for what already stands there."""
    seed = rng.integers(2**32)
    stations = np.arange(start, min(end, scene.line.length + 100), rng.uniform(1.8, 3))
    clear = np.array([scene.is_free(s, t, 0.4) and scene.is_free(s + 1.2, t, 0.4) for s in stations], bool)
    for stretch in np.split(np.arange(len(stations)), np.flatnonzero(~clear)):
        free = stations[stretch[clear[stretch]]]
        for first in range(0, len(free) - 1, 12):
            s = free[first : first + 13]
            scene.add(run(np.random.default_rng(seed), scene.line.on_ground(s, t)), float(s.mean()))
    for s in stations[clear]:
        scene.reserve(s, t, 0.5)


def overbridge(scene: Scene, rng: Rng, s: float, soffits: tuple[float, float] = (6.5, 8.5)) -> None:
    line = scene.line
    width, height = rng.uniform(2.5, 12), rng.uniform(*soffits)
    deck = line.point(s, np.linspace(line.beside(-1, 25), line.beside(1, 25), 12), height)
    parts = [_slab(deck, 0, rng.uniform(0.6, 1.5), width)]
    pier = rng.uniform(0.4, 1.1)
    for side in (-1, 1):
        t = line.beside(side, rng.uniform(4, 8))
        at = s + np.linspace(-0.35, 0.35, 1 + int(width / 3)) * width
        parts.append(
            bars(line.on_ground(at, t, -1), line.point(at, t, height), pier, int(rng.choice([4, 10])))
        )
    scene.add(join(parts), s)


def _tunnel(scene: Scene, rng: Rng, start: float) -> None:
    line = scene.line
    angles = np.linspace(-0.2, np.pi + 0.2, 13)
    half = np.ptp(line.tracks) / 2 + 7.5
    s = np.arange(start, start + rng.uniform(30, 90), 5.0)[:, None]
    scene.add(
        sheet(line.point(s, line.tracks.mean() + half * np.cos(angles), 13 * np.sin(angles))), float(s.mean())
    )


def _overgrow(scene: Scene, rng: Rng) -> None:
    """Scrub comes right up to the masts, and keeps clear only of what is lower."""
    low = [asset for asset in scene.assets if asset.kind != "mast"]
    for start in scene.line.sites(rng, 9):
        t, seed = scene.line.beside(sign(rng), rng.uniform(4.2, 7)), rng.integers(2**32)
        for s in np.arange(start, start + rng.uniform(15, 90), 4.0):
            if not scene.line.platform_at(s, t, 1) and all(np.hypot(s - one.s, t - one.t) > 4 for one in low):
                scene.add(
                    scrub(np.random.default_rng(seed), scene.line.on_ground(s + np.array([-2, 0, 2]), t)), s
                )


def place_structures(scene: Scene, rng: Rng, amount: float, ruggedness: float, overgrown: bool) -> None:
    line = scene.line
    for run, per_km, nearest in (
        (fence, 5, 4),
        (barrier, 1.5, 3.8),
        (wall, 1.5, 4.5),
        (hedge, 2.5, 5),
        (trough, 2, 2.6),
    ):
        for s in line.sites(rng, per_km * amount):
            t = line.beside(sign(rng), nearest + rng.random() ** 1.5 * (1.5 if run is trough else 9))
            lay(scene, run, rng, s, s + log_uniform(rng, 6, 200), t)
    for bridge in line.bridges:
        parapet = fence if rng.random() < 0.6 else wall
        for side in (-1, 1):
            lay(scene, parapet, rng, bridge.start, bridge.end, line.beside(side, line.shoulder - 0.3))
    if overgrown:
        _overgrow(scene, rng)
    for s in line.sites(rng, 0.6 * ruggedness):
        overbridge(scene, rng, s)
    for s in line.sites(rng, 0.1 * ruggedness):
        _tunnel(scene, rng, s)
