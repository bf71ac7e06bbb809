"""The height of the ground at a foot, which the asset itself hides."""

import numpy as np

from rail_det.geometry.grids import lowest_per_cell

_FEWEST = 5
_ROOF = 0.8  # this far above the first guess, a surface is a cabinet's top or a wall's


def ground_height(points: np.ndarray, clear: float) -> float | None:
    """The height at the origin of a plane through the ground around it, from ``clear`` metres out.

    Heights are from a first guess. The plane is slow to rise, as plinths and plants lie above the ground.
    """
    low = points[(points[:, 2] > -1.6) & (points[:, 2] < _ROOF + 0.6 * np.abs(points[:, 1]))]
    low = low[:: 1 + len(low) // 2500]
    low = low[lowest_per_cell(low, 0.2)]
    out = np.hypot(low[:, 0], low[:, 1])
    low, out = low[out > clear], out[out > clear]
    if len(low) < _FEWEST:
        return None
    # Ground beside a track changes quickly across it and slowly along it.
    nearness = 1 / (1 + ((out - clear) / 1.0) ** 4) / (1 + (low[:, 1] / 0.35) ** 2) ** 1.5
    design, z = np.column_stack([np.ones(len(low)), low[:, :2]]), low[:, 2]
    weights = nearness / (1 + ((z - np.quantile(z[nearness >= np.quantile(nearness, 0.7)], 0.35)) / 0.4) ** 2)
    for tolerance in (0.3, 0.15, 0.08, 0.05, 0.05):
        weighted = design.T * weights
        plane = np.linalg.solve(weighted @ design + np.diag([0, 0.05, 0.003]) * weights.sum(), weighted @ z)
        above = z - design @ plane
        weights = nearness / (1 + (above / np.where(above > 0, tolerance, 2.5 * tolerance)) ** 2) ** 2
    return float(plane[0])


def foot_height(points: np.ndarray, clear: float) -> float:
    """The ground's height at the origin. Where a bank hides it, the asset may be seen to go on below the plane."""
    height = ground_height(points, clear) or 0.0
    own = points[(np.hypot(points[:, 0], points[:, 1]) < 0.35) & (points[:, 2] > height - 2), 2]
    lower = np.sort(own[own < height - 0.3])
    return float(lower[1]) if len(lower) >= _FEWEST else height


def above_the_bank(points: np.ndarray, clear: float) -> np.ndarray:
    """Each point's height over the ground's cross-section, as it lies more than ``clear`` metres along the track."""
    beside = points[(np.abs(points[:, 0]) > clear) & (np.abs(points[:, 2]) < 1.6)]
    if len(beside) < _FEWEST:
        return points[:, 2]
    profile = beside[lowest_per_cell(beside * [0, 1, 1], 0.1)]
    return points[:, 2] - np.interp(points[:, 1], profile[:, 1], profile[:, 2])
