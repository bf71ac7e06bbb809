"""What belongs in a profile: the track and the overhead line. Places are in a track's canted frame."""

from collections.abc import Sequence

import numpy as np

from rail_det.geometry.grids import one_per_cell
from rail_det.overhead.contact import hangs_over
from rail_det.overhead.fitting import Wire

HEAD_DEPTH_M = 0.02  # under the rails' tops, from where points are wanted
_ON_HEAD_M, _HIGHEST_BLUR_M = 0.06, 0.25
_CLEAR_SHARE = 0.3  # of the metres, in which no wheel or weed stands on the rails
_UPPER_SHARE, _UPPER_SIGMAS = 0.8, 1.28  # of the upper half of a normal scatter
_USUAL_SCATTER_M = 0.01
# Twin wires fit in it, and it goes on past an end.
_WIRE_RADIUS_M, _WIRE_SIGMAS, _WIRE_OVERRUN_M = 0.09, 2.0, 12.0
# Along the track: from a mast, and of what holds the wire there.
_SUPPORT_REACH_M, _FITTING_LENGTH_M = 3.0, 3.5
_FITTING_CELL_M, _FITTING_M2 = 0.25, 3.0  # the most that it covers in plan; a footbridge covers more
_FITTING_BELOW_M, _FITTING_TOUCHES_M = 0.12, 0.35  # from the contact wire


def scatter_of(points: np.ndarray, spacing: float) -> float:
    """The standard deviation of the scan's points, from those that lie above the rails' tops."""
    along, left, up = points.T
    own = (up > 0) & (up < _HIGHEST_BLUR_M) & (np.abs(np.abs(left) - spacing / 2) < _ON_HEAD_M)
    if not own.any():
        return _USUAL_SCATTER_M
    rows, heights = np.rint(along[own]), up[own]
    _, first, counts = np.unique(np.sort(rows), return_index=True, return_counts=True)
    each_metre = heights[np.lexsort((heights, rows))][first + (_UPPER_SHARE * counts).astype(int)]
    return float(np.quantile(each_metre, _CLEAR_SHARE) / _UPPER_SIGMAS)


def above_the_track(points: np.ndarray, spacing: float, floor: float) -> np.ndarray:
    """Whether each point lies over ``floor``, or twice that on a rail, whose shine throws points up."""
    on_a_rail = np.abs(np.abs(points[:, 1]) - spacing / 2) < 2 * _ON_HEAD_M
    return points[:, 2] > floor * (1 + on_a_rail)


def _course(wire: Wire, along: np.ndarray) -> np.ndarray:
    """Rows of left and up, which are NaN well beyond its ends."""
    rows, beyond = wire.places[:, 0], np.array([-_WIRE_OVERRUN_M, _WIRE_OVERRUN_M])
    stations = np.concatenate([rows[:1] + beyond[0], rows, rows[-1:] + beyond[1]])
    ends = (own[[0, -1]] + beyond * (own[[3, -1]] - own[[0, -4]]) / 3 for own in (wire.left, wire.up))
    values = (
        np.concatenate([end[:1], own, end[1:]]) for own, end in zip((wire.left, wire.up), ends, strict=True)
    )
    return np.array([np.interp(along, stations, own, np.nan, np.nan) for own in values])


def on_wires(points: np.ndarray, wires: Sequence[Wire], scatter: float) -> np.ndarray:
    """Whether each point lies on a wire, or among the droppers between two."""
    found, radius = np.zeros(len(points), bool), _WIRE_RADIUS_M + _WIRE_SIGMAS * scatter
    for lower in wires:
        near = np.flatnonzero(points[:, 2] > lower.up.min() - 2 * radius)
        along, (start, place) = points[near, 0], (_course(lower, points[near, 0]), points[near, 1:].T)
        found[near[np.hypot(*(place - start)) < radius]] = True
        for upper in wires:
            if len(rows := hangs_over(upper, lower)):
                dropper = _course(upper, along) - start
                share = np.clip(((place - start) * dropper).sum(axis=0) / (dropper**2).sum(axis=0), 0, 1)
                between = np.hypot(*(place - start - share * dropper)) < radius
                found[near[between & np.isin(np.rint(along), rows)]] = True
    return found


def holds_the_wire(own: np.ndarray, wires: Sequence[Wire], masts: np.ndarray) -> bool:
    """Whether these points are an arm's: at one of the ``masts`` along the track, touching a wire and not under it."""
    along = own[:, 0]
    if np.ptp(along) > _FITTING_LENGTH_M or not (np.abs(masts - along.mean()) < _SUPPORT_REACH_M).any():
        return False
    if len(one_per_cell(own[:, :2], _FITTING_CELL_M)) * _FITTING_CELL_M**2 > _FITTING_M2:
        return False
    relative = (own[:, 1:].T - _course(wire, along) for wire in wires)
    return any(
        up.min() > -_FITTING_BELOW_M and np.hypot(left, up).min() < _FITTING_TOUCHES_M
        for left, up in relative
    )
