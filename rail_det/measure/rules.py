"""What is known of railways, as checks on a candidate. A failed check sends it to review."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import shapely

from rail_det.catalogue import AssetClass
from rail_det.geometry.frames import turned
from rail_det.measure.feet import Body

_ROD_REACH_M = (2.0, 16.0)  # from an anchor block to its mast
_BODY_RADIUS_M, _BODY_ABOVE_M, _FEWEST_POINTS = 1.3, 0.25, 8
_LOWEST_M = 0.4
_SHAFT_RADIUS_M, _SHORTEST_MAST_M = 0.9, 3.5
_ARM_REACH_M, _ARM_HEIGHT_M, _FEWEST_ARM_POINTS = (0.45, 8.0), (3.5, 14.0), 3
EDGE_REACH_M = 3.0
# The edge passes this near its upper half, and goes on over the ground so far each way. A shadow's edge does not.
_ON_EDGE_M, _EDGE_BEYOND_M, _BESIDE_BODY_M = 0.06, 0.8, 0.3


def _enough_points(out: np.ndarray, z: np.ndarray) -> bool:
    return ((out < _BODY_RADIUS_M) & (z > _BODY_ABOVE_M)).sum() >= _FEWEST_POINTS


def _above_the_ground(out: np.ndarray, z: np.ndarray) -> bool:
    return z[out < _BODY_RADIUS_M].max(initial=0) >= _LOWEST_M


def _tall(out: np.ndarray, z: np.ndarray) -> bool:
    return z[out < _SHAFT_RADIUS_M].max(initial=0) >= _SHORTEST_MAST_M


def _carries_something(out: np.ndarray, z: np.ndarray) -> bool:
    on_arm = (
        (out > _ARM_REACH_M[0]) & (out < _ARM_REACH_M[1]) & (z > _ARM_HEIGHT_M[0]) & (z < _ARM_HEIGHT_M[1])
    )
    return on_arm.sum() >= _FEWEST_ARM_POINTS


# The names that a class lists in its ``checks``: the test, and the doubt that a failure raises.
_CHECKS: dict[str, tuple[Callable[[np.ndarray, np.ndarray], bool], str]] = {
    "enough points": (_enough_points, "too few points"),
    "above the ground": (_above_the_ground, "too low"),
    "tall": (_tall, "too short for a mast"),
    "carries something": (_carries_something, "carries nothing"),
}


def failed_check(asset_class: AssetClass, points: np.ndarray) -> str | None:
    """Why the points around a foot are not this class of asset, if they are not.

    ``points`` are (n, 3), in metres from the foot: x along the track, y across it, and z.
    """
    out, z = np.hypot(points[:, 0], points[:, 1]), points[:, 2]
    return next(
        (doubt for passes, doubt in map(_CHECKS.__getitem__, asset_class.checks) if not passes(out, z)), None
    )


def is_cut_off(xyz: np.ndarray, body: Body) -> bool:
    """Whether a footprint ends on a straight edge of the scan, as half a hut does in a corridor that was cropped.

    ``xyz`` are the unthinned points within ``EDGE_REACH_M`` of it, on the map.
    """
    relative = xyz - body.foot
    near = (np.abs(turned(relative[:, :2], -body.yaw)) < body.size / 2 + _BESIDE_BODY_M).all(axis=1)
    own = relative[near & (relative[:, 2] > body.height / 2), :2]
    corners = shapely.get_coordinates(
        shapely.linestrings(relative[:, :2]).convex_hull.simplify(_ON_EDGE_M / 2)
    )
    for start, end in pairwise(corners):
        length = np.hypot(*(end - start))
        ahead = (end - start) / length
        on_it = own[np.abs((own - start) @ [-ahead[1], ahead[0]]) < _ON_EDGE_M]
        along = (on_it - start) @ ahead
        if (
            len(along) >= _FEWEST_POINTS
            and along.min() > _EDGE_BEYOND_M
            and along.max() < length - _EDGE_BEYOND_M
        ):
            return True
    return False


def mast_of_rod(anchors: np.ndarray, tips: np.ndarray, masts: np.ndarray) -> np.ndarray:
    """For each rod, the mast within reach of its anchor that is nearest to where it seems to end; or -1."""
    rod, mast = shapely.STRtree(shapely.points(masts)).query(
        shapely.points(anchors), "dwithin", _ROD_REACH_M[1]
    )
    apart = np.hypot(*(anchors[rod] - masts[mast]).T) > _ROD_REACH_M[0]
    rod, mast = rod[apart], mast[apart]
    nearest_first = np.argsort(np.hypot(*(tips[rod] - masts[mast]).T), kind="stable")
    rods, first = np.unique(rod[nearest_first], return_index=True)
    chosen = np.full(len(anchors), -1)
    chosen[rods] = mast[nearest_first][first]
    return chosen
