"""A sketch of a piece: enough of its points to recognise a thing that no detection marks, in about a byte each.

Each filled voxel has a 32-bit key: 12 bits of y, 10 of x and 10 of z. The keys are sorted, and their differences are
deflated byte plane by byte plane. ``report/page/clouds.js`` reads them.
"""

import base64
import zlib
from collections.abc import Sequence

import numpy as np

VOXEL_M, LOWEST_M = 0.1, -40.0  # z is counted from the second, in the piece's frame
_LIMITS = 1 << 10, 1 << 12, 1 << 10
_GROUND_STEP = 5  # voxels; of the ground, every other such square is kept each way
_STRIP_BITS = 25  # of a key, within a strip 3.2 m wide along the track
_MOST_IN_A_STRIP = 2000  # so that trees further out do not crowd out what stands by the track


def _packed(keys: np.ndarray) -> str:
    planes = np.diff(keys, prepend=0).astype("<u4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()


def _evenly(keys: np.ndarray, most: int) -> np.ndarray:
    """Of sorted keys, at most so many in each strip."""
    strips = keys >> _STRIP_BITS
    steps = (np.bincount(strips) - 1) // most + 1
    return keys[np.arange(len(keys)) % steps.take(strips) == 0]


def sketch_of(points: np.ndarray, window: Sequence[float]) -> str:
    """From a piece's points, shaped (n, 4)."""
    x, y, z = (
        ((points[:, axis] - start) / VOXEL_M).astype(np.int32).view(np.uint32)
        for axis, start in enumerate(np.array([*window[:2], LOWEST_M], np.float32))
    )
    kept = (points[:, 3] > 0) | ((x // _GROUND_STEP | y // _GROUND_STEP) & 1 == 0)
    kept &= (x < _LIMITS[0]) & (y < _LIMITS[1]) & (z < _LIMITS[2])
    return _packed(_evenly(np.unique((y << 20 | x << 10 | z)[kept]), _MOST_IN_A_STRIP))


def keys_of(sketch: str) -> np.ndarray:
    planes = np.frombuffer(zlib.decompress(base64.b64decode(sketch)), np.uint8).reshape(4, -1)
    return np.cumsum(np.ascontiguousarray(planes.T).view("<u4").ravel(), dtype=np.int64)


def lighter(sketch: str, share: float) -> str:
    """With only this share of what a full strip holds."""
    return sketch and _packed(_evenly(keys_of(sketch), int(share * _MOST_IN_A_STRIP) + 1))
