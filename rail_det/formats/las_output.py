"""Write a survey's points to one LAS 1.4 file, with all the attributes that they came with but the waveform."""

from collections.abc import Iterator, Sequence

import laspy
import numpy as np
import pyproj
from pyproj import CRS

from rail_det.formats import las
from rail_det.formats.crs import horizontal
from rail_det.formats.scans import Scan, Shard, read_shard

_ANGLE_STEP_DEGREES = 0.006  # of the scan angle from format 6, which before was in whole degrees
_FIRST_OF_ONE_RETURN = 0x11
_STANDARD = (*laspy.PointFormat(8).dimension_names, "scan_angle_rank")
_LONGEST_NAME = 32  # bytes


def las_wkt(crs: CRS) -> str:
    """LAS asks for WKT 1, which cannot say a three-dimensional CRS or some projections."""
    if crs.is_compound or len(horizontal(crs).axis_info) == len(crs.axis_info):
        try:
            return crs.to_wkt("WKT1_GDAL")
        except pyproj.exceptions.CRSError:
            pass
    return crs.to_wkt()


def _kept_as(scan: Scan, own: Sequence[laspy.ExtraBytesParams]) -> dict[str, str]:
    """For each of a scan's attributes that LAS has no field for, the name of its extra bytes."""
    standard = {scan.field(name) for name in _STANDARD}
    names = [name for name in scan.fields if name not in standard and name.lower() not in ("x", "y", "z")]
    taken, kept = {one.name for one in own}, {}
    for name in names:
        kept[name] = name
        while kept[name] in taken or (kept[name] != name and kept[name] in names):
            kept[name] = f"source_{kept[name]}"
    return {name: new.encode()[:_LONGEST_NAME].decode(errors="ignore") for name, new in kept.items()}


def _extra_bytes(scan: Scan, own: Sequence[laspy.ExtraBytesParams]) -> Iterator[laspy.ExtraBytesParams]:
    described = las.read_header(scan.path).point_format if scan.is_las else None
    for name, new in _kept_as(scan, own).items():
        if described is None:
            yield laspy.ExtraBytesParams(new, "f8")
        elif not (one := described.dimension_by_name(name)).is_standard:
            yield laspy.ExtraBytesParams(new, one.dtype, one.description, one.offsets, one.scales)


def header_for(
    scans: Sequence[Scan], crs: CRS, own: Sequence[laspy.ExtraBytesParams] = ()
) -> laspy.LasHeader:
    """Without scales and offsets. An attribute that has the name of one in ``own`` gets ``source_`` before it."""
    colour, infrared = (any(scan.field(name) for scan in scans) for name in ("red", "nir"))
    header = laspy.LasHeader(version="1.4", point_format=8 if infrared else 7 if colour else 6)
    extras = {one.name: one for one in own}
    for one in (one for scan in scans for one in _extra_bytes(scan, own)):
        other = extras.setdefault(one.name, one)
        if not all(
            np.array_equal(getattr(one, key), getattr(other, key)) for key in ("type", "scales", "offsets")
        ):
            extras[one.name] = laspy.ExtraBytesParams(
                one.name, np.dtype(("f8", one.type.shape)), one.description
            )
    header.add_extra_dims(list(extras.values()))
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(las_wkt(crs)))
    header.global_encoding.wkt = True
    if all(scan.standard_time for scan in scans):
        header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    return header


def records(
    shard: Shard, header: laspy.LasHeader, added: Sequence[laspy.ExtraBytesParams] = ()
) -> Iterator[tuple[np.ndarray, laspy.ScaleAwarePointRecord]]:
    """A shard's places, shaped (n, 3) in its own CRS, and records that hold all else."""
    scan = shard.scan
    layout = header.point_format
    names = {name: own for name in list(layout.standard_dimension_names)[3:] if (own := scan.field(name))}
    names |= {new: name for name, new in _kept_as(scan, added).items() if new in layout.extra_dimension_names}
    rank = [] if "scan_angle" in names else [name for name in [scan.field("scan_angle_rank")] if name]
    for columns, attributes in read_shard(shard, [*names.values(), *rank]):
        xyz = np.column_stack(columns)
        real = np.isfinite(xyz).all(axis=1)
        kept = slice(None) if real.all() else real
        points = laspy.ScaleAwarePointRecord.zeros(real.sum(), header=header)
        if "return_number" not in names:
            points.array["bit_fields"] = _FIRST_OF_ONE_RETURN
        for name, own in names.items():
            values = attributes[own][kept]
            if scan.is_las and not values.any() and name not in layout.extra_dimension_names:
                continue  # setting a flag takes a pass over all records
            points[name] = (
                values
                if scan.is_las or name in layout.extra_dimension_names
                else np.nan_to_num(values).astype(np.asarray(points[name]).dtype)
            )
        for own in rank:
            points.scan_angle = np.rint(attributes[own][kept] / _ANGLE_STEP_DEGREES)
        if len(points):
            yield xyz[kept], points
