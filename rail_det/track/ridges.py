"""How clearly points line up as a rail: many on a line, and few just beside it."""

import numpy as np
from scipy import ndimage

BIN_M = 0.02
ON_RAIL_M = 0.055  # from a rail's middle, within which a top is its own
_APART_M = np.abs(np.arange(-9, 10)) * BIN_M
_ON = np.trim_zeros(np.interp(_APART_M, [0.03, 0.07], [1, 0]))
_BESIDE = ((_APART_M > 0.09) & (_APART_M < 0.19)) * 1.0  # a guard rail lies further off
_BESIDE *= _ON.sum() / _BESIDE.sum()


def clearness(
    along: np.ndarray,
    aside: np.ndarray,
    turns: np.ndarray,
    bins: int,
    groups: np.ndarray | int = 0,
    count: int = 1,
) -> np.ndarray:
    """In standard deviations of chance, shaped (groups, turns, bins).

    The lines cross ``along = 0`` at ``bins`` offsets that are centred on 0, with the slopes ``turns``.
    """
    places = ((aside - turns[:, None] * along) / BIN_M + (bins / 2 + 1)).astype(np.intp).clip(0, bins + 1)
    places += (np.arange(len(turns))[:, None] + groups * len(turns)) * (bins + 2)
    counts = np.bincount(places.ravel(), minlength=count * len(turns) * (bins + 2)).reshape(
        count, len(turns), -1
    )
    counts = counts[..., 1:-1].astype(float)
    on, beside = (ndimage.correlate1d(counts, kernel, mode="constant") for kernel in (_ON, _BESIDE))
    return (on - beside) / np.sqrt(on + beside + 1)


def offsets(bins: int) -> np.ndarray:
    return (np.arange(bins) - (bins - 1) / 2) * BIN_M
