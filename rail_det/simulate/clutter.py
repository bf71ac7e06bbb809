"""Made things that are not assets, standing at the origin. Many are chosen to resemble one."""

import numpy as np

from rail_det.simulate.shapes import (
    Mesh,
    Rng,
    bars,
    blob,
    box,
    corners,
    flakes,
    join,
    log_uniform,
    moved,
    path,
    post,
    truss,
    wire,
)

_DOWN = (0, 0, -0.6)


def _pole(rng: Rng, width: float, height: float) -> Mesh:
    shaft = box(
        (width, width, height + 0.6), _DOWN, 10 if rng.random() < 0.85 else 4, min(1, rng.uniform(0.4, 1.3))
    )
    return join([shaft, *([box((width + 0.3, width + 0.3, 0.8), _DOWN)] if rng.random() < 0.25 else [])])


def lamp_post(rng: Rng) -> Mesh:
    height = rng.uniform(3, 12)
    parts = [_pole(rng, rng.uniform(0.08, 0.16) + 0.01 * height, height)]
    if rng.random() < 0.25:
        width = rng.uniform(0.15, 0.35)
        globe = blob((width, width, rng.uniform(0.07, 0.25)), (0, 0, height + 0.1))
        case = box((2 * width, 2 * width, rng.uniform(0.12, 0.35)), (0, 0, height))
        return join([*parts, globe if rng.random() < 0.5 else case])
    reach, rise = rng.uniform(0.2, 0.6 + 0.18 * height), rng.uniform(0, 0.6) * (rng.random() < 0.6)
    lantern = box(
        (rng.uniform(0.2, 0.4), rng.uniform(0.4, 0.9), rng.uniform(0.08, 0.22)),
        (0, reach, height + rise - 0.1),
    )
    arm = join(
        [
            path(
                [(0, 0, height), (0, reach * 0.4, height + rise * 0.8), (0, reach, height + rise)],
                rng.uniform(0.05, 0.09),
            ),
            lantern,
        ]
    )
    parts += [arm, *([moved(arm, yaw=np.pi)] if rng.random() < 0.25 else [])]
    if rng.random() < 0.2:
        parts.append(box((0.03, 0.6, rng.uniform(0.4, 0.9)), (0.1, 0, rng.uniform(2, 2.8))))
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
    height, width = log_uniform(rng, 0.8, 5.6), rng.uniform(0.3, 1.0)
    tall = min(height * 0.6, width * rng.uniform(0.5, 1.5))
    if rng.random() < 0.3:
        plate = blob((0.015, width / 2, width / 2), (0.06, 0, height - width / 2))
    else:
        plate = box((rng.uniform(0.01, 0.06), width, tall), (rng.uniform(0, 0.07), 0, height - tall))
    second = [box((0.02, width, 0.3), (0.06, 0, height - tall - 0.4))] if rng.random() < 0.25 else []
    return join([post(rng.uniform(0.05, 0.13), height + 0.6 - tall * rng.random(), _DOWN), plate, *second])


def billboard(rng: Rng) -> Mesh:
    width, low, tall = rng.uniform(1, 4), rng.uniform(0.3, 2.5), rng.uniform(0.5, 2)
    legs = [post(0.09, low + tall + 0.6, (x * width, 0, -0.6)) for x in (-0.42, 0.42)]
    return join([*legs, box((width, rng.uniform(0.03, 0.12), tall), (0, 0.08, low))])


def hut(rng: Rng) -> Mesh:
    length, depth, height = log_uniform(rng, 2.0, 7), rng.uniform(1.8, 3.5), rng.uniform(2.1, 3.3)
    roof = box(
        (length + 0.3, depth + 0.3, rng.uniform(0.08, 0.9)), (0, 0, height), taper=rng.choice([1, 0.6, 0.1])
    )
    return join([box((length, depth, height + 1), (0, 0, -1)), *([roof] if rng.random() < 0.7 else [])])


def building(rng: Rng) -> Mesh:
    length, depth, height = rng.uniform(6, 20), rng.uniform(5, 9), rng.uniform(3, 12)
    parts = [
        box((length, depth, height + 2), (0, 0, -2)),
        box((length + 0.6, depth + 0.6, rng.uniform(0.2, 3)), (0, 0, height), taper=0.3),
    ]
    for x in rng.uniform(-0.5, 0.5, rng.integers(0, 5)) * length:  # buttresses, porches and drainpipes
        parts.append(
            box(
                (log_uniform(rng, 0.1, 2), depth + rng.uniform(0.2, 1.2), height * rng.uniform(0.7, 1)),
                (x, 0, -0.5),
            )
        )
    return join(parts)


def shelter(rng: Rng) -> Mesh:
    length, height = rng.uniform(2.5, 12), rng.uniform(2.3, 4.2)
    columns = [
        post(0.18, height + 0.6, (x, 0, -0.6)) for x in np.linspace(-0.45, 0.45, 2 + int(length / 5)) * length
    ]
    back = [box((length, 0.05, 2.1), (0, -0.3, 0.1))] if rng.random() < 0.4 else []
    return join([*columns, *back, box((length, rng.uniform(1.5, 3), 0.15), (0, 0, height))])


def person(rng: Rng) -> Mesh:
    stride, kind = rng.uniform(0, 0.3), rng.random()
    head = blob((0.1, 0.1, 0.12), (0, 0, 1.63))
    if kind < 0.3:  # in a long coat
        parts = [box((rng.uniform(0.28, 0.45), rng.uniform(0.42, 0.55), 1.5), sides=int(rng.choice([4, 10])))]
    else:
        legs = bars([(stride, 0.1, 0), (-stride, -0.1, 0)], [(0, 0.1, 0.9), (0, -0.1, 0.9)], 0.16, 6)
        arms = bars([(0, 0.25, 1.42), (0, -0.25, 1.42)], [(-stride, 0.3, 0.8), (stride, -0.3, 0.8)], 0.09)
        parts = [legs, arms, box((0.27, 0.44, 0.65), (0, 0, 0.85), 8)]
    return join([head, *parts]) * rng.uniform(0.8, 1.12)


def car(rng: Rng) -> Mesh:
    length, width, waist = rng.uniform(3.3, 5.5), rng.uniform(1.6, 2), rng.uniform(0.55, 0.9)
    cabin = box(
        (length * rng.uniform(0.5, 0.85), width * 0.95, rng.uniform(0.45, 1.2)),
        (-0.2, 0, waist + 0.25),
        taper=rng.uniform(0.7, 0.95),
    )
    wheels = [blob((0.33, 0.12, 0.33), at) for at in corners(length * 0.6, width - 0.2, 0.33)]
    return join([box((length, width, waist), (0, 0, 0.25), taper=0.95), cabin, *wheels])


def bicycles(rng: Rng) -> Mesh:
    angles = np.linspace(0, 2 * np.pi, 11)
    wheel = path(np.column_stack([0.34 * np.cos(angles), 0 * angles, 0.34 + 0.34 * np.sin(angles)]), 0.05)
    frame = path(
        [
            (-0.55, 0, 0.34),
            (-0.2, 0, 0.95),
            (0, 0, 0.3),
            (0.4, 0, 0.9),
            (0.55, 0, 0.34),
            (0.35, 0, 1.1),
            (0.35, 0.3, 1.1),
            (0.35, -0.3, 1.1),
        ],
        0.05,
    )
    load = [box(rng.uniform(0.3, 0.6, 3), (rng.choice([-0.55, 0.55]), 0, 0.55))] if rng.random() < 0.5 else []
    one = join([moved(wheel, (-0.55, 0, 0)), moved(wheel, (0.55, 0, 0)), frame, *load])
    return join([moved(one, (0, 0.5 * n, 0), rng.normal(0, 0.2)) for n in range(rng.integers(1, 6))])


def bin_or_barrel(rng: Rng) -> Mesh:
    width, height = rng.uniform(0.35, 0.58), rng.uniform(0.6, 1.08)
    return box(
        (width, width * rng.uniform(0.9, 1.15), height),
        (0, 0, -0.03),
        int(rng.choice([4, 12])),
        rng.uniform(1, 1.2),
    )


def low_box(rng: Rng) -> Mesh:
    """A point machine, junction box, pit cover or stack of sleepers."""
    size = (log_uniform(rng, 0.3, 3), log_uniform(rng, 0.25, 1.5), rng.uniform(0.1, 0.65) + 0.3)
    return box(size, (0, 0, -0.3))


def bench(rng: Rng) -> Mesh:
    length = rng.uniform(1.3, 2.5)
    legs = corners(length - 0.2, 0.4)
    return join(
        [
            box((length, 0.5, 0.06), (0, 0, 0.42)),
            box((length, 0.05, 0.4), (0, -0.25, 0.5)),
            bars(legs, legs + [0, 0, 0.45], 0.06),
        ]
    )


def heap(rng: Rng) -> Mesh:
    """Rocks, spoil or rubbish."""
    size = log_uniform(rng, 0.3, 1.4)
    lumps = [
        blob(size * rng.uniform(0.4, 1.2, 3), (*rng.normal(0, size * 0.5, 2), size * 0.2))
        for _ in range(rng.integers(1, 5))
    ]
    return join([*lumps, flakes(rng, np.abs(rng.normal(0, size * 0.5, (20, 3))), 0.3)])


def wall_stub(rng: Rng) -> Mesh:
    """A lone panel or the end of a wall, which has a cabinet's face but not its depth."""
    length, height = rng.uniform(0.6, 6), rng.uniform(0.8, 3)
    wall = box((length, rng.uniform(0.02, 0.22), height + 0.6), _DOWN)
    wing = box((0.1, rng.uniform(1.5, 4), height + 0.6), (length / 2, -1, -0.6))
    return join([wall, *([wing] if rng.random() < 0.3 else [])])


def crossing_gate(rng: Rng) -> Mesh:
    angle = rng.choice([0.0, rng.uniform(0.6, 1.5)])
    tip = np.array([np.cos(angle), 0, np.sin(angle)]) * rng.uniform(3, 7) + [0, 0.3, 1]
    return join([box((0.4, 0.35, 1.7), _DOWN), bars((-0.5, 0.3, 1), tip, 0.1)])


def flagpole(rng: Rng) -> Mesh:
    height = rng.uniform(6, 10)
    return join([_pole(rng, 0.12, height), box((1.5, 0.02, 1.0), (0.8, 0, height - 1.1))])


def cable_drum(rng: Rng) -> Mesh:
    radius = rng.uniform(0.5, 1)
    cheeks = [blob((radius, 0.04, radius), (0, y, radius)) for y in (-0.45, 0.45)]
    return join([*cheeks, bars((0, -0.45, radius), (0, 0.45, radius), radius * 1.1, 10)])


def water_tank(rng: Rng) -> Mesh:
    height = rng.uniform(3, 6)
    return join(
        [
            truss(corners(1.8, 1.8, -0.6), corners(1.5, 1.5, height), 1.5, 0.1, 0.05, False),
            post(2.2, 1.8, (0, 0, height)),
        ]
    )


def wagon(rng: Rng) -> Mesh:
    """A railway vehicle, 14 m long, with its origin between the rails."""
    kind, height = rng.random(), rng.uniform(1.5, 3.1)
    parts = [box((13.2, 2.8, 0.3), (0, 0, 1.0)), *(box((2.6, 2.1, 0.9), (x, 0, 0.2)) for x in (-4.6, 4.6))]
    if kind < 0.65:
        parts += [
            box((13.2, 2.85, height - 0.3), (0, 0, 1.3)),
            box((13.2, 2.85, 0.3), (0, 0, height + 1), taper=0.75),
        ]
    elif kind < 0.85:
        parts.append(bars((-6.2, 0, 2.7), (6.2, 0, 2.7), 2.7, 12))
    else:
        parts += [box((0.12, 0.12, 1.6), (x, y, 1.3)) for x in np.linspace(-6, 6, 6) for y in (-1.35, 1.35)]
    return join(parts)
