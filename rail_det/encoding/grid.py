"""The proposer's input and output: a piece as an occupancy grid, and the proposals in the maps that come back."""

from dataclasses import dataclass

import numpy as np

Window = tuple[float, float, float, float]  # left, bottom, right and top, in metres in a piece's frame
CELL_M = 0.2
MAP_CELL_M = 2 * CELL_M
# The lower edges of the layers, above the ground. One more layer, under them all, is the ground itself.
_EDGES_M = [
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
LAYERS = len(_EDGES_M) + 1
_TOP_M = 14.0
_MOST_LOG_SIZE = 3  # of a box's side in metres
_LAYER_AT = np.searchsorted(_EDGES_M, np.arange(0.025, _TOP_M, 0.05))
# After a heat map for each class: the foot within its cell (2), then the box from the foot:
# its centre (2), its bottom, its log sizes (3) and the sine and cosine of twice its yaw.
BOX_MAPS = 10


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
            16 * max(1, int(np.ceil(size / CELL_M / 16 - 1e-3))) for size in (right - left, top - bottom)
        )
        return Grid((left + right - columns * CELL_M) / 2, (bottom + top - rows * CELL_M) / 2, columns, rows)

    def occupancy(self, points: np.ndarray) -> np.ndarray:
        """Which cells hold one of a piece's points, shaped (rows, columns, layers)."""
        x, y, height = (
            (points[:, 0] - self.left) / CELL_M,
            (points[:, 1] - self.bottom) / CELL_M,
            points[:, 3],
        )
        inside = (x >= 0) & (x < self.columns) & (y >= 0) & (y < self.rows) & (height < _TOP_M - 0.01)
        cells = y[inside].astype(np.intp) * self.columns + x[inside].astype(np.intp)
        grid = np.zeros((self.rows, self.columns, LAYERS), np.uint8)
        grid.ravel()[cells * LAYERS + _LAYER_AT.take((height[inside] * 20).astype(np.intp))] = 1
        return grid

    def map_position(self, xy: np.ndarray) -> np.ndarray:
        """Places as fractional columns and rows of the output maps; whole numbers are cell centres."""
        return (xy - [self.left, self.bottom]) / MAP_CELL_M - 0.5


@dataclass
class Candidates:
    """What a model finds in a piece, in metres in the piece's frame."""

    labels: np.ndarray  # (n,) positions in the model's catalogue
    scores: np.ndarray  # (n,)
    feet: np.ndarray  # (n, 3)
    boxes: np.ndarray  # (n, 7)

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        return Candidates(*(values[which] for values in vars(self).values()))

    @staticmethod
    def joined(parts: "list[Candidates]") -> "Candidates":
        return Candidates(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def encode_boxes(boxes: np.ndarray, feet: np.ndarray) -> np.ndarray:
    yaw = 2 * boxes[:, 6]
    return np.column_stack([boxes[:, :3] - feet, np.log(boxes[:, 3:6]), np.sin(yaw), np.cos(yaw)])


def decode(maps: np.ndarray, grid: Grid, least_score: float, most: int) -> Candidates:
    """The heat maps' strongest peaks, best first. ``maps`` is (maps, rows, columns). Heights are from the ground."""
    heat = maps[:-BOX_MAPS].max(axis=0)
    row, column = np.nonzero(heat > np.log(least_score / (1 - least_score)))
    padded = np.pad(heat, 1, constant_values=-np.inf)
    around = np.max(
        [padded[row + i, column + j] for i in range(3) for j in range(3)], axis=0, initial=-np.inf
    )
    peaks = np.flatnonzero(heat[row, column] >= around)
    peaks = peaks[np.argsort(-heat[row[peaks], column[peaks]], kind="stable")[:most]]
    row, column = row[peaks], column[peaks]
    logits, values = np.split(maps[:, row, column].T.astype(float), [-BOX_MAPS], axis=1)
    xy = (np.column_stack([column, row]) + 0.5 + values[:, :2]) * MAP_CELL_M + [grid.left, grid.bottom]
    feet = np.column_stack([xy, np.zeros(len(xy))])
    sizes, yaw = (
        np.exp(np.minimum(values[:, 5:8], _MOST_LOG_SIZE)),
        np.arctan2(values[:, 8], values[:, 9]) / 2,
    )
    boxes = np.column_stack([feet + values[:, 2:5], sizes, yaw])
    return Candidates(logits.argmax(axis=1), 1 / (1 + np.exp(-logits.max(axis=1))), feet, boxes)
