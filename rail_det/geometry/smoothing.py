"""Smooth evenly spaced values, and carry them across gaps."""

from functools import cache

import numpy as np
from scipy.linalg import solveh_banded


@cache
def _products(order: int) -> list[np.ndarray]:
    stencil = np.diff(np.eye(order + 1), order)[:, 0]
    return [stencil[: order + 1 - band] * stencil[band:] for band in range(order + 1)]


def _penalty(stiffness: np.ndarray, order: int) -> np.ndarray:
    """The lower bands of DᵀSD, where D takes differences of this order and S has the stiffness of each."""
    bands = np.zeros((order + 1, len(stiffness) + order))
    for band, products in zip(bands, _products(order), strict=True):
        band[: len(stiffness) + len(products) - 1] = np.convolve(stiffness, products)
    return bands


def smoothed(
    values: np.ndarray, weights: np.ndarray, stiffness: float | np.ndarray, order: int = 2
) -> np.ndarray:
    """Whittaker's smoother, along the first axis. A value without weight is only a first guess.

    It averages over about ``(stiffness / weight) ** (1 / (2 * order))`` steps each way. Order 2 goes straight across a
    gap, and order 3 goes on bending. Each of the differences of that order may have a stiffness of its own.
    """
    if len(values) <= order:
        return values
    stiffness = np.broadcast_to(stiffness, len(values) - order)
    bands = _penalty(stiffness, order)
    bands[0] += weights + 1e-9 * stiffness.max() ** (1 / order)
    # Solving for the correction keeps its precision where the values are large, as coordinates are.
    padded = np.zeros((len(values) + order, *values.shape[1:]))
    padded[order:-order] = (stiffness * np.diff(values, order, axis=0).T).T
    roughness = (-1) ** order * np.diff(padded, order, axis=0)
    return values - solveh_banded(bands, roughness, lower=True, check_finite=False)
