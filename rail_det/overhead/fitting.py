"""Fit a wire to a strand: smooth between its supports, with a kink at each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from rail_det.geometry.canted import CantedFrame
from rail_det.geometry.smoothing import smoothed
from rail_det.overhead.strands import Strand

_ROUNDS = 6
_SCATTER_M, _BEAD_ERROR_M = 0.012, 0.004  # of one point, and what no number of points takes from a bead
_OUTLIER_SIGMAS = 3.0  # a bead so far off, as with a dropper's clamp in it, counts half
# For each metre squared: the usual bend of a contact wire in plan and in height. A sharper one is a kink.
_BENDS = (2.5e-4, 4e-4)
_FIRST_SLACK = 8  # times that bend in the first round, so that the kinks show
_MEDIAN_CHI_SQUARE = 0.45
_SIGMA_A_DISTANCE = (
    0.88  # for each unit of the beads' mean distance from a fit that has followed them a little
)
_FEWEST_ROWS = 5
_MEAN_REACH_M = 9  # of the beads that a row rests on
_TWIN_REACH_M, _SAME_HEIGHT_M = 0.125, 0.05  # from one wire, in which its twin lies; an overlap's is further
_EDGE_STRETCH_M, _EDGE_SHARE, _FEWEST_EDGE_POINTS = 20, 0.08, 20  # in which a wire's two edges are found
_GAP_ERROR = 0.0025  # for each metre from the nearest bead


@dataclass(frozen=True)
class Wire:
    """The middle of its points, for each metre from the row ``first``, in metres in the track's canted frame."""

    first: int
    left: np.ndarray
    up: np.ndarray
    sigma: np.ndarray  # of each, from the points' scatter and number
    density: float  # points a metre
    astray: float  # how far a bead usually lies from the fit in plan
    uneven: float  # and from its neighbours' line in height

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.left))

    def part(self, first: int, last: int) -> "Wire":
        """Between two of its own rows."""
        left, up, sigma = (own[first:last] for own in (self.left, self.up, self.sigma))
        return replace(self, first=self.first + first, left=left, up=up, sigma=sigma)

    @property
    def places(self) -> np.ndarray:
        return np.column_stack([self.first + np.arange(len(self.left)), self.left, self.up])


def _kinked(
    along: np.ndarray, values: np.ndarray, weights: np.ndarray, bend: float
) -> tuple[np.ndarray, np.ndarray]:
    """The value at each row from 0, and each bead's residual. Each round lets go where the last one bent most."""
    rows = np.rint(along).astype(int)
    fitted, trust = np.interp(np.arange(rows[-1] + 1), along, values), weights
    stiffness = np.full(rows[-1] - 1, (_FIRST_SLACK * bend) ** -2)
    for number in range(_ROUNDS):
        at_rows = values - (along - rows) * np.gradient(fitted)[rows]
        fitted[rows] = at_rows
        fitted = smoothed(fitted, np.bincount(rows, trust), stiffness)
        residuals = at_rows - fitted[rows]
        scale = max(1.0, float(np.median(residuals**2 * weights)) / _MEDIAN_CHI_SQUARE)
        trust = weights / scale / (1 + (number > 0) * residuals**2 * weights / scale / _OUTLIER_SIGMAS**2)
        stiffness = 1 / (bend**2 + np.diff(fitted, 2) ** 2 / 2)
    return fitted, residuals


def fit_wire(strand: Strand, frame: CantedFrame) -> Wire:
    """It is fitted in plan and plumb, where it is straight whatever the track's curve and cant."""
    along, (aside, rise) = strand.beads[:, 0], frame.plumb(strand.beads)
    first, weights = round(along[0]), 1 / (_BEAD_ERROR_M**2 + _SCATTER_M**2 / strand.points)
    plan, astray = _kinked(along - first, aside + frame.at(frame.unrolled, along), weights, _BENDS[0])
    rows = first + np.arange(len(plan))
    height, off = _kinked(along - first, rise, weights, _BENDS[1])
    _, left, up = frame.canted(rows, plan - frame.unrolled[rows], height).T
    beads = np.bincount(np.rint(along).astype(int) - first)
    support = np.maximum(
        ndimage.uniform_filter1d(beads * float(_MEAN_REACH_M), _MEAN_REACH_M, mode="constant"), 1
    )
    scatter = np.hypot(astray, off).mean() * _SIGMA_A_DISTANCE
    sigma = np.hypot(scatter / np.sqrt(support), _GAP_ERROR * ndimage.distance_transform_edt(beads == 0))
    between = rise[:-2] + (rise[2:] - rise[:-2]) * np.diff(along)[:-1] / (along[2:] - along[:-2])
    return Wire(
        first,
        left,
        up,
        sigma,
        strand.points.sum() / len(rows),
        float(np.median(np.abs(astray))),
        float(np.median(np.abs(rise[1:-1] - between))),
    )


def _beside(wire: Wire, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points on a wire or its twin, and how far each lies to its left."""
    along = points[:, 0] - wire.first
    left, up = (np.interp(along, np.arange(len(own)), own, np.nan, np.nan) for own in (wire.left, wire.up))
    own = (np.abs(points[:, 1] - left) < _TWIN_REACH_M) & (np.abs(points[:, 2] - up) < _SAME_HEIGHT_M)
    return points[own], (points[:, 1] - left)[own]


def with_twin(wire: Wire, points: np.ndarray, frame: CantedFrame) -> Wire:
    """The middle of a wire and any twin. That is midway between their edges, as the nearer one has more points."""
    points = _beside(wire, points)[0]
    _, bead, counts = np.unique(np.rint(points[:, 0]), return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_ROWS:
        return wire
    wire = fit_wire(
        Strand(np.column_stack([np.bincount(bead, own) / counts for own in points.T]), counts), frame
    )
    points, aside = _beside(wire, points)
    parts = np.array_split(
        np.argsort(points[:, 0]),
        max(1, min(len(wire.left) // _EDGE_STRETCH_M, len(points) // _FEWEST_EDGE_POINTS)),
    )
    edges = [
        np.sort(aside[own])[[int(_EDGE_SHARE * len(own)), -1 - int(_EDGE_SHARE * len(own))]] for own in parts
    ]
    middles = [points[own[len(own) // 2], 0] for own in parts]
    return replace(wire, left=wire.left + np.interp(wire.places[:, 0], middles, np.mean(edges, axis=1)))
