"""Measure a mast on its unthinned points, from the axis that the measurer gave: its top, its section and its arm."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rail_det.geometry.frames import turned
from rail_det.geometry.grids import one_per_cell
from rail_det.measure.feet import Body

REACH_M = 2.0  # in plan
_WIDEST_M, _CELL_M = 0.9, 0.04  # from the axis, and of the grid in which the section is drawn
_CELLS = 2 * round(_WIDEST_M / _CELL_M) + 1
_SLICE_M, _SAMPLE_M = 0.3, (2.9, 0.5)  # the section is sampled in slices, between these depths under the top
_FEWEST_SLICES = 4  # in which a place is filled, if the shaft's surface is there
_STEP_M, _SEARCH_M = 0.05, (1.0, 1.5)  # the top is sought so far under and over the measurer's
_MOST_FILLED, _FILLED_ABOVE = 0.8, 0.07  # shares of the steps that hold a point: on the shaft, and above it
_EVIDENCE_WEIGHT, _PRIOR_WEIGHT = 0.7, 6.0  # neighbouring steps are not independent
_LEAST_95_M = 0.05
_SECTION_HEIGHTS_M, _SECTION_SHARE = (1.0, 3.4), 0.95  # above any plinth; and of the points, within its sides
_COVER_HEIGHTS_M, _COVER_CELL_M, _COVERED_SHARE = (
    (-0.5, 0.7),
    0.4,
    0.5,
)  # from the top; of the cells around it
_ARM_LOWEST_M, _ARM_FROM_M, _ARM_ASIDE_M = (
    3.8,
    0.7,
    0.9,
)  # its points: up, out from the axis, and along the track
_ARM_TURNS = np.radians(np.arange(-30, 30.1))  # from square to the track
_FEWEST_ARM_CELLS, _ARM_BIN_M, _ARM_CONTRAST = 6, 0.015, 1.3  # the last against the worst direction


@dataclass(frozen=True)
class Shaft:
    """Metres. What could not be measured is NaN."""

    top: float  # above the measurer's foot
    top_95: float  # infinite where the top may be hidden
    yaw: float  # of its arm or beam, in radians counterclockwise from x
    size: np.ndarray  # of its section: along the arm, and square to it


def _on_the_surface(points: np.ndarray, low: float, high: float) -> np.ndarray:
    """Whether each point lies, in plan, where the shaft has a surface all the way between two heights."""
    cells = np.rint(points[:, :2] / _CELL_M).astype(int).T + _CELLS // 2
    sample = (points[:, 2] >= low) & (points[:, 2] < high)
    slices = np.zeros((int((high - low) / _SLICE_M) + 2, _CELLS, _CELLS), bool)
    slices[(((points[sample, 2] - low) / _SLICE_M).astype(int), *cells[:, sample])] = True
    filled = ndimage.maximum_filter(slices, (1, 3, 3)).sum(axis=0)
    return (filled >= min(_FEWEST_SLICES, filled.max()))[tuple(cells)]


def _top(points: np.ndarray, body: Body) -> tuple[float, float]:
    """Where the shaft's surface most likely ends. What it carries there says nothing either way."""
    low, high = body.height - _SAMPLE_M[0], body.height - _SAMPLE_M[1]
    points = points[(points[:, 2] >= low) & (points[:, 2] < body.height + _SEARCH_M[1])]
    own, steps = _on_the_surface(points, low, high), ((points[:, 2] - low) / _STEP_M).astype(int)
    count = int((_SAMPLE_M[0] + _SEARCH_M[1]) / _STEP_M) + 1
    on, off = (np.bincount(steps[which], minlength=count) for which in (own, ~own))
    share = min((on[: round((high - low) / _STEP_M)] > 0).mean(), _MOST_FILLED)
    tops = np.sort(points[own & (points[:, 2] > body.height - _SEARCH_M[0]), 2])
    if share < 2 * _FILLED_ABOVE or not len(tops):
        return body.height, max(body.height_95, _SEARCH_M[0])
    gain = np.where(on > 0, np.log(share / _FILLED_ABOVE), np.log((1 - share) / (1 - _FILLED_ABOVE)))
    gain *= np.where(on > 0, on / np.maximum(on + off, 1), 1)
    steps = ((tops - low) / _STEP_M).astype(int)
    highest = np.append(np.diff(steps) > 0, True)  # in its step
    tops, ending = tops[highest], np.cumsum(gain)[steps[highest]] * _EVIDENCE_WEIGHT
    tops = tops + _STEP_M * (_MOST_FILLED / share - 1)  # the scanner's next sweep may have just missed it
    odds = ending - _PRIOR_WEIGHT * np.log1p((2 * (tops - body.height) / body.height_95) ** 2)
    chances = np.exp(odds - odds.max()) / np.exp(odds - odds.max()).sum()
    top = float(chances @ tops)
    sigma = np.hypot(np.sqrt(chances @ (tops - top) ** 2), _STEP_M / share)
    return top, float(np.linalg.norm([2 * sigma, _LEAST_95_M, top - body.height]))


def _is_covered(points: np.ndarray, top: float) -> bool:
    """Whether a deck or a crown lies about the top, so that the shaft may go on unseen."""
    z = points[:, 2] - top
    near = points[(z > _COVER_HEIGHTS_M[0]) & (z < _COVER_HEIGHTS_M[1]), :2]
    return len(one_per_cell(near, _COVER_CELL_M)) > _COVERED_SHARE * (2 * REACH_M / _COVER_CELL_M) ** 2


def _arm(points: np.ndarray, away: float) -> float:
    """The direction in plan in which what it carries lines up best. ``away`` is that from the track."""
    points = points[points[:, 2] > _ARM_LOWEST_M]
    xy = turned(points[:, :2], -away)
    xy = xy[(np.abs(xy[:, 0]) > _ARM_FROM_M) & (np.abs(xy[:, 1]) < _ARM_ASIDE_M)]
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
    return away + _ARM_TURNS[best] if clear else np.nan


def _section(points: np.ndarray, yaw: float) -> np.ndarray:
    """Twice as far as its surface lies from the axis, as the far side is hidden."""
    low = points[(points[:, 2] > _SECTION_HEIGHTS_M[0]) & (points[:, 2] < _SECTION_HEIGHTS_M[1])]
    own = low[_on_the_surface(low, *_SECTION_HEIGHTS_M), :2]
    return (
        2 * np.quantile(np.abs(turned(own, -yaw)), _SECTION_SHARE, axis=0) if len(own) else np.full(2, np.nan)
    )


def measure_shaft(body: Body, xyz: np.ndarray, away: float) -> Shaft:
    """``xyz`` are the points around it on the map, and ``away`` is the direction from its track in radians."""
    points = xyz - body.foot
    points[:, :2] -= points[:, 2:] * body.lean
    close = points[np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) < _WIDEST_M]
    (top, top_95), yaw = _top(close, body), _arm(points, away)
    return Shaft(
        top,
        np.inf if _is_covered(points, top) else top_95,
        yaw,
        _section(close, away if np.isnan(yaw) else yaw),
    )
