"""Follow a row of cabinets. A detector's grid is too coarse for the gaps in one, and the measurer is not."""

from collections.abc import Callable, Iterator

import numpy as np

from rail_det.geometry.frames import turned
from rail_det.measure.closeups import BEYOND_END_M
from rail_det.measure.feet import Body

_LEAST_PRESENCE = 0.5
_CLEAR_PRESENCE, _CLEAR_RADIUS_M, _LOWEST_CASE_M, _WIDEST_GAP_M = 0.85, 0.25, 0.85, 1.6
_ROW_ODDS = 15.0  # by which a score's odds are multiplied in a row
_BODY_HEIGHTS_M, _BODY_REACH_M, _FEWEST_POINTS = (0.5, 2.2), 0.45, 6  # of what is worth a look


def overlap(one: Body, other: Body) -> bool:
    return one.holds(other.foot) or other.holds(one.foot)


def _next_to(body: Body, xyz: np.ndarray) -> Iterator[np.ndarray]:
    """The places just beyond its four sides at which something stands."""
    relative = xyz - body.foot
    own = turned(
        relative[(relative[:, 2] > _BODY_HEIGHTS_M[0]) & (relative[:, 2] < _BODY_HEIGHTS_M[1]), :2], -body.yaw
    )
    for axis, side in ((0, 1), (0, -1), (1, 1), (1, -1)):
        out = side * own[:, axis] - body.size[axis] / 2
        there = (np.abs(out - BEYOND_END_M) < BEYOND_END_M / 2) & (
            np.abs(own[:, 1 - axis]) < body.size[1 - axis] / 2 + _BODY_REACH_M
        )
        if there.sum() >= _FEWEST_POINTS:
            step = np.eye(2)[axis] * side * (body.size[axis] / 2 + BEYOND_END_M)
            yield body.foot + [*turned(step, body.yaw), 0]


def _neighbours(
    body: Body, known: list[Body], xyz: np.ndarray, measure: Callable[[np.ndarray], Body | None]
) -> list[Body]:
    """The cabinets next to one, without those that are ``known``. ``xyz`` are points on the map, thinned or not."""
    row = list[Body]()
    for place in _next_to(body, xyz):
        found = None if any(one.holds(place) for one in known + row) else measure(place)
        if found and found.presence > _LEAST_PRESENCE and not any(overlap(found, one) for one in known + row):
            row.append(found)
    return row


def _in_row_with(body: Body, other: Body) -> bool:
    """Whether the other is a clear case that stands end to end or side by side with it."""
    apart = np.abs(turned((other.foot - body.foot)[:2], -body.yaw))
    across = np.abs(turned(np.diag(other.size), other.yaw - body.yaw)).sum(axis=0)
    gaps = apart - (body.size + across) / 2
    clear = other.presence > _CLEAR_PRESENCE and other.radius_95 < _CLEAR_RADIUS_M
    return clear and other.height > _LOWEST_CASE_M and gaps.min() < 0 and gaps.max() < _WIDEST_GAP_M


def follow_rows(
    bodies: list[Body],
    scores: list[float],
    threshold: float,
    xyz: np.ndarray,
    measure: Callable[[np.ndarray], Body | None],
    judge: Callable[[list[Body]], np.ndarray],
) -> tuple[list[Body], list[float]]:
    """The candidates with the rest of each sure one's row. ``judge`` gives the detector's scores for new ones.

    What stands in a row with a cabinet is more likely one than the same shape alone, so its score is raised.
    """
    bodies, scores = list(bodies), list(scores)
    sure = [n for n, score in enumerate(scores) if score >= threshold]
    for n in sure:  # which grows along each row
        if row := _neighbours(bodies[n], bodies, xyz, measure):
            bodies += row
            scores += np.minimum(judge(row), scores[n]).tolist()
        for other in sorted(set(range(len(bodies))) - set(sure)):
            raised = min(_ROW_ODDS * scores[other] / (1 + (_ROW_ODDS - 1) * scores[other]), scores[n])
            if raised >= threshold and _in_row_with(bodies[n], bodies[other]):
                scores[other] = raised
            if scores[other] >= threshold:
                sure.append(other)
    return bodies, scores
