"""LAS, LAZ and COPC: check a header, cut a file between its chunks, and decode one part of it."""

import errno
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Layers

from rail_det.errors import RailDetError

_OTHER_LAYERS = Layers.ALL_EXTRA_BYTES | Layers.SCAN_ANGLE | Layers.FLAGS | Layers.RGB | Layers.NIR
_LAYERS = {
    "gps_time": Layers.GPS_TIME,
    "classification": Layers.CLASSIFICATION,
    "withheld": Layers.FLAGS,
    "user_data": Layers.USER_DATA,
    "point_source_id": Layers.POINT_SOURCE_ID,
    "intensity": Layers.INTENSITY,
    "run": Layers.ALL_EXTRA_BYTES,
}
_POINTER = 8  # bytes before the first chunk, which say where the chunk table is
_LEGACY_COUNT = slice(107, 111)  # of a header's bytes
_CODER_TAIL = 8  # bytes at a chunk's end, without which its last point cannot be decoded
WAVEFORM_FORMATS = {4: 1, 5: 3, 9: 6, 10: 8}  # and each one's format without the waveform


@dataclass(frozen=True)
class Extent:
    offset: int  # in the file
    count: int
    chunks: tuple[tuple[int, int], ...] = ()  # the points and bytes of each, if compressed


def read_header(path: Path, evlrs: bool = False) -> laspy.LasHeader:
    with path.open("rb") as file:
        # laspy believes a header's sizes and counts, and would loop over billions of records.
        start = file.read(247)
        offset, records, extended = (int.from_bytes(start[at : at + 4], "little") for at in (96, 100, 243))
        needed = max(offset, 54 * records, 60 * extended if start[25:26] == b"\x04" else 0)
        if start[:4] == b"LASF" and needed > path.stat().st_size:
            raise ValueError("its header lists more than the file holds")
        file.seek(0)
        header = laspy.LasHeader.read_from(file, read_evlrs=evlrs)
    # Some programs fill in only the count of LAS 1.3, which LAS 1.4 keeps beside its own.
    header.point_count = max(header.point_count, int.from_bytes(start[_LEGACY_COUNT], "little"))
    # CloudCompare has written a field twice. The first keeps the name.
    dimensions, taken = header.point_format.dimensions, set()
    for n, dimension in enumerate(dimensions):
        name = dimension.name
        while name in taken:
            name += "_"
        dimensions[n] = dimension._replace(name=name)
        taken.add(name)
    return header


def is_as_declared(path: Path) -> bool:
    """Whether a program that believes the header reads the file as ``read_header`` does."""
    with path.open("rb") as file:
        declared, header = laspy.LasHeader.read_from(file), read_header(path)
    return (declared.point_count, list(declared.point_format.dimension_names)) == (
        header.point_count,
        list(header.point_format.dimension_names),
    )


def _laszip(header: laspy.LasHeader) -> bytes:
    return header.vlrs.get("LasZipVlr")[0].record_data


def _chunks(path: Path, header: laspy.LasHeader) -> list[tuple[int, int]]:
    """The table is at the end of the points, so reading it shows truncation."""
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        return lazrs.read_chunk_table(file, lazrs.LazVlr(_laszip(header)))


def _holds_more(path: Path, header: laspy.LasHeader) -> bool:
    """Whether points follow those that the header counts, as far as that shows without decoding."""
    count, size = header.point_count, header.point_format.size
    with path.open("rb") as file:
        if not header.are_points_compressed:
            first = header.offset_to_point_data + count * size
            later = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record)
            end = min((start for start in later if start >= first), default=path.stat().st_size)
            file.seek(first)
            return end - first >= size and any(file.read(size))  # padding is zeros
        *earlier, last = _chunks(path, header)
        before = sum(points for points, _ in earlier)
        if count <= before or header.point_format.id < 6:
            return count <= before and last[0] > 0
        # From format 6, a chunk gives its own count after its first point.
        file.seek(header.offset_to_point_data + _POINTER + sum(length for _, length in earlier) + size)
        return before + int.from_bytes(file.read(4), "little") > count


def _miscounted(path: Path, count: int) -> RailDetError:
    return RailDetError(
        f"{path} holds more points than the {count:,} that its header counts: it was not closed when written, "
        "or was added to. Export it again."
    )


def _check_last_chunk(file: io.BufferedReader, header: laspy.LasHeader, extent: Extent, path: Path) -> None:
    """An old format's chunk has no count. If its points can be decoded without its last bytes, it holds more."""
    *earlier, (_, length) = extent.chunks
    count = extent.count - sum(points for points, _ in earlier)
    if count >= extent.chunks[-1][0] or length <= header.point_format.size + _CODER_TAIL:
        return
    file.seek(extent.offset + sum(size for _, size in earlier))
    data, points = file.read(length - _CODER_TAIL), bytearray(count * header.point_format.size)
    with suppress(lazrs.LazrsError):
        lazrs.decompress_points_with_chunk_table(data, _laszip(header), points, [(count, len(data))])
        raise _miscounted(path, header.point_count)


def checked_header(path: Path) -> laspy.LasHeader:
    header = read_header(path)
    body, count = path.stat().st_size - header.offset_to_point_data, header.point_count
    if not count and not header.number_of_evlrs and body > 1000:
        raise RailDetError(f"{path} holds points but its header counts none: it was not closed when written.")
    compressed = header.are_points_compressed and count
    room = (
        sum(points for points, _ in _chunks(path, header)) if compressed else body // header.point_format.size
    )
    if room < count:
        raise RailDetError(f"{path} is truncated: it holds {room:,} of the {count:,} points in its header.")
    if count and _holds_more(path, header):
        raise _miscounted(path, count)
    if not (np.isfinite([*header.scales, *header.offsets]).all() and header.scales.all()):
        raise ValueError("its scales or offsets are not numbers")
    return read_header(path, evlrs=True)


def extents(path: Path, size: int) -> list[Extent]:
    """Parts of about ``size`` points. They meet between chunks, so that no byte is decoded twice."""
    header = read_header(path)
    first, count = header.offset_to_point_data, header.point_count
    if not header.are_points_compressed:
        step = header.point_format.size
        return [Extent(first + n * step, min(size, count - n)) for n in range(0, count, size)]
    chunks = _chunks(path, header)
    points, offsets = np.cumsum([(0, first + _POINTER), *chunks], axis=0).T
    points = np.minimum(points, count)
    cuts = [*np.unique(points[points < count] // size, return_index=True)[1], len(chunks)]
    return [
        Extent(int(offsets[a]), int(points[b] - points[a]), tuple(chunks[a:b])) for a, b in pairwise(cuts)
    ]


def _decompressor(
    file: io.BufferedReader, header: laspy.LasHeader, extent: Extent, fields: Sequence[str]
) -> lazrs.LasZipDecompressor:
    """The extent's chunks as a LAZ stream of their own: lazrs cannot seek among chunks of uneven size, as COPC's are."""
    layers = Layers.XY_RETURNS_CHANNEL | Layers.Z
    for name in fields:
        layers |= _LAYERS.get(name, _OTHER_LAYERS)
    data, stream = file.read(sum(size for _, size in extent.chunks)), io.BytesIO()
    stream.writelines([(_POINTER + len(data)).to_bytes(_POINTER, "little"), data])
    lazrs.write_chunk_table(stream, list(extent.chunks), lazrs.LazVlr(_laszip(header)))
    stream.seek(0)
    return lazrs.LasZipDecompressor(stream, _laszip(header), layers.to_lazrs())


def decode(
    path: Path, extent: Extent, fields: Sequence[str], batch: int
) -> Iterator[laspy.ScaleAwarePointRecord]:
    """Only x, y, z and the fields named are sure to be decoded."""
    header = read_header(path)
    with path.open("rb") as file:
        file.seek(extent.offset)
        decompressor = _decompressor(file, header, extent, fields) if extent.chunks else None
        for done in range(0, extent.count, batch):
            buffer = bytearray(min(batch, extent.count - done) * header.point_format.size)
            if decompressor is not None:
                decompressor.decompress_many(buffer)
            elif file.readinto(buffer) < len(buffer):
                raise EOFError("it ends early")
            array = np.frombuffer(buffer, header.point_format.dtype())
            yield laspy.ScaleAwarePointRecord(array, header.point_format, header.scales, header.offsets)
        if extent.chunks and header.point_format.id < 6:
            _check_last_chunk(file, header, extent, path)


@contextmanager
def writing(path: Path, header: laspy.LasHeader) -> Iterator[laspy.LasWriter]:
    try:
        with laspy.open(path, "w", header=header) as writer:
            yield writer
    except lazrs.LazrsError as error:  # it hides the system's own error
        raise OSError(errno.EIO, "it could not be written; the disk may be full") from error
