"""Relay cabinets. The middle of the footprint is the origin and the long side runs along x.

A cabinet is a case with a base, a roof and some fittings.
"""

from collections.abc import Callable
from typing import NamedTuple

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
    post,
    sheet,
    sign,
)


class Case(NamedTuple):
    """In metres, without base and roof."""

    length: float
    depth: float
    height: float


Cabinet = Callable[[Rng, Case], Mesh]


def any_case(rng: Rng) -> Case:
    length = log_uniform(rng, 0.58, 2.7)
    return Case(length, min(length, log_uniform(rng, 0.34, 1.2)), rng.uniform(max(0.88, 0.68 / length), 2.25))


def _fittings(rng: Rng, case: Case) -> list[Mesh]:
    (length, depth, height), face, parts = case, sign(rng), []
    if rng.random() < 0.3:  # doors that stand proud
        count = max(1, round(length / 0.7))
        size = (length / count - 0.05, rng.uniform(0.02, 0.06), height * 0.75)
        middles = ((np.arange(count) + 0.5) / count - 0.5) * length
        parts += [box(size, (x, face * depth / 2, height * 0.2)) for x in middles]
    if rng.random() < 0.12:  # a meter or a telephone
        parts.append(
            box((0.3, 0.2, 0.4), (length * rng.uniform(-0.3, 0.3), face * (depth / 2 + 0.1), height * 0.5))
        )
    if rng.random() < 0.06:  # an aerial
        parts.append(post(0.04, height + rng.uniform(0.4, 1.5), (length * 0.4, depth / 2, 0)))
    return parts


def _on_the_ground(rng: Rng, case: Case) -> list[Mesh]:
    parts = [box((case.length, case.depth, case.height + BURIED), DOWN), *_fittings(rng, case)]
    if rng.random() < 0.6:
        rim = rng.uniform(-0.08, 0.35)
        parts.append(box((case.length + rim, case.depth + rim, BURIED + rng.uniform(0.05, 0.3)), DOWN))
    return parts


def _roof(rng: Rng, case: Case) -> Mesh:
    eaves, rise, kind = rng.uniform(0.02, 0.2), rng.uniform(0.04, 0.22), rng.random()
    length, depth = case.length + eaves / 2, case.depth + eaves
    if kind < 0.6:
        return box((length, depth, rise), (0, 0, case.height), taper=rng.choice([1, 1, 0.8, 0.3]))
    ridge = 0 if kind < 0.8 else sign(rng) * depth / 2  # a gable, or one slope
    section = np.array([(0, -depth / 2, 0), (0, ridge, rise), (0, depth / 2, 0), (0, -depth / 2, 0)])
    ends = np.stack([section + [side * length / 2, 0, case.height] for side in (-1, 1)])
    return join([sheet(ends), ends[:, :3]])


def plain_cabinet(rng: Rng, case: Case) -> Mesh:
    return join(_on_the_ground(rng, case))


def roofed_cabinet(rng: Rng, case: Case) -> Mesh:
    return join([*_on_the_ground(rng, case), _roof(rng, case)])


def raised_cabinet(rng: Rng, case: Case) -> Mesh:
    lift = rng.uniform(0.15, 0.6)
    case = case._replace(height=max(0.9, case.height - lift))
    parts = [box(case), *_fittings(rng, case), *([_roof(rng, case)] if rng.random() < 0.5 else [])]
    if rng.random() < 0.7:
        legs = corners(case.length - 0.1, (case.depth - 0.1) * (rng.random() < 0.7), -BURIED)
        stand = bars(legs, legs + [0, 0, BURIED + lift], rng.uniform(0.05, 0.16))
    else:
        stand = box((case.length * rng.uniform(0.4, 0.9), case.depth * 0.8, BURIED + lift), DOWN)
    return join([join(parts) + [0, 0, lift], stand])


def vaulted_cabinet(rng: Rng, case: Case) -> Mesh:
    length, depth, height = case = case._replace(height=max(0.9, case.height - case.depth / 2))
    ribs = np.linspace(0, np.pi / 2, 6)[:-1]
    vault = [
        box((length, depth * np.cos(rib), depth / 2 * np.sin(rib + 0.3)), (0, 0, height)) for rib in ribs
    ]
    return join([*_on_the_ground(rng, case), *vault])


def vented_cabinet(rng: Rng, case: Case) -> Mesh:
    length, depth, height = case
    cowls = [post(0.2, 0.25, (x * length, 0, height)) for x in (-0.3, 0.3)]
    louvres = box((length * 0.5, depth + 0.12, 0.3), (0, 0, height * 0.6))
    return join([*_on_the_ground(rng, case), *cowls, louvres])


def drum_cabinet(rng: Rng, case: Case) -> Mesh:
    """A round case under a pointed lid."""
    width, height = float(np.clip(case.length, 0.9, 1.3)), rng.uniform(1.5, 2.0)
    return join([post(width, height + BURIED, DOWN), post(width + 0.2, 0.45, (0, 0, height), 0.05)])
