"""The measurer's input and output: an asset's unthinned points from three sides, and what it answers.

All is in metres in the site's frame, from a guess of the foot in plan and from the floor in height.
"""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from rail_det.catalogue import FootFit
from rail_det.encoding.trackside import EVIDENCE, evidence_of
from rail_det.encoding.views import PIXELS, SLABS, Axis

FITS: tuple[FootFit, ...] = get_args(FootFit)
MEASURER_INPUTS = ("closeups", "hints")
HINTS = len(FITS) + EVIDENCE
REACH_M = 1.9  # in plan
LEAST_ELONGATION = 1.25  # of a footprint whose length has a clear direction
BEYOND_END_M = 0.45  # where the next cabinet of a row is looked for
_STEP_M = 0.0025
_FLOOR_REACH_M, _FLOOR_SHARE = 0.7, 0.02
_HEIGHT_UNIT_M = 5.0
_COUNTED = (
    SLABS - 2
)  # channels that count the points in a slab; two more hold the nearest point and the farthest

_SLIM = Axis.of(-REACH_M, REACH_M, 0.3, [-0.6, -0.2, 0, 0.2, 0.6], _STEP_M)
_WIDE = Axis.of(-REACH_M, REACH_M, 1.3, [-0.9, -0.35, 0, 0.35, 0.9], _STEP_M)
_TALL = Axis.of(-1.5, 16, 1.3, [0.35, 0.9, 1.8, 3.2, 5], _STEP_M)
_LOW = Axis.of(-1.5, 4, 1.3, [0.15, 0.4, 0.7, 1.1, 1.6], _STEP_M)
_AXES: dict[FootFit, tuple[Axis, Axis]] = {
    "shaft": (_SLIM, _TALL),
    "post": (_SLIM, _TALL),
    "footprint": (_WIDE, _LOW),
    "anchor block": (_WIDE, _LOW),
}
_SHADES = (np.log1p(np.arange(64)) / 2).astype(np.float32)  # for a count of points


def at_most(points: np.ndarray, most: int) -> np.ndarray:
    return (
        points
        if len(points) <= most
        else points.take(np.linspace(0, len(points) - 1, most).astype(np.intp), 0)
    )


def floor_of(points: np.ndarray) -> float:
    """The height that close-ups start from: nearly the lowest at the guess. No detector has a say in it."""
    near = points[np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) < _FLOOR_REACH_M, 2]
    near = near if len(near) else points[:, 2]
    rank = int(_FLOOR_SHARE * len(near))
    return float(np.partition(near, rank)[rank])


def closeups(points: np.ndarray, fit: FootFit) -> np.ndarray:
    """Shaped (3, pixels, pixels, channels): along the track, across it and from above. ``points`` are (n, 3)."""
    level, upright = _AXES[fit]
    axes, (x, y, _) = (level, level, upright), points.T
    steps = np.floor(points.T / _STEP_M).astype(np.intp) - [[axis.first] for axis in axes]
    inside = (x * x + y * y < (REACH_M - _STEP_M) ** 2) & (steps[2] >= 0) & (steps[2] < len(upright.pixels))
    steps = steps.compress(inside, axis=1)
    pixels = [axis.pixels.take(own) for axis, own in zip(axes, steps, strict=True)]
    views = np.zeros((3, PIXELS * PIXELS, SLABS), np.float32)
    for depth, (row, column) in enumerate(((2, 1), (2, 0), (1, 0))):
        pixel, view = pixels[row] * PIXELS + pixels[column], views[depth]
        cells = pixel * SLABS + axes[depth].slabs.take(steps[depth])
        view.ravel()[cells] = _SHADES.take(np.bincount(cells).take(cells), mode="clip")
        seen = np.flatnonzero(np.bincount(pixel))
        for channel, extreme, start in ((_COUNTED, np.minimum, 1 << 30), (_COUNTED + 1, np.maximum, 0)):
            ends = np.full(PIXELS * PIXELS, start, np.intp)
            extreme.at(ends, pixel, steps[depth])
            ends = ends.take(seen)
            if depth == 2 and extreme is np.maximum:  # a top is wanted as sharply as a foot
                view[seen, channel] = (ends + upright.first) * (_STEP_M / _HEIGHT_UNIT_M)
            else:
                view[seen, channel] = axes[depth].warped.take(ends)
    return views.reshape(3, PIXELS, PIXELS, SLABS)


def hints(fit: FootFit, relations: np.ndarray) -> np.ndarray:
    """``relations`` is the floor's row of ``Sites.relations``."""
    return np.concatenate(
        [np.eye(len(FITS), dtype=np.float32)[FITS.index(fit)], evidence_of(relations[None])[0]]
    )


@dataclass(frozen=True)
class Answer:
    """Where each part lies in the network's output, and the size that 1 stands for there."""

    columns: slice
    unit: float


FOOT, GROUND, TOP = Answer(slice(0, 2), 0.15), Answer(slice(2, 3), 0.3), Answer(slice(3, 4), 2.0)
LEAN = Answer(slice(4, 6), 0.015)  # for each metre up
SIZE = Answer(slice(6, 8), 0.5)  # a footprint's length and width
TURN = Answer(slice(8, 10), 1.0)  # the cosine and sine of twice the direction of its length
MEASURED = (FOOT, GROUND, TOP, LEAN, SIZE, TURN)
UNITS = np.concatenate(
    [np.full(part.columns.stop - part.columns.start, part.unit, np.float32) for part in MEASURED]
)
PRESENT = 10  # the log-odds that a footprint lies at the guess
# For each of these parts: the logarithm of the error that 95 in 100 stay within, in its unit.
BOUNDED, BOUNDS = (FOOT, GROUND, TOP, LEAN), slice(11, 15)
ANSWERS = 15
