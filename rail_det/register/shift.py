"""The shift that most assets of two surveys share, as from another datum or another base station."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.geometry.pairing import PAIRING_DISTANCE_M, choose, near_pairs

_AGREE_M = 0.5  # a pair shares the shift if it is off by less
_FEWEST_PAIRS = 3
# Of the assets that have a possible partner. A far shift needs more, as masts stand in regular rows.
_LEAST_SHARE, _LEAST_SHARE_FAR = 0.5, 0.75
_MOST_VOTERS = 500
_STANDARD_ERRORS, _LEAST_SHIFT_M = 3.0, 0.01  # a smaller shift cannot be told from the scatter
FARTHEST_SHIFT_M = 20.0  # under half a span


def same_class_pairs(
    first: pd.DataFrame, second: pd.DataFrame, reach: float = PAIRING_DISTANCE_M
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As ``near_pairs``, for two tables of ``class``, ``x`` and ``y``."""
    i, j, distances = near_pairs(first[["x", "y"]].to_numpy(float), second[["x", "y"]].to_numpy(float), reach)
    same = first["class"].to_numpy()[i] == second["class"].to_numpy()[j]
    return i[same], j[same], distances[same]


def shared_vectors(now: pd.DataFrame, before: pd.DataFrame, reach: float) -> np.ndarray:
    """Now minus before in plan, shaped (n, 2), of the pairs that share one shift. None do, unless most do."""
    i, j, _ = same_class_pairs(now, before, reach)
    vectors = now[["x", "y"]].to_numpy(float)[i] - before[["x", "y"]].to_numpy(float)[j]
    possible = min(len(np.unique(i)), len(np.unique(j)))
    if possible < _FEWEST_PAIRS:
        return vectors[:0]

    def agreeing(shift: np.ndarray) -> np.ndarray:
        off = np.hypot(*(vectors - shift).T)
        near = np.flatnonzero(off < _AGREE_M)
        return vectors[near[choose(i[near], j[near], off[near])]]

    # No shift is tried first, or a row of cabinets with a gap would seem to have moved along by one.
    if len(shared := agreeing(np.zeros(2))) <= _LEAST_SHARE * possible:
        voters = vectors[:: 1 + len(vectors) // _MOST_VOTERS]
        shared = agreeing(
            voters[cKDTree(vectors).query_ball_point(voters, _AGREE_M, return_length=True).argmax()]
        )
    shared = agreeing(shift := np.median(shared, axis=0))
    share = _LEAST_SHARE if np.hypot(*shift) < PAIRING_DISTANCE_M else _LEAST_SHARE_FAR
    return shared if len(shared) >= _FEWEST_PAIRS and len(shared) > share * possible else vectors[:0]


def plain_shift(vectors: np.ndarray) -> np.ndarray:
    """The median of some differences, shaped (n, axes), if it stands out from their scatter; or else zeros."""
    if len(vectors) < _FEWEST_PAIRS:
        return np.zeros(vectors.shape[1])
    shift = np.median(vectors, axis=0)
    scatter = 1.5 * np.median(np.linalg.norm(vectors - shift, axis=1))  # about one standard deviation
    return shift * (
        np.linalg.norm(shift) > max(_STANDARD_ERRORS * scatter / np.sqrt(len(vectors) - 1), _LEAST_SHIFT_M)
    )
