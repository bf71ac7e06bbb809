"""Points in square cells."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree


def cell_keys(points: np.ndarray, size: float) -> np.ndarray:
    """One integer per point, shared by the points of a cell, in any number of dimensions."""
    keys = np.zeros(len(points), np.int64)
    if len(points):
        for column in points.T:
            cells = np.floor(column / size).astype(np.int64)
            cells -= cells.min()
            keys = keys * (cells.max() + 1) + cells
    return keys


def one_per_cell(points: np.ndarray, size: float) -> np.ndarray:
    """The index of each cell's first point."""
    return np.unique(cell_keys(points, size), return_index=True)[1]


def lowest_per_cell(xyz: np.ndarray, size: float) -> np.ndarray:
    """The index of the lowest point in each cell of a plan grid."""
    order = np.argsort(xyz[:, 2], kind="stable")
    return order[one_per_cell(xyz[order, :2], size)]


def joined_within(points: np.ndarray, reach: float, norm: float = 2) -> np.ndarray:
    """Each point's group, numbered from 0. Points within ``reach`` of each other share one."""
    i, j = cKDTree(points, balanced_tree=False).query_pairs(reach, norm, output_type="ndarray").T
    return connected_components(coo_array((np.ones(len(i), bool), (i, j)), (len(points),) * 2), False)[1]


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Several ``arange(start, start + count)``, one after the other."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
