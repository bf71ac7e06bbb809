"""Follow a row of cabinets. A detector's grid is too coarse for the gaps in one, and the measurer is not."""

from collections.abc import Callable, Iterator

import numpy as np

from rail_det.geometry.frames import turned
from rail_det.measure.closeups import BEYOND_END_M
from rail_det.measure.feet import Body

_LEAST_PRESENCE = 0.5
_LONGEST_ROW = 12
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


def neighbours(
    first: Body, known: list[Body], xyz: np.ndarray, measure: Callable[[np.ndarray], Body | None]
) -> list[Body]:
    """The rest of one cabinet's row, without those that are ``known``. ``xyz`` are points on the map, thinned or not."""
    row = [first]
    for body in row:
        for place in _next_to(body, xyz):
            if len(row) > _LONGEST_ROW or any(one.holds(place) for one in known + row):
                continue
            found = measure(place)
            if (
                found
                and found.presence > _LEAST_PRESENCE
                and not any(overlap(found, one) for one in known + row)
            ):
                row.append(found)
    return row[1:]
