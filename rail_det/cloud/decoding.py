"""Decode one shard of a scan into the store's files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from rail_det.cloud.columns import ColumnSource
from rail_det.cloud.tiles import INDEX_COLUMNS, SAME_RUN_PASSES, Z_LIMIT_M, Tiles
from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.formats.files import replacing
from rail_det.formats.scans import NOISE_CLASSES, Batch, Scan, Shard, read_shard, sample_shard

RECORDS = "records"  # the column of packed places
_PASS_S = 8  # points this close in time share a pass number
_FARTHEST_M = 1e9  # from the map's origin
_BATCH_POINTS = 32_768  # are packed at a time, as so many stay in the processor's cache
_BATCHES = 64  # are written together


@dataclass(frozen=True)
class Decoded:
    rows: np.ndarray  # of ``Tiles.index``
    gps_times: np.ndarray  # the lowest and the highest, or none


def dtypes_of(sources: Sequence[ColumnSource]) -> dict[str, str]:
    return {RECORDS: "u8"} | {name: dtype for source in sources for name, dtype in source.dtypes.items()}


def _passes(scan: Scan, attributes: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """Numbers that are near each other for the points of one run, and far apart for two runs."""
    with np.errstate(invalid="ignore"):
        if run := scan.field("run"):
            return (attributes[run] * (2.0 * SAME_RUN_PASSES)).astype(np.int64)
        if (time := scan.field("gps_time")) and attributes[time].any():
            return (attributes[time] / _PASS_S).astype(np.int64)
        # Times come first, as some programs give each scanner of one run a source id of its own.
        if source := scan.field("point_source_id"):
            return attributes[source].astype(np.int64) * (2 * SAME_RUN_PASSES)
    return None


def _only(kept: np.ndarray, xyz: list[np.ndarray], attributes: dict[str, np.ndarray]) -> Batch:
    return [values[kept] for values in xyz], {name: values[kept] for name, values in attributes.items()}


def _in_millimetres(xyz: list[np.ndarray], attributes: dict[str, np.ndarray], frame: MetricFrame) -> Batch:
    """Points in the metric frame, without the stray ones that do not fit in a record."""
    scales = [frame.plan_unit, frame.plan_unit, frame.height_unit]
    if not frame.only_scales:
        xyz, scales = list(frame.to_metres(np.column_stack(xyz)).T), [1, 1, 1]
    limits = list(zip(xyz, np.array([_FARTHEST_M, _FARTHEST_M, Z_LIMIT_M]) / scales, strict=True))
    if not all(-limit < values.min() and values.max() < limit for values, limit in limits):
        real = np.logical_and.reduce([np.abs(values) < limit for values, limit in limits])
        xyz, attributes = _only(real, xyz, attributes)
    return [
        np.rint(np.multiply(values, 1000 * scale, out=values), out=values).astype(np.int64)
        for values, scale in zip(xyz, scales, strict=True)
    ], attributes


def _range_of(times: np.ndarray) -> list[float]:
    """Programs write 0 or NaN for a point whose time they do not know."""
    if len(times) and not times.min() * times.max() > 0:
        times = times[np.isfinite(times) & (times != 0)]
    return [times.min(), times.max()] if len(times) else []


def _on_the_map(
    batches: Iterable[Batch], scan: Scan, frame: MetricFrame, noise: Sequence[int]
) -> Iterator[Batch]:
    """The real points in millimetres. A few may be strays, but not most."""
    given = kept = 0
    for xyz, attributes in batches:
        if (real := scan.is_real(attributes, noise)) is not None:
            xyz, attributes = _only(real, xyz, attributes)
        if len(xyz[0]):
            given += np.count_nonzero(np.isfinite(xyz[0]))
            xyz, attributes = _in_millimetres(xyz, attributes, frame)
            kept += len(xyz[0])
            yield xyz, attributes
    if kept < given / 2:
        raise RailDetError(
            f"{scan.path} has heights beyond the limit of ±{Z_LIMIT_M:.0f} m, "
            "or positions off the map. Check its CRS and units."
        )


def _from_earlier_run(folder: Path, number: int, dtypes: Mapping[str, str]) -> Decoded | None:
    with suppress(OSError, ValueError, EOFError), (folder / f"{number}.index").open("rb") as index:
        decoded = Decoded(np.load(index), np.load(index))
        count = decoded.rows[:, 3].sum()
        sizes = {name: (folder / f"{number}.{name}").stat().st_size for name in dtypes}
        if all(sizes[name] == count * np.dtype(dtype).itemsize for name, dtype in dtypes.items()):
            return decoded
    return None


def decode_shard(
    shard: Shard, number: int, frame: MetricFrame, sources: Sequence[ColumnSource], folder: Path
) -> Decoded:
    """Write a file for each column, sorted by tile, and an index of the tiles. Withheld points and noise are left out."""
    scan, dtypes = shard.scan, dtypes_of(sources)
    if earlier := _from_earlier_run(folder, number, dtypes):
        return earlier
    clock = scan.field("gps_time")
    runs = [scan.field("run")] if scan.field("run") else [clock, scan.field("point_source_id")]
    wanted = [*scan.flags, *filter(None, runs)]
    noise = [one for one in NOISE_CLASSES if not any(one in source.own_classes for source in sources)]
    wanted += [name for source in sources for name in source.attributes_in(scan)]
    # Where the runs are numbered, only the survey's date needs the times, and a sample is enough for that.
    times = _range_of(sample_shard(shard, [clock])[1][clock]) if clock and clock not in wanted else []
    rows, done = [np.zeros((0, INDEX_COLUMNS), np.int64)], 0

    def packed(batch: Batch) -> Tiles:
        (x, y, z), attributes = batch
        times.extend(_range_of(attributes[clock]) if clock in attributes else [])
        columns = {
            name: values.astype(dtypes[name])
            for source in sources
            for name, values in source.columns(scan, attributes, len(x)).items()
        }
        return Tiles.pack(x, y, z, _passes(scan, attributes), columns)

    batches = map(packed, _on_the_map(read_shard(shard, wanted, _BATCH_POINTS), scan, frame, noise))
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(replacing(folder / f"{number}.{name}")) for name in dtypes}
        files = {name: stack.enter_context(draft.open("wb")) for name, draft in drafts.items()}
        while parts := list(islice(batches, _BATCHES)):
            tiles = Tiles.joined(parts)
            for name, values in {RECORDS: tiles.records, **tiles.columns}.items():
                files[name].write(values.data)
            rows.append(tiles.index(number, done))
            done += len(tiles.records)
    decoded = Decoded(np.vstack(rows), np.array(_range_of(np.array(times))))
    with replacing(folder / f"{number}.index") as draft, draft.open("wb") as index:
        np.save(index, decoded.rows)
        np.save(index, decoded.gps_times)
    return decoded
