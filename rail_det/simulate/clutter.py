"""Made things that are not assets, standing at the origin. Many are chosen to resemble one."""

import numpy as np

from rail_det.simulate.shapes import (
    DOWN,
    Mesh,
    Rng,
    bars,
    blob,
    box,
    corners,
    flakes,
    join,
    log_uniform,
    maybe,
    moved,
    path,
    post,
    truss,
)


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
    if rng.random() < 0.3:  # a rucksack, or a suitcase
        parts.append(
            box((0.2, 0.33, 0.45), (-0.22, 0, 0.95))
            if rng.random() < 0.5
            else box((0.4, 0.25, 0.7), (0, 0.5, 0))
        )
    if rng.random() < 0.06:
        parts.append(blob((0.5, 0.5, 0.12), (0.1, 0, 1.95)))
    if rng.random() < 0.15:  # no more than an outline, as other models have it
        parts = [post(rng.uniform(0.35, 0.55), rng.uniform(1.45, 1.7))]
    smeared = [1 + maybe(rng, 0.2, 0, 1), 1, 1 - maybe(rng, 0.1, 0.2, 0.4)]  # walking, or bent over
    return join([head, *parts]) * rng.uniform(0.8, 1.12) * smeared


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
    width, height, lift = rng.uniform(0.3, 0.58), rng.uniform(0.6, 1.15), maybe(rng, 0.2, 0.2, 0.45)
    size = (width, width * rng.uniform(0.9, 1.15), height - lift + 0.03)
    return join(
        [box(size, (0, 0, lift - 0.03), int(rng.choice([4, 12])), rng.uniform(1, 1.2)), post(0.06, lift)]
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
    wall = box((length, rng.uniform(0.02, 0.22), height + 0.6), DOWN)
    wing = box((0.1, rng.uniform(1.5, 4), height + 0.6), (length / 2, -1, -0.6))
    return join([wall, *([wing] if rng.random() < 0.3 else [])])


def crossing_gate(rng: Rng) -> Mesh:
    angle = rng.choice([0.0, rng.uniform(0.6, 1.5)])
    tip = np.array([np.cos(angle), 0, np.sin(angle)]) * rng.uniform(3, 7) + [0, 0.3, 1]
    return join([box((0.4, 0.35, 1.7), DOWN), bars((-0.5, 0.3, 1), tip, 0.1)])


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


def ticket_machine(rng: Rng) -> Mesh:
    """Or a vending machine or a locker. Only its place on a platform tells it from a cabinet."""
    size = rng.uniform([0.5, 0.35, 1.3], [1.3, 0.9, 2.1])
    return join(
        [
            box(size),
            *([box((size[0], size[1] + 0.3, 0.06), (0, 0.15, size[2]))] if rng.random() < 0.4 else []),
        ]
    )


def poster_case(rng: Rng) -> Mesh:
    width, low = rng.uniform(0.5, 1.6), maybe(rng, 0.6, 0.2, 0.9)
    legs = [post(0.07, low + 0.5, (side * width / 2, 0, 0)) for side in (-1, 1)]
    return join([*legs, box((width, rng.uniform(0.06, 0.25), rng.uniform(1.1, 1.9)), (0, 0, low))])
