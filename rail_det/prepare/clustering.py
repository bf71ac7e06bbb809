"""Tell objects apart where their points have a class but no id."""

import numpy as np
import shapely
from scipy.spatial import cKDTree

from rail_det.catalogue import AssetClass, FootFit
from rail_det.geometry.grids import cell_keys, joined_within

# In plan, points this near are one object. A stay is hit seldom, and cabinets stand close together.
_LINK_M: dict[FootFit | None, float] = {
    "shaft": 0.6,
    "post": 0.9,
    "footprint": 0.2,
    "anchor block": 1.5,
    None: 0.6,
}
_CELL_SHARE = 0.25  # of that distance; one point speaks for each such cell
# A part belongs to its neighbour if it floats above the neighbour's foot, or is a crumb beside it.
_FLOATING_M, _FLOATING_WITHIN_M = 1.5, 4.0
_CRUMB_SHARE, _CRUMB_WITHIN_M = 0.15, 0.8
# A leg is what stands between these shares of the whole height, and fills at least a third of that.
_LEG_SHARES, _LEG_FILLS, _LEG_LINK_M = (0.1, 0.5), 1 / 3, 1.0
_ARM_REACH_M = 3.5  # what is further from every leg is a beam or a wire
_ABOVE_GRASS_M, _POINTED_WITHIN_M = 0.3, 0.6
_TOUCHING_M, _UPRIGHT_SHARE = 0.3, 0.4  # between unlabelled points; a gap in height counts less


def _linked(xy: np.ndarray, reach: float) -> np.ndarray:
    """Each point's group, numbered from 0."""
    _, first, cell = np.unique(cell_keys(xy, reach * _CELL_SHARE), return_index=True, return_inverse=True)
    return joined_within(xy[first], reach)[cell]


def _split(xyz: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(groups, kind="stable")
    return np.split(xyz[order], np.flatnonzero(np.diff(groups[order])) + 1)


def _with_fragments(parts: list[np.ndarray]) -> list[np.ndarray]:
    """Join to each object what a gap in the scan parted from it, such as a lamp or the top of a stay."""
    parts = sorted(parts, key=lambda part: part[:, 2].min())
    sizes = np.array(list(map(len, parts)))
    bottoms, middles = np.array([np.quantile(part[:, 2], [0, 0.5]) for part in parts]).T
    tree = shapely.STRtree(
        [shapely.linestrings(np.vstack([part[:1], part])[:, :2]).convex_hull for part in parts]
    )
    owners = np.arange(len(parts))
    for n, outline in enumerate(tree.geometries):
        lower = tree.query(outline, "dwithin", _FLOATING_WITHIN_M)
        lower = lower[lower < n]
        floats = bottoms[n] > np.maximum(bottoms[owners[lower]] + _FLOATING_M, middles[owners[lower]])
        crumbs = np.minimum(sizes[n], sizes[lower]) < _CRUMB_SHARE * np.maximum(sizes[n], sizes[lower])
        apart = shapely.distance(outline, tree.geometries[lower])
        if (fits := floats | (crumbs & (apart < _CRUMB_WITHIN_M))).any():
            owners[n] = owners[lower[fits][apart[fits].argmin()]]
    return _split(np.vstack(parts), owners.repeat(sizes))


def _by_leg(xyz: np.ndarray) -> list[np.ndarray]:
    """A portal, a head-span or twin masts as one mast for each leg."""
    low, high = xyz[:, 2].min() + np.ptp(xyz[:, 2]) * np.array(_LEG_SHARES)
    band = xyz[(xyz[:, 2] >= low) & (xyz[:, 2] <= high)]
    parts = _split(band, _linked(band[:, :2], _LEG_LINK_M)) if len(band) else []
    legs = [
        np.median(part[:, :2], axis=0) for part in parts if np.ptp(part[:, 2]) > _LEG_FILLS * (high - low)
    ]
    if not legs:
        return [xyz]
    apart, nearest = cKDTree(legs).query(xyz[:, :2])
    return _split(xyz[apart < _ARM_REACH_M], nearest[apart < _ARM_REACH_M])


def standing_at(points: np.ndarray, foot: np.ndarray) -> np.ndarray:
    """The x, y and z of what stands on a foot, among a piece's points, shaped (n, 4)."""
    xyz = points[
        (points[:, 3] > _ABOVE_GRASS_M) & (np.hypot(*(points[:, :2] - foot[:2]).T) < _ARM_REACH_M), :3
    ]
    at_foot = np.hypot(*(xyz[:, :2] - foot[:2]).T) < _POINTED_WITHIN_M
    if not at_foot.any():
        return xyz[:0]
    groups = joined_within(xyz * [1, 1, _UPRIGHT_SHARE], _TOUCHING_M)
    return xyz[groups == np.bincount(groups[at_foot]).argmax()]


def clustered(xyz: np.ndarray, asset_class: AssetClass) -> list[np.ndarray]:
    """The objects among one class's points, shaped (n, 3)."""
    objects = _with_fragments(_split(xyz, _linked(xyz[:, :2], _LINK_M[asset_class.foot_fit])))
    if asset_class.foot_fit == "shaft":
        return [leg for whole in objects for leg in _by_leg(whole)]
    return objects
