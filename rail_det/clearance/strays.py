"""Tell the returns of things from those of dust, rain and insects. Places are in a track's canted frame."""

import numpy as np
from scipy import ndimage, special
from scipy.spatial import cKDTree

from rail_det.geometry.grids import cell_keys, joined_within, one_per_cell
from rail_det.geometry.profile import Profile

_NEAR_M, _SAME_DEPTH_M = 0.15, 0.08  # a point's neighbours lie this near, and at most so much less deep
_BALL_M3 = 4 / 3 * np.pi * _NEAR_M**3
_MOST_NEIGHBOURS = 14
# The air is clear where fewer lone points float so near along the track.
_FEWEST_STRAYS, _CLEAR_REACH_M = 3, 100
_MOST_LONE = 300  # in thick rain none floats far from the next
_WINDOW_M, _UNEVENNESS = 15, 2.0  # strays are counted over this length, and may be so much denser in places
_FALSE_A_METRE = 2e-6  # strays that may be expected to pass for a thing
_CELL_M, _LINK_M = 0.15, 0.7  # of the chain of points by which a thing reaches out of the profile
_ROOTED_M = 0.45  # outside the profile
_STANDING_M = 0.2  # above the track
# A surface's patches are this thin for their width.
_PATCH_CELL_M, _PATCH_POINTS, _FLATNESS = 0.05, (5, 12), 0.38


def _neighbours_needed(along: np.ndarray, counts: np.ndarray, profile: Profile) -> np.ndarray:
    """For each point, the fewest that chance would not give. ``counts`` are those that each has."""
    rows = np.rint(along).astype(int)
    alone, paired = (
        ndimage.uniform_filter1d(np.bincount(rows, counts == n), _WINDOW_M, mode="constant").clip(0)
        for n in (0, 1)
    )
    # Strays are a Poisson process. Where few are left alone, the share that comes in pairs gives their density.
    crowding = np.where(alone * _WINDOW_M > 50, np.minimum(paired / np.maximum(alone, 1), 3), 0)
    a_metre = alone * np.exp(crowding)
    mean = _UNEVENNESS * _BALL_M3 * a_metre / profile.polygon.area
    passing = a_metre[:, None] * special.pdtrc(np.arange(_MOST_NEIGHBOURS - 1), mean[:, None])
    return (1 + (passing > _FALSE_A_METRE).sum(axis=1))[rows]


def _in_clear_air(along: np.ndarray, lone: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Whether the ``lone`` points near each place are few, and hardly any of them is far from all others."""
    nearest = cKDTree(around, balanced_tree=False).query(lone, [2], distance_upper_bound=_LINK_M)[0][:, 0]
    ends = [along - _CLEAR_REACH_M, along + _CLEAR_REACH_M]
    every, floating = (
        np.ptp(np.searchsorted(own, ends), axis=0) for own in (lone[:, 0], lone[np.isinf(nearest), 0])
    )
    return (every < _MOST_LONE) & (floating < _FEWEST_STRAYS)


def supported(points: np.ndarray, depth: np.ndarray, around: np.ndarray, profile: Profile) -> np.ndarray:
    """The indices of the points in the profile that have more neighbours than a stray would have there.

    ``around`` has those outside too. Both are in order along the track.
    """
    _, cell, filled = np.unique(cell_keys(points, _NEAR_M / 2), return_inverse=True, return_counts=True)
    inside = depth > 0
    if not len(asked := np.flatnonzero(inside & (filled[cell] <= _MOST_NEIGHBOURS // 2))):
        return np.flatnonzero(inside)
    tree, along = cKDTree(points, balanced_tree=False), points[asked, 0]
    apart, near = tree.query(points[asked], _MOST_NEIGHBOURS + 1, distance_upper_bound=_NEAR_M)
    counts = np.isfinite(apart).sum(axis=1) - 1
    if len(lone := points[asked[counts == 0]]) >= _FEWEST_STRAYS:
        rows = np.unique(np.rint(lone[:, :1]) + [-1, 0, 1])
        clear = _in_clear_air(along, lone, around[np.isin(np.rint(around[:, 0]), rows)])
        as_deep = (np.append(depth, -np.inf)[near] > depth[asked, None] - _SAME_DEPTH_M).sum(axis=1) - 1
        inside[asked[~clear & (as_deep < _neighbours_needed(along, counts, profile))]] = False
    return np.flatnonzero(inside)


def _is_solid(points: np.ndarray) -> bool:
    if len(points) < _PATCH_POINTS[0]:
        return False
    if len(coarse := points[one_per_cell(points, _PATCH_CELL_M)]) >= _PATCH_POINTS[1]:
        patches = coarse[cKDTree(coarse).query(coarse[:: 1 + len(coarse) // 200], _PATCH_POINTS[1])[1]]
    else:
        patches = points[None]
    spreads = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True), compute_uv=False)
    return bool(np.median(spreads[:, 2] / spreads[:, 0]) < _FLATNESS)


def _is_rooted(own: np.ndarray, around: np.ndarray, profile: Profile, floor: float) -> bool:
    """Whether a chain of points leads from it to well outside the profile, or down to the track."""
    own, around = own[one_per_cell(own, _CELL_M)], around[one_per_cell(around, _CELL_M)]
    groups = joined_within(np.vstack([own, around]), _LINK_M)
    joined = np.vstack([own, around[np.isin(groups[len(own) :], groups[: len(own)])]])
    return bool(
        (joined[:, 2] < floor + _STANDING_M).any() or not profile.reaches(joined[:, 1:], _ROOTED_M).all()
    )


def is_a_thing(own: np.ndarray, around: np.ndarray, profile: Profile, floor: float) -> bool:
    """A puff of dust or a swarm is dense too, but it floats, and has no surface."""
    return _is_solid(own) or _is_rooted(own, around, profile, floor)
