"""Tell a thing from a puff of dust or a swarm, which has no surface and grows from nothing.

Places are in a track's canted frame. ``around`` are all points near a group, outside the profile too.
"""

import numpy as np
from scipy.spatial import cKDTree

from rail_det.geometry.grids import cell_keys, joined_within, one_per_cell
from rail_det.geometry.profile import Profile

_PATCH_CELL_M, _PATCH_POINTS, _SAMPLED_PATCHES = 0.05, (5, 12), 200
_FLATNESS = 0.38  # a surface's patches are this thin for their width
_CLOSE_M, _CLOSE_SHARE, _FEWEST_CLOSE = (
    0.1,
    0.4,
    4,
)  # a surface or a leaf is hit again so near; dust seldom is
_CELL_M, _LINK_M, _SPARSE_LINK_M = 0.15, 0.7, 1.2  # of a chain of points; the last from only a few hits
_ROOTED_M, _STANDING_M = 0.45, 0.2  # outside the profile; above the track
_SHAPE_POINTS, _THINNESS = (4, 7), 0.08  # that make a line and a plane, which are this thin for their length
_THICKER = 1.5  # times as many points well outside the profile as in it


def _spreads(patches: np.ndarray) -> np.ndarray:
    """Of each patch along its second and third axis, as shares of that along its first."""
    spreads = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True), compute_uv=False)
    return spreads[:, 1:] / np.maximum(spreads[:, :1], 1e-9)


def _is_close_knit(points: np.ndarray) -> bool:
    sample = points[:: 1 + len(points) // _SAMPLED_PATCHES]
    close = cKDTree(points, balanced_tree=False).query(sample, [2])[0] < _CLOSE_M
    return bool(close.sum() >= max(_FEWEST_CLOSE, _CLOSE_SHARE * len(sample)))


def _is_flat(points: np.ndarray) -> bool:
    if len(coarse := points[one_per_cell(points, _PATCH_CELL_M)]) >= _PATCH_POINTS[1]:
        sample = coarse[:: 1 + len(coarse) // _SAMPLED_PATCHES]
        return bool(
            np.median(_spreads(coarse[cKDTree(coarse).query(sample, _PATCH_POINTS[1])[1]])[:, 1]) < _FLATNESS
        )
    return (
        len(points) >= _PATCH_POINTS[0]
        and _is_close_knit(points)
        and _spreads(points[None])[0, 1] < _FLATNESS
    )


def roots_of(own: np.ndarray, around: np.ndarray, profile: Profile, link: float = _LINK_M) -> np.ndarray:
    """The points well outside the profile to which a chain leads from the group."""
    _, first, cell = np.unique(cell_keys(around, _CELL_M), return_index=True, return_inverse=True)
    own = own[one_per_cell(own, _CELL_M)]
    groups = joined_within(np.vstack([own, around[first]]), link)
    joined = around[np.isin(groups[len(own) :], groups[: len(own)])[cell]]
    return joined[~profile.reaches(joined[:, 1:], _ROOTED_M)]


def _starts_a_shape(own: np.ndarray, around: np.ndarray) -> bool:
    """Whether a few hits lie on a line or in a plane with the points next to them, as on a twig or a board."""
    tree = cKDTree(around, balanced_tree=False)
    return any(
        len(around) >= count and np.median(_spreads(around[tree.query(own, count)[1]])[:, axis]) < _THINNESS
        for axis, count in enumerate(_SHAPE_POINTS)
    )


def is_a_thing(own: np.ndarray, around: np.ndarray, profile: Profile, floor: float) -> bool:
    if _is_flat(own) or (own[:, 2].min() < floor + _STANDING_M and _is_close_knit(own)):
        return True
    few = len(own) < _PATCH_POINTS[1]
    if not len(roots := roots_of(own, around, profile, _SPARSE_LINK_M if few else _LINK_M)):
        return False
    # A crown grows thicker away from the track, and a cloud does not.
    thickens = len(roots) > max(_PATCH_POINTS[1], _THICKER * profile.reaches(around[:, 1:]).sum())
    return thickens or _is_close_knit(roots) or (few and _starts_a_shape(own, around))
