"""Trees and shrubs, rooted at the origin."""

import numpy as np

from rail_det.simulate.shapes import Mesh, Rng, bars, blob, box, flakes, join, lathe, log_uniform, path, post


def _in_ball(rng: Rng, count: int) -> np.ndarray:
    directions = rng.normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * rng.random((count, 1)) ** 0.3


def _trunk(rng: Rng, height: float, width: float) -> tuple[Mesh, np.ndarray]:
    """A stem, straight or crooked, and the points along it."""
    spine = np.cumsum(rng.normal(0, height * rng.choice([0, 0.004, 0.02]), (7, 3)), axis=0)
    spine -= spine[0]
    spine[:, 2] = np.linspace(-0.6, height, 7)
    return bars(spine[:-1], spine[1:], width * np.linspace(1, rng.uniform(0.25, 0.9), 6), 8), spine


def _branches(
    rng: Rng, spine: np.ndarray, count: int, low: float, reach: float, rise: float
) -> tuple[Mesh, np.ndarray]:
    """Limbs off a stem and twigs off those, with the twigs' tips."""
    z = spine[-1, 2] * rng.uniform(low, 1, count)
    roots = np.column_stack([np.interp(z, spine[:, 2], column) for column in spine.T])
    angle, length = rng.uniform(0, 2 * np.pi, count), reach * rng.uniform(0.3, 1, count)
    limbs = np.column_stack([np.cos(angle), np.sin(angle), rng.normal(rise, 0.25, count)]) * length[:, None]
    forks = np.repeat(roots, 4, axis=0) + np.repeat(limbs, 4, axis=0) * rng.uniform(0.3, 1, (4 * count, 1))
    tips = forks + rng.normal(0, 0.18 * reach, forks.shape) + [0, 0, 0.15 * reach * rise]
    width = rng.uniform(0.012, 0.03) * (1 + reach)
    return join([bars(roots, roots + limbs, width, 3), bars(forks, tips, width * 0.45, 3)]), tips


def broadleaf(rng: Rng) -> Mesh:
    height = rng.uniform(4, 20)
    trunk, spine = _trunk(rng, height * 0.85, rng.uniform(0.12, 0.25) + height * rng.uniform(0, 0.025))
    reach = height * rng.uniform(0.12, 0.3)
    limbs, tips = _branches(rng, spine, rng.integers(8, 24), rng.uniform(0.15, 0.6), reach, 0.5)
    leaves = rng.choice(tips, rng.integers(500, 3000))
    return join(
        [
            trunk,
            limbs,
            flakes(rng, leaves + rng.normal(0, 0.13 * reach, leaves.shape), rng.uniform(0.12, 0.35)),
        ]
    )


def bare_tree(rng: Rng) -> Mesh:
    height = log_uniform(rng, 2, 18)
    trunk, spine = _trunk(rng, height, 0.03 + height * rng.uniform(0.008, 0.03))
    count = int(log_uniform(rng, 2, 40))
    return join(
        [
            trunk,
            _branches(
                rng, spine, count, rng.uniform(0.15, 0.7), height * rng.uniform(0.1, 0.3), rng.uniform(0, 1.2)
            )[0],
        ]
    )


def conifer(rng: Rng) -> Mesh:
    height, count = log_uniform(rng, 2, 24), rng.integers(800, 3000)
    low, radius = rng.uniform(0.02, 0.65), height * rng.uniform(0.08, 0.25)
    up, angle = rng.random(count) ** 1.5, rng.uniform(0, 2 * np.pi, count)
    out = radius * (1.05 - up) * np.sqrt(rng.random(count))
    needles = np.column_stack([out * np.cos(angle), out * np.sin(angle), height * (low + (1 - low) * up)])
    trunk, spine = _trunk(rng, height, 0.08 + height * 0.015)
    stubs = _branches(rng, spine, 14, 0.1, radius * 0.5, -0.1)[0]
    return join([trunk, stubs, flakes(rng, needles, rng.uniform(0.06, 0.12) + height * 0.01)])


def round_tree(rng: Rng) -> Mesh:
    """A clipped or very dense crown on a straight stem."""
    stem, radius = rng.uniform(1.2, 7), rng.uniform(0.8, 3.5)
    radii, kind = np.array([radius, radius, radius * rng.uniform(0.7, 2)]), rng.random()
    centre = np.array([0, 0, stem + radii[2] * 0.8])
    if kind < 0.25:
        crown = blob(radii, centre)
    elif kind < 0.4:
        crown = lathe([0, 2 * radius, 0], [stem, stem, stem + 3 * radius])
    else:
        crown = flakes(rng, _in_ball(rng, rng.integers(150, 1500)) * radii + centre, rng.uniform(0.15, 0.5))
    return join([post(rng.uniform(0.14, 0.55), centre[2] + 0.6, (0, 0, -0.6), rng.uniform(0.6, 1)), crown])


def thicket(rng: Rng) -> Mesh:
    """Many thin stems, some fallen against the others."""
    count, height = rng.integers(3, 30), log_uniform(rng, 2, 16)
    roots = np.column_stack([rng.normal(0, rng.uniform(0.2, 1.5), (count, 2)), np.full(count, -0.8)])
    lean = rng.normal(0, 0.05, (count, 2)) * rng.choice([1, 1, 1, 2, 9], (count, 1))
    tops = roots + np.column_stack([lean, np.ones(count)]) * height * rng.uniform(0.5, 1, (count, 1))
    along = rng.uniform(rng.uniform(0.1, 0.7), 1, (rng.integers(50, 2000), 1))
    stems = rng.integers(0, count, len(along))
    leaves = roots[stems] + (tops - roots)[stems] * along + rng.normal(0, 0.35, (len(along), 3))
    return join(
        [
            bars(roots, tops, rng.uniform(0.3, 1, count) * (0.03 + 0.015 * height), 5),
            flakes(rng, leaves, 0.14),
        ]
    )


def bush(rng: Rng) -> Mesh:
    radii = log_uniform(rng, 0.35, 2) * rng.uniform(0.6, 1.3, 3)
    centre = np.array([0, 0, radii[2] * rng.uniform(0.3, 0.9)])
    leaves = flakes(rng, _in_ball(rng, rng.integers(150, 900)) * radii + centre, rng.uniform(0.06, 0.2))
    kind = rng.random()
    return join([leaves] * (kind > 0.15) + [blob(radii * 0.8, centre)] * (kind < 0.4))


def clipped_shrub(rng: Rng) -> Mesh:
    """A piece of hedge, as square as a cabinet."""
    half = np.array([log_uniform(rng, 0.4, 2.5), rng.uniform(0.3, 0.7), rng.uniform(0.45, 1.1)])
    leaves = flakes(
        rng, rng.uniform(-half, half, (int(1500 * half[0]), 3)) + [0, 0, half[2]], rng.uniform(0.08, 0.2)
    )
    return join([leaves, *([box(1.6 * half)] if rng.random() < 0.4 else [])])


def weeds(rng: Rng) -> Mesh:
    count = rng.integers(40, 300)
    roots = np.column_stack([rng.normal(0, rng.uniform(0.3, 1.2), (count, 2)), np.full(count, -0.2)])
    tips = roots + rng.normal(0, 0.1, (count, 3)) + [0, 0, rng.uniform(0.4, 1.3)]
    return np.stack([roots, roots + rng.normal(0, 0.03, roots.shape), tips], axis=1)


def palm(rng: Rng) -> Mesh:
    height = rng.uniform(5, 11)
    fronds = [
        path(
            [
                (r * np.cos(angle), r * np.sin(angle), height + r - 0.5 * r * r)
                for r in np.linspace(0, 2.6, 5)
            ],
            0.15,
        )
        for angle in rng.uniform(0, 2 * np.pi, 14)
    ]
    return join([_trunk(rng, height, 0.35)[0], *fronds])
