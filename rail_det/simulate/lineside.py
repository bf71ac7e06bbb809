"""Lay out what stands beside the track: signals, cabinets and clutter."""

import numpy as np

from rail_det.geometry.frames import rotation_z, turned
from rail_det.simulate import clutter, poles, signals
from rail_det.simulate.cabinets import any_case
from rail_det.simulate.masts import overgrowth
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Mesh, Rng, log_uniform, maybe, pick, sign
from rail_det.simulate.worlds import Scatter, World

_CABINET_CLEAR_M = 2.6  # the least from a track to the middle of a cabinet


def _sites(scene: Scene, rng: Rng, per_km: float) -> list[float]:
    """Random places for a class, with one early on so that even a short survey has the class."""
    return [rng.uniform(0.1, 0.9) * min(scene.line.length, 200), *scene.line.sites(rng, per_km)]


def place_signals(scene: Scene, world: World, rng: Rng) -> None:
    line = scene.line
    for s in _sites(scene, rng, world.signals_per_km):
        shape, side = pick(rng, world.signals), sign(rng)
        dwarf = shape is signals.dwarf_signal
        t = line.beside(side, rng.uniform(1.9, 3.3) if dwarf else rng.uniform(2.3, 3.4 + 1.4 * world.variety))
        if len(line.tracks) > 1 and rng.random() < (0.4 if dwarf else 0.15 * world.variety):
            gap = rng.integers(1, len(line.tracks))
            t = float(line.tracks[gap - 1 : gap + 1].mean())
        while not scene.is_free(s, line.standing(s, t), 1.2) or (dwarf and line.platform_at(s, t, 0.5)):
            s += 1.5
        t, mesh, yaw = (
            line.standing(s, t),
            shape(rng),
            rng.normal(0, 0.06 + maybe(rng, 0.1 * world.variety, 0, 0.6)),
        )
        height = float(mesh[..., 2].max())
        uid = scene.register(
            "signal", shape.__name__, s, t, (0, 0, height), (0.7, 0.7) if dwarf else (1.6, 1.3)
        )
        scene.place(mesh, s, t, np.diag([sign(rng), -side, 1]) @ rotation_z(yaw), uid)
        if not dwarf and rng.random() < 0.08 * world.variety:
            scene.place(overgrowth(rng, 0.1, height / 3), s, t, np.eye(3))
        scene.reserve(s, t, 0.7 if dwarf else 1.3)


def _row_of_cabinets(scene: Scene, world: World, rng: Rng, s: float, t: float) -> None:
    """One cabinet or several, end to end or side by side."""
    line = scene.line
    yaw = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)], p=[0.75, 0.15, 0.1]) + rng.normal(0, 0.04)
    end_to_end = abs(np.cos(yaw)) > 0.7
    ahead = turned(np.array([1.0, 0]), yaw if end_to_end else yaw - np.pi / 2)
    gap, alike = log_uniform(rng, 0.12 - 0.07 * world.variety, 1.2), rng.random() < 0.55
    shape, case, seed = pick(rng, world.cabinets), any_case(rng), rng.integers(2**32)
    spots, place = list[tuple[float, float, float]](), np.array([s, t])
    for _ in range(1 if rng.random() < 1 - world.row_share else rng.integers(2, 6)):
        mesh, step = shape(np.random.default_rng(seed), case), ahead * case[0 if end_to_end else 1] / 2
        s, t = place = place + step * bool(spots)
        if (
            not scene.is_free(s, t, case.length / 2)
            or line.standing(s, t) != t
            or line.platform_at(s, t, 0.6)
        ):
            break
        if np.abs(line.tracks - t).min() < _CABINET_CLEAR_M:
            break
        size, patch = (
            (case.length, case.depth, float(mesh[..., 2].max())),
            (case.length + 0.05, case.depth + 0.2),
        )
        scene.place(
            mesh,
            s,
            t,
            rotation_z(yaw),
            scene.register("relay_cabinet", shape.__name__, s, t, size, patch, yaw),
        )
        spots.append((s, t, case.length / 2 + 0.15))
        place = place + step + ahead * gap * rng.uniform(1, 1.3)
        if not alike:
            case, seed = any_case(rng), rng.integers(2**32)
    for spot in spots:
        scene.reserve(*spot)


def place_cabinets(scene: Scene, world: World, rng: Rng) -> None:
    line = scene.line
    for s in _sites(scene, rng, world.cabinets_per_km / 1.8):
        t = line.beside(sign(rng), 2.9 + rng.random() ** 1.7 * (3.5 + 5.5 * world.variety))
        while not scene.is_free(s, line.standing(s, t), 1.4) or line.platform_at(s, t, 0.6):
            s += 1.5
        _row_of_cabinets(scene, world, rng, s, line.standing(s, t))


def scatter(scene: Scene, kind: Scatter, rng: Rng, amount: float) -> None:
    """Strew one kind of clutter, alone and in groups, from a few prototypes."""
    line = scene.line
    prototypes: dict[int, Mesh] = {}
    for site in line.sites(rng, kind.per_km if kind.steady else kind.per_km * amount * rng.exponential()):
        side, distance = sign(rng), kind.nearest + rng.random() ** 1.5 * max(4, 17 - kind.nearest)
        in_row = rng.random() < 0.5
        spacing = (2 * kind.radius + 0.5) * rng.uniform(1, 4)
        for n in range(1 if rng.random() < 0.6 or kind.steady else rng.integers(2, kind.group + 1)):
            s = site + (n * spacing if in_row else rng.normal(0, spacing))
            t = line.beside(side, max(kind.nearest, distance + rng.normal(0, 0.1 if in_row else spacing / 2)))
            if not scene.is_free(s, t, kind.radius):
                continue
            which = int(rng.integers(kind.prototypes + int(line.length) // 300))
            if which not in prototypes:
                prototypes[which] = kind.build(rng).astype(np.float32)
            yaw = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.05)
            if kind.build is poles.utility_pole or kind.build is clutter.building:
                yaw = np.pi * rng.integers(2) + rng.normal(0, 0.05)
            elif rng.random() < 0.4:
                yaw = rng.uniform(0, 2 * np.pi)
            scene.place_clutter(
                kind.build.__name__, prototypes[which], s, t, rotation_z(yaw) * rng.uniform(0.92, 1.08)
            )
            scene.reserve(s, t, kind.radius)
