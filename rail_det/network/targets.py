"""What the two networks should answer for a labelled piece."""

import numpy as np

from rail_det.classes import CLASSES
from rail_det.encoding.grid import MAPS, Grid, encode_boxes
from rail_det.formats.dataset import Objects

_SPREAD = (0.9, 1.3, 0.9, 0.9)  # of each class's peak, in cells
_ON_IT = np.array([0.55, 0.9, 0.6, 0.55])  # a candidate this near a foot is that asset
_OFF_IT = np.array([1.0, 2.0, 1.2, 1.0])  # one this far from every foot is background
_BOX_WEIGHT = 0.25
_REACH = 4
UNSURE = -1


def map_targets(objects: Objects, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The proposer's maps, and the weight of each of their values in the loss."""
    rows, columns, heats = grid.rows // 2, grid.columns // 2, len(CLASSES)
    maps, weights = np.zeros((2, MAPS, rows, columns), np.float32)
    weights[:heats] = 1
    codes = encode_boxes(objects.boxes, objects.feet)
    for n in np.argsort(~objects.ignored, kind="stable"):
        label, position = objects.labels[n], grid.map_position(objects.feet[n, :2])
        column, row = np.round(position).astype(int)
        y = np.arange(max(row - _REACH, 0), min(row + _REACH + 1, rows))[:, None]
        x = np.arange(max(column - _REACH, 0), min(column + _REACH + 1, columns))[None, :]
        if objects.ignored[n] or not (0 <= row < rows and 0 <= column < columns):
            weights[:heats, y, x] = 0
            continue
        peak = np.exp(-((x - column) ** 2 + (y - row) ** 2) / (2 * _SPREAD[label] ** 2))
        maps[label, y, x] = np.maximum(maps[label, y, x], peak)
        weights[label, row, column] = 1
        # The cells next to the peak answer too, as the predicted peak may fall on one of them.
        share = np.where(peak > 0.5, peak / peak[peak > 0.5].sum(), 0)
        i, j = np.nonzero(share > weights[heats, y, x])
        y, x, share = y[i, 0], x[0, j], share[i, j]
        maps[heats : heats + 2, y, x] = position[:, None] - [x, y]
        weights[heats : heats + 2, y, x] = share
        if np.isfinite(codes[n]).all():
            maps[heats + 2 :, y, x] = codes[n][:, None]
            weights[heats + 2 :, y, x] = share * _BOX_WEIGHT
    return maps, weights


def verdict_targets(objects: Objects, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place's class plus one, 0 for background or ``UNSURE``, and the way to its foot."""
    if not len(objects.labels):
        return np.zeros(len(places), int), np.zeros((len(places), 2))
    ways = objects.feet[None, :, :2] - places[:, None, :2]
    apart = np.linalg.norm(ways, axis=2)
    nearest = apart.argmin(axis=1)
    labels, own = objects.labels[nearest], (np.arange(len(places)), nearest)
    on_it = (apart[own] < _ON_IT[labels]) & ~objects.ignored[nearest]
    unsure = (apart < _OFF_IT[objects.labels] + 0.5 * objects.ignored).any(axis=1)
    return np.where(on_it, labels + 1, np.where(unsure, UNSURE, 0)), ways[own]
