"""Georeferenced IFC 4.3: an element for each asset, placed at its foot."""

import uuid
from pathlib import Path
from typing import Any

import ifcopenshell
import ifcopenshell.api.aggregate
import ifcopenshell.api.context
import ifcopenshell.api.project
import ifcopenshell.api.root
import ifcopenshell.api.unit
import ifcopenshell.guid
import numpy as np
from pyproj import CRS

from rail_det.catalogue import AssetClass
from rail_det.exports.handover import Handover
from rail_det.formats.assets import SCHEDULED, Row, feet, rows_of
from rail_det.formats.crs import horizontal, units, vertical

_MARKER_M = (0.3, 0.3, 0.1)  # a flat plate stands for an asset whose size was not measured
_LENGTHS = ("chainage", "offset", "radius_95", "track_distance", "z_95", "height_95", *SCHEDULED)


def _guid(*names: str) -> str:
    """The same for the same asset in every export, so that a BIM model can be updated."""
    return ifcopenshell.guid.compress(uuid.uuid5(uuid.NAMESPACE_OID, "/".join(("rail-det", *names))).hex)


def _placement(model: Any, at: Any = (0, 0, 0), yaw: float = 0.0) -> Any:
    up, ahead = (
        model.createIfcDirection(way)
        for way in ((0.0, 0.0, 1.0), (float(np.cos(yaw)), float(np.sin(yaw)), 0.0))
    )
    return model.createIfcAxis2Placement3D(
        model.createIfcCartesianPoint([float(value) for value in at]), up, ahead
    )


def _properties(model: Any, element: Any, name: str, values: dict[str, Any]) -> None:
    def typed(key: str, value: Any) -> Any:
        kind = (
            "IfcLengthMeasure"
            if key in _LENGTHS
            else {float: "IfcReal", int: "IfcInteger"}.get(type(value), "IfcText")
        )
        return model.createIfcPropertySingleValue(key, None, model.create_entity(kind, value))

    group = model.createIfcPropertySet(
        _guid(element.GlobalId, name),
        None,
        name,
        None,
        [typed(*item) for item in values.items() if item[1] not in ("", None)],
    )
    model.createIfcRelDefinesByProperties(
        _guid(element.GlobalId, name, "of"), None, None, None, [element], group
    )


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


def _body(
    model: Any, context: Any, asset: Row, asset_class: AssetClass, reach: float, lean_yaw: float
) -> Any:
    """A simple solid to be seen by: a cabinet's box, a post that may lean, or a rod that rises to its mast."""
    size, way = _MARKER_M[:2], np.array([0, 0, _MARKER_M[2]])
    if None not in (asset["length"], asset["width"], asset["height"]):
        size = asset_class.ifc_section_m or (asset["length"], asset["width"])
        way = np.array([reach if asset_class.tied_to else 0.0, 0.0, max(asset["height"], _MARKER_M[2])])
        way[:2] += way[2] * (asset["lean"] or 0) / 1000 * np.array([np.cos(lean_yaw), np.sin(lean_yaw)])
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


def write_ifc(handover: Handover, path: Path) -> None:
    handover.require_a_grid("IFC")
    api, assets = ifcopenshell.api, handover.assets()
    model = api.project.create_file("IFC4X3")
    project = api.root.create_entity(model, "IfcProject", name="Railway asset register")
    api.unit.assign_unit(model, [api.unit.add_si_unit(model, "LENGTHUNIT")])
    context = api.context.add_context(model, "Model")
    body = api.context.add_context(model, "Model", "Body", "MODEL_VIEW", parent=context)
    site = api.root.create_entity(model, "IfcSite", name="Surveyed corridor")
    railway = api.root.create_entity(model, "IfcRailway", name="Railway")
    api.aggregate.assign_object(model, [site], project)
    api.aggregate.assign_object(model, [railway], site)
    site.ObjectPlacement = model.createIfcLocalPlacement(None, _placement(model))
    railway.ObjectPlacement = model.createIfcLocalPlacement(site.ObjectPlacement, _placement(model))
    _properties(
        model,
        site,
        "RailDet_Coordinates",
        {key: handover.record[key] for key in ("source_crs", "crs", "operation", "accuracy_m", "heights")},
    )

    plan, height = units(handover.reprojection.target)
    metres = feet(assets) * [plan, plan, height]
    origin = np.array([*metres[:, :2].mean(axis=0).round(-2), 0]) if len(assets) else np.zeros(3)
    _georeference(model, context, handover, origin)
    own = handover.register.assets
    bearing = np.radians(own["heading"])
    reaches = 2 * (own["box_dx"] * np.sin(bearing) + own["box_dy"] * np.cos(bearing))
    elements = []
    for asset, at, yaw, lean_yaw, reach in zip(
        rows_of(assets),
        metres - origin,
        handover.yaws(),
        handover.yaws("lean_bearing"),
        reaches.fillna(0),
        strict=True,
    ):
        asset_class = handover.register.catalogue[asset["class"]]
        element = model.create_entity(
            asset_class.ifc_entity,
            _guid(asset["id"]),
            Name=asset["id"],
            ObjectType=asset["class"],
            Tag=asset["id"],
            PredefinedType=asset_class.ifc_type,
        )
        element.ObjectPlacement = model.createIfcLocalPlacement(
            railway.ObjectPlacement,
            _placement(model, at, yaw),
        )
        element.Representation = _body(model, body, asset, asset_class, reach, lean_yaw - yaw)
        _properties(
            model,
            element,
            "RailDet_Asset",
            {
                key: asset[key]
                for key in (
                    *_LENGTHS,
                    "lean",
                    "lean_bearing",
                    "lean_95",
                    "score",
                    "points",
                    "runs",
                    "method",
                    "review",
                )
            },
        )
        elements.append(element)
    if elements:
        model.createIfcRelContainedInSpatialStructure(_guid("contents"), None, None, None, elements, railway)
    path.write_text(model.to_string(), encoding="ascii")
