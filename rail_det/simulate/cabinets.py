"""Relay cabinets. The middle of the footprint is the origin and the long side runs along x."""

from collections.abc import Callable

import numpy as np

from rail_det.simulate.masts import BURIED
from rail_det.simulate.shapes import Mesh, Rng, bars, box, corners, join, log_uniform, post

Cabinet = Callable[[Rng], Mesh]


def _size(rng: Rng) -> tuple[float, float, float]:
    length = log_uniform(rng, 0.58, 2.7)
    return length, min(length, log_uniform(rng, 0.34, 1.2)), rng.uniform(max(0.88, 0.68 / length), 2.25)


def _body(rng: Rng, length: float, depth: float, height: float) -> list[Mesh]:
    parts = [box((length, depth, height + BURIED), (0, 0, -BURIED))]
    if rng.random() < 0.6:
        rim = rng.uniform(0.02, 0.35)
        parts.append(box((length + rim, depth + rim, BURIED + rng.uniform(0.05, 0.3)), (0, 0, -BURIED)))
    return parts


def plain_cabinet(rng: Rng) -> Mesh:
    return join(_body(rng, *_size(rng)))


def roofed_cabinet(rng: Rng) -> Mesh:
    length, depth, height = _size(rng)
    eaves = rng.uniform(0.04, 0.2)
    roof = box(
        (length + eaves, depth + eaves, rng.uniform(0.04, 0.2)),
        (0, 0, height),
        taper=rng.choice([1, 0.8, 0.3]),
    )
    return join([*_body(rng, length, depth, height), roof])


def raised_cabinet(rng: Rng) -> Mesh:
    length, depth, height = _size(rng)
    lift = rng.uniform(0.15, 0.5)
    legs = corners(length - 0.1, depth - 0.1, -BURIED)
    return join(
        [
            box((length, depth, max(0.9, height - lift)), (0, 0, lift)),
            bars(legs, legs + [0, 0, BURIED + lift], 0.08),
        ]
    )


def vaulted_cabinet(rng: Rng) -> Mesh:
    length, depth, height = _size(rng)
    height = max(0.9, height - depth / 2)
    ribs = np.linspace(0, np.pi / 2, 6)[:-1]
    vault = [
        box((length, depth * np.cos(rib), depth / 2 * np.sin(rib + 0.3)), (0, 0, height)) for rib in ribs
    ]
    return join([*_body(rng, length, depth, height), *vault])


def vented_cabinet(rng: Rng) -> Mesh:
    length, depth, height = _size(rng)
    cowls = [post(0.2, 0.25, (x * length, 0, height)) for x in (-0.3, 0.3)]
    return join(
        [
            *_body(rng, length, depth, height),
            *cowls,
            box((length * 0.5, depth + 0.12, 0.3), (0, 0, height * 0.6)),
        ]
    )


def drum_cabinet(rng: Rng) -> Mesh:
    """A round case under a pointed lid."""
    width, height = rng.uniform(0.9, 1.3), rng.uniform(1.5, 2.0)
    return join(
        [post(width, height + BURIED, (0, 0, -BURIED)), post(width + 0.2, 0.45, (0, 0, height), 0.05)]
    )
