"""The CRS of a LAS file, from its WKT or its GeoTIFF keys."""

import tempfile
from functools import lru_cache
from pathlib import Path

import laspy
import pyproj
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr
from pyproj import CRS

from rail_det.formats.crs import with_height_unit

_USER, _FIRST_GEOTIFF_RECORD = "LASF_Projection", 34735
_WKT2_RECORD = 4224  # in which PDAL writes what WKT 1 cannot say
_VERTICAL_UNITS_KEY = 4099


@lru_cache(maxsize=16)
def _from_keys(records: tuple[tuple[int, bytes], ...]) -> str:
    """laspy reads neither heights nor custom projections from GeoTIFF keys, so PDAL does.

    It is given the keys in a file of their own, as it refuses some point formats.
    """
    import pdal

    las = laspy.create(point_format=0, file_version="1.2")
    las.vlrs.extend(laspy.VLR(_USER, number, record_data=data) for number, data in records)
    with tempfile.TemporaryDirectory() as folder:
        las.write(path := Path(folder) / "keys.las")
        info = pdal.Reader.las(str(path)).pipeline().quickinfo["readers.las"]
    return info.get("srs", {}).get("compoundwkt", "")


def crs_text(header: laspy.LasHeader) -> str:
    """WKT, which may not be valid; empty if the file names no CRS."""
    records = [record for record in [*header.vlrs, *(header.evlrs or [])] if record.user_id == _USER]
    wkt = next((record.string for record in records if isinstance(record, WktCoordinateSystemVlr)), "")
    wkt = wkt or next(
        (one.record_data.rstrip(b"\0").decode() for one in records if one.record_id == _WKT2_RECORD), ""
    )
    keys = tuple(
        (one.record_id, one.record_data_bytes()) for one in records if one.record_id >= _FIRST_GEOTIFF_RECORD
    )
    if not keys or (wkt and header.global_encoding.wkt) or not (text := _from_keys(keys)):
        return wkt
    # US files name NAVD88, which is in metres, and then give feet as the unit of heights. PDAL drops that unit.
    directories = [record for record in records if isinstance(record, GeoKeyDirectoryVlr)]
    codes = {
        str(key.value_offset) for one in directories for key in one.geo_keys if key.id == _VERTICAL_UNITS_KEY
    }
    unit = next(
        (unit for unit in pyproj.get_units_map("EPSG", "linear").values() if unit.code in codes), None
    )
    try:
        return text if unit is None else with_height_unit(CRS(text), unit).to_wkt()
    except pyproj.exceptions.CRSError:
        return text
