"""Random changes to a labelled piece that leave its meaning as it was."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rail_det.encoding.trackside import Trackside
from rail_det.formats.dataset import Objects
from rail_det.geometry.frames import rotation_z, unit

_THINNED_SHARE = 0.4  # of the pieces
_FEWEST_POINTS = 12  # an object left with fewer is ignored
_WIDE_TURN_SHARE, _WIDE_TURN_FACTOR = 0.15, 4
_SCALES, _STRETCHES = (0.93, 1.07), (0.97, 1.03)  # of the whole, and of plan and height apart
_LIFT_SIGMA_M = 0.05
_BLURRED_SHARE, _MOST_BLUR_M = 0.15, 0.05
# Rails are not always found: in some pieces none are, in some only the driven track's, and elsewhere most.
_NO_RAILS_SHARE, _ONE_TRACK_SHARE, _LOST_TRACK_SHARE = 0.12, 0.15, 0.06


class LabelledPiece(NamedTuple):
    """All in the piece's frame."""

    points: np.ndarray  # (n, 4)
    objects: Objects
    trackside: Trackside


def _as_found(trackside: Trackside, rng: np.random.Generator) -> Trackside:
    """The first line is the one that was driven, and is not lost alone."""
    first, *others = trackside.lines
    if rng.random() < _NO_RAILS_SHARE:
        return replace(trackside, lines=[first], measured=False)
    lost = 1 if rng.random() < _ONE_TRACK_SHARE else _LOST_TRACK_SHARE
    return replace(trackside, lines=[first, *(line for line in others if rng.random() > lost)])


def augment(
    piece: LabelledPiece, rng: np.random.Generator, turn: float, shift: tuple[float, float], drop: float
) -> LabelledPiece:
    """Mirror, turn by about ``turn`` radians, scale, shift, and lose up to a share ``drop`` of the points."""
    points, objects, trackside = piece.points, piece.objects, _as_found(piece.trackside, rng)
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
    moved: np.ndarray = points @ matrix.T.astype(np.float32) + offset.astype(np.float32)
    if rng.random() < _BLURRED_SHARE:
        moved[:, :3] += rng.uniform(0, _MOST_BLUR_M) * rng.standard_normal((len(points), 3), np.float32)
    trackside = replace(
        trackside, lines=list(map(move, trackside.lines)), up=unit(matrix[:3, :3] @ trackside.up)
    )
    return LabelledPiece(moved, replace(objects, boxes=boxes, feet=move(objects.feet)), trackside)
