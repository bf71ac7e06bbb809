"""Fit the footprint of something low and solid: a cabinet or an anchor block."""

import numpy as np

from rail_det.geometry.frames import turned
from rail_det.locate.edges import between, centred_interval
from rail_det.locate.sections import FEWEST_POINTS, Fit, at_most, best_turn

_MOST_POINTS = 1000


def fit_block(points: np.ndarray, reach: float, thinnest: float) -> Fit | None:
    """The middle of the footprint of a cabinet or an anchor block, if its depth can be seen."""
    if len(points) < FEWEST_POINTS:
        return None
    points = at_most(points, _MOST_POINTS)
    near = points[np.hypot(points[:, 0], points[:, 1]) < 0.6 * reach + 0.2]
    turn = best_turn(near[:, :2], reach) if len(near) >= FEWEST_POINTS else 0.0
    xy = turned(points[:, :2], -turn)
    front = np.abs(xy[:, 1]) < 0.6
    if front.sum() < FEWEST_POINTS:
        return None
    # Gaps in a row are narrow and show in the dense front; a roof seen at a slant has wide ones of its own.
    own = between(xy[:, 0], centred_interval(xy[front, 0], 0.13, 0.07), 0.02)
    own &= between(xy[:, 1], centred_interval(xy[own, 1], 0.1, 0.25, 0.3), 0.1)
    if own.sum() < FEWEST_POINTS:
        return None
    ordered = np.sort(xy[own], axis=0)
    # An end that few points reach lies further out than the last of them.
    thinning = np.array([ordered[4] - ordered[0], ordered[-1] - ordered[-5]]) / 4
    low, high = ordered[1] - 2 * thinning[0], ordered[-2] + 2 * thinning[1]
    if (high - low).min() < thinnest or (high - low).max() > 1.8 * reach:
        return None
    spread = np.sqrt(0.022**2 + 2 * (thinning**2).sum())
    return Fit(turned((low + high) / 2, turn), float(spread), "footprint")
