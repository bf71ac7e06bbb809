"""Masts and what hangs on them. The foot is the origin, x runs along the track and y towards it."""

from collections.abc import Callable

import numpy as np

from rail_det.simulate.shapes import (
    Mesh,
    Rng,
    bars,
    box,
    corners,
    join,
    moved,
    path,
    post,
    sign,
    truss,
)

BURIED = 0.6  # how far things go into the ground, so that none floats on a slope
Shaft = Callable[[Rng, float], Mesh]
_DOWN = (0, 0, -BURIED)


def h_profile(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.16, 0.32)
    depth = width * (1.0 if rng.random() < 0.65 else rng.uniform(0.95, 1.4))
    steel, tall = rng.uniform(0.01, 0.022), height + BURIED
    flanges = [box((width, steel, tall), (0, side * (depth - steel) / 2, -BURIED)) for side in (-1, 1)]
    return moved(join([*flanges, box((steel, depth, tall), _DOWN)]), yaw=np.pi / 2 * (rng.random() < 0.3))


def _laced(rng: Rng, feet: np.ndarray, height: float, taper: np.ndarray) -> Mesh:
    chord, brace = rng.uniform(0.04, 0.09), rng.uniform(0.02, 0.05)
    tops = feet * taper + [0, 0, height]
    return truss(feet + _DOWN, tops, rng.uniform(0.3, 0.8), chord, brace, rng.random() < 0.25)


def lattice(rng: Rng, height: float) -> Mesh:
    length = rng.uniform(0.25, 0.7)
    width = length * (1.0 if rng.random() < 0.6 else rng.uniform(0.8, 1.4))
    return _laced(rng, corners(length, width), height, np.full(3, min(1.0, rng.uniform(0.4, 1.3))))


def twin_channel(rng: Rng, height: float) -> Mesh:
    """Two channels joined by battens or a zigzag."""
    width, spread, taper = rng.uniform(0.1, 0.22), rng.uniform(0.11, 0.27), min(1.0, rng.uniform(0.4, 1.3))
    feet = np.array([[0, -spread, -BURIED], [0, spread, -BURIED]])
    tops = feet * [1, taper, 0] + [0, 0, height]
    frame = truss(feet, tops, rng.uniform(0.35, 0.9), 0.05, rng.uniform(0.03, 0.06), rng.random() < 0.5)
    return moved(frame * [width / 0.05, 1, 1], yaw=np.pi / 2 * (rng.random() < 0.15))


def tube(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.15, 0.42)
    return box((width, width, height + BURIED), _DOWN, 20)


def tapered(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.26, 0.55)
    return box((width, width, height + BURIED), _DOWN, 20, rng.uniform(0.45, 0.8))


def rectangular(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.18, 0.38)
    size = (width, width * max(1.0, rng.uniform(0.6, 1.5)), height + BURIED)
    return box(size, _DOWN, taper=min(1.0, rng.uniform(0.55, 1.4)))


def octagonal(rng: Rng, height: float) -> Mesh:
    width = rng.uniform(0.28, 0.45)
    return box((width, width, height + BURIED), _DOWN, 8, rng.uniform(0.6, 0.9))


def pierced(rng: Rng, height: float) -> Mesh:
    """Cast concrete with a row of windows."""
    width, depth = rng.uniform(0.2, 0.28), rng.uniform(0.36, 0.5)
    sides = [box((width, 0.09, height + BURIED), (0, side * (depth - 0.09) / 2, -BURIED)) for side in (-1, 1)]
    return join([*sides, *(box((width, depth, 0.3), (0, 0, z)) for z in np.arange(0, height - 0.3, 0.85))])


def stepped(rng: Rng, height: float) -> Mesh:
    """Three tubes, each narrower than the one below."""
    width = rng.uniform(0.27, 0.36)
    steps = ((1.0, 0.35), (0.8, 0.7), (0.62, 1.0))
    return join([box((width * w, width * w, height * h + BURIED), _DOWN, 20) for w, h in steps])


def plinth(rng: Rng, width: float) -> Mesh:
    size = width + rng.uniform(0.15, 0.7)
    top = rng.uniform(0.05, 0.45) if rng.random() < 0.85 else rng.uniform(0.45, 0.9)
    return box((size, size * rng.uniform(0.9, 1.25), top + BURIED), _DOWN, 4 if rng.random() < 0.75 else 14)


def cantilever(rng: Rng, reach: float, contact: float, messenger: float) -> Mesh:
    """An arm that holds the wires at two heights, ``reach`` metres away."""
    width, kind = rng.uniform(0.04, 0.1), rng.random()
    top = messenger + rng.uniform(-0.15, 0.6)
    low = contact + rng.uniform(-0.7, 0.3)
    tip = (0, reach + rng.uniform(0, 0.5), messenger)
    if kind < 0.55:  # a top tube over a raking one
        parts = [bars([(0, 0, top), (0, 0, low)], tip, width)]
    elif kind < 0.8:  # a level boom on a tie or a knee
        root = (0, 0, messenger + rng.choice([-1.3, 0.9]))
        boom = bars(
            (0, 0, messenger), (0, reach + rng.uniform(0.2, 1.2), messenger), width * rng.uniform(1, 2)
        )
        parts = [boom, bars(root, (0, reach * rng.uniform(0.4, 0.9), messenger), width * 0.7)]
    else:  # one bare tube, which may stop short
        tip = (0, reach * min(1.05, rng.uniform(0.55, 1.6)), messenger)
        parts = [bars((0, 0, rng.uniform(contact, messenger)), tip, width * 1.3)]
    if rng.random() < 0.75 and kind < 0.8:
        start = (0, reach * rng.uniform(0, 0.45), contact + rng.uniform(0.2, 0.5))
        parts.append(path([start, (0, reach + 0.7, contact + 0.35), (0, reach - 0.2, contact)], width * 0.6))
    if rng.random() < 0.6:
        parts.append(
            bars([(0, 0.3, top), (0, 0.3, low + 0.1)], [(0, 0.8, top), (0, 0.8, low + 0.35)], 0.14, 6)
        )
    return join(parts)


def beam(rng: Rng, start: np.ndarray, end: np.ndarray) -> Mesh:
    """A portal's girder, in any coordinates."""
    if rng.random() < 0.45:
        return bars(start, end, rng.uniform(0.16, 0.4))
    along = np.cross(end - start, [0, 0, 1]) / np.linalg.norm(end - start)
    section = corners(rng.uniform(0.25, 0.7) * (rng.random() < 0.75) + 0.02, rng.uniform(0.35, 1.0))
    offsets = section[:, :1] * along + section[:, 1:2] * [0, 0, 1]
    return truss(start + offsets, end + offsets, rng.uniform(0.4, 1), rng.uniform(0.05, 0.1), 0.04, False)


def weights(rng: Rng, half_width: float, height: float) -> Mesh:
    """The stack that keeps a wire taut, with its rope and wheel."""
    x, width = sign(rng) * (half_width + rng.uniform(0.22, 0.55)), rng.uniform(0.2, 0.4)
    bottom, wheel = rng.uniform(0.5, 2.8), min(height - 0.4, rng.uniform(5.3, 7))
    parts = [
        box((width, width, rng.uniform(0.8, 2.0)), (x, 0, bottom), int(rng.choice([4, 10]))),
        bars((x, 0, bottom if rng.random() < 0.6 else 0), (x, 0, wheel), 0.025),
        box((0.5, 0.1, 0.5), (x, 0, wheel - 0.25)),
    ]
    return join(parts)


def strut(rng: Rng, height: float) -> Mesh:
    """A steep prop against the mast."""
    foot = (
        (sign(rng) * rng.uniform(1.0, 2.6), 0, -0.3)
        if rng.random() < 0.6
        else (0, -rng.uniform(1, 2.5), -0.6)
    )
    return bars(foot, (0, 0, height * rng.uniform(0.4, 0.75)), rng.uniform(0.08, 0.18), 6)


def fittings(rng: Rng, half_width: float, height: float) -> Mesh:
    """Number plates, switch gear and lamps."""
    parts = []
    if rng.random() < 0.35:
        size = rng.uniform(0.2, 0.55, 2)
        z = rng.uniform(1.6, 3.5)
        facing_track = box((size[0], 0.02, size[1]), (0, half_width + 0.02, z))
        parts.append(moved(facing_track, yaw=np.pi / 2 * rng.integers(-1, 2)))
    if rng.random() < 0.12:
        x = sign(rng) * (half_width + 0.16)
        parts += [
            box((0.3, 0.35, rng.uniform(0.4, 0.8)), (x, 0, 1.0)),
            bars((x, 0, 1.2), (x, 0, height), 0.035),
        ]
        parts.append(box((0.8, 0.25, 0.6), (0, 0, height)))
    if rng.random() < 0.05:
        parts.append(box(rng.uniform(0.5, 1.1, 3), (0, -half_width - 0.4, rng.uniform(4.5, height - 1))))
    if rng.random() < 0.06:
        parts += [
            bars((0, 0, height - 0.2), (0, -1.1, height), 0.05),
            box((0.25, 0.6, 0.15), (0, -1.2, height)),
        ]
    return join(parts)


def feeder_arm(offset: float, z: float) -> Mesh:
    """A bracket and the insulator that holds a wire at ``(0, offset, z)``."""
    return join(
        [bars((0, 0, z - 0.35), (0, offset, z - 0.35), 0.07), post(0.13, 0.35, (0, offset, z - 0.35))]
    )


def anchor_block(rng: Rng) -> Mesh:
    length = rng.uniform(0.4, 1.4)
    size = (length, min(length, rng.uniform(0.4, 1.0)), rng.uniform(0.1, 0.7) + BURIED)
    return box(size, _DOWN, 4 if rng.random() < 0.85 else 12, min(1.0, rng.uniform(0.7, 2)))
