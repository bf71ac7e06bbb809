"""Trains on the other tracks, parked or passing."""

import numpy as np

from rail_det.simulate.scene import TRAIN, Scene
from rail_det.simulate.shapes import Mesh, Rng, bars, box, join, log_uniform, path

_VEHICLE_M = 14.0


def vehicle(rng: Rng) -> Mesh:
    """With its origin between the rails."""
    kind, height = rng.random(), rng.uniform(1.5, 3.1)
    parts = [box((13.2, 2.8, 0.3), (0, 0, 1.0)), *(box((2.6, 2.1, 0.9), (x, 0, 0.2)) for x in (-4.6, 4.6))]
    if kind < 0.25:  # a carriage, whose windows return nothing
        parts += [box((13.6, 2.85, 1.4), (0, 0, 0.6)), box((13.6, 2.85, 1.0), (0, 0, 3.0), taper=0.85)]
        parts += [box((0.5, 2.85, 1.0), (x, 0, 2.0)) for x in np.linspace(-6.5, 6.5, 8)]
        if rng.random() < 0.5:
            parts += [
                path([(4, 0, 4), (2.8, 0, 4.7), (4, 0, 5.3)], 0.07),
                bars((4, -0.9, 5.3), (4, 0.9, 5.3), 0.08),
            ]
    elif kind < 0.65:
        parts += [
            box((13.2, 2.85, height - 0.3), (0, 0, 1.3)),
            box((13.2, 2.85, 0.3), (0, 0, height + 1), taper=0.75),
        ]
    elif kind < 0.85:
        parts.append(bars((-6.2, 0, 2.7), (6.2, 0, 2.7), 2.7, 12))
    else:
        parts += [box((0.12, 0.12, 1.6), (x, y, 1.3)) for x in np.linspace(-6, 6, 6) for y in (-1.35, 1.35)]
    return join(parts)


def place_train(scene: Scene, rng: Rng, start: float) -> None:
    """A train that comes the other way is past sooner than a parked one, so the scan shows it shorter."""
    way, track, mesh = scene.line.way, rng.choice(scene.line.tracks[scene.line.tracks != 0]), vehicle(rng)
    scale = 1.0 if rng.random() < 0.6 else log_uniform(rng, 0.12, 0.6)
    length = _VEHICLE_M * scale
    for s in start + length * np.arange(rng.integers(1, 6 if scale == 1 else 12)):
        if way.runs_at(s, track):
            scene.place(mesh, s, track, np.diag([scale, 1, 1]), kind=TRAIN)
            way.hidden.append((s - length / 2, s + length / 2, track))
        mesh = mesh if rng.random() < 0.6 else vehicle(rng)


def place_trains(scene: Scene, rng: Rng, per_km: float) -> None:
    for start in scene.line.sites(rng, per_km * (len(scene.line.tracks) > 1)):
        place_train(scene, rng, start)
