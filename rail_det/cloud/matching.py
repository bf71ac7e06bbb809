"""How far one run's points lie from another's, judged by what both saw at one place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array, csgraph
from scipy.spatial import cKDTree

from rail_det.cloud.sifting import sift
from rail_det.cloud.tiles import Tiles
from rail_det.geometry.grids import cell_keys, one_per_cell
from rail_det.geometry.pairing import near_pairs

FARTHEST_M = 1.6  # that two runs can be apart
_THINNED_M = 0.12
_FEWEST_POINTS = 120  # on the floor of a view, and above it
_POST_CELL_M, _SHORTEST_POST_M, _WIDEST_POST_M = 0.25, 1.5, 1.3
_SAME_OFFSET_M = 0.25
# Posts that agree must together be as good as one of this height, and have this share of the weight of all pairs.
_LEAST_POSTS_M, _MOST_POSTS_SHARE = 3.5, 0.5
_VOTERS, _FEW_NEIGHBOURS, _BIN_M = 500, 30, 0.1
_RAISED, _FLOOR = 1500, 500  # points that then refine it
_NEIGHBOURS, _MATCHED_M = 10, 0.5  # that give the shape around a match, and the furthest that a match can be
_THIN_SHARE = (
    0.12  # of a shape's greatest variance; a direction with less fixes a point, as across a wire or a wall
)
_NOISE_M = 0.02
_ROUNDS, _REWEIGHINGS = 3, 4
_SURE_M = 0.005  # the standard error at which a direction is as well known as it can be
_LEAST_MATCHED_SHARE = 0.25


def _sample(xyz: np.ndarray, count: int) -> np.ndarray:
    return xyz[:: 1 + len(xyz) // count]


@dataclass(frozen=True)
class View:
    """One run's points at one place, each shaped (n, 3), in metres from an origin there."""

    floor: np.ndarray
    raised: np.ndarray

    @staticmethod
    def of(tiles: Tiles, origin: np.ndarray) -> "View":
        floor, raised = (xyz - origin for xyz in sift(tiles))
        return View(floor, raised[one_per_cell(raised, _THINNED_M)])

    @property
    def is_empty(self) -> bool:
        return min(len(self.floor), len(self.raised)) < _FEWEST_POINTS

    @cached_property
    def posts(self) -> np.ndarray:
        """Rows of x, y and the metres of height that were seen, for whatever stands upright and alone."""
        filled = self.raised[one_per_cell(self.raised, _POST_CELL_M)]
        _, first, layers = np.unique(
            cell_keys(filled[:, :2], _POST_CELL_M), return_index=True, return_counts=True
        )
        tall = layers * _POST_CELL_M >= _SHORTEST_POST_M
        xy, layers = filled[first[tall], :2], layers[tall]
        i, j, _ = near_pairs(xy, xy, 2.5 * _POST_CELL_M)
        count, groups = csgraph.connected_components(
            coo_array((np.ones(len(i)), (i, j)), (len(xy),) * 2), False
        )
        return np.reshape(
            [
                (*np.average(xy[own], axis=0, weights=layers[own]), layers[own].max() * _POST_CELL_M)
                for own in (groups == n for n in range(count))
                if np.ptp(xy[own], axis=0).max() < _WIDEST_POST_M
            ],
            (-1, 3),
        )

    @cached_property
    def trees(self) -> tuple[cKDTree, cKDTree]:
        floor, raised = (
            cKDTree(xyz, balanced_tree=False, compact_nodes=False) for xyz in (self.floor, self.raised)
        )
        return floor, raised


def _by_posts(view: View, fixed: View) -> np.ndarray | None:
    """The offset in plan that most posts show, by their heights. Only they tell where a run lies along the line."""
    i, j, _ = near_pairs(view.posts[:, :2], fixed.posts[:, :2], FARTHEST_M)
    offsets, weights = (
        view.posts[i, :2] - fixed.posts[j, :2],
        np.minimum(view.posts[i, 2], fixed.posts[j, 2]) ** 2,
    )
    agree = np.linalg.norm(offsets[:, None] - offsets, axis=2) < _SAME_OFFSET_M
    support = agree @ weights
    if support.max(initial=0) < max(_LEAST_POSTS_M**2, _MOST_POSTS_SHARE * weights.sum()):
        return None
    return np.average(offsets, axis=0, weights=weights * agree[support.argmax()])


def _voted(view: View, fixed: View, plan: np.ndarray | None) -> np.ndarray:
    """The offset that brings most raised points onto others, near that in plan if there is one."""
    voters = _sample(view.raised, _VOTERS)
    pairs = cKDTree(voters).sparse_distance_matrix(fixed.trees[1], FARTHEST_M, output_type="ndarray")
    offsets = voters[pairs["i"]] - fixed.raised[pairs["j"]]
    weights = (
        1 / np.maximum(np.bincount(pairs["i"]), _FEW_NEIGHBOURS)[pairs["i"]]
    )  # or a bush would outvote all
    if plan is not None:
        weights *= np.hypot(*(offsets[:, :2] - plan).T) < _SAME_OFFSET_M
    half = round(FARTHEST_M / _BIN_M)
    shape = (2 * half + 1,) * 3
    bins = np.ravel_multi_index(tuple(np.rint(offsets.T / _BIN_M).astype(int) + half), shape)
    votes = ndimage.gaussian_filter(
        np.bincount(bins, weights, np.prod(shape)).astype(float).reshape(shape), 0.8
    )
    best = (np.array(np.unravel_index(votes.argmax(), shape)) - half) * _BIN_M
    return best if plan is None else np.append(plan, best[2])


def _constraints(xyz: np.ndarray, offset: np.ndarray, tree: cKDTree, most: int) -> np.ndarray:
    """Rows of a direction (3), the offset along it, and its variance. A point gives at most so many rows."""
    distance, near = tree.query(xyz - offset, _NEIGHBOURS)
    xyz, around = xyz[distance[:, 0] < _MATCHED_M], tree.data[near[distance[:, 0] < _MATCHED_M]]
    middle = around.mean(axis=1)
    around -= middle[:, None]
    variances, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around / _NEIGHBOURS)
    point, axis = np.nonzero((variances < _THIN_SHARE * variances[:, 2:])[:, :most])
    directions = axes[point, :, axis]
    along = ((xyz - middle)[point] * directions).sum(axis=1)
    return np.column_stack([directions, along, variances[point, axis] + _NOISE_M**2])


def offset_between(view: View, fixed: View) -> tuple[np.ndarray, np.ndarray] | None:
    """Where a view lies from a fixed one, and how well each direction is known: a 3×3 matrix with eigenvalues up to 1."""
    plan = _by_posts(view, fixed)
    offset, floor, raised = (
        _voted(view, fixed, plan),
        _sample(view.floor, _FLOOR),
        _sample(view.raised, _RAISED),
    )
    for _ in range(_ROUNDS):
        rows = np.vstack(
            [_constraints(floor, offset, fixed.trees[0], 1), _constraints(raised, offset, fixed.trees[1], 2)]
        )
        directions, along, variance = rows[:, :3], rows[:, 3], rows[:, 4]
        for _ in range(_REWEIGHINGS):
            misfit = along - directions @ offset
            weighed = directions / (variance * (1 + misfit**2 / variance / 4) ** 2)[:, None]
            information = weighed.T @ directions
            offset = offset + np.linalg.solve(information + np.eye(3) / _BIN_M**2, weighed.T @ misfit)
    if (misfit**2 < 4 * variance).sum() < _LEAST_MATCHED_SHARE * (len(floor) + len(raised)):
        return None
    values, axes = np.linalg.eigh(information * _SURE_M**2)
    known = axes * values.clip(max=1) @ axes.T
    if plan is None or np.hypot(*(offset[:2] - plan)) > _SAME_OFFSET_M:
        along = np.append(np.linalg.eigh(information[:2, :2])[1][:, 0], 0)
        across = np.eye(3) - np.outer(along, along)
        return across @ offset, across @ known @ across
    return offset, known
