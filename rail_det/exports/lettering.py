"""Find room for the labels of a plan."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import shapely

_GAP_M, _RING_M = 0.15, 0.6  # between two labels; and from one ring of places that are tried to the next
_TURNS = np.exp(1j * np.radians([0, 45, -45, 90, -90, 135, -135, 180]))  # from the way that is preferred
_RINGS_CLEAR_OF_LINES = 20  # further out a label may lie across a line
_CELL_M = 20.0


class Lettering:
    """Labels are level boxes. None touches another, and each keeps off the drawing's lines where it can."""

    def __init__(self, drawn: np.ndarray) -> None:
        self._drawn, self._boxes = (
            shapely.STRtree(drawn),
            defaultdict[tuple[int, int], list[list[float]]](list),
        )

    def _cells(self, box: list[float]) -> Iterator[tuple[int, ...]]:
        return product(
            *(range(int(box[axis] // _CELL_M), int(box[axis + 2] // _CELL_M) + 1) for axis in (0, 1))
        )

    def _is_free(self, box: list[float]) -> bool:
        return not any(
            box[0] < right and left < box[2] and box[1] < top and bottom < box[3]
            for column, row in self._cells(box)
            for left, bottom, right, top in self._boxes[column, row]
        )

    def place(self, at: np.ndarray, size: np.ndarray, preferred: complex) -> np.ndarray:
        """The lower left corner for a label of this width and height, as near to ``at`` as there is room."""
        ways = (np.exp(1j * np.angle(preferred)) * _TURNS).view(float).reshape(-1, 2)
        touching = at + ways / np.abs(ways).max(axis=1, keepdims=True) * size / 2 - size / 2
        ring = 0
        while True:
            ring += 1
            corners = touching + ways * ring * _RING_M
            boxes = np.hstack([corners - _GAP_M / 2, corners + size + _GAP_M / 2])
            crossed = (
                self._drawn.query(shapely.box(*boxes.T), "intersects")[0]
                if ring <= _RINGS_CLEAR_OF_LINES
                else []
            )
            for n, box in enumerate(boxes.tolist()):
                if n not in crossed and self._is_free(box):
                    for column, row in self._cells(box):
                        self._boxes[column, row].append(box)
                    return corners[n]
