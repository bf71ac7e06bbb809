"""Random changes to a labelled piece that leave its meaning as it was."""

from dataclasses import replace

import numpy as np

from rail_det.formats.dataset import Objects
from rail_det.geometry.frames import rotation_z

_THINNED_SHARE = 0.4  # of the pieces
_FEWEST_POINTS = 12  # an object left with fewer is ignored
_WIDE_TURN_SHARE, _WIDE_TURN_FACTOR = 0.15, 4
_SCALES, _STRETCHES = (0.93, 1.07), (0.97, 1.03)  # of the whole, and of plan and height apart
_LIFT_SIGMA_M = 0.05


def augment(
    points: np.ndarray,
    objects: Objects,
    rng: np.random.Generator,
    turn: float,
    shift: tuple[float, float],
    drop: float,
) -> tuple[np.ndarray, Objects]:
    """Mirror, turn by about ``turn`` radians, scale, shift, and lose up to a share ``drop`` of the points."""
    if rng.random() < _THINNED_SHARE:
        kept = 1 - drop * rng.random()
        points = points.take(np.flatnonzero(rng.random(len(points), np.float32) < kept), 0)
        objects = replace(objects, ignored=objects.ignored | (objects.counts * kept < _FEWEST_POINTS))
    mirror, angle = (
        rng.choice([-1, 1], 2),
        rng.normal(0, turn * (_WIDE_TURN_FACTOR if rng.random() < _WIDE_TURN_SHARE else 1)),
    )
    wide, tall = rng.uniform(*_SCALES) * rng.uniform(*_STRETCHES, 2)
    matrix = np.diag([1, 1, 1, tall])
    matrix[:3, :3] = rotation_z(angle) * [*(mirror * wide), tall]
    offset = np.array([*(rng.uniform(-1, 1, 2) * shift), rng.normal(0, _LIFT_SIGMA_M), 0])

    def move(xyz: np.ndarray) -> np.ndarray:
        return xyz @ matrix[:3, :3].T + offset[:3]

    boxes = objects.boxes
    yaw = (boxes[:, 6] * mirror.prod() + angle + np.pi / 2) % np.pi - np.pi / 2
    boxes = np.column_stack([move(boxes[:, :3]), boxes[:, 3:6] * [wide, wide, tall], yaw])
    points = points @ matrix.T.astype(np.float32) + offset.astype(np.float32)
    return points, replace(objects, boxes=boxes, feet=move(objects.feet))
