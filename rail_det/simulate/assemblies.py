"""Made-up things: any supports, carrying any bodies. They stand in for the classes that nobody foresaw."""

import numpy as np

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
    sign,
    truss,
)


def _body(rng: Rng, size: float) -> Mesh:
    """A solid or a board of about this size, with the middle of its bottom at the origin."""
    width, height = size * log_uniform(rng, 0.6, 1.6), size * log_uniform(rng, 0.35, 1.8)
    depth, kind = width * log_uniform(rng, 0.2, 1), rng.random()
    if kind < 0.35:
        return plate(rng, width, height, log_uniform(rng, 0.005, depth))
    if kind < 0.75:
        taper = pick(rng, {1.0: 7, rng.uniform(0.1, 1.4): 3})
        return box((depth, width, height), sides=pick(rng, {4: 3, 10: 1}), taper=taper)
    if kind < 0.85:
        return blob((depth / 2, width / 2, height / 2), (0, 0, height / 2))
    if kind < 0.93:  # a pipe or a tank on its side
        return bars((0, -width / 2, depth / 2), (0, width / 2, depth / 2), depth, 10)
    ends = np.array([[0, -width / 2, 0], [0, width / 2, 0]])  # a cross
    return bars(ends, ends[::-1] + [0, 0, height], rng.uniform(0.04, 0.2))


def _supports(rng: Rng, height: float, span: float) -> Mesh:
    width, kind = log_uniform(rng, 0.04, 0.15 + 0.03 * height), rng.random()
    if kind < 0.72:
        return box(
            (width, width, height + BURIED), DOWN, pick(rng, {4: 1, 10: 2}), min(1, rng.uniform(0.5, 2))
        )
    if kind < 0.87:
        legs = np.array([(0, -span / 2, -BURIED), (0, span / 2, -BURIED)])
        return bars(legs, legs + [0, 0, height + BURIED], width)
    top = span * rng.uniform(0.2, 1)
    feet, tops = corners(span, span, -BURIED), corners(top, top, height)
    return bars(feet, tops, width / 2) if kind < 0.95 else truss(feet, tops, span, 0.06, 0.04, kind < 0.97)


def _carried(rng: Rng) -> Mesh:
    height, size = log_uniform(rng, 0.5, 11), log_uniform(rng, 0.25, 1.5)
    parts, z = [_supports(rng, height, size * rng.uniform(0.6, 1.2))], height
    for _ in range(pick(rng, {1: 5, 2: 3, 3: 1.5, 5: 0.5})):
        body = _body(rng, size)
        reach = sign(rng) * maybe(rng, 0.35, 0.2, 0.6 + 0.25 * height)
        rise = rng.uniform(-0.1, 0.5) * abs(reach)
        low = max(0, z + rise - body[..., 2].max() * pick(rng, {0: 1, 0.5: 1, 1: 2}))
        one = join(
            [
                moved(body, (maybe(rng, 0.5, 0, 0.2), reach, low), np.pi / 2 * (rng.random() < 0.25)),
                path([(0, 0, z), (0, reach / 2, z + rise), (0, reach, z + rise)], rng.uniform(0.03, 0.1)),
            ]
        )
        parts += [one, *([moved(one, yaw=np.pi)] if reach and rng.random() < 0.25 else [])]
        z, size = max(0.3, low - rng.random() ** 2 * z), size * rng.uniform(0.5, 1.2)
    if rng.random() < 0.25:
        parts.append(box((*rng.uniform(0.25, 0.7, 2), BURIED + log_uniform(rng, 0.05, 1)), DOWN))
    return join(parts)


def _piled(rng: Rng) -> Mesh:
    size = log_uniform(rng, 0.5, 2.2)
    parts = [_body(rng, size)]
    for _ in range(rng.integers(4)):
        top, aside = parts[-1][..., 2].max(), rng.normal(0, size / 3, 2)
        body = _body(rng, size * rng.uniform(0.4, 1))
        if rng.random() < 0.4:
            parts.append(moved(body, (*aside * 0.3, top), np.pi / 2 * rng.integers(2)))
        elif rng.random() < 0.6:
            parts += [moved(body, (*side * aside, 0)) for side in (-1, 1)]
        else:  # struts
            parts.append(
                bars([(size, y, -0.2) for y in (-size / 3, size / 3)], (0, 0, top), rng.uniform(0.05, 0.2))
            )
    return join(parts)


def assembly(rng: Rng) -> Mesh:
    return _carried(rng) if rng.random() < 0.7 else _piled(rng)
