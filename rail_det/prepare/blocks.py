"""Group the pieces of a partition into blocks, and find which records of the scans each block must read.

Stock PDAL streams every point that it reads past every writer. A train's points are in order along the line, so a
block of a few pieces reads only a few ranges, and the work grows no faster than the line.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rail_det.cloud.tiles import TILE_M, tile_key, tiles_touching
from rail_det.formats.crs import MetricFrame
from rail_det.formats.scans import Scan, Shard, Survey, read_shard
from rail_det.geometry.polyline import runs_of
from rail_det.jobs.executors import Workers
from rail_det.prepare.cutters import Piece

_BATCH_POINTS = 50_000  # LAZ's usual chunk
_MARGIN_M = 0.1  # PDAL tests the cutters in the scan's CRS, where their sides may bend a little
_SIZES = 2 ** np.arange(8)  # of a block. PDAL keeps its files open, and some systems allow only 256.
# In the time that PDAL takes to read a point: to pass it by a writer, and to start a reader.
_WRITER_COST, _READER_COST = 0.04, 200_000


@dataclass(frozen=True)
class Records:
    scan: Scan
    start: int
    count: int


@dataclass(frozen=True)
class Block:
    pieces: range  # their numbers, from 1
    records: list[Records]


@dataclass(frozen=True)
class _Index:
    """Of one scan, in batches of records."""

    scan: Scan
    edges: np.ndarray  # each batch's first record, and the end of the last
    touches: np.ndarray  # (batches, pieces)

    def records(self, pieces: range) -> list[Records]:
        """Ranges are joined where to read the gap costs less than another reader. Only LAS is read in part."""
        wanted = self.touches[:, pieces.start - 1 : pieces.stop - 1].any(axis=1)
        starts, ends = self.edges[runs_of(wanted | (wanted.any() and not self.scan.is_las))].T
        apart = np.flatnonzero(starts[1:] - ends[:-1] > _READER_COST)
        starts, ends = np.append(starts[:1], starts[apart + 1]), np.append(ends[apart], ends[-1:])
        return [
            Records(self.scan, int(start), int(end - start)) for start, end in zip(starts, ends, strict=True)
        ]


def _batches(
    shard: Shard, frame: MetricFrame, tiles: np.ndarray, owners: np.ndarray
) -> list[tuple[int, np.ndarray]]:
    """Each batch's size, and whether it has a point in a tile of each piece. ``owners`` are the tiles' pieces."""
    batches = []
    for (x, y, _), _ in read_shard(shard, batch=_BATCH_POINTS):
        with np.errstate(invalid="ignore"):  # a point that is nowhere gets some tile, which does no harm
            keys = tile_key(*np.floor(frame.to_metres(np.column_stack([x, y])) / TILE_M).astype(np.int64).T)
        touched = np.zeros(owners[-1] + 1, bool)
        touched[owners[np.isin(tiles, pd.unique(keys))]] = True
        batches.append((len(x), touched))
    return batches


def _indexes(survey: Survey, pieces: Sequence[Piece], workers: Workers) -> list[_Index]:
    """From every record, as PDAL also cuts those that the store leaves out."""
    tiles, shards = [tiles_touching(piece.cutter.buffer(_MARGIN_M)) for piece in pieces], survey.shards()
    table = np.concatenate(tiles), np.arange(len(tiles)).repeat(list(map(len, tiles)))
    by_scan: dict[object, list[tuple[int, np.ndarray]]] = {scan.path: [] for scan in survey.scans}
    for shard, own in zip(
        shards,
        workers.run("Indexing", _batches, [(one, survey.frame, *table) for one in shards]),
        strict=True,
    ):
        by_scan[shard.scan.path] += own
    return [
        _Index(scan, np.cumsum([0, *(count for count, _ in own)]), np.array([touched for _, touched in own]))
        for scan, own in zip(survey.scans, by_scan.values(), strict=True)
    ]


def _cost(blocks: list[Block]) -> float:
    return sum(
        _READER_COST + one.count * (1 + _WRITER_COST * len(block.pieces))
        for block in blocks
        for one in block.records
    )


def plan_blocks(survey: Survey, pieces: Sequence[Piece], workers: Workers) -> list[Block]:
    """Blocks of the size that costs PDAL least. Points in no order need large ones."""
    indexes, numbers = _indexes(survey, pieces, workers), range(1, len(pieces) + 1)
    near = np.array([index.touches.any(axis=0) for index in indexes])

    def block(own: range) -> Block:
        files = np.flatnonzero(near[:, own.start - 1 : own.stop - 1].any(axis=1))
        return Block(own, [records for n in files for records in indexes[n].records(own)])

    return min(
        ([block(numbers[n : n + size]) for n in range(0, len(numbers), size)] for size in _SIZES), key=_cost
    )
