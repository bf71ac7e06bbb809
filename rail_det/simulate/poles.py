"""Things on poles that are no asset, standing at the origin. Each resembles a mast or a signal."""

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
    lathe,
    log_uniform,
    maybe,
    moved,
    path,
    pick,
    plate,
    post,
    sheet,
    sign,
    truss,
    wire,
)


def _pole(rng: Rng, width: float, height: float) -> Mesh:
    shaft = box(
        (width, width, height + 0.6), DOWN, 10 if rng.random() < 0.85 else 4, min(1, rng.uniform(0.4, 1.3))
    )
    return join([shaft, *([box((width + 0.3, width + 0.3, 0.8), DOWN)] if rng.random() < 0.25 else [])])


def _lantern(rng: Rng) -> Mesh:
    """What sits on top of a lamp post."""
    width, kind = rng.uniform(0.25, 0.7), rng.random()
    if kind < 0.3:
        return blob((width / 2, width / 2, rng.uniform(0.07, width / 2)), (0, 0, 0.1))
    if kind < 0.55:
        return box(
            (width, width * rng.uniform(0.5, 1.5), rng.uniform(0.06, 0.3)), sides=int(rng.choice([4, 10]))
        )
    if kind < 0.8:  # a glass under a hat
        tall = rng.uniform(0.2, 0.4)
        return lathe([0.1, width * 0.6, width, 0], [0, tall, tall, tall + 0.12], int(rng.choice([4, 10])))
    half = rng.uniform(0.3, 1)  # floodlights on a bar
    lights = [box((0.2, 0.4, 0.35), (0.1, y, -0.1)) for y in np.linspace(-half, half, rng.integers(2, 4))]
    return join([bars((0, -half, 0), (0, half, 0), 0.06), *lights])


def lamp_post(rng: Rng) -> Mesh:
    height = rng.uniform(3, 12)
    parts = [_pole(rng, rng.uniform(0.06, 0.16) + 0.01 * height, height)]
    if rng.random() < 0.35:
        parts.append(moved(_lantern(rng), (0, 0, height)))
    else:
        reach, rise = rng.uniform(0.2, 0.7 + 0.18 * height), maybe(rng, 0.6, 0, 0.9)
        size = rng.uniform([0.2, 0.35, 0.06], [0.4, 0.9, 0.25])
        bend = [(0, 0, height), (0, reach * 0.4, height + rise * 0.8), (0, reach, height + rise)]
        arm = join([path(bend, rng.uniform(0.04, 0.09)), box(size, (0, reach, height + rise - 0.1))])
        parts += [arm, *([moved(arm, yaw=np.pi)] if rng.random() < 0.25 else [])]
    if rng.random() < 0.25:
        parts.append(
            moved(
                plate(rng, rng.uniform(0.3, 0.9), rng.uniform(0.3, 0.9), 0.03),
                (0.1, 0, rng.uniform(1.8, 2.8)),
            )
        )
    if rng.random() < 0.12:  # loudspeakers, or a bin
        parts.append(
            box((0.7, 0.2, 0.2), (0, 0, 2.8)) if rng.random() < 0.5 else post(0.35, 0.5, (0.25, 0, 0.6))
        )
    return join(parts)


def bare_pole(rng: Rng) -> Mesh:
    height = log_uniform(rng, 0.6, 12)
    return _pole(rng, rng.uniform(0.06, 0.2 + 0.015 * height), height)


def utility_pole(rng: Rng) -> Mesh:
    """A power or telephone pole with its wires, and perhaps a stay."""
    height = rng.uniform(6.5, 13)
    parts = [_pole(rng, rng.uniform(0.18, 0.38), height)]
    for z in height - 0.3 - rng.uniform(0.6, 1.5) * np.arange(rng.integers(1, 4)):
        half = rng.uniform(0.4, 1.4) * (rng.random() < 0.75) + 0.1
        parts.append(bars((0, -half, z), (0, half, z), 0.1))
        for y in np.linspace(-half, half, rng.integers(1, 4)):
            parts += [wire((0, y, z + 0.15), (x, y, z), 0.6, 0.02) for x in (-25, 25)]
    if rng.random() < 0.3:
        parts.append(post(0.55, 0.9, (0.4, 0, height - rng.uniform(2, 3.5))))
    if rng.random() < 0.3:
        parts.append(bars((rng.uniform(2, 6), 0, -0.3), (0, 0, height - 1), 0.03))
    if rng.random() < 0.3:
        parts += [
            bars((0, 0, height - 2.5), (0, -2, height - 1.8), 0.06),
            box((0.3, 0.7, 0.15), (0, -2.2, height - 1.9)),
        ]
    return join(parts)


def radio_tower(rng: Rng) -> Mesh:
    height = rng.uniform(11, 35)
    if rng.random() < 0.6:
        base = log_uniform(rng, 0.5, 3.5)
        top = base * rng.uniform(0.3, 1)
        shaft = truss(corners(base, base, -0.6), corners(top, top, height), base, 0.09, 0.05, False)
    else:
        shaft = _pole(rng, rng.uniform(0.3, 0.9), height)
    aerials = [box((0.25, 0.25, 1.8), (*rng.normal(0, 0.5, 2), height - rng.uniform(1, 4))) for _ in range(3)]
    return join([shaft, *aerials, *([box((2, 1.2, 0.5), (0, 0, height))] if rng.random() < 0.3 else [])])


def sign_post(rng: Rng) -> Mesh:
    """One board or several, all thin."""
    height = rng.uniform(1.6, 3.6) if rng.random() < 0.5 else log_uniform(rng, 0.7, 5.6)
    width, pole = rng.uniform(0.25, 1.05), rng.uniform(0.04, 0.13)
    at, top, parts = (rng.uniform(0, pole / 2 + 0.03), maybe(rng, 0.12, -0.5, 0.5) * width), height, []
    for _ in range(pick(rng, {1: 7, 2: 2.3, 3: 0.7})):
        tall = min(top * 0.7, width * pick(rng, {1.0: 4, rng.uniform(0.35, 1.6): 5, rng.uniform(2, 4): 0.6}))
        parts.append(moved(plate(rng, width, tall, log_uniform(rng, 0.005, 0.06)), (*at, top - tall)))
        top, width = max(0.4, top - tall - rng.uniform(0, 0.2)), width * rng.uniform(0.6, 1.1)
    if rng.random() < 0.25:
        parts.append(box((0.35, 0.35, BURIED + rng.uniform(0.05, 0.3)), DOWN))
    return join(
        [box((pole, pole, height + BURIED - rng.uniform(0, 0.3)), DOWN, int(rng.choice([4, 10]))), *parts]
    )


def telephone(rng: Rng) -> Mesh:
    """A small case at head height, or a meter or a plunger."""
    size, top = rng.uniform([0.14, 0.2, 0.25], [0.35, 0.45, 0.6]), rng.uniform(1.4, 2.05)
    size += maybe(rng, 0.35, 0.1, 0.4)  # under a hood against the noise
    case = box(size, (maybe(rng, 0.5, 0, size[0] / 2 + 0.04), 0, top - size[2]))
    parts = [post(size[1] * rng.uniform(0.2, 0.45), top + BURIED + rng.uniform(-0.25, 0.1), DOWN), case]
    if rng.random() < 0.3:
        parts.append(box((size[0] + 0.2, size[1] + 0.1, 0.04), (0.08, 0, top)))
    if rng.random() < 0.4:
        parts.append(box((0.35, 0.35, BURIED + rng.uniform(0.05, 0.3)), DOWN))
    return join(parts)


def marker(rng: Rng) -> Mesh:
    """A kilometre stone, a bollard or a track circuit's box."""
    if rng.random() < 0.6:
        size = rng.uniform([0.08, 0.08, 0.3 + BURIED], [0.25, 0.35, 1.1 + BURIED])
        return box(size, DOWN, int(rng.choice([4, 10])))
    stem = rng.uniform(0.1, 0.45)
    return join([post(0.06, stem + BURIED, DOWN), box(rng.uniform(0.12, 0.3, 3), (0, 0, stem))])


def camera_post(rng: Rng) -> Mesh:
    """Cameras, a solar panel or an aerial."""
    height = rng.uniform(2.8, 8)
    parts = [_pole(rng, rng.uniform(0.08, 0.2), height)]
    for _ in range(rng.integers(1, 4)):
        z = height - rng.uniform(0, 0.6)
        one = join([bars((0, 0, z), (0.35, 0, z), 0.04), box((0.35, 0.13, 0.13), (0.4, 0, z))])
        parts.append(moved(one, yaw=rng.uniform(0, 2 * np.pi)))
    if rng.random() < 0.3:
        parts.append(
            sheet(
                corners(0.7, 0.9)[[0, 1, 3, 2]].reshape(2, 2, 3) @ [[0.7, 0, 0.7], [0, 1, 0], [0, 0, 1]]
                + [0, 0, height]
            )
        )
    return join(parts)


def display(rng: Rng) -> Mesh:
    """A platform's clock, number or list of trains. It is as thick as a signal's head, but not as tall as wide."""
    height, width = rng.uniform(2.3, 3.6), rng.uniform(0.45, 1.8)
    tall, outline = (
        (width, "round")
        if width < 0.8 and rng.random() < 0.5
        else (rng.uniform(0.3, min(width, 0.8)), "square")
    )
    aside = sign(rng) * (width / 2 + 0.06) * (rng.random() < 0.5)
    case = moved(plate(rng, width, tall, rng.uniform(0.08, 0.35), outline), (0, aside, height))
    return join([_pole(rng, rng.uniform(0.08, 0.18), height + tall * bool(aside)), case])


def billboard(rng: Rng) -> Mesh:
    width, low, tall = rng.uniform(1, 4), rng.uniform(0.3, 2.5), rng.uniform(0.5, 2)
    legs = [post(0.09, low + tall + 0.6, (x * width, 0, -0.6)) for x in (-0.42, 0.42)]
    return join([*legs, box((width, rng.uniform(0.03, 0.12), tall), (0, 0.08, low))])


def flagpole(rng: Rng) -> Mesh:
    height = rng.uniform(6, 10)
    return join([_pole(rng, 0.12, height), box((1.5, 0.02, 1.0), (0.8, 0, height - 1.1))])
