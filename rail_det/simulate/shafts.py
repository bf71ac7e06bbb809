"""The shafts of masts. The middle of the section at the ground is the origin, and y points to the track.

A shaft is one member or several. Each member is a section drawn along a line, and lacing joins them.
"""

from collections.abc import Callable

import numpy as np

from rail_det.simulate.shapes import (
    BURIED,
    DOWN,
    Mesh,
    Rng,
    bars,
    box,
    corners,
    join,
    log_uniform,
    moved,
    pick,
    sheet,
    sign,
)

Shaft = Callable[[Rng, float], Mesh]  # from its height


def _drawn(section: np.ndarray, foot: np.ndarray, top: np.ndarray) -> Mesh:
    """A member whose section, shaped (n, 2), is the same from foot to top."""
    outline = np.pad(section, ((0, 0), (0, 1)))
    return sheet(np.stack([foot + outline, top + outline]))


def _ends(plan: np.ndarray, height: float, taper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where members start under the ground and where they end. ``plan`` has their places at the ground."""
    top = plan * taper
    under = plan + (plan - top) * BURIED / height
    return np.column_stack([under, np.full(len(plan), -BURIED)]), np.column_stack(
        [top, np.full(len(plan), height)]
    )


def _lacing(feet: np.ndarray, tops: np.ndarray, bay: float, width: float, pattern: str) -> Mesh:
    """Bars from each member to the next."""
    nodes = np.linspace(feet, tops, max(3, int((tops[0, 2] - feet[0, 2]) / bay)))
    nodes, following = (one[:, : 1 if len(feet) == 2 else None] for one in (nodes, np.roll(nodes, 1, axis=1)))
    odd, pairs = np.arange(len(nodes))[:, None, None] % 2, []
    if "rungs" in pattern:
        pairs.append((nodes, following))
    if "zigzag" in pattern or "crosses" in pattern:
        zigzag = np.where(odd, nodes, following)
        pairs.append((zigzag[:-1], zigzag[1:]))
    if "crosses" in pattern:
        zigzag = np.where(odd, following, nodes)
        pairs.append((zigzag[:-1], zigzag[1:]))
    return join([bars(a.reshape(-1, 3), b.reshape(-1, 3), width) for a, b in pairs])


def _pattern(rng: Rng) -> str:
    return pick(rng, {"zigzag": 4, "rungs": 2, "crosses": 2, "rungs and zigzag": 1.5, "rungs and crosses": 1})


def _turned_sometimes(rng: Rng, mesh: Mesh, share: float) -> Mesh:
    return moved(mesh, yaw=np.pi / 2 * (rng.random() < share))


def _taper(rng: Rng, least: float) -> float:
    return min(1.0, rng.uniform(least, 1.3))


def h_profile(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.14, 0.34)
    depth = width * (1.0 if rng.random() < 0.65 else rng.uniform(0.95, 1.7))
    steel, tall = rng.uniform(0.008, 0.024), height + BURIED
    flanges = [box((width, steel, tall), (0, side * (depth - steel) / 2, -BURIED)) for side in (-1, 1)]
    return _turned_sometimes(rng, join([*flanges, box((steel, depth, tall), DOWN)]), 0.3)


def concrete_i(rng: Rng, height: float) -> Mesh:
    """Cast concrete with thick flanges, deeper at the foot."""
    width, depth, flange = rng.uniform(0.18, 0.36), rng.uniform(0.3, 0.6), rng.uniform(0.05, 0.09)
    places = np.array([[0, -1], [0, 1]]) * (depth - flange) / 2
    feet, tops = _ends(places, height, np.array([1, _taper(rng, 0.3)]))
    section, web = corners(width, flange)[[0, 1, 2, 3, 0], :2], np.stack([feet, tops])
    parts = [_drawn(section, *ends) for ends in zip(feet, tops, strict=True)]
    return _turned_sometimes(rng, join([*parts, sheet(web + [0.03, 0, 0]), sheet(web - [0.03, 0, 0])]), 0.15)


def _laced(rng: Rng, plan: np.ndarray, height: float, taper: np.ndarray, chord: float, bay: float) -> Mesh:
    feet, tops = _ends(plan, height, taper)
    if len(plan) == 4 and rng.random() < 0.4:  # angle irons, which open inwards
        angle = np.array([[-1, 0], [0, 0], [0, -1]]) * chord
        legs = [_drawn(angle * np.sign(at), *ends) for at, *ends in zip(plan, feet, tops, strict=True)]
    else:
        legs = [bars(feet, tops, chord, int(rng.choice([4, 4, 8])))]
    return join([*legs, _lacing(feet, tops, bay, chord * rng.uniform(0.25, 0.75), _pattern(rng))])


def lattice(rng: Rng, height: float) -> Mesh:
    length = rng.uniform(0.22, 0.75)
    width = length * (1.0 if rng.random() < 0.5 else log_uniform(rng, 0.65, 1.9))
    taper = np.full(2, _taper(rng, 0.35)) if rng.random() < 0.7 else np.array([1, _taper(rng, 0.35)])
    return _laced(
        rng, corners(length, width)[:, :2], height, taper, rng.uniform(0.035, 0.1), rng.uniform(0.25, 0.9)
    )


def tower(rng: Rng, height: float) -> Mesh:
    length = rng.uniform(0.7, 1.5)
    width = min(1.6, length * (1.0 if rng.random() < 0.6 else log_uniform(rng, 0.65, 1.4)))
    taper, chord = np.full(2, min(1.0, rng.uniform(0.22, 1.1))), rng.uniform(0.05, 0.14)
    return _laced(rng, corners(length, width)[:, :2], height, taper, chord, length * rng.uniform(0.5, 1.2))


def three_legged(rng: Rng, height: float) -> Mesh:
    angles = np.radians([90, 210, 330]) * sign(rng) + np.pi / 2 * (rng.random() < 0.25)
    plan = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.18, 0.45)
    return _laced(
        rng, plan, height, np.full(2, _taper(rng, 0.4)), rng.uniform(0.04, 0.1), rng.uniform(0.3, 0.7)
    )


def _two_chords(rng: Rng, height: float, width: float, depth: float, taper: float, pattern: str) -> Mesh:
    """``width`` is along the track and ``depth`` across it, both over all."""
    flange = min(rng.uniform(0.04, 0.09), depth / 3.5)
    plan = np.array([[0, -1], [0, 1]]) * (depth - flange) / 2
    feet, tops = _ends(plan, height, np.array([1, max(taper, flange / (depth - flange))]))
    ring = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1]]) * [width / 2, flange / 2]
    section = (
        ring if rng.random() < 0.45 else ring[:4] * [1, 1 if rng.random() < 0.7 else -1]
    )  # solid, or a channel
    parts = [_drawn(section * [1, side], *ends) for side, *ends in zip((-1, 1), feet, tops, strict=True)]
    bar = rng.uniform(0.04, 0.14) if pattern == "rungs" else rng.uniform(0.02, 0.06)
    lacing = _lacing(feet, tops, rng.uniform(0.3, 1.1 if pattern == "rungs" else 0.7), bar, pattern)
    if rng.random() < 0.5:  # on both faces, or else between the chords
        parts += [lacing * [0.012 / bar, 1, 1] + [side * width / 2, 0, 0] for side in (-1, 1)]
    else:
        parts.append(lacing * [width * min(1, rng.uniform(0.15, 1.4)) / bar, 1, 1])
    return _turned_sometimes(rng, join(parts), 0.15)


def twin_channel(rng: Rng, height: float) -> Mesh:
    """Two channels close together."""
    size = rng.uniform(0.1, 0.28), rng.uniform(0.2, 0.45)
    return _two_chords(rng, height, *size, _taper(rng, 0.6), pick(rng, {"rungs": 3, "zigzag": 2}))


def ladder(rng: Rng, height: float) -> Mesh:
    """Two slim chords, far apart at the foot."""
    size = rng.uniform(0.06, 0.2), rng.uniform(0.35, 0.85)
    return _two_chords(rng, height, *size, rng.uniform(0.15, 0.9), pick(rng, {"rungs": 3, "zigzag": 2}))


def tube(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.13, 0.5)
    return box((width, width, height + BURIED), DOWN, int(rng.choice([6, 12, 20, 20, 20, 20])))


def tapered(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.22, 0.65)
    return box(
        (width, width, height + BURIED),
        DOWN,
        int(rng.choice([6, 12, 20, 20, 20, 20])),
        rng.uniform(0.4, 0.85),
    )


def rectangular(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.15, 0.42)
    size = (width, width * max(1.0, rng.uniform(0.4, 1.6)), height + BURIED)
    return box(size, DOWN, taper=min(1.0, rng.uniform(0.5, 1.4)))


def _member(rng: Rng, width: float, most_depth: float, height: float) -> tuple[Mesh, float]:
    """A plate, a box or a rolled section that is ``width`` wide along x, and its depth."""
    kind, tall = rng.random(), height + BURIED
    depth = rng.uniform(0.01, 0.03) if kind < 0.4 else most_depth * rng.uniform(0.4, 1)
    if kind < 0.75:
        return box((width, depth, tall), DOWN), depth
    flanges = [box((width, 0.012, tall), (0, side * depth / 2, -BURIED)) for side in (-1, 1)]
    return join([*flanges, box((0.012, depth, tall), DOWN)]), depth


def built_up(rng: Rng, height: float) -> Mesh:
    """A pair of members, with a web, a core or battens between them. Only its symmetry is usual."""
    width, depth, tall = rng.uniform(0.12, 0.45), rng.uniform(0.22, 0.65), height + BURIED
    member, own = _member(rng, width, depth / 2.5, height)
    parts = [member + [0, side * (depth - own) / 2, 0] for side in (-1, 1)]
    between = pick(rng, {"battens": 3, "web": 2, "two webs": 1, "box": 1.5, "tube": 1.5})
    if between == "battens":
        size = width * rng.uniform(0.3, 1), depth - own, rng.uniform(0.08, 0.25)
        parts += [box(size, (0, 0, z)) for z in np.arange(0.5, height, rng.uniform(0.6, 2.5))]
    elif between in ("web", "two webs"):
        apart = width * rng.uniform(0.2, 0.5) * (between == "two webs")
        parts += [box((0.012, depth - own, tall), (side * apart, 0, -BURIED)) for side in (-1, 1)]
    else:
        size = depth * rng.uniform(0.4, 1.2), depth - 2 * own, tall
        parts.append(box(size, DOWN, 4 if between == "box" else 16))
    return _turned_sometimes(rng, join(parts), 0.35)


def octagonal(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.28, 0.45)
    return box((width, width, height + BURIED), DOWN, 8, rng.uniform(0.6, 0.9))


def pierced(rng: Rng, height: float) -> Mesh:
    """Cast concrete with a row of windows."""
    width, depth = rng.uniform(0.2, 0.28), rng.uniform(0.36, 0.5)
    sides = [box((width, 0.09, height + BURIED), (0, side * (depth - 0.09) / 2, -BURIED)) for side in (-1, 1)]
    return join([*sides, *(box((width, depth, 0.3), (0, 0, z)) for z in np.arange(0, height - 0.3, 0.85))])


def stepped(rng: Rng, height: float) -> Mesh:
    """Three tubes, each narrower than the one below."""
    width = rng.uniform(0.27, 0.36)
    steps = ((1.0, 0.35), (0.8, 0.7), (0.62, 1.0))
    return join([box((width * w, width * w, height * h + BURIED), DOWN, 20) for w, h in steps])


def cruciform(rng: Rng, height: float) -> Mesh:
    """Two rolled sections that cross."""
    depth, flange = rng.uniform(0.3, 0.45), rng.uniform(0.1, 0.18)
    ends = [box((flange, 0.015, height + BURIED), (0, side * depth / 2, -BURIED)) for side in (-1, 1)]
    one = join([*ends, box((0.012, depth, height + BURIED), DOWN)])
    return join([one, moved(one, yaw=np.pi / 2)])


def coupled_tubes(rng: Rng, height: float) -> Mesh:
    """Two tubes side by side, with a few clamps."""
    width = rng.uniform(0.14, 0.22)
    apart = width + rng.uniform(0.08, 0.25)
    tubes = [box((width, width, height + BURIED), (0, side * apart / 2, -BURIED), 16) for side in (-1, 1)]
    clamps = [box((width, apart, 0.12), (0, 0, z)) for z in np.arange(1, height, rng.uniform(1.5, 2.5))]
    return _turned_sometimes(rng, join([*tubes, *clamps]), 0.4)


LACED = (lattice, tower, three_legged, twin_channel, ladder)
