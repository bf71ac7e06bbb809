"""Measure an asset's foot on its unthinned points, and say how far to trust it."""

from dataclasses import dataclass

import numpy as np

from rail_det.catalogue import AssetClass
from rail_det.locate.footprints import fit_block
from rail_det.locate.ground import above_the_bank, foot_height
from rail_det.locate.sections import Fit, fit_shaft

REACH_M = 1.9  # of the points that a fit needs
_RADIUS_95 = 2.45  # of a round normal error, in standard deviations
_RUN_POINTS = 30  # a pass with fewer on the asset does not count as a run


@dataclass(frozen=True)
class Foot:
    xyz: np.ndarray  # from the guess
    radius_95: float
    method: str
    runs: int


def _fit(kind: str, points: np.ndarray, away: float) -> Fit | None:
    heights, out = points[:, 2], np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1]))
    if kind == "shaft":
        return fit_shaft(points[(heights > 0.7) & (heights < 7.5) & (out < 1.1)], away, 0.75, leans=True)
    if kind == "footprint":
        return fit_block(points[(heights > 0.5 + 0.25 * np.abs(points[:, 1])) & (heights < 2.5)], 1.6, 0.3)
    if kind == "anchor block":
        heights = above_the_bank(points, 1.0)
        return fit_block(points[(heights > 0.12) & (heights < 0.75) & (out < 0.95)], 0.95, 0.3)
    return fit_shaft(points[(heights > 0.6) & (heights < 2.6) & (out < 0.6)], away, 0.4, leans=False)


def _over_runs(fits: list[Fit], pose_accuracy: float) -> tuple[Fit, float]:
    """The runs' weighted mean, and the pose error that is left in it.

    Each run has its own pose error, but all may misjudge a hidden face alike: that part does not shrink.
    """
    xy, spreads = np.array([fit.xy for fit in fits]), np.array([fit.spread for fit in fits])
    weights = 1 / (spreads**2 + max(pose_accuracy, 0.015) ** 2)
    apart = ((xy - np.median(xy, axis=0)) ** 2).sum(axis=1) * weights
    weights /= 1 + (apart / (16 + 6 * np.median(apart))) ** 2
    weights /= weights.sum()
    mean = weights @ xy
    scatter = np.sqrt(weights @ ((xy - mean) ** 2).mean(axis=1) / max(1 - weights @ weights, 0.1))
    fit = Fit(mean, float(0.85 * weights @ spreads), fits[weights.argmax()].method)
    return fit, float(max(pose_accuracy, scatter) * np.sqrt(weights @ weights))


def measure(
    asset_class: AssetClass,
    points: np.ndarray,
    run_of_point: np.ndarray,
    away: float,
    pose_accuracy: float,
    guess_error: float = 1.0,
) -> Foot:
    """``points`` are (n, 3), in metres along, across and up from a guess.

    The guess's error is ``guess_error`` times the usual. ``away`` is 1 if y points away from the track, or else -1.
    """
    guess = asset_class.proposal_sigma_m * guess_error
    ground = foot_height(points, asset_class.ground_from_m)
    above = points - [0, 0, ground]
    on_it = (above[:, 2] > 0.1) & (np.abs(above[:, 0]) < 1) & (np.abs(above[:, 1]) < 1)
    runs = [run_of_point == run for run in np.flatnonzero(np.bincount(run_of_point[on_it]) >= _RUN_POINTS)]

    def credible(fit: Fit | None) -> bool:
        return fit is not None and np.hypot(*fit.xy) < 4.5 * guess

    fits = [_fit(asset_class.foot_fit, above[run], away) for run in runs] if len(runs) > 1 else []
    sure = [fit for fit in fits if fit is not None and credible(fit) and fit.spread < 0.025]
    if len(sure) > max(1, len(runs) / 2):
        fit, pose = _over_runs(sure, pose_accuracy)
    else:
        merged = _fit(asset_class.foot_fit, above, away)
        fit = merged if merged is not None and credible(merged) else Fit(np.zeros(2), guess, "detector")
        pose = pose_accuracy / max(1, len(runs)) ** 0.25
    if fit.method != "detector":  # where the points leave doubt, the guess has a say
        trust = guess**2 / (guess**2 + 2 * fit.spread**2)
        fit = Fit(fit.xy * trust, fit.spread * np.sqrt(trust), fit.method)
    # The further a fit lands from the detector's guess, the likelier it is that it took in something else.
    stray = 0.5 * max(0.0, np.hypot(*fit.xy) - 1.3 * guess)
    radius = _RADIUS_95 * np.sqrt(fit.spread**2 + pose**2 + stray**2 + asset_class.misfit_sigma_m**2)
    return Foot(np.array([*fit.xy, ground]), float(radius), fit.method, max(1, len(runs)))
