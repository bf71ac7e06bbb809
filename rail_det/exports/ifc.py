"""Georeferenced IFC 4.3: an element for each asset, placed at its foot, and an alignment for each track."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ifcopenshell
import ifcopenshell.api.aggregate
import ifcopenshell.api.context
import ifcopenshell.api.project
import ifcopenshell.api.root
import ifcopenshell.api.unit
import numpy as np
from pyproj import CRS

from rail_det.catalogue import AssetClass
from rail_det.exports.as_built import as_built
from rail_det.exports.handover import Handover
from rail_det.exports.ifc_entities import add_properties, guid, placement
from rail_det.exports.ifc_tracks import add_alignment
from rail_det.exports.linework import stay_ends
from rail_det.formats.assets import SCHEDULED, Row, feet, owners, rows_of
from rail_det.formats.crs import horizontal, units, vertical
from rail_det.geometry.frames import turned

_MARKER_M = (0.3, 0.3, 0.1)  # a flat plate stands for an asset whose size was not measured
_STICK_M = (0.05, 0.05)  # and this section for one that was not
_LENGTHS = ("chainage", "offset", "radius_95", "track_distance", "z_95", "height_95", *SCHEDULED)
_OTHERS = ("line", "track", "lean", "lean_bearing", "lean_95", "score", "points", "runs", "method", "review")


def _datum(crs: CRS) -> str | None:
    return crs.datum.name if crs.datum else None


def _georeference(model: Any, context: Any, handover: Handover, origin: np.ndarray) -> None:
    crs, unit = handover.reprojection.target, units(handover.reprojection.target)[0]
    flat, heights, metre = horizontal(crs), vertical(crs), model.by_type("IfcSIUnit")[0]
    code = crs.to_epsg() or flat.to_epsg()
    map_unit = metre
    if unit != 1:
        factor = model.createIfcMeasureWithUnit(model.createIfcLengthMeasure(unit), metre)
        map_unit = model.createIfcConversionBasedUnit(
            model.createIfcDimensionalExponents(1, 0, 0, 0, 0, 0, 0),
            "LENGTHUNIT",
            flat.axis_info[0].unit_name,
            factor,
        )
    projected = model.create_entity(
        "IfcProjectedCRS",
        Name=f"EPSG:{code}" if code else "WKT",
        Description=crs.name,
        GeodeticDatum=_datum(flat),
        VerticalDatum=heights and _datum(heights),
        MapUnit=map_unit,
    )
    if not code:
        model.createIfcWellKnownText(crs.to_wkt(), projected)
    model.createIfcMapConversion(context, projected, *(origin / unit).tolist(), 1.0, 0.0, 1 / unit)


def _measured_sizes(asset: Row, asset_class: AssetClass) -> dict[str, float]:
    """A size without a bound on the height is the detector's guess, as is the box of a post or a stay."""
    names = ("length", "width", "height") if asset_class.foot_fit in ("shaft", "footprint") else ("height",)
    return {name: asset[name] for name in names if asset[name] and asset["height_95"] is not None}


def _body(model: Any, context: Any, sizes: dict[str, float], aside: np.ndarray) -> Any:
    """A prism from the foot. Its top lies ``aside`` by so much in the element's frame, as a stay's or a leaning mast's."""
    size, way = _MARKER_M[:2], np.array([0, 0, _MARKER_M[2]])
    if "height" in sizes:
        size = (sizes["length"], sizes["width"]) if {"length", "width"} <= set(sizes) else _STICK_M
        way = np.append(aside, sizes["height"])
    profile = model.createIfcRectangleProfileDef("AREA", None, None, *size)
    solid = model.createIfcExtrudedAreaSolid(
        profile,
        None,
        model.createIfcDirection((way / np.linalg.norm(way)).tolist()),
        float(np.linalg.norm(way)),
    )
    return model.createIfcProductDefinitionShape(
        None, None, [model.createIfcShapeRepresentation(context, "Body", "SweptSolid", [solid])]
    )


def _elements(
    model: Any, context: Any, railway: Any, handover: Handover, origin: np.ndarray
) -> Iterator[Any]:
    register = handover.register
    places, ends = handover.in_metres(feet(register.assets)), stay_ends(register)
    reaches = handover.in_metres(np.where(np.isnan(ends), feet(register.assets), ends)) - places
    for asset, at, yaw, lean_yaw, reach in zip(
        rows_of(handover.assets()),
        places - origin,
        handover.yaws(),
        handover.yaws("lean_bearing"),
        reaches,
        strict=True,
    ):
        entry = register.catalogue[asset["class"]]
        sizes = _measured_sizes(asset, entry)
        leaning = turned(np.array([sizes.get("height", 0) * (asset["lean"] or 0) / 1000, 0]), lean_yaw)
        element = model.create_entity(
            entry.ifc_entity,
            guid(asset["id"]),
            Name=asset["id"],
            ObjectType=asset["class"],
            ObjectPlacement=placement(model, railway, at, yaw),
            Representation=_body(model, context, sizes, turned(reach[:2] + leaning, -yaw)),
            Tag=asset["owner_id"] or asset["id"],
            PredefinedType=entry.ifc_type,
        )
        values = {key: asset[key] for key in (*_LENGTHS, *_OTHERS)} | sizes
        add_properties(model, element, "RailDet_Asset", values, (*_LENGTHS, *sizes))
        add_properties(model, element, "RailDet_Owner", {name: asset[name] for name in owners(asset)})
        yield element


def write_ifc(handover: Handover, path: Path) -> None:
    handover.require_a_grid("IFC")
    api, register = ifcopenshell.api, handover.register
    model = api.project.create_file("IFC4X3")
    project = api.root.create_entity(model, "IfcProject", name="Railway asset register")
    api.unit.assign_unit(
        model, [api.unit.add_si_unit(model, kind) for kind in ("LENGTHUNIT", "PLANEANGLEUNIT")]
    )
    context = api.context.add_context(model, "Model")
    body = api.context.add_context(model, "Model", "Body", "MODEL_VIEW", parent=context)
    axis = api.context.add_context(model, "Model", "Axis", "MODEL_VIEW", parent=context)
    site = api.root.create_entity(model, "IfcSite", name="Surveyed corridor")
    railway = api.root.create_entity(model, "IfcRailway", name="Railway")
    api.aggregate.assign_object(model, [site], project)
    api.aggregate.assign_object(model, [railway], site)
    site.ObjectPlacement = placement(model, None)
    railway.ObjectPlacement = placement(model, site)
    about = {key: handover.record[key] for key in ("source_crs", "crs", "operation", "accuracy_m", "heights")}
    add_properties(model, site, "RailDet_Coordinates", about)

    places = handover.in_metres(np.vstack([feet(register.assets), feet(register.tracks)[:1]]))
    origin = np.array([*places[:, :2].mean(axis=0).round(-2), 0]) if len(places) else np.zeros(3)
    _georeference(model, context, handover, origin)
    if elements := list(_elements(model, body, railway, handover, origin)):
        model.createIfcRelContainedInSpatialStructure(guid("contents"), None, None, None, elements, railway)
    if tracks := [
        add_alignment(model, axis, one, complex(*origin[:2]), register.identity.id)
        for one in as_built(handover)
    ]:
        model.createIfcRelAggregates(guid("alignments"), None, None, None, project, tracks)
        model.createIfcRelReferencedInSpatialStructure(guid("tracks"), None, None, None, tracks, railway)
    path.write_text(model.to_string(), encoding="ascii")
