"""Signals. The post's foot is the origin, the lamps face +x and the track lies towards +y."""

from collections.abc import Callable

import numpy as np

from rail_det.simulate.masts import BURIED, plinth
from rail_det.simulate.shapes import (
    Mesh,
    Rng,
    bars,
    blob,
    box,
    corners,
    join,
    log_uniform,
    moved,
    path,
    post,
    sign,
    truss,
)

Signal = Callable[[Rng], Mesh]


def _post(rng: Rng, height: float) -> Mesh:
    width, kind = rng.uniform(0.1, 0.24), rng.random()
    if kind < 0.88:
        shaft = box((width, width, height + BURIED), (0, 0, -BURIED), 12 if kind < 0.68 else 4)
    else:
        shaft = truss(corners(0.28, 0.28, -BURIED), corners(0.25, 0.25, height), 0.4, 0.04, 0.025, False)
    parts = [shaft]
    if rng.random() < 0.65:
        parts.append(plinth(rng, width))
    if rng.random() < 0.5:
        parts.append(box((0.02, rng.uniform(0.2, 0.45), rng.uniform(0.2, 0.9)), (0.14, 0, height * 0.45)))
    if rng.random() < 0.15:
        parts.append(box((0.25, 0.35, 0.5), (-0.24, 0, rng.uniform(0.3, 1.1))))
    return join(parts)


def _head(rng: Rng, height: float) -> Mesh:
    """A lamp case whose bottom is at the origin."""
    depth, width = rng.uniform(0.16, 0.5), log_uniform(rng, 0.25, 0.65)
    parts = [box((depth, width, height))]
    if rng.random() < 0.45:
        board = (0.03, width + rng.uniform(0.1, 0.45), height + rng.uniform(0.1, 0.3))
        parts.append(box(board, (depth / 2, 0, -0.1)))
    if rng.random() < 0.5:
        lamps = np.array([(depth / 2, 0, z) for z in np.arange(0.2, height, 0.33)])
        parts.append(bars(lamps, lamps + [rng.uniform(0.15, 0.4), 0, 0], 0.2, 6))
    return join(parts)


def _ladder(rng: Rng, height: float) -> Mesh:
    top = rng.uniform(0.25, 0.8)
    foot, half = top + rng.uniform(0.2, 1.5) * (rng.random() < 0.65), rng.uniform(0.17, 0.26)
    feet, tops = [(-foot, -half, -0.3), (-foot, half, -0.3)], [(-top, -half, height), (-top, half, height)]
    parts = [truss(feet, tops, 0.3, rng.uniform(0.03, 0.06), 0.03, True)]
    if rng.random() < 0.65:
        length, width = rng.uniform(0.6, 1.3), rng.uniform(0.6, 1.1)
        deck = corners(length, width, height) - [length / 2, 0, 0]
        parts.append(box((length, width, 0.05), (-length / 2, 0, height)))
        if rng.random() < 0.75:
            parts.append(truss(deck, deck + [0, 0, 1.05], 0.4, 0.035, 0.035, True))
    if rng.random() < 0.2:
        for z in np.arange(2.2, height, 0.7):
            x = -foot + (foot - top) * z / height
            parts.append(path([(x, -0.3, z), (x - 0.6, -0.3, z), (x - 0.6, 0.3, z), (x, 0.3, z)], 0.03))
    return moved(join(parts), yaw=0 if rng.random() < 0.85 else np.pi / 2)


def post_signal(rng: Rng) -> Mesh:
    height, case = rng.uniform(1.4, 6.2), rng.uniform(0.65, 1.6)
    overlap = rng.uniform(0.3, 1) * case * (rng.random() < 0.5)
    at = (rng.uniform(0, 0.25) * (overlap > 0), rng.uniform(-0.1, 0.3) * (rng.random() < 0.3), height)
    parts = [_post(rng, height + overlap), moved(_head(rng, case), at)]
    if rng.random() < 0.25 and height > 2.5:
        z = height + case + 0.1 if rng.random() < 0.4 else max(1.4, height - rng.uniform(0.8, 1.4))
        parts.append(moved(_head(rng, rng.uniform(0.4, 0.7)), (0.2, 0, z)))
    return join(parts)


def ladder_signal(rng: Rng) -> Mesh:
    signal = post_signal(rng)
    return join([signal, _ladder(rng, max(1.8, signal[..., 2].max() - rng.uniform(0.8, 2.0)))])


def bracket_signal(rng: Rng) -> Mesh:
    """The head is held out towards the track."""
    height, reach = rng.uniform(4.2, 6.2), rng.uniform(0.5, 1.8)
    arm = bars([(0, 0, height), (0, 0, height - 0.9)], (0, reach, height), rng.uniform(0.08, 0.16))
    head = moved(_head(rng, rng.uniform(0.9, 1.5)), (0.1, reach, height - rng.uniform(0, 0.9)))
    return join(
        [_post(rng, height), arm, head, *([_ladder(rng, height - 0.5)] if rng.random() < 0.6 else [])]
    )


def dwarf_signal(rng: Rng) -> Mesh:
    stem = rng.uniform(0.0, 1.1)
    head = moved(_head(rng, rng.uniform(0.4, 0.8)) * [0.85, 0.8, 1], (0, 0, stem))
    base = [box((0.5, 0.45, BURIED + rng.uniform(0.05, 0.15)), (0, 0, -BURIED))] if rng.random() < 0.6 else []
    return join([post(rng.uniform(0.08, 0.16), stem + BURIED, (0, 0, -BURIED)), head, *base])


def searchlight_signal(rng: Rng) -> Mesh:
    """Round targets, each with one lamp."""
    height = rng.uniform(4, 6)
    parts = [_post(rng, height), _ladder(rng, height - 0.9)]
    for z in height - 0.3 - 1.2 * np.arange(rng.integers(1, 3)):
        parts += [blob((0.03, 0.45, 0.45), (0.35, 0, z)), bars((0, 0, z), (0.7, 0, z), 0.28, 8)]
    return join(parts)


def hooded_signal(rng: Rng) -> Mesh:
    """Two lamp cases side by side on a crossbar."""
    height = rng.uniform(3.5, 5)
    heads = [moved(_head(rng, 1.1), (0.1, y, height)) for y in (-0.5, 0.5)]
    return join([_post(rng, height), bars((0, -0.6, height), (0, 0.6, height), 0.12), *heads])


def semaphore(rng: Rng) -> Mesh:
    """A tall bare post with a thin arm: no lamp case at all."""
    height, side = rng.uniform(6.5, 8), sign(rng)
    arm = box((0.04, 1.6, 0.28), (0.12, side * 0.7, height - 0.7))
    return join(
        [
            post(0.2, height + BURIED, (0, 0, -BURIED)),
            arm,
            blob((0.03, 0.3, 0.3), (0.12, side * 1.5, height - 0.56)),
        ]
    )
