"""A survey's points on disk, by tile: each byte is decoded once, in any order, and never all at once."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from rail_det.cloud.columns import ColumnSource
from rail_det.cloud.decoding import RECORDS, decode_shard, dtypes_of
from rail_det.cloud.thinning import CROWDED_POINTS, thinned
from rail_det.cloud.tiles import TILE_M, Tiles, tile_key
from rail_det.errors import RailDetError
from rail_det.formats.files import replacing
from rail_det.formats.gps_time import Period, period_of
from rail_det.formats.scans import Survey
from rail_det.geometry.grids import ranges
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work, file_state

_BATCH_POINTS = 4_000_000
_MOST_IGNORED_SHARE = 0.9  # of a scan's points that may be withheld or noise
_log = logging.getLogger(__name__)


def _by_tile(rows: np.ndarray) -> np.ndarray:
    return np.asfortranarray(rows[np.argsort(rows[:, 0], kind="stable")])


@dataclass(frozen=True)
class Store:
    folder: Path
    rows: np.ndarray  # of ``Tiles.index``, sorted by tile
    dtypes: Mapping[str, str]  # of each column
    surveyed: Period | None  # when the points were recorded, if their times tell

    @staticmethod
    def fill(survey: Survey, work: Work, workers: Workers, columns: Sequence[ColumnSource] = ()) -> "Store":
        """Every point keeps its place and its run. Each of ``columns`` costs time to decode, and so is asked for."""
        folder = work.folder(
            "points", [file_state(scan.path) for scan in survey.scans], survey.frame, columns
        )
        # Workers on other machines have another current folder.
        shards = [
            replace(one, scan=replace(one.scan, path=one.scan.path.resolve())) for one in survey.shards()
        ]
        decoded = workers.run(
            "Reading",
            decode_shard,
            [(shard, n, survey.frame, columns, folder) for n, shard in enumerate(shards)],
        )
        rows = np.vstack([one.rows for one in decoded])
        times = [
            (one.gps_times, shard.scan.standard_time) for one, shard in zip(decoded, shards, strict=True)
        ]
        total = sum(scan.count for scan in survey.scans)
        if (ignored := total - int(rows[:, 3].sum())) > _MOST_IGNORED_SHARE * total:
            raise RailDetError(
                f"{ignored:,} of the {total:,} points of {survey.name} are withheld, invalid, or classified as noise "
                "(7 or 18), and are ignored. If they are real, clear their flags or classes."
            )
        _log.info("%d points are withheld, invalid or noise", ignored)
        store = Store(folder, _by_tile(rows), dtypes_of(columns), period_of(times))
        return store._without_crowds(workers, len(shards))

    def _without_crowds(self, workers: Workers, first_number: int) -> "Store":
        """Each tile with too many points is thinned into a shard of its own."""
        crowded = self.keys[self.counts > CROWDED_POINTS]
        if not len(crowded):
            return self
        tasks = [(self.part(crowded[n : n + 1]), first_number + n) for n in range(len(crowded))]
        rows = workers.run("Thinning", Store._thin, tasks)
        return self.with_rows([self.rows[~np.isin(self.rows[:, 0], crowded)], *rows])

    def _thin(self, number: int) -> np.ndarray:
        batch = np.cumsum(self.rows[:, 3]) // _BATCH_POINTS
        tile = thinned(replace(self, rows=self.rows[batch == n]).load() for n in np.unique(batch))
        return self.write(tile, number)

    def write(self, tiles: Tiles, number: int) -> np.ndarray:
        """Write tiles as a shard with this number, and return their rows."""
        for name, values in {RECORDS: tiles.records, **tiles.columns}.items():
            with replacing(self.folder / f"{number}.{name}") as draft:
                draft.write_bytes(values.data)
        return tiles.index(number)

    def with_rows(self, rows: Sequence[np.ndarray]) -> "Store":
        return replace(self, rows=_by_tile(np.vstack(rows)))

    def sampled_passes(self) -> tuple[np.ndarray, np.ndarray]:
        """The tile, in order, and the pass of the first, middle and last record of every row."""
        return self.rows[:, 0].repeat(3), self.rows[:, 4:].ravel()

    @cached_property
    def keys(self) -> np.ndarray:
        return np.unique(self.rows[:, 0])

    @property
    def count(self) -> int:
        return int(self.rows[:, 3].sum())

    @cached_property
    def counts(self) -> np.ndarray:
        """Of points, for each of ``keys``."""
        return np.add.reduceat(self.rows[:, 3], np.unique(self.rows[:, 0], return_index=True)[1])

    def counts_at(self, xy: np.ndarray) -> np.ndarray:
        """Of points in the tile at each place, shaped (n, 2)."""
        keys = tile_key(*np.floor(xy / TILE_M).astype(np.int64).T)
        slots = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[slots] == keys, self.counts[slots], 0)

    def part(self, keys: np.ndarray) -> "Store":
        """The store of just these sorted tiles: small enough to send to a worker."""
        first, last = np.searchsorted(self.rows[:, 0], [keys, keys + 1])
        return replace(self, rows=self.rows[ranges(first, last - first)])

    def batches(self, points: int = _BATCH_POINTS) -> list["Store"]:
        """The whole store, in parts of about so many points."""
        keys, first = np.unique(self.rows[:, 0], return_index=True)
        batch = np.concatenate([[0], np.cumsum(self.rows[:, 3])])[first] // points
        return [self.part(own) for own in np.split(keys, np.flatnonzero(np.diff(batch)) + 1) if len(own)]

    def load(self) -> Tiles:
        places = np.cumsum(self.rows[:, 3]) - self.rows[:, 3]
        extents = sorted(zip(*self.rows[:, 1:4].T.tolist(), places.tolist(), strict=True))
        columns = {name: self._read(name, extents) for name in self.dtypes}
        keys, first = np.unique(self.rows[:, 0], return_index=True)
        return Tiles(keys, np.diff(places[first], append=self.count), columns.pop(RECORDS), columns)

    def _read(self, column: str, extents: list[tuple[int, int, int, int]]) -> np.ndarray:
        """An extent is a shard, its first record, their count, and their place in the result."""
        values = np.empty(self.count, self.dtypes[column])
        for shard, own in groupby(extents, key=lambda extent: extent[0]):
            with (self.folder / f"{shard}.{column}").open("rb", buffering=0) as file:
                for _, first, count, place in own:
                    file.seek(first * values.itemsize)
                    if file.readinto(values[place : place + count].data) != count * values.itemsize:
                        raise RailDetError(
                            f"{file.name} was cut short while in use. Run the same command again."
                        )
        return values
