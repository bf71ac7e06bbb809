"""Find and read point clouds: LAS, LAZ and COPC with laspy; E57 and PLY with PDAL."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pyproj
from laspy import DecompressionSelection as Layers
from laspy.vlrs.known import WktCoordinateSystemVlr
from pyproj import CRS

from rail_det.errors import RailDetError, about, one_line
from rail_det.formats.crs import MetricFrame, agree, parse_crs, units, vertical

_LAS = (".las", ".laz")
_BY_PDAL = (".e57", ".ply")
SIMULATOR = "rail-det simulate"  # as a LAS header names it
SHARD_POINTS = 1_000_000  # twenty of LAZ's usual chunks
MOST_POINTS = 2 * 10**11  # in one survey
_LAYERS = {
    "gps_time": Layers.GPS_TIME,
    "classification": Layers.CLASSIFICATION,
    "user_data": Layers.USER_DATA,
    "point_source_id": Layers.POINT_SOURCE_ID,
    "intensity": Layers.INTENSITY,
}


@dataclass(frozen=True)
class Scan:
    path: Path
    count: int
    fields: tuple[str, ...]
    bounds: np.ndarray | None  # the lowest and highest corner, where the header has them
    simulated: bool = False

    @property
    def is_las(self) -> bool:
        return self.path.suffix.lower() not in _BY_PDAL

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
    start: int
    count: int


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

    def shards(self) -> list[Shard]:
        shards = []
        for scan in self.scans:
            with _reading(scan.path):
                edges = _cuts(scan)
            shards += [
                Shard(scan, int(start), int(count))
                for start, count in zip(edges[:-1], np.diff(edges), strict=True)
            ]
        return shards


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        laspy.LaspyException,
        lazrs.LazrsError,
        ValueError,
        RuntimeError,
        OverflowError,
        EOFError,
        struct.error,
    ) as error:
        raise RailDetError(
            f"{path} is truncated, damaged or not a point cloud ({one_line(error)})."
        ) from error


def _chunks(path: Path, header: laspy.LasHeader) -> np.ndarray:
    """The number of points in each of a LAZ file's chunks. The table is at the end, so it shows truncation."""
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        table = lazrs.read_chunk_table(file, lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data))
    return np.array([points for points, _ in table], np.int64)


def _header(path: Path, evlrs: bool = False) -> laspy.LasHeader:
    with path.open("rb") as file:
        # laspy believes a header's counts of records, and would loop over billions of them.
        start = file.read(247)
        records = int.from_bytes(start[100:104], "little") * 54
        extended = int.from_bytes(start[243:247], "little") * 60 if start[25:26] == b"\x04" else 0
        if (
            start[:4] == b"LASF"
            and max(records + int.from_bytes(start[96:100], "little") // 2, extended) > path.stat().st_size
        ):
            raise ValueError("its header lists more than the file can hold")
        file.seek(0)
        return laspy.LasHeader.read_from(file, read_evlrs=evlrs)


def _cuts(scan: Scan) -> np.ndarray:
    """Where shards begin: between chunks, so that no byte is decoded twice."""
    if not scan.is_las:
        return np.array([0, scan.count])
    header = _header(scan.path)
    if header.are_points_compressed:
        starts = np.concatenate([[0], np.cumsum(_chunks(scan.path, header))])
        starts = starts[starts < scan.count]
        starts = starts[np.unique(starts // SHARD_POINTS, return_index=True)[1]]
    else:
        starts = np.arange(0, scan.count, SHARD_POINTS)
    return np.append(starts, scan.count)


def _open_las(path: Path) -> tuple[Scan, laspy.LasHeader]:
    header = _header(path)
    if header.are_points_compressed:
        room = _chunks(path, header).sum() if header.point_count else 0
    else:
        room = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
    if room < header.point_count:
        raise RailDetError(
            f"{path} is truncated: it holds {max(room, 0):,} of the {header.point_count:,} points in its header."
        )
    if (
        not header.point_count
        and not header.number_of_evlrs
        and path.stat().st_size > header.offset_to_point_data + 1000
    ):
        raise RailDetError(
            f"{path} holds points but its header counts none: it was not closed properly when written."
        )
    if not (np.isfinite([*header.scales, *header.offsets]).all() and header.scales.all()):
        raise ValueError("its scales or offsets are not numbers")
    bounds = np.array([header.mins, header.maxs])
    known = np.isfinite(bounds).all() and (bounds[0, :2] < bounds[1, :2]).all()
    scan = Scan(
        path,
        header.point_count,
        tuple(header.point_format.dimension_names),
        bounds if known else None,
        header.generating_software == SIMULATOR,
    )
    return scan, _header(path, evlrs=True)


def _quick_info(path: Path) -> dict:
    import pdal

    kind = path.suffix.lower() if path.suffix.lower() in _BY_PDAL else ".las"
    return pdal.Reader(str(path), type=f"readers{kind}").pipeline().quickinfo[f"readers{kind}"]


def _open(path: Path, known: dict[bytes, str]) -> tuple[Scan, str]:
    """A file's description and the text of its CRS. ``known`` remembers GeoTIFF keys that were seen before."""
    if not path.stat().st_size:
        raise RailDetError(f"{path} is empty.")
    with _reading(path):
        if path.suffix.lower() in _BY_PDAL:
            info = _quick_info(path)
            fields = tuple(name.strip() for name in info.get("dimensions", "").split(","))
            return Scan(path, info["num_points"], fields, None), info.get("srs", {}).get("compoundwkt", "")
        scan, header = _open_las(path)
        records = [
            record for record in [*header.vlrs, *(header.evlrs or [])] if record.user_id == "LASF_Projection"
        ]
        texts = [record.string for record in records if isinstance(record, WktCoordinateSystemVlr)]
        keys = b"".join(record.record_data_bytes() for record in records if record.record_id >= 34735)
        if not keys or (texts and header.global_encoding.wkt):
            return scan, texts[0] if texts else ""
        if keys not in known:  # laspy reads neither heights nor custom projections from GeoTIFF keys
            known[keys] = _quick_info(path).get("srs", {}).get("compoundwkt", "")
        return scan, known[keys] or (texts[0] if texts else "")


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
                if file.suffix.lower() in _LAS + _BY_PDAL and not file.name.startswith(".")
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
            found.append((CRS.from_wkt(text), str(path)))
        except pyproj.exceptions.CRSError:
            if given is None:
                fault = "a CRS that cannot be read" if text.strip() else "no CRS"
                raise RailDetError(
                    f"{path} has {fault}. Name it with --crs, such as --crs EPSG:25831, or --crs local."
                ) from None
    fullest, source = max(found, key=lambda pair: vertical(pair[0]) is not None)
    for crs, other in found:
        if not agree(crs, fullest) or (units(crs) != units(fullest) and "--crs" not in (source, other)):
            raise RailDetError(f"The CRSs disagree: {source} has {fullest.name}, but {other} has {crs.name}.")
    return fullest


def open_survey(paths: Sequence[Path], crs: str | None = None) -> Survey:
    """Check all that the headers can show, without decoding the points."""
    given, known = None if crs is None else parse_crs(crs), dict[bytes, str]()
    files = find_scans(paths)
    opened = [(scan, text) for scan, text in (_open(path, known) for path in files) if scan.count]
    if not opened:
        raise RailDetError(f"{files[0]} is empty: it holds no points.")
    scans = [scan for scan, _ in opened]
    if (total := sum(scan.count for scan in scans)) > MOST_POINTS:
        raise RailDetError(
            f"{files[0]} and the rest hold {total:,} points; the limit is {MOST_POINTS:,}. Split the survey."
        )
    settled = _settle_crs({text: scan.path for scan, text in reversed(opened)}, given)
    middle = scans[len(scans) // 2]
    near = np.nanmedian(
        np.column_stack(next(read_shard(Shard(middle, 0, min(middle.count, 1000))))[0]), axis=0
    )
    with about(middle.path):
        return Survey(scans, MetricFrame.of(settled, near), near)


def read_shard(
    shard: Shard, fields: Sequence[str] = ()
) -> Iterator[tuple[list[np.ndarray], dict[str, np.ndarray]]]:
    """Yield x, y and z, and the attributes named, about a million points at a time. Nothing else is decoded."""
    scan, count = shard.scan, 0
    with _reading(scan.path):
        if scan.is_las:
            layers = Layers.XY_RETURNS_CHANNEL | Layers.Z
            for name in fields:
                layers |= _LAYERS.get(
                    name, Layers.ALL_EXTRA_BYTES | Layers.SCAN_ANGLE | Layers.FLAGS | Layers.RGB
                )
            with laspy.open(
                scan.path,
                laz_backend=laspy.LazBackend.Lazrs,
                decompression_selection=layers,
                read_evlrs=False,
            ) as reader:
                if shard.start:
                    reader.seek(shard.start)
                while count < shard.count and len(
                    points := reader.read_points(min(2 * SHARD_POINTS, shard.count - count))
                ):
                    count += len(points)
                    yield (
                        [np.asarray(points[axis]) for axis in "xyz"],
                        {name: np.asarray(points[name]) for name in fields},
                    )
        else:
            import pdal

            for array in (
                pdal.Reader(str(scan.path), type=f"readers{scan.path.suffix.lower()}", count=shard.count)
                .pipeline()
                .iterator(chunk_size=min(SHARD_POINTS, shard.count))
            ):
                count += len(array)
                yield [array[axis].astype(float) for axis in "XYZ"], {name: array[name] for name in fields}
    # E57 counts points that are marked invalid, which PDAL leaves out.
    if count < shard.count and scan.path.suffix.lower() != ".e57":
        raise RailDetError(
            f"{scan.path} is truncated: it ends after {shard.start + count:,} of its {scan.count:,} points."
        )
