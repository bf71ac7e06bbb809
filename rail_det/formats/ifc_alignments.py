"""Read the alignments in an IFC 4.3 file, from their horizontal segments and their referents."""

import re
from pathlib import Path
from typing import Any

import ifcopenshell
import numpy as np
from ifcopenshell.util import element, geolocation, placement, unit
from pyproj import CRS

from rail_det.errors import RailDetError, one_line
from rail_det.formats.crs import parse_crs, units
from rail_det.formats.designs import Design, Element, element_from_origin
from rail_det.formats.tables import check_size
from rail_det.formats.text import open_text

_MOST_BYTES = 128 << 20
# The editions of IFC 4.3 share their alignment entities, and IfcOpenShell knows only the last by name.
_ANY_EDITION, _EDITION = (
    re.compile(r"FILE_SCHEMA\s*\(\s*\(\s*'IFC4X3\w*'", re.IGNORECASE),
    "FILE_SCHEMA(('IFC4X3_ADD2'",
)
_ROUNDED_STATION_M = 1.0  # a referent that is no equation may be off by so much


def _nested(parent: Any, kind: str) -> list[Any]:
    return [one for nest in parent.IsNestedBy for one in nest.RelatedObjects if one.is_a(kind)]


def _stations(alignment: Any, metres: float) -> tuple[float, list[tuple[float, float]]]:
    """The start station and the equations."""
    referents = []
    for referent in _nested(alignment, "IfcReferent"):
        stationing = element.get_pset(referent, "Pset_Stationing") or {}
        if stationing.get("HasIncreasingStation") is False:
            raise ValueError("chainage that falls along the alignment is not read")
        if stationing.get("Station") is not None:
            linear = referent.ObjectPlacement is not None and referent.ObjectPlacement.is_a(
                "IfcLinearPlacement"
            )
            along = (
                referent.ObjectPlacement.RelativePlacement.Location.DistanceAlong.wrappedValue
                if linear
                else 0
            )
            referents.append(
                (along * metres, stationing["Station"] * metres, stationing.get("IncomingStation"))
            )
    if not referents:
        return 0.0, []
    referents.sort(key=lambda one: one[:2])
    along, station, incoming = referents[0]
    start = ahead = (incoming * metres if incoming is not None and along > 0 else station) - along
    equations = []
    for along, station, incoming in referents:
        if incoming is not None or abs(station - along - ahead) > _ROUNDED_STATION_M:
            equations.append((start + along, station))
            ahead = station - along
    return start, equations


def _map_unit(file: Any, crs: CRS | None) -> float | None:
    """In metres, if the file has a map conversion that tells."""
    if not (conversions := file.by_type("IfcMapConversion")):
        return None
    if crs is not None:
        return units(crs)[0]
    stated = getattr(conversions[0].TargetCRS, "MapUnit", None)
    factor = 1.0
    while stated is not None and stated.is_a("IfcConversionBasedUnit"):
        factor *= stated.ConversionFactor.ValueComponent.wrappedValue
        stated = stated.ConversionFactor.UnitComponent
    return stated and factor * unit.get_prefix_multiplier(stated.Prefix)


def _design(file: Any, alignment: Any, crs: CRS | None) -> Design:
    metres, radians = unit.calculate_unit_scale(file), unit.calculate_unit_scale(file, "PLANEANGLEUNIT")
    matrix = placement.get_local_placement(alignment.ObjectPlacement)
    map_unit = _map_unit(file, crs) or metres
    origin, east = (
        complex(*geolocation.auto_xyz2enh(file, *(matrix @ [x, 0, 0, 1])[:3])[:2]) * map_unit
        for x in (0, 1000 / metres)
    )
    elements = []
    for horizontal in _nested(alignment, "IfcAlignmentHorizontal")[:1]:
        for segment in (one.DesignParameters for one in _nested(horizontal, "IfcAlignmentSegment")):
            if length := segment.SegmentLength * metres:  # the last has none
                first, last = (
                    radius * metres or np.inf
                    for radius in (segment.StartRadiusOfCurvature, segment.EndRadiusOfCurvature)
                )
                shape = element_from_origin(length, (1 / first, 1 / last), segment.PredefinedType)
                places = complex(*segment.StartPoint.Coordinates[:2]) * metres + shape * np.exp(
                    1j * segment.StartDirection * radians
                )
                elements.append(Element(origin + places * (east - origin) / 1000, length))
    return Design(alignment.Name or "", elements, *_stations(alignment, metres), crs, map_unit)


def read_ifc_alignments(path: Path) -> list[Design]:
    check_size(path, _MOST_BYTES)
    with open_text(path) as source:
        text, editions = _ANY_EDITION.subn(_EDITION, source.read(), 1)
    if not editions or "END-ISO-10303-21" not in text[-200:]:
        raise RailDetError(f"{path} is not a whole IFC 4.3 file. Earlier editions of IFC have no alignments.")
    try:
        file = ifcopenshell.file.from_string(text)
        names = [
            one.Name
            for one in file.by_type("IfcProjectedCRS")
            if re.fullmatch(r"EPSG:\s*\d+", one.Name or "")
        ]
        crs = parse_crs(names[0], f"The CRS of {path}") if names else None
        return [_design(file, alignment, crs) for alignment in file.by_type("IfcAlignment")]
    except (ifcopenshell.Error, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise RailDetError(f"{path} is not IFC that can be read ({one_line(error)}).") from error
