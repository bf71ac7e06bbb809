"""LAS, LAZ and COPC: check a header, cut a file between its chunks, and decode one part of it."""

import errno
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Layers

from rail_det.errors import RailDetError

_OTHER_LAYERS = Layers.ALL_EXTRA_BYTES | Layers.SCAN_ANGLE | Layers.FLAGS | Layers.RGB
_LAYERS = {
    "gps_time": Layers.GPS_TIME,
    "classification": Layers.CLASSIFICATION,
    "user_data": Layers.USER_DATA,
    "point_source_id": Layers.POINT_SOURCE_ID,
    "intensity": Layers.INTENSITY,
    "run": Layers.ALL_EXTRA_BYTES,
}
_POINTER = 8  # bytes before the first chunk, which say where the chunk table is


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
        return laspy.LasHeader.read_from(file, read_evlrs=evlrs)


def _laszip(header: laspy.LasHeader) -> bytes:
    return header.vlrs.get("LasZipVlr")[0].record_data


def _chunks(path: Path, header: laspy.LasHeader) -> list[tuple[int, int]]:
    """The table is at the end of the points, so reading it shows truncation."""
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        return lazrs.read_chunk_table(file, lazrs.LazVlr(_laszip(header)))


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


@contextmanager
def writing(path: Path, header: laspy.LasHeader) -> Iterator[laspy.LasWriter]:
    try:
        with laspy.open(path, "w", header=header) as writer:
            yield writer
    except lazrs.LazrsError as error:  # it hides the system's own error
        raise OSError(errno.EIO, "it could not be written; the disk may be full") from error
