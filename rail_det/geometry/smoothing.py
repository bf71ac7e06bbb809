"""Smooth evenly spaced values, and carry them across gaps."""

from functools import lru_cache

import numpy as np
from scipy.linalg import solveh_banded


@lru_cache(maxsize=16)
def _penalty(count: int, order: int) -> np.ndarray:
    """The lower bands of DᵀD, where D takes differences of this order."""
    stencil, bands = np.diff(np.eye(order + 1), order)[:, 0], np.zeros((order + 1, count))
    for band in range(order + 1):
        own = np.convolve(np.ones(count - order), stencil[: order + 1 - band] * stencil[band:])
        bands[band, : len(own)] = own
    return bands


def smoothed(values: np.ndarray, weights: np.ndarray, stiffness: float, order: int = 2) -> np.ndarray:
    """Whittaker's smoother, along the first axis. A value without weight is only a first guess.

    It averages over about ``(stiffness / weight) ** (1 / (2 * order))`` steps each way. Order 2 goes straight across a
    gap, and order 3 goes on bending.
    """
    if len(values) <= order:
        return values
    bands = stiffness * _penalty(len(values), order)
    bands[0] += weights + 1e-9 * stiffness ** (1 / order)
    # Solving for the correction keeps its precision where the values are large, as coordinates are.
    padding = [(order, order), *[(0, 0)] * (values.ndim - 1)]
    roughness = (-1) ** order * np.diff(np.pad(np.diff(values, order, axis=0), padding), order, axis=0)
    return values - solveh_banded(bands, stiffness * roughness, lower=True, check_finite=False)
