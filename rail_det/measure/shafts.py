"""Measure a mast on its unthinned points, from the axis that the measurer gave: its top, its section and its arm."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from rail_det.geometry.frames import turned
from rail_det.geometry.grids import one_per_cell
from rail_det.measure.feet import Body

REACH_M = 2.0  # in plan
_WIDEST_M, _CELL_M = 0.9, 0.04  # from the axis, and of the grid in which the section is drawn
_CELLS = 2 * round(_WIDEST_M / _CELL_M) + 1
_SLICE_M, _SAMPLE_M = 0.3, (2.9, 0.5)  # the section is sampled in slices, between these depths under the top
# Of eight, that are filled where its surface is; signs and weights fill some.
_TOP_SLICES, _SECTION_SLICES = 4, 6
_STEP_M, _SEARCH_M = 0.05, (1.0, 1.5)  # the top is sought so far under and over the measurer's
_MOST_FILLED, _FILLED_ABOVE = 0.98, 0.03  # shares of the steps that hold a point: on the shaft, and above it
_LEAST_FILLED = 0.12  # a shaft with fewer shows no end
_EVIDENCE_WEIGHT, _PRIOR_WEIGHT = 0.55, 5.0  # neighbouring steps are not independent
_COUNT_WEIGHT = 0.4  # a step with many points is more surely the shaft's
_LEAST_95_M = 0.15  # as the next sweep may have just missed the top
_SECTION_HEIGHTS_M, _SECTION_SHARE = (1.0, 3.4), 0.95  # above any plinth; and of the points, within its sides
# From the top; of the cells around it.
_COVER_HEIGHTS_M, _COVER_CELL_M, _COVERED_SHARE = (-0.5, 0.7), 0.4, 0.5
# Its points: up, out from the axis, and along the track.
_ARM_LOWEST_M, _ARM_FROM_M, _ARM_ASIDE_M = 3.8, 0.7, 0.9
_ARM_TURNS = np.radians(np.arange(-30, 30.1))  # from square to the track
_FEWEST_ARM_CELLS, _ARM_BIN_M, _ARM_CONTRAST = 6, 0.015, 1.3  # the last against the worst direction


@dataclass(frozen=True)
class Shaft:
    """Metres. What could not be measured is NaN."""

    top: float  # above the measurer's foot
    top_95: float  # infinite where the top may be hidden
    yaw: float  # of its arm or beam, in radians counterclockwise from x
    size: np.ndarray  # of its section: along the arm, and square to it


def _on_the_surface(points: np.ndarray, low: float, high: float, slices_filled: int) -> np.ndarray:
    """Whether each point lies, in plan, where the shaft has a surface all the way between two heights."""
    cells = np.rint(points[:, :2] / _CELL_M).astype(int).T + _CELLS // 2
    sample = (points[:, 2] >= low) & (points[:, 2] < high)
    slices = np.zeros((int((high - low) / _SLICE_M) + 2, _CELLS, _CELLS), bool)
    slices[(((points[sample, 2] - low) / _SLICE_M).astype(int), *cells[:, sample])] = True
    filled = ndimage.maximum_filter(slices, (1, 3, 3)).sum(axis=0)
    return (filled >= min(slices_filled, filled.max()))[tuple(cells)]


def _top(points: np.ndarray, body: Body) -> tuple[float, float]:
    """Where the shaft's surface most likely ends, and the bound on that."""
    low, high = body.height - _SAMPLE_M[0], body.height - _SAMPLE_M[1]
    points = points[(points[:, 2] >= low) & (points[:, 2] < body.height + _SEARCH_M[1])]
    own, steps = _on_the_surface(points, low, high, _TOP_SLICES), ((points[:, 2] - low) / _STEP_M).astype(int)
    count = int((_SAMPLE_M[0] + _SEARCH_M[1]) / _STEP_M) + 1
    on, off = (np.bincount(steps[which], minlength=count) for which in (own, ~own))
    share = min((on[: round((high - low) / _STEP_M)] > 0).mean(), _MOST_FILLED)
    if share < _LEAST_FILLED:
        return body.height, max(body.height_95, _SEARCH_M[0])
    # A filled step says little where other things fill it too.
    filled = np.log(share / _FILLED_ABOVE) + _COUNT_WEIGHT * np.log(np.maximum(on, 1))
    empty = np.log((1 - share) / (1 - _FILLED_ABOVE))
    gain = np.where(on > 0, filled * on / np.maximum(on + off, 1), empty)
    tops = low + (np.arange(count) + 1) * _STEP_M
    odds = _EVIDENCE_WEIGHT * np.cumsum(gain) - _PRIOR_WEIGHT * np.log1p(
        (2 * (tops - body.height) / body.height_95) ** 2
    )
    chances = softmax(np.where(tops > body.height - _SEARCH_M[0], odds, -np.inf))
    top = float(chances @ tops) - _STEP_M / 2
    return top, float(
        np.linalg.norm([2 * np.sqrt(chances @ (tops - top) ** 2), _LEAST_95_M, top - body.height])
    )


def _is_covered(points: np.ndarray, top: float) -> bool:
    """Whether a deck or a crown lies about the top, so that the shaft may go on unseen."""
    z = points[:, 2] - top
    near = points[(z > _COVER_HEIGHTS_M[0]) & (z < _COVER_HEIGHTS_M[1]), :2]
    return len(one_per_cell(near, _COVER_CELL_M)) > _COVERED_SHARE * (2 * REACH_M / _COVER_CELL_M) ** 2


def _arm(points: np.ndarray, top: float) -> float:
    """The direction in which what it carries towards the track lines up best. x runs away from the track."""
    xy = points[(points[:, 2] > _ARM_LOWEST_M) & (points[:, 2] < top), :2]
    xy = xy[(xy[:, 0] < -_ARM_FROM_M) & (np.abs(xy[:, 1]) < _ARM_ASIDE_M)]
    xy = xy[one_per_cell(xy, _CELL_M)]
    if len(xy) < _FEWEST_ARM_CELLS:
        return np.nan
    aside = np.outer(np.cos(_ARM_TURNS), xy[:, 1]) - np.outer(np.sin(_ARM_TURNS), xy[:, 0])
    bins = ((aside + 2 * REACH_M) / _ARM_BIN_M).astype(int)
    counts = np.zeros((len(_ARM_TURNS), bins.max() + 1))
    np.add.at(counts, (np.arange(len(_ARM_TURNS))[:, None], bins), 1)
    sharpness = (ndimage.gaussian_filter1d(counts, 2, mode="constant") ** 2).sum(axis=1)
    best = sharpness.argmax()
    clear = 0 < best < len(sharpness) - 1 and sharpness[best] > _ARM_CONTRAST * sharpness.min()
    return float(_ARM_TURNS[best]) if clear else np.nan


def _section(points: np.ndarray, yaw: float) -> np.ndarray:
    """Twice as far as its surface lies from the axis, as the far side is hidden."""
    low = points[(points[:, 2] > _SECTION_HEIGHTS_M[0]) & (points[:, 2] < _SECTION_HEIGHTS_M[1])]
    own = low[_on_the_surface(low, *_SECTION_HEIGHTS_M, _SECTION_SLICES), :2]
    return (
        2 * np.quantile(np.abs(turned(own, -yaw)), _SECTION_SHARE, axis=0) if len(own) else np.full(2, np.nan)
    )


def measure_shaft(body: Body, xyz: np.ndarray, away: float) -> Shaft:
    """``xyz`` are the points around it on the map, and ``away`` is the direction from its track in radians."""
    points = xyz - body.foot
    points[:, :2] -= points[:, 2:] * body.lean
    points[:, :2] = turned(points[:, :2], -away)
    close = points[np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) < _WIDEST_M]
    top, top_95 = _top(close, body)
    yaw = _arm(points, top)
    return Shaft(
        top,
        np.inf if _is_covered(points, top) else top_95,
        away + yaw,
        _section(close, np.nan_to_num(yaw)),
    )
