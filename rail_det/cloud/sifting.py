"""Choose the points that PDAL needs to see.

Nine points in ten of a scan lie on the ground, and one in each half-metre cell describes it as well
as all of them. The choice does not depend on the order of the points.
"""

import numpy as np
from scipy import ndimage

from rail_det.cloud.tiles import Z_SHIFT, Tiles, cells_of, tile_numbers, unpack

_EMPTY = np.uint64(2**64 - 1)
_NO_HEIGHT = (1 << 24) - 1
_SKIN_MM = 250  # above a cell's lowest point, within which the others add nothing
_ROOF_MM = 600  # a cell whose lowest point is this far above its neighbours' is on top of something
_NOISE_DEPTH_MM = 1000  # under the surface
# A surface in a block of 8 × 8 cells is so many cells whose lowest points lie within so many millimetres.
_FULL_SURFACE, _PATCH, _TRACE = (16, 300), (4, 250), (3, 250)
_DECK_MM = 700  # a full surface this far above a trace of ground is a roof or a deck
_SLOPE_MM = 500  # how far the ground may fall from one block to the next
# Raised points are snapped to 32 mm, which bounds their number however dense the scan is.
_SNAP = np.uint64(2**64 - 1 - (31 << 40) - (31 << 23) - (31 << 14) - 16383)
_CENTRE = np.uint64((16 << 40) + (16 << 23) + (16 << 14))


def lowest_records(tiles: Tiles) -> np.ndarray:
    """The lowest record in each of the 256 cells of each tile."""
    lowest = np.full((len(tiles.keys), 256), _EMPTY)
    for row, start, count in zip(lowest, tiles.starts, tiles.counts, strict=True):
        records = tiles.records[start : start + count]
        np.minimum.at(row, cells_of(records).astype(np.intp), records)
    return lowest


def floor_counts(tiles: Tiles) -> np.ndarray:
    """How many points lie at the bottom of each cell, shaped (tiles, 16, 16)."""
    ceilings = (lowest_records(tiles) >> Z_SHIFT) + np.uint64(_SKIN_MM)
    counts = np.zeros((len(tiles.keys), 256), np.int64)
    for row, ceiling, start, count in zip(counts, ceilings, tiles.starts, tiles.counts, strict=True):
        records = tiles.records[start : start + count]
        cells = cells_of(records).astype(np.intp)
        row[:] = np.bincount(cells[records >> Z_SHIFT <= ceiling.take(cells)], minlength=256)
    return counts.reshape(-1, 16, 16)


def sift(tiles: Tiles) -> tuple[np.ndarray, np.ndarray]:
    """The points that may be ground, one a cell, and those above them. Both are (n, 3), in the metric frame."""
    if not len(tiles.records):
        return np.zeros((0, 3)), np.zeros((0, 3))
    column, row = (tile_numbers(tiles.keys) - tile_numbers(tiles.keys).min(axis=0)).T

    def as_raster(lowest: np.ndarray) -> np.ndarray:
        raster = np.full((column.max() + 1, 16, row.max() + 1, 16), _NO_HEIGHT, np.int32)
        raster[column, :, row, :] = (lowest >> Z_SHIFT).reshape(-1, 16, 16)
        return raster.reshape(raster.shape[0] * 16, -1)

    def by_tile(raster: np.ndarray) -> np.ndarray:
        return raster.reshape(column.max() + 1, 16, -1, 16)[column, :, row, :].reshape(-1, 256)

    lowest = lowest_records(tiles)
    # A point far under the ground would hold the whole cloth down.
    level = by_tile(_lowest_credible(as_raster(lowest))).astype(np.uint64) << Z_SHIFT
    if (lowest < level).any():
        slots = np.repeat(np.arange(len(tiles.keys)) * 256, tiles.counts)
        tiles = tiles.where(tiles.records >= level.take(slots + cells_of(tiles.records)))
        lowest = lowest_records(tiles)

    heights = as_raster(lowest)
    on_roof = heights - ndimage.minimum_filter(heights, 3) > _ROOF_MM
    ceilings = (
        by_tile(np.minimum(heights + np.where(on_roof, 0, _SKIN_MM), _NO_HEIGHT)).astype(np.uint64) << Z_SHIFT
    )
    raised = []
    for ceiling, start, count in zip(ceilings, tiles.starts, tiles.counts, strict=True):
        records = tiles.records[start : start + count]
        raised.append(np.unique(records[records >= ceiling.take(cells_of(records))] & _SNAP))
    filled = lowest != _EMPTY
    floor = unpack(lowest[filled], np.repeat(tiles.keys, filled.sum(axis=1)))
    return floor, unpack(
        np.concatenate(raised) | _CENTRE, np.repeat(tiles.keys, [len(part) for part in raised])
    )


def _lowest_credible(heights: np.ndarray) -> np.ndarray:
    """For each cell, the height under which a point is noise: a metre below any surface near it."""
    rows, columns = heights.shape
    blocks = np.sort(
        heights.reshape(rows // 8, 8, columns // 8, 8).transpose(0, 2, 1, 3).reshape(rows // 8, -1, 64)
    )

    def surface(cells: int, within: int) -> np.ndarray:
        """The lowest height in each 4 m block that this many of its cells share."""
        bottom, top = blocks[..., : 1 - cells], blocks[..., cells - 1 :]
        return np.where((top - bottom < within) & (top < _NO_HEIGHT), bottom, _NO_HEIGHT).min(axis=2)

    nearby = ndimage.minimum_filter(surface(*_PATCH), 3)
    own = surface(*_FULL_SURFACE)
    # A block's own surface counts unless it is a roof or a deck, with other ground seen well below it.
    level = np.where(
        (own < _NO_HEIGHT) & (own - surface(*_TRACE) < _DECK_MM),
        own,
        np.where(nearby < _NO_HEIGHT, nearby - _SLOPE_MM, 0),
    )
    return np.maximum(level - _NOISE_DEPTH_MM, 0).repeat(8, axis=0).repeat(8, axis=1)
