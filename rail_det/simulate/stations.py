"""Furnish the platforms, and put passengers on them."""

import numpy as np

from rail_det.geometry.frames import rotation_z
from rail_det.simulate import clutter, poles
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Rng, log_uniform
from rail_det.simulate.structures import canopy, fence, lay, wall

# What stands there: how many for each 100 m, and the radius in metres that it needs.
_FURNITURE = (
    (poles.lamp_post, 5, 0.3),
    (poles.sign_post, 5, 0.3),
    (poles.display, 3, 0.4),
    (poles.billboard, 1.5, 1.0),
    (poles.camera_post, 1, 0.3),
    (poles.telephone, 1, 0.3),
    (clutter.shelter, 0.6, 2.0),
    (clutter.bench, 3, 0.9),
    (clutter.bin_or_barrel, 4, 0.3),
    (clutter.ticket_machine, 1.5, 0.7),
    (clutter.poster_case, 2, 0.7),
    (clutter.bicycles, 0.5, 1.0),
    (clutter.person, 14, 0.25),
)
_RAMP_M = 6.0


def furnish_platforms(scene: Scene, rng: Rng) -> None:
    for platform in scene.line.platforms:
        start, end, width = (
            platform.start + _RAMP_M,
            platform.end - _RAMP_M,
            abs(platform.back - platform.edge),
        )
        if rng.random() < 0.5:
            at = rng.uniform(start, end - 34)
            lay(scene, canopy, rng, at, at + 34, 0.4 * platform.edge + 0.6 * platform.back)
        if rng.random() < 0.5 and not platform.island:
            lay(
                scene,
                fence if rng.random() < 0.75 else wall,
                rng,
                start,
                end,
                0.04 * platform.edge + 0.96 * platform.back,
            )
        for build, per_100_m, radius in _FURNITURE:
            for s in rng.uniform(
                start, end, rng.poisson(per_100_m * log_uniform(rng, 0.3, 2) * (end - start) / 100)
            ):
                margin = min(0.5, (radius + 0.2) / width)
                t = platform.edge + (platform.back - platform.edge) * rng.uniform(margin, 1 - margin)
                if scene.is_free(s, t, radius):
                    yaw = np.pi / 2 * rng.integers(4) if radius < 0.5 else np.pi * rng.integers(2)
                    scene.place_clutter(
                        build.__name__,
                        build(rng),
                        s,
                        t,
                        rotation_z(yaw + rng.normal(0, 1 if build is clutter.person else 0.05)),
                    )
                    scene.reserve(s, t, radius)
