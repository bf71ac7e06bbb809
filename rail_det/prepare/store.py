"""A survey's points on disk, by tile: each byte is decoded once, in any order, and never all at once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.formats.files import replacing
from rail_det.formats.scans import Scan, Shard, Survey, read_shard
from rail_det.geometry.grids import ranges
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work, identity
from rail_det.prepare.labels import LabelFields
from rail_det.prepare.tiles import Z_LIMIT, Tiles

MOST_POINTS_IN_A_PIECE = 80_000_000
_PASS_SECONDS = 8  # points this close in time share a pass number
_FARTHEST = 1e9  # metres from the origin


def _pass_source(scan: Scan) -> tuple[str | None, Callable[[np.ndarray], np.ndarray]]:
    """The attribute that tells runs apart, and how to number it so that two runs differ by more than 2."""
    if run := scan.field("run"):
        return run, lambda values: values * 4.0
    return scan.field("gps_time"), lambda values: values / _PASS_SECONDS


def _decode(
    shard: Shard, number: int, frame: MetricFrame, labels: LabelFields | None, folder: Path
) -> np.ndarray:
    """Store one shard, and return a row of tile, shard, first record and count for each of its tiles."""
    records, index = folder / f"{number}.points", folder / f"{number}.npy"
    with suppress(OSError, ValueError, EOFError):
        rows = np.load(index)
        if records.stat().st_size == rows[:, 3].sum() * (16 if labels else 8):
            return rows
    source, to_passes = _pass_source(shard.scan)
    fields = [*([source] if source else []), *(labels.names_in(shard.scan) if labels else [])]
    parts, done = [np.zeros((0, 4), np.int64)], 0
    with replacing(records) as draft, draft.open("wb") as file:
        for xyz, attributes in read_shard(shard, fields):
            scales = [frame.plan_unit, frame.plan_unit, frame.height_unit]
            if frame.projection is not None:
                xyz, scales = list(frame.to_metres(np.column_stack(xyz)).T), [1, 1, 1]
            limits = list(zip(xyz, np.array([_FARTHEST, _FARTHEST, Z_LIMIT]) / scales, strict=True))
            if not all(-limit < values.min() and values.max() < limit for values, limit in limits):
                real = np.logical_and.reduce([np.abs(values) < limit for values, limit in limits])
                if real.sum() < np.isfinite(xyz[0]).sum() / 2:
                    raise RailDetError(
                        f"{shard.scan.path} has heights beyond the limit of ±{Z_LIMIT:.0f} m, "
                        "or positions off the map. Check its CRS and units."
                    )
                xyz, attributes = (
                    [values[real] for values in xyz],
                    {name: values[real] for name, values in attributes.items()},
                )
            with np.errstate(invalid="ignore"):
                passes = to_passes(attributes[source]).astype(np.int64) if source else None
            x, y, z = (
                np.rint(np.multiply(values, 1000 * scale, out=values), out=values).astype(np.int64)
                for values, scale in zip(xyz, scales, strict=True)
            )
            tiles = Tiles.pack(x, y, z, passes, labels.tags(shard.scan, attributes) if labels else None)
            data = (
                tiles.records
                if tiles.tags is None
                else np.column_stack([tiles.records, tiles.tags.view(np.uint64)])
            )
            file.write(data.data)
            parts.append(
                np.column_stack(
                    [tiles.keys, np.full(len(tiles.keys), number), done + tiles.starts, tiles.counts]
                )
            )
            done += len(tiles.records)
    rows = np.vstack(parts)
    with replacing(index) as draft:
        np.save(draft, rows)
    return rows


@dataclass(frozen=True)
class Store:
    folder: Path
    rows: np.ndarray  # tile, shard, first record and count, sorted by tile
    tagged: bool

    @staticmethod
    def fill(survey: Survey, work: Work, workers: Workers, labels: LabelFields | None = None) -> "Store":
        folder = work.folder("points", [identity(scan.path) for scan in survey.scans], survey.frame, labels)
        shards = [
            (
                replace(shard, scan=replace(shard.scan, path=shard.scan.path.resolve())),
                n,
                survey.frame,
                labels,
                folder,
            )
            for n, shard in enumerate(survey.shards())
        ]
        rows = np.vstack(workers.run("Reading", _decode, shards))
        return Store(
            folder, np.asfortranarray(rows[np.argsort(rows[:, 0], kind="stable")]), labels is not None
        )

    @property
    def keys(self) -> np.ndarray:
        return np.unique(self.rows[:, 0])

    @property
    def count(self) -> int:
        return int(self.rows[:, 3].sum())

    def part(self, keys: np.ndarray) -> "Store":
        """The store of just these sorted tiles: small enough to send to a worker."""
        first, last = np.searchsorted(self.rows[:, 0], [keys, keys + 1])
        return Store(self.folder, self.rows[ranges(first, last - first)], self.tagged)

    def batches(self) -> list["Store"]:
        """The whole store, in parts of a few million points."""
        keys, first = np.unique(self.rows[:, 0], return_index=True)
        batch = np.concatenate([[0], np.cumsum(self.rows[:, 3])])[first] // 4_000_000
        return [self.part(own) for own in np.split(keys, np.flatnonzero(np.diff(batch)) + 1) if len(own)]

    def load(self) -> Tiles:
        data = np.empty((self.count, 2 if self.tagged else 1), np.uint64)
        places = np.cumsum(self.rows[:, 3]) - self.rows[:, 3]
        extents = sorted(zip(*self.rows[:, 1:].T.tolist(), places.tolist(), strict=True))
        for shard, own in groupby(extents, key=lambda extent: extent[0]):
            with (self.folder / f"{shard}.points").open("rb", buffering=0) as file:
                for _, first, count, place in own:
                    file.seek(first * data.strides[0])
                    if file.readinto(data[place : place + count].data) != count * data.strides[0]:
                        raise RailDetError(
                            f"{file.name} was cut short while in use. Run the same command again."
                        )
        keys, first = np.unique(self.rows[:, 0], return_index=True)
        counts = np.diff(places[first], append=len(data))
        return Tiles(
            keys,
            counts,
            np.ascontiguousarray(data[:, 0]),
            data[:, 1].astype(np.int64) if self.tagged else None,
        )
