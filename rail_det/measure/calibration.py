"""Score the measurer on samples, and widen its bounds until they hold."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rail_det.cloud.tiles import Points
from rail_det.encoding.trackside import Trackside
from rail_det.measure.feet import HEIGHT_95, RADIUS_95, Measurer, Widening
from rail_det.measure.samples import HEIGHT, LEAN_X, LEAN_Y, FootSample
from rail_det.track.pose import DEFAULT_M

_GUESS_SIGMA_M = 0.1
_FACTORS = np.geomspace(0.4, 4, 200)
_SHARE = 0.95
_POSE_DRAWS = 20


def errors_of(measurer: Measurer, samples: Sequence[FootSample]) -> pd.DataFrame:
    """For each asset, in metres: the error of each field of ``Widening``, and its bound with the suffix ``_95``."""
    rng, rows = np.random.default_rng(0), []
    for sample in samples:
        if not len(sample.bodies):
            continue
        (distance, height, _), truth = sample.relations, sample.bodies[0]
        trackside = Trackside([np.array([[-9, -distance, -height], [9, -distance, -height]])], True)
        points = Points(sample.millimetres / 1000, np.zeros(len(sample.millimetres), int), {})
        guess = rng.normal(0, _GUESS_SIGMA_M, 3)
        if body := measurer.measure(sample.fit, guess, lambda *_, points=points: points, trackside):
            lean = np.hypot(*body.lean - truth[[LEAN_X, LEAN_Y]])
            errors = np.hypot(*body.foot[:2]), abs(body.foot[2]), abs(body.height - truth[HEIGHT]), lean
            rows.append(
                (sample.fit, sample.shape, *errors, body.radius_95, body.z_95, body.height_95, body.lean_95)
            )
    return pd.DataFrame(
        rows, columns=["fit", "shape", *Widening._fields, *(f"{name}_95" for name in Widening._fields)]
    )


def widening_for(errors: pd.DataFrame) -> Widening:
    """The least factors at which the bounds hold. Those of the foot are judged with the usual error of the pose."""
    pose = np.random.default_rng(0).normal(0, DEFAULT_M, (3, _POSE_DRAWS, len(errors)))
    own = errors[list(Widening._fields)].to_numpy().T
    seen = np.hypot(own[0] + pose[0], pose[1]), np.abs(own[1] + pose[2]), own[2], own[3]
    factors = []
    for name, error, allowed in zip(Widening._fields, seen, (RADIUS_95, HEIGHT_95, 0, 0), strict=True):
        bounds = errors[f"{name}_95"].to_numpy()
        held = [(error <= np.hypot(factor * bounds, allowed * DEFAULT_M)).mean() for factor in _FACTORS]
        factors.append(round(float(np.interp(_SHARE, held, _FACTORS)), 3))
    return Widening(*factors)
