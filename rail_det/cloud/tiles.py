"""Points packed into 64 bits each and grouped by square tiles of the map.

From the top, a record holds z (24 bits), the cell within the tile (4 + 4), x and y within the cell
(9 + 9) and the pass (14). Lengths are whole millimetres. So the smallest record of a cell is its
lowest point, in whatever order the points came.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from rail_det.geometry.grids import ranges

TILE_M = 8.192
CELL_M = TILE_M / 16
Z_LIMIT_M = 8388.0  # either side of zero
PASSES = 1 << 14
SAME_RUN_PASSES = 2  # pass numbers that are further apart than this belong to other runs
INDEX_COLUMNS = 7  # a tile's key, a shard, its first record, their count, and the passes of three of them
_MIDDLE = 1 << 30  # tile numbers are stored with this added, so that they are never negative
_Z_ZERO = 1 << 23
Z_SHIFT, PLACE_SHIFT = np.uint64(40), np.uint64(14)

_WITHIN = np.arange(1 << 13, dtype=np.int64)
_X_BITS = (_WITHIN >> 9 << 36) | ((_WITHIN & 511) << 23)
_Y_BITS = (_WITHIN >> 9 << 32) | ((_WITHIN & 511) << 14)


def tile_key(column: np.ndarray, row: np.ndarray) -> np.ndarray:
    return ((column + _MIDDLE) << 32) | (row + _MIDDLE)


def tile_numbers(keys: np.ndarray) -> np.ndarray:
    """The column and row of each tile."""
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]) - _MIDDLE


def tiles_touching(area: shapely.Geometry) -> np.ndarray:
    """The sorted keys of the tiles that an area touches."""
    left, bottom, right, top = np.floor(np.array(area.bounds) / TILE_M).astype(np.int64)
    column, row = np.mgrid[left : right + 1, bottom : top + 1].reshape(2, -1)
    shapely.prepare(area)
    touched = shapely.intersects(
        area, shapely.box(column * TILE_M, row * TILE_M, (column + 1) * TILE_M, (row + 1) * TILE_M)
    )
    return tile_key(column[touched], row[touched])


def within_tile(records: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Millimetres: x and y from the corner of each record's tile, and z."""
    bits = records.view(np.int64)
    x, y = ((bits >> 27) & 0x1E00) + ((bits >> 23) & 511), ((bits >> 23) & 0x1E00) + ((bits >> 14) & 511)
    return x, y, ((bits >> 40) & 0xFFFFFF) - _Z_ZERO


def unpack(records: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The coordinates, in metres, of records that lie in the given tiles, one key for each."""
    corner, (x, y, z) = tile_numbers(keys) << 13, within_tile(records)
    return np.column_stack([corner[:, 0] + x, corner[:, 1] + y, z]) / 1000


@dataclass(frozen=True)
class Points:
    """Unthinned points. Every array has one row for each."""

    xyz: np.ndarray  # (n, 3), in the metric frame
    run: np.ndarray  # numbered from 0 among the runs that recorded these points
    columns: Mapping[str, np.ndarray]  # those that the store was filled with, such as "intensity"


@dataclass
class Tiles:
    keys: np.ndarray
    counts: np.ndarray  # of records in each tile
    records: np.ndarray  # tile after tile
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # one value for each record

    @staticmethod
    def pack(
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        passes: np.ndarray | None = None,
        columns: Mapping[str, np.ndarray] | None = None,
    ) -> "Tiles":
        """Group points, given in whole millimetres, in time linear in their number."""
        records = z + _Z_ZERO
        records <<= 40
        records |= _X_BITS.take(x & 8191)
        records |= _Y_BITS.take(y & 8191)
        if passes is not None:
            records |= passes & (PASSES - 1)
        if not len(records):
            return Tiles(records, records, records.view(np.uint64), columns or {})
        column, row = x >> 13, y >> 13
        # NumPy sorts 16-bit keys by radix. One round tells tiles apart within 2 km, two within 500.
        order = np.argsort(_interleave(column, row), kind="stable")
        if max(np.ptp(column), np.ptp(row)) > 255:
            order = order[np.argsort(_interleave(column >> 8, row >> 8)[order], kind="stable")]
        column <<= 32
        column += row
        keys = column.take(order)
        starts = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1])
        keys = keys[starts] + (_MIDDLE << 32) + _MIDDLE
        counts = np.diff(starts, append=len(order))
        return Tiles(keys, counts, records.take(order).view(np.uint64), _taken(columns or {}, order))

    @staticmethod
    def of(xyz: np.ndarray, **columns: np.ndarray) -> "Tiles":
        """From points shaped (n, 3), in metres."""
        x, y, z = (np.rint(column * 1000).astype(np.int64) for column in xyz.T)
        return Tiles.pack(x, y, z, columns=columns)

    @staticmethod
    def joined(parts: "Sequence[Tiles]") -> "Tiles":
        """In the order of their keys. A tile that several parts have is one, with their points in turn."""
        keys, counts, records = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("keys", "counts", "records")
        )
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        order = np.argsort(keys, kind="stable")
        index = ranges((np.cumsum(counts) - counts)[order], counts[order])
        keys, first = np.unique(keys[order], return_index=True)
        return Tiles(keys, np.add.reduceat(counts[order], first), records.take(index), _taken(columns, index))

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def index(self, shard: int, first: int = 0) -> np.ndarray:
        """The store's rows for these tiles, once written to a shard from its record ``first``. Tiles are not empty."""
        sampled = self.records[self.starts[:, None] + (self.counts[:, None] - 1) * np.arange(3) // 2]
        places = [self.keys, np.full(len(self.keys), shard), first + self.starts, self.counts]
        return np.column_stack([*places, passes_of(sampled).astype(np.int64)])

    def select(self, keys: np.ndarray) -> "Tiles":
        """The tiles among ``keys``, in the order of their keys."""
        chosen = np.flatnonzero(np.isin(self.keys, keys))
        chosen = chosen[np.argsort(self.keys[chosen])]
        index = ranges(self.starts[chosen], self.counts[chosen])
        return Tiles(self.keys[chosen], self.counts[chosen], self.records[index], _taken(self.columns, index))

    def where(self, keep: np.ndarray) -> "Tiles":
        index = np.flatnonzero(keep)
        counts = np.diff(np.searchsorted(index, np.cumsum(self.counts)), prepend=0)
        return Tiles(self.keys, counts, self.records[index], _taken(self.columns, index))

    def above(self, floors: np.ndarray) -> "Tiles":
        """The distinct points over a height in metres for each cell, shaped (tiles, 256). Runs and columns are lost."""
        parts = []
        for records, floor in zip(np.split(self.records, self.starts[1:]), _record_at(floors), strict=False):
            records = records[records >= floor.min()]
            parts.append(np.unique(records[records >= floor.take(cells_of(records))] >> PLACE_SHIFT))
        counts = np.array(list(map(len, parts)), np.int64)
        return Tiles(self.keys, counts, np.concatenate([self.records[:0], *parts]) << PLACE_SHIFT)

    def counts_between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Of the points in each cell that lie between two heights for each tile, shaped (tiles, 256)."""
        each = zip(np.split(self.records, self.starts[1:]), _record_at(low), _record_at(high), strict=False)
        counts = [
            np.bincount(cells_of(records[(records >= least) & (records < most)]), minlength=256)
            for records, least, most in each
        ]
        return np.reshape(counts, (-1, 256))

    def cell_middles(self) -> np.ndarray:
        """In the metric frame, shaped (tiles, 256, 2)."""
        within = (np.column_stack(np.divmod(np.arange(256), 16)) + 0.5) * CELL_M
        return tile_numbers(self.keys)[:, None] * TILE_M + within

    def in_order(self) -> "Tiles":
        """The same points, without their columns, sorted within each tile."""
        parts = [np.sort(part) for part in np.split(self.records, self.starts[1:])]
        return Tiles(self.keys, self.counts, np.concatenate(parts))

    def xyz(self) -> np.ndarray:
        """Shaped (n, 3), in the metric frame."""
        return unpack(self.records, np.repeat(self.keys, self.counts))

    def around(self, xy: np.ndarray, radius: float) -> Points:
        """The distinct points in a square about a place, in an order that does not depend on the scan's."""
        low, high = (np.floor((xy + side * radius) / CELL_M).astype(np.int64) for side in (-1, 1))
        numbers = tile_numbers(self.keys)
        starts, found, keys = self.starts, [np.zeros(0, np.intp)], [self.keys[:0]]
        for tile in np.flatnonzero(((numbers >= low >> 4) & (numbers <= high >> 4)).all(axis=1)):
            (left, bottom), (right, top) = np.clip([low, high + 1] - numbers[tile] * 16, 0, 16)
            wanted = np.zeros((16, 16), bool)
            wanted[left:right, bottom:top] = True
            records = self.records[starts[tile] : starts[tile] + self.counts[tile]]
            index = np.flatnonzero(wanted.take(cells_of(records)))
            index = index[np.argsort(records.take(index))]
            places = records.take(index) >> PLACE_SHIFT
            found.append(
                starts[tile] + index[np.concatenate([[True], places[1:] != places[:-1]])[: len(index)]]
            )
            keys.append(np.full(len(found[-1]), self.keys[tile]))
        index = np.concatenate(found)
        xyz = unpack(self.records.take(index), np.concatenate(keys))
        inside = np.maximum(np.abs(xyz[:, 0] - xy[0]), np.abs(xyz[:, 1] - xy[1])) <= radius
        index = index[inside]
        return Points(
            xyz[inside], runs_of_passes(passes_of(self.records.take(index))), _taken(self.columns, index)
        )


def _record_at(z: np.ndarray) -> np.ndarray:
    """The least record at each height in metres."""
    return (np.clip(z, -Z_LIMIT_M, Z_LIMIT_M) * 1000 + _Z_ZERO).astype(np.uint64) << Z_SHIFT


def passes_of(records: np.ndarray) -> np.ndarray:
    return records.view(np.int64) & (PASSES - 1)


def runs_of_passes(passes: np.ndarray) -> np.ndarray:
    """Numbered from 0, among the passes at one place."""
    counts = np.bincount(passes)
    seen = np.flatnonzero(counts)
    counts[seen] = np.cumsum(np.diff(seen, prepend=seen[:1]) > SAME_RUN_PASSES)
    return counts.take(passes)


def _taken(columns: Mapping[str, np.ndarray], index: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values.take(index) for name, values in columns.items()}


def snapped(records: np.ndarray, bits: int) -> np.ndarray:
    """Records moved to the centres of voxels whose side is ``2 ** bits`` millimetres, up to 512."""
    each_axis = (1 << 40) + (1 << 23) + (1 << 14)
    return records & ~np.uint64(((1 << bits) - 1) * each_axis) | np.uint64((1 << bits - 1) * each_axis)


def cells_of(records: np.ndarray) -> np.ndarray:
    """Each record's cell within its tile, 0 to 255: its fifth byte."""
    return records.view(np.uint8)[4::8]


def _interleave(column: np.ndarray, row: np.ndarray) -> np.ndarray:
    return (column.astype(np.uint16) << 8) | row.astype(np.uint8)
