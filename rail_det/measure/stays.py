"""Measure how high a stay meets its mast."""

import numpy as np

HEIGHT_95_M = 0.4  # allows for a line that is carried on from the middle of a span
_ASIDE_M, _SHARES = (
    0.3,
    (0.15, 0.9),
)  # its points lie this near its plane, and within these shares of its length
_STARTS_M, _ENDS_M = (
    np.arange(0, 1.01, 0.1),
    np.arange(2.5, 12, 0.05),
)  # heights at the anchor and at the mast
_ON_IT_M = 0.07
_PARTS, _FEWEST_PARTS = 10, 6  # of its length, in which a line must have a point
_MOST_FILLED = 2.5  # parts that a line has on average; with more, a bush stands there


def stay_height(points: np.ndarray, length: float) -> float | None:
    """Of the highest straight rod from an anchor to a mast ``length`` away, or None if none shows.

    ``points`` are shaped (n, 3): metres from the anchor towards the mast, aside and up.
    """
    share, z = points[:, 0] / length, points[:, 2]
    own = (np.abs(points[:, 1]) < _ASIDE_M) & (share > _SHARES[0]) & (share < _SHARES[1])
    share, z = share[own], z[own]
    part = ((share - _SHARES[0]) / np.ptp(_SHARES) * _PARTS).astype(int)
    off = np.abs(_STARTS_M[:, None, None] * (1 - share) + _ENDS_M[:, None] * share - z)
    on_it = (off < _ON_IT_M).astype(np.float32)
    filled = (on_it @ (part[:, None] == np.arange(_PARTS)) > 0).sum(axis=2)
    if filled.max() < _FEWEST_PARTS or filled.mean() > _MOST_FILLED:
        return None
    whole = filled >= max(_FEWEST_PARTS, filled.max() - 1)
    highest = whole & (_ENDS_M[whole.any(axis=0)].max() - _ENDS_M < HEIGHT_95_M)
    start, end = np.unravel_index(np.argmax(highest * on_it.sum(axis=2)), highest.shape)
    on_rod = off[start, end] < _ON_IT_M
    return float(np.polyfit(share[on_rod], z[on_rod], 1).sum())
