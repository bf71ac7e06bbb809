"""Where a survey could have seen an asset."""

import numpy as np
import shapely

from rail_det.formats.register import Register

HIDDEN, IN_A_GAP, OUTSIDE = (
    "hidden from the scanner",
    "in a stretch that was not covered",
    "outside the covered corridor",
)
_SEEN_AROUND_M = 0.35  # this much ground must have been seen all round a place


def _near(shapes: np.ndarray, xy: np.ndarray, reach: float = 0.0) -> np.ndarray:
    test = {"predicate": "dwithin", "distance": reach} if reach else {"predicate": "intersects"}
    return np.isin(np.arange(len(xy)), shapely.STRtree(shapely.points(xy)).query(shapes, **test)[1])


def unseen(register: Register, xy: np.ndarray) -> np.ndarray:
    """Why it could not at each place, shaped (n, 2), or an empty string if it could."""
    around = xy[:, None] + _SEEN_AROUND_M * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    seen = _near(register.observed, around.reshape(-1, 2)).reshape(-1, 5).all(axis=1)
    in_a_gap = _near(register.gaps["line"].to_numpy(), xy, register.record["settings"]["half_width"])
    return np.where(
        _near(register.corridor, xy), np.where(seen, "", HIDDEN), np.where(in_a_gap, IN_A_GAP, OUTSIDE)
    ).astype(object)
