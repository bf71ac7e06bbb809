"""The surface of a block of the scan: what stands a rail's height above the ground around it.

Nothing here needs the track's direction. Each tile is a raster of 32 × 32 cells of 256 mm, in the order in which a
record's bits number them. Lengths are millimetres until they leave this module.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from rail_det.cloud.tiles import PLACE_SHIFT, TILE_M, Z_SHIFT, Tiles, tile_key, tile_numbers, unpack

CELLS, FINE = 32, 64  # along a tile's side: those of the ground, and those that each keep one top
_NONE = 1 << 30
_LOW_MM = 400  # above the lowest ground, up to which a point can be on a rail
_BLOCKED_MM = 900  # a cell with a point between the two holds a plant, a post or a wheel
_RAISED_MM = (45, 300)  # of a rail's top above the ballast's; photogrammetry blurs it down to half its height
# What is under the first width in cells is no ground. A rail with its guard rail can fill that. So can the crest of
# the ballast, which is lower: what is under the second width counts from a greater height.
_NARROW_CELLS, _GUARDED_MM = (3, 4), 120
_PAD = 4  # cells that the ground's filters reach


@dataclass(frozen=True)
class Surface:
    """Places are in metres from ``origin``."""

    tiles: Tiles
    origin: np.ndarray  # (3,), in the metric frame
    cells: list[np.ndarray]  # for each tile, each record's cell
    tops: np.ndarray  # (n, 3): the highest point of each fine cell that may hold a rail
    fine_cells: np.ndarray  # (n,): the fine cell of each, counted over all tiles

    @cached_property
    def top_cells(self) -> np.ndarray:
        return self.fine_cells // 4

    def raised(self, among: np.ndarray | None = None) -> np.ndarray:
        """The fine cells of the tops, or of some of them, shaped (tiles, 64, 64) by x and y."""
        rasters = np.zeros((len(self.tiles.keys), FINE**2), bool)
        rasters.ravel()[self.fine_cells if among is None else self.fine_cells[among]] = True
        return _by_place(rasters)

    def cells_at(self, xy: np.ndarray) -> np.ndarray:
        """The cells of places, counted over all tiles. A place without a tile gets the number after the last."""
        column, row = np.floor((xy + self.origin[:2]) * (CELLS / TILE_M)).astype(np.int64).T
        keys = tile_key(column // CELLS, row // CELLS)
        slots = np.searchsorted(self.tiles.keys, keys).clip(max=len(self.tiles.keys) - 1)
        own = slots * CELLS**2 + _NUMBERS[column % CELLS, row % CELLS]
        return np.where(self.tiles.keys[slots] == keys, own, len(self.tiles.keys) * CELLS**2)

    def points_in(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct points, shaped (n, 3), of the cells that are true in ``wanted``, and the cell of each."""
        by_tile, each = wanted[:-1].reshape(-1, CELLS**2), np.split(self.tiles.records, self.tiles.starts[1:])
        slots = np.flatnonzero(by_tile.any(axis=1))
        places = [
            np.unique(each[slot][by_tile[slot].take(self.cells[slot])] >> PLACE_SHIFT) for slot in slots
        ]
        records, slots = np.concatenate(places) << PLACE_SHIFT, np.repeat(slots, list(map(len, places)))
        return unpack(records, self.tiles.keys[slots]) - self.origin, slots * CELLS**2 + (
            _fine_cells(records) >> 2
        )


def _by_place(rasters: np.ndarray) -> np.ndarray:
    """From the records' order of cells to x and y. Each cell may have 2 × 2 parts."""
    parts = 1 + (rasters.shape[1] > CELLS**2)
    split = rasters.reshape(-1, 16, 16, 2, 2, parts, parts).transpose(0, 1, 3, 5, 2, 4, 6)
    return split.reshape(-1, CELLS * parts, CELLS * parts)


_NUMBERS = _by_place(np.arange(CELLS**2)[None])[0]
_PLACES = np.argsort(_NUMBERS.ravel())
# A cell's parts, from the two highest bits of x and y within a half-metre cell, which are bits 31, 30, 22 and 21.
_TOP_BITS = np.arange(2048)
_PART = (
    (_TOP_BITS >> 10) * 8 + (_TOP_BITS >> 1 & 1) * 4 + (_TOP_BITS >> 9 & 1) * 2 + (_TOP_BITS & 1)
).astype(np.uint16)


def _fine_cells(records: np.ndarray) -> np.ndarray:
    """Of each record, within its tile."""
    words = records.view(np.uint32)
    return (words[1::2].astype(np.uint16) & 255) << 4 | _PART.take(words[::2] >> 21)


def _running(rasters: np.ndarray, size: int, pick: np.ufunc) -> np.ndarray:
    """The least or greatest of each square of cells. The rasters shrink by ``size - 1``."""
    for _ in range(size - 1):
        rasters = pick(rasters[:, 1:], rasters[:, :-1])
        rasters = pick(rasters[:, :, 1:], rasters[:, :, :-1])
    return rasters


def _grounds(heights: np.ndarray, keys: np.ndarray, widths: Sequence[int]) -> Iterator[np.ndarray]:
    """For each width, the surface without what is narrower. It is widened by a cell, so no slope rises above it."""
    rasters, numbers = _by_place(heights), tile_numbers(keys)
    padded = np.full((len(keys), CELLS + 2 * _PAD, CELLS + 2 * _PAD), _NONE, np.int32)
    sources = {-1: slice(-_PAD, None), 0: slice(None), 1: slice(_PAD)}
    targets = {-1: slice(_PAD), 0: slice(_PAD, -_PAD), 1: slice(-_PAD, None)}
    for dx, dy in product(sources, repeat=2):
        wanted = tile_key(numbers[:, 0] + dx, numbers[:, 1] + dy)
        slots = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        there = np.flatnonzero(keys[slots] == wanted)
        padded[there, targets[dx], targets[dy]] = rasters[slots[there], sources[dx], sources[dy]]
    for width in widths:
        inner = slice(_PAD - width, CELLS + _PAD + width)
        lowest = _running(padded[:, inner, inner], width, np.minimum)
        lowest[lowest == _NONE] = 0
        yield _running(lowest, width + 2, np.maximum).reshape(len(keys), -1).take(_PLACES, axis=1)


def surface_of(tiles: Tiles) -> Surface:
    count, each = len(tiles.keys), np.split(tiles.records, tiles.starts[1:])
    lowest, parts, cells, heights = np.full((count, CELLS**2), _NONE, np.int32), [], [], []
    for own, records in zip(lowest, each, strict=True):
        parts.append(_fine_cells(records))
        cells.append(parts[-1] >> 2)
        heights.append((records.view(np.uint32)[1::2] >> 8).view(np.int32))
        np.minimum.at(own, cells[-1].astype(np.intp), heights[-1])

    highest, blocked = np.zeros((count, FINE**2), np.uint64), np.zeros((count, CELLS**2), bool)
    for n, ground in enumerate(next(_grounds(lowest, tiles.keys, _NARROW_CELLS[:1]))):
        above = heights[n] - ground.take(cells[n])
        tall = np.flatnonzero(above > _LOW_MM)
        blocked[n, cells[n].take(tall[above.take(tall) < _BLOCKED_MM])] = True
        low = each[n].copy()
        low[tall] = 0
        np.maximum.at(highest[n], parts[n].astype(np.intp), low)

    # The lowest points lie in the holes of the ballast, so rails are judged against the top of it.
    tops = (highest >> Z_SHIFT).astype(np.int32).reshape(count, -1, 4)
    coarse = np.maximum(np.maximum(tops[..., 0], tops[..., 1]), np.maximum(tops[..., 2], tops[..., 3]))
    plain, guarded = _grounds(np.where(coarse > 0, coarse, _NONE), tiles.keys, _NARROW_CELLS)
    ground = np.where(blocked, _NONE, np.minimum(plain, guarded + _GUARDED_MM - _RAISED_MM[0]))
    above = (tops - ground[..., None]).reshape(count, -1)
    index = np.flatnonzero((above > _RAISED_MM[0]) & (above < _RAISED_MM[1]))
    origin = np.append(tile_numbers(tiles.keys[:1])[0] * TILE_M, 0)
    xyz = unpack(highest.take(index), tiles.keys[index // FINE**2]) - origin
    return Surface(tiles, origin, cells, xyz, index)
