"""Non-maximum suppression (NMS) of places in plan."""

import numpy as np
from numpy.typing import ArrayLike

from rail_det.geometry.pairing import near_pairs


def suppressed_by(xy: np.ndarray, groups: ArrayLike, distances_m: ArrayLike) -> np.ndarray:
    """For each place, the index of the better one that it duplicates, or -1 if it stays.

    ``xy`` is shaped (n, 2) and sorted best first. A place duplicates one of its own group that stays and is nearer
    than its entry in ``distances_m``.
    """
    groups, reach = np.broadcast_to(groups, len(xy)), np.broadcast_to(distances_m, len(xy))
    better, worse, apart = near_pairs(xy, xy, reach.max(initial=0))
    rivals = (better < worse) & (groups[better] == groups[worse]) & (apart < reach[worse])
    winners = np.full(len(xy), -1)
    for first, second in sorted(zip(better[rivals], worse[rivals], strict=True)):
        if winners[first] < 0 and winners[second] < 0:
            winners[second] = first
    return winners
