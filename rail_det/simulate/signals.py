"""Signals. The post's foot is the origin, the lamps face +x and the track lies towards +y.

A signal is a post, one or more heads, and perhaps a way to climb to them.
"""

from collections.abc import Callable

import numpy as np

from rail_det.simulate.masts import plinth
from rail_det.simulate.shapes import (
    BURIED,
    DOWN,
    Mesh,
    Rng,
    bars,
    blob,
    box,
    corners,
    join,
    log_uniform,
    maybe,
    moved,
    path,
    pick,
    plate,
    post,
    sign,
    truss,
)

Signal = Callable[[Rng], Mesh]


def _post(rng: Rng, height: float) -> Mesh:
    width, kind = rng.uniform(0.08, 0.26), rng.random()
    if kind < 0.88:
        parts = [
            box((width, width, height + BURIED), DOWN, 12 if kind < 0.68 else 4, 1 - maybe(rng, 0.15, 0, 0.4))
        ]
    else:
        length, depth = rng.uniform(0.18, 0.4), rng.uniform(0.1, 0.4)
        feet, tops = corners(length, depth, -BURIED), corners(0.9 * length, 0.9 * depth, height)
        parts = [truss(feet, tops, 0.4, 0.04, 0.025, rng.random() < 0.4)]
    if rng.random() < 0.3:  # a bare post
        return join(parts)
    if rng.random() < 0.75:
        parts.append(plinth(rng, width))
    if rng.random() < 0.6:
        board = plate(rng, rng.uniform(0.15, 0.55), rng.uniform(0.2, 1.0), 0.02)
        parts.append(moved(board, (width / 2 + 0.03, 0, height * rng.uniform(0.3, 0.65))))
    if rng.random() < 0.25:
        parts.append(box(rng.uniform([0.15, 0.2, 0.3], [0.35, 0.45, 0.8]), (-0.24, 0, rng.uniform(0.2, 1.2))))
    return join(parts)


def _head(rng: Rng, height: float) -> Mesh:
    """A lamp case whose bottom is at the origin, or lamps that each have their own."""
    depth, width = rng.uniform(0.16, 0.5), log_uniform(rng, 0.24, 0.7)
    pitch = rng.uniform(0.27, 0.4)
    lamps = np.array([(depth / 2, 0, z) for z in np.arange(min(0.2, height / 2), height, pitch)])
    kind = pick(rng, {"square": 7, "oblong": 1.5, "cans": 1.5})
    if kind == "cans":
        parts = [bars(lamps - [depth, 0, 0], lamps, pitch * 0.85, 8), post(0.08, height)]
    else:
        parts = [plate(rng, width, height, depth, kind)]
    if rng.random() < (0.85 if kind == "cans" else 0.45):
        outline = pick(rng, {"square": 5, "oblong": 3, "round": 1.5, "triangle": 0.3})
        tall = height + rng.uniform(0.1, 0.35)
        wide = min(tall, 1.2) if outline in ("round", "triangle") else width + rng.uniform(0.1, 0.55)
        parts.append(moved(plate(rng, wide, tall, 0.03, outline), (depth / 2, 0, (height - tall) / 2)))
    if rng.random() < 0.5:
        parts.append(bars(lamps, lamps + [rng.uniform(0.12, 0.45), 0, 0], rng.uniform(0.16, 0.24), 6))
    return join(parts)


def _ladder(rng: Rng, height: float) -> Mesh:
    top = rng.uniform(0.2, 0.8)
    foot, half = top + maybe(rng, 0.6, 0.2, 1.5), rng.uniform(0.15, 0.26)
    feet, tops = [(-foot, -half, -0.3), (-foot, half, -0.3)], [(-top, -half, height), (-top, half, height)]
    parts = [truss(feet, tops, 0.3, rng.uniform(0.025, 0.06), rng.uniform(0.015, 0.035), True)]
    if rng.random() < 0.65:
        length, width = rng.uniform(0.5, 1.3), rng.uniform(0.5, 1.1)
        middle = np.array([-length / 2 * (rng.random() < 0.8), 0, height])
        deck = corners(length, width) + middle
        parts.append(box((length, width, 0.05), middle))
        if rng.random() < 0.75:
            parts.append(truss(deck, deck + [0, 0, 1.05], 0.4, 0.035, 0.035, True))
    if rng.random() < 0.2:
        for z in np.arange(2.2, height, 0.7):
            x = -foot + (foot - top) * z / height
            parts.append(path([(x, -0.3, z), (x - 0.6, -0.3, z), (x - 0.6, 0.3, z), (x, 0.3, z)], 0.03))
    return moved(join(parts), yaw=0 if rng.random() < 0.8 else np.pi / 2)


def post_signal(rng: Rng) -> Mesh:
    height, case = rng.triangular(1.6, 4.2, 6.8), rng.uniform(0.6, 1.7)
    overlap = maybe(rng, 0.5, 0.3, 1) * case
    at = (rng.uniform(0, 0.3) * (overlap > 0), maybe(rng, 0.3, -0.1, 0.35), height)
    parts = [_post(rng, height + overlap), moved(_head(rng, case), at)]
    for _ in range(rng.choice(3, p=[0.7, 0.23, 0.07]) * (height > 2.5)):
        z = height + case + 0.1 if rng.random() < 0.35 else max(1.4, height - rng.uniform(0.8, 2.0))
        parts.append(moved(_head(rng, rng.uniform(0.35, 0.9)), (0.2, maybe(rng, 0.3, -0.4, 0.4), z)))
    return join(parts)


def ladder_signal(rng: Rng) -> Mesh:
    signal = post_signal(rng)
    return join([signal, _ladder(rng, max(1.8, signal[..., 2].max() - rng.uniform(0.8, 2.0)))])


def _perhaps_a_ladder(rng: Rng, height: float) -> list[Mesh]:
    return [_ladder(rng, height)] if rng.random() < 0.6 else []


def bracket_signal(rng: Rng) -> Mesh:
    """The head is held out towards the track."""
    height, reach = rng.uniform(3.6, 6.5), rng.uniform(0.4, 1.8)
    arm = bars(
        [(0, 0, height), (0, 0, height - maybe(rng, 0.7, 0.5, 1.2))],
        (0, reach, height),
        rng.uniform(0.07, 0.18),
    )
    head = moved(_head(rng, rng.uniform(0.8, 1.5)), (0.1, reach, height - rng.uniform(0, 1.2)))
    return join([_post(rng, height), arm, head, *_perhaps_a_ladder(rng, height - 0.5)])


def searchlight_signal(rng: Rng) -> Mesh:
    """Round targets, each with one lamp."""
    height, width, aside = rng.uniform(3, 6.5), rng.uniform(0.6, 1.1), maybe(rng, 0.4, 0.1, 0.5)
    parts, case, hood = (
        [_post(rng, height), *_perhaps_a_ladder(rng, height - 0.9)],
        *rng.uniform(0.25, 0.45, 2),
    )
    for z in (
        height - rng.uniform(-0.2, 0.4) - (width + rng.uniform(0.1, 0.6)) * np.arange(rng.integers(1, 3))
    ):
        target = moved(plate(rng, width, width, 0.03, "round"), (case, aside, z - width / 2))
        lamp = box((case, case, case), (case / 2, aside, z - case / 2))
        parts += [target, lamp, bars((case, aside, z), (case + hood, aside, z), 0.24, 8)]
    return join(parts)


def dwarf_signal(rng: Rng) -> Mesh:
    case = rng.uniform(0.4, 0.8)
    stem = rng.uniform(0.05, 1.4 - case)
    head = moved(_head(rng, case) * [0.85, 0.8, 1], (0, 0, stem))
    base = [box((0.5, 0.45, BURIED + rng.uniform(0.05, 0.15)), DOWN)] if rng.random() < 0.6 else []
    return join([post(rng.uniform(0.08, 0.16), stem + BURIED, DOWN), head, *base])


def hooded_signal(rng: Rng) -> Mesh:
    """Two lamp cases side by side on a crossbar."""
    height = rng.uniform(3.5, 5)
    heads = [moved(_head(rng, 1.1), (0.1, y, height)) for y in (-0.5, 0.5)]
    return join([_post(rng, height), bars((0, -0.6, height), (0, 0.6, height), 0.12), *heads])


def junction_signal(rng: Rng) -> Mesh:
    """Slanted rows of lamps over the head show the route."""
    height, case = rng.uniform(3.2, 4.8), rng.uniform(0.9, 1.3)
    hub = np.array([0.1, 0, height + case + 0.15])
    tips = [
        hub + 0.85 * np.array([0, np.sin(angle), np.cos(angle)])
        for angle in rng.choice([-1.57, -0.8, 0.8], 2)
    ]
    parts = [_post(rng, height), moved(_head(rng, case), (0.1, 0, height)), bars(hub, tips, 0.22)]
    return join([*parts, *_perhaps_a_ladder(rng, height)])


def goose_neck_signal(rng: Rng) -> Mesh:
    """One tube, bent twice, brings the head nearer to the track."""
    height, reach, width = rng.uniform(3.8, 5.2), rng.uniform(0.4, 0.9), rng.uniform(0.13, 0.2)
    neck = path([DOWN, (0, 0, height - 1.3), (0, reach, height - 0.4), (0, reach, height)], width, 10)
    return join([neck, plinth(rng, width), moved(_head(rng, rng.uniform(0.9, 1.4)), (0, reach, height))])


def semaphore(rng: Rng) -> Mesh:
    """A tall bare post with a thin arm: no lamp case at all."""
    height, side = rng.uniform(6.5, 8), sign(rng)
    arm = box((0.04, 1.6, 0.28), (0.12, side * 0.7, height - 0.7))
    return join(
        [post(0.2, height + BURIED, DOWN), arm, blob((0.03, 0.3, 0.3), (0.12, side * 1.5, height - 0.56))]
    )
