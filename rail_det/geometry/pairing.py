"""Pair two sets of places one to one."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import cKDTree

PAIRING_DISTANCE_M = 3.0  # the farthest that an asset may lie from its counterpart
_IMPOSSIBLE = 1e6  # the cost of a pair that was not offered


def near_pairs(
    first: np.ndarray, second: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every pair of places within reach: its two indices and its distance. Both sets are shaped (n, 2)."""
    found = cKDTree(first.reshape(-1, 2)).sparse_distance_matrix(
        cKDTree(second.reshape(-1, 2)), reach, output_type="ndarray"
    )
    return found["i"], found["j"], found["v"]


def choose(i: np.ndarray, j: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Which of these possible pairs to make: as many as can be, at the least total distance."""
    if not len(i):
        return np.zeros(0, int)
    size = i.max() + j.max() + 2
    groups = csgraph.connected_components(
        coo_array((np.ones(len(i)), (i, i.max() + 1 + j)), (size, size)), directed=False
    )[1][i]
    alone = np.bincount(groups)[groups] == 1
    chosen, contested = [np.flatnonzero(alone)], np.flatnonzero(~alone)
    contested = contested[np.argsort(groups[contested], kind="stable")]
    for members in (
        np.split(contested, np.flatnonzero(np.diff(groups[contested])) + 1) if len(contested) else []
    ):
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        rows, columns = (np.unique(index[members], return_inverse=True)[1] for index in (i, j))
        which = np.full((rows.max() + 1, columns.max() + 1), -1)
        which[rows, columns] = members
        picked = which[linear_sum_assignment(np.where(which >= 0, distances[which], _IMPOSSIBLE))]
        chosen.append(picked[picked >= 0])
    return np.sort(np.concatenate(chosen))


def pair(
    first: np.ndarray, second: np.ndarray, reach: float = PAIRING_DISTANCE_M
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the pairs in each set of places."""
    i, j, distances = near_pairs(first, second, reach)
    chosen = choose(i, j, distances)
    return i[chosen], j[chosen]


def in_rounds(*rounds: Iterable[np.ndarray]) -> dict[int, int]:
    """Each round offers pairs, their distances and which are allowed. It pairs only what earlier rounds left."""
    matched: dict[int, int] = {}
    for i, j, apart, allowed in rounds:
        free = np.flatnonzero(allowed & ~np.isin(i, list(matched)) & ~np.isin(j, list(matched.values())))
        chosen = free[choose(i[free], j[free], apart[free])]
        matched.update(zip(i[chosen].tolist(), j[chosen].tolist(), strict=True))
    return matched
