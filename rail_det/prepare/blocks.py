"""Group the pieces of a partition into blocks, and find which records of the scans each block must read.

Stock PDAL streams every point that it reads past every writer. A train's points are in order along the line, so a
block of a few pieces reads only a few ranges, and the work grows no faster than the line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rail_det.cloud.tiles import TILE_M, tile_key, tiles_touching
from rail_det.formats.crs import MetricFrame
from rail_det.formats.scans import Scan, Shard, Survey, read_shard
from rail_det.geometry.grids import ranges
from rail_det.geometry.polyline import runs_of
from rail_det.jobs.executors import Workers
from rail_det.prepare.cutters import Piece

_BATCH_POINTS = 50_000  # LAZ's usual chunk
_MOST_TILES = (
    2000  # a batch that lies in more is in no order, and a finer index of it would only fill the memory
)
_MARGIN_M = 0.1  # PDAL tests the cutters in the scan's CRS, where their sides may bend a little
_SIZES = 2 ** np.arange(8)  # of a block. PDAL keeps its files open, and some systems allow only 256.
# In the time that PDAL takes to read a point: to pass it by a writer, and to start a reader.
_WRITER_COST, _READER_COST = 0.04, 200_000


class Batch(NamedTuple):
    """Some records that follow each other."""

    points: int
    tiles: np.ndarray  # the keys of those that they lie in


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


def _batches(shard: Shard, frame: MetricFrame, size: int) -> list[Batch]:
    batches = []
    for (x, y, _), _ in read_shard(shard, batch=size):
        with np.errstate(invalid="ignore"):  # a point that is nowhere gets some tile, which does no harm
            keys = tile_key(*np.floor(frame.to_metres(np.column_stack([x, y])) / TILE_M).astype(np.int64).T)
        batches.append(Batch(len(x), pd.unique(keys)))
    if any(len(batch.tiles) > _MOST_TILES for batch in batches):
        counts, tiles = zip(*batches, strict=True)
        return [Batch(sum(counts), pd.unique(np.concatenate(tiles)))]
    return batches


def read_batches(survey: Survey, workers: Workers) -> list[list[Batch]]:
    """For each scan, where all its records lie. PDAL also cuts the withheld ones and the noise."""
    shards, by_scan = survey.shards(), {scan.path: list[Batch]() for scan in survey.scans}
    for shard, own in zip(
        shards,
        workers.run("Indexing", _batches, [(one, survey.frame, _BATCH_POINTS) for one in shards]),
        strict=True,
    ):
        by_scan[shard.scan.path] += own
    return list(by_scan.values())


def _indexes(survey: Survey, batches: list[list[Batch]], pieces: Sequence[Piece]) -> list[_Index]:
    tiles = [tiles_touching(piece.cutter.buffer(_MARGIN_M)) for piece in pieces]
    order = np.argsort(keys := np.concatenate(tiles))
    keys, owners = keys[order], np.arange(len(tiles)).repeat(list(map(len, tiles)))[order]
    indexes = []
    for scan, own in zip(survey.scans, batches, strict=True):
        touches = np.zeros((len(own), len(pieces)), bool)
        for row, batch in zip(touches, own, strict=True):
            first, last = np.searchsorted(keys, [batch.tiles, batch.tiles + 1])
            row[owners[ranges(first, last - first)]] = True
        indexes.append(_Index(scan, np.cumsum([0, *(batch.points for batch in own)]), touches))
    return indexes


def _cost(blocks: list[Block]) -> float:
    return sum(
        _READER_COST + one.count * (1 + _WRITER_COST * len(block.pieces))
        for block in blocks
        for one in block.records
    )


def plan_blocks(survey: Survey, batches: list[list[Batch]], pieces: Sequence[Piece]) -> list[Block]:
    """Blocks of the size that costs PDAL least. Points in no order need large ones."""
    indexes, numbers = _indexes(survey, batches, pieces), range(1, len(pieces) + 1)
    near = np.array([index.touches.any(axis=0) for index in indexes])

    def block(own: range) -> Block:
        files = np.flatnonzero(near[:, own.start - 1 : own.stop - 1].any(axis=1))
        return Block(own, [records for n in files for records in indexes[n].records(own)])

    return min(
        ([block(numbers[n : n + size]) for n in range(0, len(numbers), size)] for size in _SIZES), key=_cost
    )
