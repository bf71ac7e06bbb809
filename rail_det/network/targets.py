"""What the two networks should answer for a labelled piece."""

import numpy as np

from rail_det.catalogue import Catalogue
from rail_det.encoding.grid import BOX_MAPS, Grid, encode_boxes
from rail_det.formats.dataset import Objects

_BOX_WEIGHT = 0.25
_REACH_CELLS = 4  # of a peak
_BOX_FROM_HEAT = 0.5  # cells where the peak is this high also learn the box
_IGNORED_MARGIN_M = 0.5  # more is left unsure around an ignored object, whose foot is rough
UNSURE = -1


def map_targets(objects: Objects, grid: Grid, catalogue: Catalogue) -> tuple[np.ndarray, np.ndarray]:
    """The proposer's maps and each value's weight in the loss, both shaped (maps, rows, columns)."""
    rows, columns, heats = grid.rows // 2, grid.columns // 2, len(catalogue)
    maps, weights = np.zeros((2, heats + BOX_MAPS, rows, columns), np.float32)
    weights[:heats] = 1
    codes = encode_boxes(objects.boxes, objects.feet)
    for n in np.argsort(~objects.ignored, kind="stable"):
        label, position = objects.labels[n], grid.map_position(objects.feet[n, :2])
        column, row = np.round(position).astype(int)
        y = np.arange(max(row - _REACH_CELLS, 0), min(row + _REACH_CELLS + 1, rows))[:, None]
        x = np.arange(max(column - _REACH_CELLS, 0), min(column + _REACH_CELLS + 1, columns))[None, :]
        if objects.ignored[n] or not (0 <= row < rows and 0 <= column < columns):
            weights[:heats, y, x] = 0
            continue
        peak = np.exp(
            -((x - column) ** 2 + (y - row) ** 2) / (2 * catalogue.classes[label].peak_sigma_cells ** 2)
        )
        maps[label, y, x] = np.maximum(maps[label, y, x], peak)
        weights[label, row, column] = 1
        # The cells next to the peak answer too, as the predicted peak may fall on one of them.
        share = np.where(peak > _BOX_FROM_HEAT, peak / peak[peak > _BOX_FROM_HEAT].sum(), 0)
        i, j = np.nonzero(share > weights[heats, y, x])
        y, x, share = y[i, 0], x[0, j], share[i, j]
        maps[heats : heats + 2, y, x] = position[:, None] - [x, y]
        weights[heats : heats + 2, y, x] = share
        if np.isfinite(codes[n]).all():
            maps[heats + 2 :, y, x] = codes[n][:, None]
            weights[heats + 2 :, y, x] = share * _BOX_WEIGHT
    return maps, weights


def verdict_targets(
    objects: Objects, places: np.ndarray, catalogue: Catalogue
) -> tuple[np.ndarray, np.ndarray]:
    """Each place's class plus one, 0 for background or ``UNSURE``, and the way to its foot."""
    if not len(objects.labels):
        return np.zeros(len(places), int), np.zeros((len(places), 2))
    to_feet = objects.feet[None, :, :2] - places[:, None, :2]
    apart = np.linalg.norm(to_feet, axis=2)
    nearest = apart.argmin(axis=1)
    labels, own = objects.labels[nearest], (np.arange(len(places)), nearest)
    classes = catalogue.of_labels(objects.labels)
    within, beyond = np.array([(entry.positive_within_m, entry.negative_beyond_m) for entry in classes]).T
    on_it = (apart[own] < within[nearest]) & ~objects.ignored[nearest]
    unsure = (apart < beyond + _IGNORED_MARGIN_M * objects.ignored).any(axis=1)
    return np.where(on_it, labels + 1, np.where(unsure, UNSURE, 0)), to_feet[own]
