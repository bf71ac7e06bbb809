"""Find and read point clouds: LAS, LAZ, COPC, E57 and PLY."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pyproj
from pyproj import CRS

from rail_det.errors import RailDetError, about, one_line
from rail_det.formats import las
from rail_det.formats.crs import MetricFrame, agree, parse_crs, units, vertical
from rail_det.formats.gps_time import earliest
from rail_det.formats.las_crs import crs_text

_LAS, _E57, _PLY = (".las", ".laz"), ".e57", ".ply"
NOISE_CLASSES = (7, 18)  # low and high noise, in the LAS specification
SIMULATOR = "rail-det simulate"  # as a LAS header names it
SHARD_POINTS = 1_000_000  # twenty of LAZ's usual chunks
_SAMPLE_POINTS, _SAMPLE_SHARDS = 1000, 16
MOST_POINTS = 2 * 10**11  # in one survey
Batch = tuple[list[np.ndarray], dict[str, np.ndarray]]  # x, y and z of some points, and their attributes


@dataclass(frozen=True)
class Scan:
    path: Path
    count: int
    fields: tuple[str, ...]
    bounds: np.ndarray | None  # the lowest and highest corner, where the header has them
    simulated: bool = False
    standard_time: bool = False  # whether the header says that GPS times are not seconds of the week

    @property
    def is_las(self) -> bool:
        return self.path.suffix.lower() not in (_E57, _PLY)

    @property
    def flags(self) -> list[str]:
        """The attributes that mark points as deleted or as noise."""
        return [own for name in ("withheld", "classification") if (own := self.field(name))]

    def is_real(
        self, attributes: Mapping[str, np.ndarray], noise: Sequence[int] = NOISE_CLASSES
    ) -> np.ndarray | None:
        """Which points are neither withheld nor noise, or None if all are so."""
        withheld, classes = self.field("withheld"), self.field("classification")
        flagged = [attributes[withheld] > 0] if withheld else []
        flagged += [attributes[classes] == number for number in noise] if classes else []
        return ~np.logical_or.reduce(flagged) if any(one.any() for one in flagged) else None

    def field(self, name: str) -> str | None:
        """This file's spelling of an attribute. CloudCompare changes case and blanks, and adds a prefix."""

        def plain(text: str) -> str:
            return re.sub(r"^scalar|[\W_]", "", text.casefold())

        return (
            name
            if name in self.fields
            else next((own for own in self.fields if plain(own) == plain(name)), None)
        )


@dataclass(frozen=True)
class Shard:
    """A range of one file's points, which a worker can decode by itself."""

    scan: Scan
    extent: las.Extent  # in an E57 file, its offset is the number of a scan


@dataclass(frozen=True)
class Survey:
    scans: list[Scan]
    frame: MetricFrame
    near: np.ndarray  # one place in it, in its own CRS

    @property
    def name(self) -> str:
        more = f" and {len(self.scans) - 1} more" if len(self.scans) > 1 else ""
        return f"{self.scans[0].path}{more}"

    @property
    def simulated(self) -> bool:
        return any(scan.simulated for scan in self.scans)

    def first_place(self) -> np.ndarray | None:
        """Roughly where the scan began, in metres, from a few points' times. None if they have none."""
        samples, shards = [np.zeros((0, 3))], self.shards()
        for shard in shards[:: 1 + len(shards) // _SAMPLE_SHARDS]:
            if time := shard.scan.field("gps_time"):
                (x, y, _), attributes = sample_shard(shard, [time])
                samples.append(np.column_stack([x, y, attributes[time]]))
        rows = np.vstack(samples)
        rows = rows[np.isfinite(rows[:, 2]) & (rows[:, 2] != 0)]
        if len(np.unique(rows[:, 2])) < 2:
            return None
        return self.frame.to_metres(rows[[earliest(rows[:, 2])], :2])[0]

    def shards(self) -> list[Shard]:
        return [shard for scan in self.scans for shard in _shards(scan)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        laspy.LaspyException,
        lazrs.LazrsError,
        LookupError,
        ValueError,
        RuntimeError,
        OverflowError,
        EOFError,
        struct.error,
    ) as error:
        raise RailDetError(
            f"{path} is truncated, damaged or not a point cloud ({one_line(error)})."
        ) from error


def _open_las(path: Path) -> tuple[Scan, laspy.LasHeader]:
    header = las.checked_header(path)
    bounds = np.array([header.mins, header.maxs])
    known = np.isfinite(bounds).all() and (bounds[0, :2] < bounds[1, :2]).all()
    fields, simulated = tuple(header.point_format.dimension_names), header.generating_software == SIMULATOR
    standard_time = header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
    return Scan(path, header.point_count, fields, bounds if known else None, simulated, standard_time), header


def _shards(scan: Scan) -> list[Shard]:
    with _reading(scan.path):
        if scan.path.suffix.lower() == _E57:
            from rail_det.formats import e57

            extents = [las.Extent(n, count) for n, count in enumerate(e57.describe(scan.path)[0]) if count]
        else:
            extents = las.extents(scan.path, SHARD_POINTS) if scan.is_las else [las.Extent(0, scan.count)]
    return [Shard(scan, extent) for extent in extents]


def _open(path: Path) -> tuple[Scan, str]:
    """A file's description and the text of its CRS."""
    if not path.stat().st_size:
        raise RailDetError(f"{path} is empty.")
    with _reading(path):
        if path.suffix.lower() == _E57:
            from rail_det.formats import e57

            counts, fields, text = e57.describe(path)
            return Scan(path, sum(counts), fields, None, standard_time=True), text
        if path.suffix.lower() == _PLY:
            import pdal

            info = pdal.Reader.ply(str(path)).pipeline().quickinfo["readers.ply"]
            fields = tuple(name.strip() for name in info.get("dimensions", "").split(","))
            return Scan(path, info["num_points"], fields, None), ""
        scan, header = _open_las(path)
        return scan, crs_text(header)


def find_scans(paths: Sequence[Path]) -> list[Path]:
    """Each file once, with folders opened, in an order that does not depend on how they were named."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise RailDetError(f"{path} does not exist.")
        found = [path]
        if path.is_dir():
            found = [
                file
                for file in path.iterdir()
                if file.suffix.lower() in (*_LAS, _E57, _PLY) and not file.name.startswith(".")
            ]
            if not found:
                raise RailDetError(f"{path} holds no LAS, LAZ, E57 or PLY file.")
        files |= {file.resolve(): file for file in found}
    if not files:
        raise RailDetError("No scan was given.")
    return [files[key] for key in sorted(files)]


def _settle_crs(texts: dict[str, Path], given: CRS | None) -> CRS:
    """The one CRS of a survey, from each distinct text in its files and a file that has it."""
    found = [] if given is None else [(given, "--crs")]
    for text, path in texts.items():
        try:
            found.append((CRS(text), str(path)))
        except pyproj.exceptions.CRSError:
            if given is None:
                fault = "a CRS that cannot be read" if text.strip() else "no CRS"
                raise RailDetError(
                    f"{path} has {fault}. Name it with --crs, such as --crs EPSG:25831, or --crs local."
                ) from None
    # The first with a height system: so --crs can correct the unit of a file's heights.
    fullest, source = max(found, key=lambda pair: vertical(pair[0]) is not None)
    for crs, other in found:
        if not agree(crs, fullest) or (units(crs) != units(fullest) and "--crs" not in (source, other)):
            raise RailDetError(f"The CRSs disagree: {source} has {fullest.name}, but {other} has {crs.name}.")
    return fullest


def open_survey(paths: Sequence[Path], crs: str | None = None) -> Survey:
    """Check all that the headers can show, without decoding the points."""
    given = None if crs is None else parse_crs(crs)
    files = find_scans(paths)
    opened = [(scan, text) for scan, text in map(_open, files) if scan.count]
    if not opened:
        raise RailDetError(f"{files[0]} is empty: it holds no points.")
    scans = [scan for scan, _ in opened]
    if (total := sum(scan.count for scan in scans)) > MOST_POINTS:
        raise RailDetError(
            f"{files[0]} and the rest hold {total:,} points; the limit is {MOST_POINTS:,}. Split the survey."
        )
    settled = _settle_crs({text: scan.path for scan, text in reversed(opened)}, given)
    middle = scans[len(scans) // 2]
    near = np.nanmedian(np.column_stack(sample_shard(_shards(middle)[0])[0]), axis=0)
    with about(middle.path):
        return Survey(scans, MetricFrame.of(settled, near), near)


def sample_shard(shard: Shard, fields: Sequence[str] = ()) -> Batch:
    """A shard's first few points, for which only its first chunk is read."""
    chunks = shard.extent.chunks[:1]
    count = min([shard.extent.count, *(points for points, _ in chunks)])
    start = replace(shard, extent=las.Extent(shard.extent.offset, count, chunks)) if count else shard
    batches = read_shard(start, fields, _SAMPLE_POINTS)
    none = [np.zeros(0)] * 3, {name: np.zeros(0) for name in fields}
    return next((batch for batch in batches if len(batch[0][0])), none)


def read_shard(shard: Shard, fields: Sequence[str] = (), batch: int = 2 * SHARD_POINTS) -> Iterator[Batch]:
    """Yield x, y and z, and the attributes named, up to ``batch`` points at a time."""
    path, count = shard.scan.path, 0
    with _reading(path):
        if shard.scan.is_las:
            for points in las.decode(path, shard.extent, fields, batch):
                yield (
                    [np.asarray(points[axis]) for axis in "xyz"],
                    {name: np.asarray(points[name]) for name in fields},
                )
            return
        batch = min(batch, SHARD_POINTS, shard.extent.count)
        if path.suffix.lower() == _E57:
            from rail_det.formats import e57

            yield from e57.decode(path, shard.extent.offset, fields, batch)
            return
        import pdal

        for array in pdal.Reader.ply(str(path)).pipeline().iterator(chunk_size=batch):
            count += len(array)
            yield [array[axis].astype(float) for axis in "XYZ"], {name: array[name] for name in fields}
        if count < shard.scan.count:
            raise EOFError(f"it ends after {count:,} of its {shard.scan.count:,} points")
