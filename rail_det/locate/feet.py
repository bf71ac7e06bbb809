"""Measure an asset's foot on its unthinned points, and say how far to trust it."""

from dataclasses import dataclass

import numpy as np

from rail_det.classes import CABINET, MAST, ROD
from rail_det.locate.footprints import fit_block
from rail_det.locate.ground import above_the_bank, foot_height
from rail_det.locate.sections import Fit, fit_shaft

REACH = 1.9  # of the points that a fit needs
_RADIUS_95 = 2.45  # of a round normal error, in standard deviations
_GUESS_SPREAD = (0.09, 0.2, 0.11, 0.11)  # of the detector's own estimate, per class
_MISTAKEN = (0.0, 0.05, 0.06, 0.025)  # for fits that take in a rod, a ladder or a neighbour unawares
_CLEAR = (0.45, 0.6, 0.4, 0.75)  # from the foot to where the ground shows
_RUN_POINTS = 30  # a pass with fewer on the asset does not count as a run


@dataclass(frozen=True)
class Foot:
    xyz: np.ndarray  # from the guess
    radius_95: float
    method: str
    runs: int


def _fit(label: int, points: np.ndarray, away: float) -> Fit | None:
    heights, out = points[:, 2], np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1]))
    if label == MAST:
        return fit_shaft(points[(heights > 0.7) & (heights < 7.5) & (out < 1.1)], away, 0.75, leans=True)
    if label == CABINET:
        return fit_block(points[(heights > 0.5 + 0.25 * np.abs(points[:, 1])) & (heights < 2.5)], 1.6, 0.3)
    if label == ROD:
        heights = above_the_bank(points, 1.0)
        return fit_block(points[(heights > 0.12) & (heights < 0.75) & (out < 0.95)], 0.95, 0.3)
    return fit_shaft(points[(heights > 0.6) & (heights < 2.6) & (out < 0.6)], away, 0.4, leans=False)


def split_runs(passes: np.ndarray) -> list[np.ndarray]:
    """For each run, which points it recorded. Pass numbers more than 2 apart are other runs."""
    seen = np.flatnonzero(np.bincount(passes))
    groups = np.split(seen, np.flatnonzero(np.diff(seen) > 2) + 1) if len(seen) else []
    return [(passes >= group[0]) & (passes <= group[-1]) for group in groups]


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
    label: int,
    points: np.ndarray,
    passes: np.ndarray,
    away: float,
    pose_accuracy: float,
    guess_error: float = 1.0,
) -> Foot:
    """``points`` are along and across the track from a guess, whose error is ``guess_error`` times the usual."""
    guess = _GUESS_SPREAD[label] * guess_error
    ground = foot_height(points, _CLEAR[label])
    above = points - [0, 0, ground]
    on_it = (above[:, 2] > 0.1) & (np.abs(above[:, 0]) < 1) & (np.abs(above[:, 1]) < 1)
    runs = [run for run in split_runs(passes) if (run & on_it).sum() >= _RUN_POINTS]

    def credible(fit: Fit | None) -> bool:
        return fit is not None and np.hypot(*fit.xy) < 4.5 * guess

    fits = [_fit(label, above[run], away) for run in runs] if len(runs) > 1 else []
    sure = [fit for fit in fits if fit is not None and credible(fit) and fit.spread < 0.025]
    if len(sure) > max(1, len(runs) / 2):
        fit, pose = _over_runs(sure, pose_accuracy)
    else:
        merged = _fit(label, above, away)
        fit = merged if merged is not None and credible(merged) else Fit(np.zeros(2), guess, "detector")
        pose = pose_accuracy / max(1, len(runs)) ** 0.25
    if fit.method != "detector":  # where the points leave doubt, the guess has a say
        trust = guess**2 / (guess**2 + 2 * fit.spread**2)
        fit = Fit(fit.xy * trust, fit.spread * np.sqrt(trust), fit.method)
    # The further a fit lands from the detector's guess, the likelier it is that it took in something else.
    stray = 0.5 * max(0.0, np.hypot(*fit.xy) - 1.3 * guess)
    radius = _RADIUS_95 * np.sqrt(fit.spread**2 + pose**2 + stray**2 + _MISTAKEN[label] ** 2)
    return Foot(np.array([*fit.xy, ground]), float(radius), fit.method, max(1, len(runs)))
