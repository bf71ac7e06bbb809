"""A track as an ``IfcAlignment``: its horizontal and vertical layouts, their curves, and its stationing."""

from typing import Any

import numpy as np

from rail_det.exports.as_built import AsBuilt
from rail_det.exports.ifc_entities import add_properties, guid, placement

_Segment = tuple[Any, Any]  # its design parameters, and its part of the curve


def _curve_segment(
    model: Any, start: complex, direction: float, length: float, curvature: float = 0.0
) -> Any:
    """One without length ends its curve, as IFC asks."""
    zero, east = model.createIfcCartesianPoint((0.0, 0.0)), model.createIfcDirection((1.0, 0.0))
    parent = (
        model.createIfcCircle(model.createIfcAxis2Placement2D(zero, east), 1 / abs(curvature))
        if curvature
        else model.createIfcLine(zero, model.createIfcVector(east, 1.0))
    )
    axes = model.createIfcAxis2Placement2D(
        model.createIfcCartesianPoint((start.real, start.imag)),
        model.createIfcDirection((float(np.cos(direction)), float(np.sin(direction)))),
    )
    # A circle runs counterclockwise, so a right curve takes it backwards.
    ends = (model.createIfcLengthMeasure(one) for one in (0.0, -length if curvature < 0 else length))
    return model.createIfcCurveSegment("CONTINUOUS" if length else "DISCONTINUOUS", axes, *ends, parent)


def _horizontal(model: Any, start: complex, direction: float, length: float, curvature: float) -> _Segment:
    radius = 1 / curvature if curvature else 0.0
    parameters = model.createIfcAlignmentHorizontalSegment(
        StartPoint=model.createIfcCartesianPoint((start.real, start.imag)),
        StartDirection=direction,
        StartRadiusOfCurvature=radius,
        EndRadiusOfCurvature=radius,
        SegmentLength=length,
        PredefinedType="CIRCULARARC" if curvature else "LINE",
    )
    return parameters, _curve_segment(model, start, direction, length, curvature)


def _vertical(model: Any, along: float, height: float, length: float, grade: float) -> _Segment:
    parameters = model.createIfcAlignmentVerticalSegment(
        StartDistAlong=along,
        HorizontalLength=length,
        StartHeight=height,
        StartGradient=grade,
        EndGradient=grade,
        PredefinedType="CONSTANTGRADIENT",
    )
    return parameters, _curve_segment(
        model, complex(along, height), np.arctan(grade), float(length * np.hypot(1, grade))
    )


def _nest(model: Any, parent: Any, children: list[Any]) -> None:
    model.createIfcRelNests(guid(children[0].GlobalId, "nested"), None, None, None, parent, children)


def _layout(model: Any, alignment: Any, kind: str, segments: list[_Segment]) -> Any:
    layout = model.create_entity(kind, guid(alignment.GlobalId, kind))
    parts = [
        model.createIfcAlignmentSegment(guid(layout.GlobalId, str(n)), DesignParameters=parameters)
        for n, (parameters, _) in enumerate(segments)
    ]
    _nest(model, layout, parts)
    return layout


def _referents(model: Any, alignment: Any, curve: Any, one: AsBuilt) -> list[Any]:
    referents, ahead = [], one.start
    for n, (along, station) in enumerate([(0.0, one.start), *one.equations]):
        place = model.createIfcPointByDistanceExpression(
            model.createIfcLengthMeasure(along), BasisCurve=curve
        )
        referent = model.createIfcReferent(
            guid(alignment.GlobalId, "station", str(n)),
            Name=f"{station:.3f}",
            ObjectPlacement=model.createIfcLinearPlacement(None, model.createIfcAxis2PlacementLinear(place)),
            PredefinedType="STATION",
        )
        stations = {"Station": float(station), "IncomingStation": float(ahead + along) if n else None}
        add_properties(model, referent, "Pset_Stationing", stations, stations)
        referents.append(referent)
        ahead = station - along
    return referents


def add_alignment(model: Any, context: Any, one: AsBuilt, origin: complex, register: str) -> Any:
    """``origin`` is that of the model on the map, in metres."""
    plan = [
        _horizontal(model, arc.start - origin, arc.directions[0], arc.length, arc.curvature)
        for arc in one.arcs
    ]
    plan.append(_horizontal(model, one.arcs[-1].end - origin, one.arcs[-1].directions[1], 0.0, 0.0))
    lengths, rises = np.diff(one.profile, axis=0).T
    rows = np.column_stack([one.profile, np.append(lengths, 0), np.pad(rises / lengths, (0, 1), "edge")])
    profile = [_vertical(model, *row) for row in rows.tolist()]

    flat = model.createIfcCompositeCurve([part for _, part in plan], False)
    curve = model.createIfcGradientCurve([part for _, part in profile], False, flat)
    shapes = [
        model.createIfcShapeRepresentation(context, "FootPrint", "Curve2D", [flat]),
        model.createIfcShapeRepresentation(context, "Axis", "Curve3D", [curve]),
    ]
    alignment = model.createIfcAlignment(
        guid(register, one.name),
        Name=one.name,
        Description="As measured: midway between the rails' tops",
        ObjectPlacement=placement(model, None),
        Representation=model.createIfcProductDefinitionShape(None, None, shapes),
    )
    layouts = ("IfcAlignmentHorizontal", plan), ("IfcAlignmentVertical", profile)
    _nest(model, alignment, [_layout(model, alignment, *layout) for layout in layouts])
    _nest(model, alignment, _referents(model, alignment, flat, one))
    return alignment
