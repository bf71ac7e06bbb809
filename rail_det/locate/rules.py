"""What is known of railways, as checks on a candidate. A failed check sends it to review."""

import numpy as np
import shapely

from rail_det.classes import CABINET, MAST, ROD, SIGNAL

_ROD_REACH = (2.0, 16.0)  # from an anchor block to its mast
_FEWEST_POINTS = 8


def objection(label: int, points: np.ndarray) -> str | None:
    """Why the points around a foot are not this class of asset, if they are not.

    ``points`` are the piece's, from the foot: x along the track, y across it, and z.
    """
    x, y, z = points.T
    out = np.hypot(x, y)
    if label != ROD and ((out < 1.3) & (z > 0.25)).sum() < _FEWEST_POINTS:
        return "too few points"
    if label == MAST:
        if z[out < 0.9].max(initial=0) < 3.5:
            return "too short for a mast"
        if ((out > 0.45) & (out < 8) & (z > 3.5) & (z < 14)).sum() < 3:
            return "carries nothing"
    if label in (SIGNAL, CABINET) and z[out < 1.3].max(initial=0) < 0.4:
        return "too low"
    return None


def mast_of_rod(anchors: np.ndarray, tips: np.ndarray, masts: np.ndarray) -> np.ndarray:
    """For each rod, the mast within reach of its anchor that is nearest to where it seems to end; or -1."""
    rod, mast = shapely.STRtree(shapely.points(masts)).query(
        shapely.points(anchors), "dwithin", _ROD_REACH[1]
    )
    apart = np.hypot(*(anchors[rod] - masts[mast]).T) > _ROD_REACH[0]
    rod, mast = rod[apart], mast[apart]
    nearest_first = np.argsort(np.hypot(*(tips[rod] - masts[mast]).T), kind="stable")
    rods, first = np.unique(rod[nearest_first], return_index=True)
    chosen = np.full(len(anchors), -1)
    chosen[rods] = mast[nearest_first][first]
    return chosen
