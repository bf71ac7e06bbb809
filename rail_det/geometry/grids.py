"""Points in square cells."""

import numpy as np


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


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Several ``arange(start, start + count)``, one after the other."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
