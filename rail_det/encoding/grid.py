"""The first look: a piece as an occupancy grid, and the candidates in the maps that come back."""

from dataclasses import dataclass

import numpy as np

from rail_det.classes import CLASSES

CELL = 0.2
MAP_CELL = 2 * CELL
# The lower edges of the layers, above the ground. One more layer, under them all, is the ground itself.
_EDGES = [
    0.15,
    0.35,
    0.55,
    0.8,
    1.05,
    1.3,
    1.6,
    1.9,
    2.2,
    2.6,
    3,
    3.5,
    4,
    4.5,
    5,
    5.5,
    6,
    6.5,
    7,
    7.7,
    8.5,
    9.5,
    11,
]
LAYERS = len(_EDGES) + 1
_TOP = 14.0
_LAYER_AT = np.searchsorted(_EDGES, np.arange(0.025, _TOP, 0.05))
# After a heat map for each class: the foot within its cell (2), then the box from the foot:
# its centre (2), its bottom, its log sizes (3) and the sine and cosine of twice its yaw.
MAPS = len(CLASSES) + 10


@dataclass(frozen=True)
class Grid:
    left: float
    bottom: float
    columns: int
    rows: int

    @staticmethod
    def over(left: float, bottom: float, right: float, top: float) -> "Grid":
        """The smallest grid over a window that the network can halve four times."""
        columns, rows = (
            16 * max(1, int(np.ceil(size / CELL / 16 - 1e-3))) for size in (right - left, top - bottom)
        )
        return Grid((left + right - columns * CELL) / 2, (bottom + top - rows * CELL) / 2, columns, rows)

    def occupancy(self, points: np.ndarray) -> np.ndarray:
        """Which cells hold a point, shaped (rows, columns, layers)."""
        x, y, height = (points[:, 0] - self.left) / CELL, (points[:, 1] - self.bottom) / CELL, points[:, 3]
        inside = (x >= 0) & (x < self.columns) & (y >= 0) & (y < self.rows) & (height < _TOP - 0.01)
        cells = y[inside].astype(np.intp) * self.columns + x[inside].astype(np.intp)
        grid = np.zeros((self.rows, self.columns, LAYERS), np.uint8)
        grid.ravel()[cells * LAYERS + _LAYER_AT.take((height[inside] * 20).astype(np.intp))] = 1
        return grid

    def map_position(self, xy: np.ndarray) -> np.ndarray:
        """Places as fractional columns and rows of the output maps; whole numbers are cell centres."""
        return (xy - [self.left, self.bottom]) / MAP_CELL - 0.5


@dataclass
class Candidates:
    labels: np.ndarray
    scores: np.ndarray
    feet: np.ndarray
    boxes: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        return Candidates(*(values[which] for values in vars(self).values()))


def encode_boxes(boxes: np.ndarray, feet: np.ndarray) -> np.ndarray:
    yaw = 2 * boxes[:, 6]
    return np.column_stack([boxes[:, :3] - feet, np.log(boxes[:, 3:6]), np.sin(yaw), np.cos(yaw)])


def decode(maps: np.ndarray, grid: Grid, least: float, most: int) -> Candidates:
    """The heat maps' strongest peaks, best first. Their heights are from the ground."""
    heat = maps[: len(CLASSES)].max(axis=0)
    row, column = np.nonzero(heat > np.log(least / (1 - least)))
    padded = np.pad(heat, 1, constant_values=-np.inf)
    around = np.max(
        [padded[row + i, column + j] for i in range(3) for j in range(3)], axis=0, initial=-np.inf
    )
    peaks = np.flatnonzero(heat[row, column] >= around)
    peaks = peaks[np.argsort(-heat[row[peaks], column[peaks]], kind="stable")[:most]]
    row, column = row[peaks], column[peaks]
    logits, values = np.split(maps[:, row, column].T.astype(float), [len(CLASSES)], axis=1)
    xy = (np.column_stack([column, row]) + 0.5 + values[:, :2]) * MAP_CELL + [grid.left, grid.bottom]
    feet = np.column_stack([xy, np.zeros(len(xy))])
    sizes, yaw = np.exp(np.minimum(values[:, 5:8], 3)), np.arctan2(values[:, 8], values[:, 9]) / 2
    boxes = np.column_stack([feet + values[:, 2:5], sizes, yaw])
    return Candidates(logits.argmax(axis=1), 1 / (1 + np.exp(-logits.max(axis=1))), feet, boxes)
