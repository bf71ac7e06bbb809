"""A thing's shape as numbers that do not depend on how it is turned. Its points are (n, 3), from its foot."""

import numpy as np

_BANDS = 6  # of its height
_TOPS_M = (0.25, 0.6, 1.2)  # more bands, under its top
_SLIGHT_M = 0.04  # is added to each length, so that the logarithm does not tell apart what a scan cannot
OUTLINE = 3 * (_BANDS + len(_TOPS_M)) + 1
_ROWS, _COLUMNS_M = 24, 0.05 * 1.45 ** np.arange(11)
SILHOUETTES = 2 * _ROWS * (len(_COLUMNS_M) + 1)


def _axes(xy: np.ndarray) -> np.ndarray:
    """As columns: the direction in which the points spread least, and that square to it."""
    xy = xy - xy.mean(axis=0)
    return np.linalg.eigh(xy.T @ xy)[1]


def _lengths(xy: np.ndarray) -> np.ndarray:
    return np.append(np.ptp(xy @ _axes(xy), axis=0), np.hypot(*xy.mean(axis=0))) if len(xy) else np.zeros(3)


def _bands(xyz: np.ndarray, count: int) -> np.ndarray:
    return (xyz[:, 2] / max(xyz[:, 2].max(), _SLIGHT_M) * count).clip(0, count - 1).astype(int)


def outline(xyz: np.ndarray) -> np.ndarray:
    """Logarithms of each band's thickness, width and distance from the foot, and last of the height."""
    height, band = max(xyz[:, 2].max(), 0), _bands(xyz, _BANDS)
    parts = [*(band == n for n in range(_BANDS)), *(xyz[:, 2] > height - top for top in _TOPS_M)]
    return np.log(np.concatenate([*(_lengths(xyz[part, :2]) for part in parts), [height]]) + _SLIGHT_M)


def silhouettes(xyz: np.ndarray) -> np.ndarray:
    """From its narrow side and its broad one, folded about the foot and stretched to one height. Flat, and 0 or 1."""
    columns = np.searchsorted(_COLUMNS_M, np.abs(xyz[:, :2] @ _axes(xyz[:, :2])))
    pictures = np.zeros((2, _ROWS, len(_COLUMNS_M) + 1), np.uint8)
    pictures[[0, 1], _bands(xyz, _ROWS)[:, None], columns] = 1
    return pictures.ravel()
