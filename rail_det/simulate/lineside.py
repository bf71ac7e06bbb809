"""Lay out what stands beside the track: signals, cabinets and clutter."""

import numpy as np

from rail_det.geometry.frames import rotation_z
from rail_det.simulate import clutter, signals
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Mesh, Rng, log_uniform, pick, sign
from rail_det.simulate.worlds import Scatter, World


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
        while not scene.is_free(s, line.standing(s, t), 1.2):
            s += 1.5
        t = line.standing(s, t)
        uid = scene.register("signal", shape.__name__, s, t, (0.7, 0.7) if dwarf else (1.6, 1.3))
        scene.place(shape(rng), s, t, np.diag([sign(rng), -side, 1]) @ rotation_z(rng.normal(0, 0.06)), uid)
        scene.reserve(s, t, 0.7 if dwarf else 1.3)


def place_cabinets(scene: Scene, world: World, rng: Rng) -> None:
    for s in _sites(scene, rng, world.cabinets_per_km / 1.6):
        t = scene.line.beside(sign(rng), 2.9 + rng.random() ** 1.7 * (3.5 + 5.5 * world.variety))
        yaw = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)], p=[0.72, 0.18, 0.1]) + rng.normal(0, 0.04)
        count = 1 if rng.random() < 0.65 else rng.integers(2, 5)
        gap, alike = log_uniform(rng, 0.12 - 0.08 * world.variety, 1.5), rng.random() < 0.6
        shape = pick(rng, world.cabinets)
        mesh = shape(rng)
        while not scene.is_free(s, t, 1.4):
            s += 1.5
        spots: list[tuple[float, float, float]] = []
        for _ in range(count):
            low, high = mesh[..., :2].min(axis=(0, 1)), mesh[..., :2].max(axis=(0, 1))
            size = high - low
            step = np.abs([np.cos(yaw), np.sin(yaw)]) @ size / 2
            s += step * bool(spots)
            if not scene.is_free(s, t, size[0] / 2) or scene.line.standing(s, t) != t:
                break
            uid = scene.register("relay_cabinet", shape.__name__, s, t, (size[0] + 0.05, size[1] + 0.05), yaw)
            scene.place(mesh, s, t, rotation_z(yaw), uid)
            spots.append((s, t, size[0] / 2 + 0.15))
            s += step + gap
            mesh = mesh if alike else shape(rng)
        for spot in spots:
            scene.reserve(*spot)


def scatter(scene: Scene, kind: Scatter, rng: Rng, amount: float) -> None:
    """Strew one kind of clutter, alone and in groups, from a few prototypes."""
    line = scene.line
    prototypes: dict[int, Mesh] = {}
    for site in line.sites(rng, kind.per_km * amount * rng.exponential()):
        side, distance = sign(rng), kind.nearest + rng.random() ** 1.5 * max(4, 17 - kind.nearest)
        in_row = rng.random() < 0.5
        spacing = (2 * kind.radius + 0.5) * rng.uniform(1, 4)
        for n in range(1 if rng.random() < 0.6 else rng.integers(2, kind.group + 1)):
            s = site + (n * spacing if in_row else rng.normal(0, spacing))
            t = line.beside(side, max(kind.nearest, distance + rng.normal(0, 0.1 if in_row else spacing / 2)))
            if not scene.is_free(s, t, kind.radius):
                continue
            which = int(rng.integers(kind.prototypes + int(line.length) // 300))
            if which not in prototypes:
                prototypes[which] = kind.build(rng).astype(np.float32)
            yaw = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.05)
            if kind.build is clutter.utility_pole or kind.build is clutter.building:
                yaw = np.pi * rng.integers(2) + rng.normal(0, 0.05)
            elif rng.random() < 0.4:
                yaw = rng.uniform(0, 2 * np.pi)
            scene.place(prototypes[which], s, t, rotation_z(yaw) * rng.uniform(0.92, 1.08))
            scene.reserve(s, t, kind.radius)


def park_trains(scene: Scene, rng: Rng, per_km: float) -> None:
    others = scene.line.tracks[scene.line.tracks != 0]
    for s in scene.line.sites(rng, per_km * (len(others) > 0)):
        track, mesh = rng.choice(others), clutter.wagon(rng)
        for n in range(rng.integers(1, 6)):
            if scene.line.way.runs_at(s + 14 * n, track):
                scene.place(mesh, s + 14 * n, track, np.eye(3))
                scene.line.way.hidden.append((s + 14 * n - 7, s + 14 * n + 7, track))
            mesh = mesh if rng.random() < 0.6 else clutter.wagon(rng)
