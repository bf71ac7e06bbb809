"""``rail-det export``: a register to a file, in the format that its extension names."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.exports import gis
from rail_det.exports.handover import Handover
from rail_det.formats.crs import epoch_in, is_dynamic, parse_crs, same_plan, tied
from rail_det.formats.outputs import OutputSet
from rail_det.formats.register import (
    CSV,
    GEOPACKAGE,
    RECORD,
    Register,
    register_file,
    surveyed,
)
from rail_det.formats.reprojection import reprojection, stated_crs, use_grids
from rail_det.formats.versions import Format
from rail_det.register.history import read_for_delivery

SUFFIXES = (".gpkg", ".geojson", ".csv", ".dxf", ".ifc", ".xml", ".landxml", ".laz", ".las")
_GEOJSON = CRS("OGC:CRS84")
_FORMAT = Format("export", 1)
_ROUTE_LIMITS_M = (0.02, 0.1)  # between which a route must be as good as the median radius_95
_EMPTY_LIMIT_M = 0.05  # for a register without assets
_WGS84_ITSELF_M = 5.0  # the datum is a family of frames a couple of metres wide, and GeoJSON allows no other


def _writer(
    to: Path, folder: Path, register: Register, scans: Sequence[Path], progress: bool
) -> Callable[[Handover, Path], None]:
    suffix = to.suffix.lower()
    if suffix == ".dxf":
        from rail_det.exports.dxf import write_dxf

        return write_dxf
    if suffix == ".ifc":
        from rail_det.exports.ifc import write_ifc

        return write_ifc
    if suffix in (".xml", ".landxml"):
        from rail_det.exports.landxml import write_landxml

        return write_landxml
    if suffix in (".laz", ".las"):
        from rail_det.exports.laz import write_laz

        survey = surveyed(folder, register, scans)
        if to.exists() and any(to.samefile(scan.path) for scan in survey.scans):
            raise RailDetError(f"{to} is the scan itself. Choose another name.")
        return partial(write_laz, survey=survey, progress=progress)
    return {".gpkg": gis.write_geopackage, ".geojson": gis.write_geojson, ".csv": gis.write_csv}[suffix]


def export(
    folder: Path,
    to: Path,
    crs: str | None = None,
    source_crs: str | None = None,
    grids: Path | None = None,
    scans: Sequence[Path] = (),
    progress: bool = False,
) -> dict[str, Any]:
    """Write the file and, beside it as ``NAME.crs.json``, the record of its coordinates, which is returned."""
    to, home = Path(to), register_file(folder).parent
    if to.suffix.lower() not in SUFFIXES:
        raise RailDetError(f"{to}: the extension chooses the format, from {', '.join(SUFFIXES)}.")
    if (to.name in (GEOPACKAGE, CSV) and (to.parent / RECORD).exists()) or to.resolve() == register_file(
        folder
    ).resolve():
        raise RailDetError(f"{to} is part of a register and would be overwritten. Choose another name.")
    register = read_for_delivery(folder)
    use_grids(grids)
    source = stated_crs(CRS(register.frame.crs), source_crs)
    target = source if crs is None else parse_crs(crs)
    epoch = epoch_in(source_crs, "--source-crs") or register.record.get("epoch")
    if (wanted := epoch_in(crs)) is not None:
        if is_dynamic(source) and wanted != epoch:
            raise RailDetError(
                f"--crs {crs}: coordinates cannot be moved to another epoch. Export to a static frame."
            )
        epoch = wanted
    radii = register.assets["radius_95"].dropna()
    limit = float(np.clip(radii.median(), *_ROUTE_LIMITS_M)) if len(radii) else _EMPTY_LIMIT_M
    if to.suffix.lower() == ".geojson":
        if crs is not None and not same_plan(target, _GEOJSON):
            raise RailDetError(
                f"{to}: GeoJSON is always in WGS 84 longitude and latitude. Leave out --crs, or export a GeoPackage."
            )
        source, target, limit = tied(source), _GEOJSON, _WGS84_ITSELF_M
    with about(home):
        way = reprojection(
            source,
            target,
            register.frame.to_scan(np.vstack(register.routes)[:, :2]),
            limit,
            source_crs is not None,
            epoch,
        )
    record = (
        _FORMAT.stamp
        | way.record()
        | {
            "register_crs": register.record["crs"],
            "stated_source_crs": source_crs,
            "assets": len(register.assets),
        }
    )
    write = _writer(to, home, register, scans, progress)
    outputs = OutputSet(to.parent, f"{to.name}.crs.json", _FORMAT, (to.name,))
    outputs.check()
    with outputs.writing(record) as drafts, about(to):
        write(Handover(register, way, record), drafts / to.name)
    return record
