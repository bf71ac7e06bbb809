"""Tell the points of things from those of dust and rain, by their neighbours. Places are in a track's canted frame."""

import numpy as np
from scipy import ndimage, special
from scipy.spatial import cKDTree

from rail_det.geometry.grids import cell_keys
from rail_det.geometry.profile import Profile

_NEAR_M, _SAME_DEPTH_M = 0.15, 0.08  # a point's neighbours lie this near, and at most so much less deep
_BALL_M3 = 4 / 3 * np.pi * _NEAR_M**3
_MOST_NEIGHBOURS = 14
# The air is clear where fewer lone points float so near along the track.
_FEWEST_STRAYS, _CLEAR_REACH_M = 4, 100
_ONE_PLACE_M = 10  # those within such a step count once, as they may be the leaves of one tree
_MOST_LONE = 300  # in thick rain none floats far from the next
_WINDOW_M, _UNEVENNESS = 15, 2.5  # strays are counted over this length, and may be so much denser in places
_ZONES = (3, 2)  # of the profile, across and up
_ENOUGH_ALONE, _MOST_CROWDING = (
    50,
    3,
)  # in that length, to judge their crowding by; and neighbours that a stray has
_FALSE_A_METRE = 2e-6  # strays that may be expected to pass for a thing
_FLOATING_M = 0.7  # from any other point
_DUSTY_POINTS, _DUSTY_REACH_M = 4, 6  # so many lone points over the middle of the track, so near, are a cloud


def _a_metre(points: np.ndarray, rows: int, profile: Profile) -> np.ndarray:
    """How many there would be for each metre if the whole profile were like its median zone, or like a middle one.

    Leaves fill only the zones at a side, and dust rises over the track.
    """
    shares = (points[:, 1:] - profile.corners.min(axis=0)) / np.ptp(profile.corners, axis=0)
    zone = np.ravel_multi_index((shares * _ZONES).astype(int).T, _ZONES, mode="clip")
    counts = np.zeros((np.prod(_ZONES), rows))
    np.add.at(counts, (zone, np.rint(points[:, 0]).astype(int)), len(counts))
    counts = ndimage.uniform_filter1d(counts, _WINDOW_M, mode="constant").clip(0)
    return np.maximum(np.median(counts, axis=0), counts.reshape(*_ZONES, rows)[_ZONES[0] // 2].max(axis=0))


def _neighbours_needed(points: np.ndarray, counts: np.ndarray, profile: Profile) -> np.ndarray:
    """For each point, the fewest that chance would not give. ``counts`` are those that each has."""
    rows = np.rint(points[:, 0]).astype(int)
    alone, paired = (_a_metre(points[counts == n], rows.max() + 1, profile) for n in (0, 1))
    # Strays are a Poisson process. Where few are left alone, the share that comes in pairs gives their density.
    crowding = np.where(
        alone * _WINDOW_M > _ENOUGH_ALONE, np.minimum(paired / np.maximum(alone, 1), _MOST_CROWDING), 0
    )
    a_metre = alone * np.exp(crowding)
    mean = _UNEVENNESS * _BALL_M3 * a_metre / profile.polygon.area
    passing = a_metre[:, None] * special.pdtrc(np.arange(_MOST_NEIGHBOURS - 1), mean[:, None])
    return (1 + (passing > _FALSE_A_METRE).sum(axis=1))[rows]


def _in_clear_air(along: np.ndarray, lone: np.ndarray, around: np.ndarray, profile: Profile) -> np.ndarray:
    """Whether the ``lone`` points near each place are few, and hardly any of them is far from all others."""
    nearest = cKDTree(around, balanced_tree=False).query(lone, [2], distance_upper_bound=_FLOATING_M)[0][:, 0]
    ends, floating = [along - _CLEAR_REACH_M, along + _CLEAR_REACH_M], lone[np.isinf(nearest), 0]
    places = np.unique(floating // _ONE_PLACE_M) * _ONE_PLACE_M
    every, apart = (np.ptp(np.searchsorted(own, ends), axis=0) for own in (lone[:, 0], places))
    middle = lone[np.abs(lone[:, 1]) < profile.half_width / 2, 0]
    cloud = np.ptp(np.searchsorted(middle, [along - _DUSTY_REACH_M, along + _DUSTY_REACH_M]), axis=0)
    return (every < _MOST_LONE) & (apart < _FEWEST_STRAYS) & (cloud < _DUSTY_POINTS)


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
        clear = _in_clear_air(along, lone, around[np.isin(np.rint(around[:, 0]), rows)], profile)
        as_deep = (np.append(depth, -np.inf)[near] > depth[asked, None] - _SAME_DEPTH_M).sum(axis=1) - 1
        inside[asked[~clear & (as_deep < _neighbours_needed(points[asked], counts, profile))]] = False
    return np.flatnonzero(inside)
