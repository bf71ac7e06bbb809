"""What a mast stands on and what hangs on it. The foot is the origin, x runs along the track and y towards it."""

import numpy as np

from rail_det.simulate.shapes import (
    BURIED,
    DOWN,
    Mesh,
    Rng,
    bars,
    box,
    corners,
    flakes,
    join,
    maybe,
    moved,
    path,
    plate,
    post,
    sign,
    truss,
)


def plinth(rng: Rng, width: float) -> Mesh:
    size = width + rng.uniform(0.15, 0.7)
    top = rng.uniform(0.05, 0.45) if rng.random() < 0.85 else rng.uniform(0.45, 0.9)
    at = (*rng.normal(0, maybe(rng, 0.4, 0, 0.05), 2), -BURIED)
    return box((size, size * rng.uniform(0.85, 1.3), top + BURIED), at, 4 if rng.random() < 0.75 else 14)


def cantilever(rng: Rng, reach: float, contact: float, messenger: float) -> Mesh:
    """An arm that holds the wires at two heights, ``reach`` metres away."""
    width, kind = rng.uniform(0.035, 0.11), rng.random()
    top = messenger + rng.uniform(-0.15, 0.6)
    low = contact + rng.uniform(-0.7, 0.3)
    tip = (0, reach + rng.uniform(0, 0.5), messenger)
    if kind < 0.5:  # a top tube over a raking one
        parts = [bars([(0, 0, top), (0, 0, low - maybe(rng, 0.2, 0, 0.8))], tip, width)]
    elif kind < 0.56:  # a curved bracket
        bend = np.linspace(0, np.pi / 2, 6)
        curve = np.column_stack(
            [0 * bend, tip[1] * (1 - np.cos(bend)), low + (messenger - low) * np.sin(bend)]
        )
        parts = [path(curve, width * 1.3, 6)]
    elif kind < 0.62:  # a girder with a drop tube
        y = reach + sign(rng) * rng.uniform(0.6, 1.4)
        parts = [
            beam(rng, np.array([0, 0, top]), np.array([0, max(y, reach), top])),
            bars((0, y, top), (0, y, contact), 0.1),
        ]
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
    """The stacks that keep wires taut, with their ropes and wheels, and perhaps a guard round them."""
    out, width = half_width + rng.uniform(0.15, 0.55), rng.uniform(0.18, 0.42)
    wheel, parts = min(height - 0.4, rng.uniform(5.3, 7)), []
    for y in (0,) if rng.random() < 0.7 else (-0.55 * width, 0.55 * width):
        bottom = rng.uniform(0.3, 3.2)
        parts += [
            box((width, width, rng.uniform(0.7, 2.4)), (out, y, bottom), int(rng.choice([4, 10]))),
            bars((out, y, bottom if rng.random() < 0.6 else 0), (out, y, wheel), rng.uniform(0.015, 0.04)),
            box((0.5, 0.1, 0.5), (out, y, wheel - 0.25)),
        ]
    if rng.random() < 0.2:
        guard = corners(width + 0.25, 2 * width + 0.2) + [out, 0, 0]
        parts.append(truss(guard, guard + [0, 0, rng.uniform(1.2, 2.5)], 0.25, 0.03, 0.02, True))
    return moved(join(parts), yaw=np.pi / 2 * rng.choice([0, 2, 3], p=[0.42, 0.42, 0.16]))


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
        wide, tall = size * (1 + maybe(rng, 0.2, 0, 0.9))
        board = moved(plate(rng, wide, tall, 0.02), (half_width + 0.03, 0, z))
        parts.append(moved(board, yaw=np.pi / 2 * rng.integers(3)))
    if rng.random() < 0.1:  # a cable in its pipe
        pipe = post(rng.uniform(0.03, 0.09), rng.uniform(2.5, height), (half_width + 0.05, 0, 0))
        parts.append(moved(pipe, yaw=np.pi / 2 * rng.integers(4)))
    if rng.random() < 0.06:  # steps to climb it by
        steps = np.arange(2.2, height, 0.4)[:, None] * [0, 0, 1]
        parts.append(bars(steps - [half_width + 0.18, 0, 0], steps + [half_width + 0.18, 0, 0], 0.025))
    if rng.random() < 0.06:  # a cross-arm for a power line
        half = rng.uniform(0.6, 1.6)
        parts.append(bars((0, -half, height - 0.3), (0, half, height - 0.3), 0.09))
        parts += [post(0.12, 0.35, (0, y, height - 0.3)) for y in (-half, half)]
    if rng.random() < 0.12:
        x = sign(rng) * (half_width + 0.16)
        parts += [
            box((0.3, 0.35, rng.uniform(0.4, 0.8)), (x, 0, 1.0)),
            bars((x, 0, 1.2), (x, 0, height), 0.035),
        ]
        parts.append(box((0.8, 0.25, 0.6), (0, 0, height)))
    if rng.random() < 0.05:
        parts.append(
            box(
                rng.uniform(0.5, 1.1, 3),
                (0, -half_width - 0.4, rng.uniform(min(4.5, height - 1), height - 1)),
            )
        )
    if rng.random() < 0.06:
        parts += [
            bars((0, 0, height - 0.2), (0, -1.1, height), 0.05),
            box((0.25, 0.6, 0.15), (0, -1.2, height)),
        ]
    return join(parts)


def overgrowth(rng: Rng, half_width: float, height: float) -> Mesh:
    """Ivy on a shaft, or a shrub at its foot."""
    climbs = rng.random() < 0.5
    top = rng.uniform(1.5, 0.8 * height + 1.5) if climbs else rng.uniform(0.4, 2.5)
    spread = half_width * 0.7 + (rng.uniform(0.03, 0.2) if climbs else rng.uniform(0.15, 0.6))
    count = int(rng.uniform(100, 900) * top * spread)
    around = rng.normal(0, spread * 0.6, 2) + rng.normal(0, spread, (count, 2))
    return flakes(rng, np.column_stack([around, top * rng.random(count) ** 1.3]), rng.uniform(0.06, 0.16))


def feeder_arm(offset: float, z: float) -> Mesh:
    """A bracket and the insulator that holds a wire at ``(0, offset, z)``."""
    return join(
        [bars((0, 0, z - 0.35), (0, offset, z - 0.35), 0.07), post(0.13, 0.35, (0, offset, z - 0.35))]
    )


def anchor_block(rng: Rng) -> Mesh:
    if rng.random() < 0.08:  # buried, but for its eye
        return post(0.12, BURIED + 0.15, DOWN)
    length = rng.uniform(0.4, 1.4)
    size = (length, min(length, rng.uniform(0.4, 1.0)), rng.uniform(0.1, 0.7) + BURIED)
    return box(size, DOWN, 4 if rng.random() < 0.85 else 12, min(1.0, rng.uniform(0.7, 2)))
