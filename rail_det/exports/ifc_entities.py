"""The small IFC entities that assets and alignments both need."""

import uuid
from collections.abc import Collection, Mapping
from typing import Any

import ifcopenshell.guid
import numpy as np


def guid(*names: str) -> str:
    """The same for the same thing in every export, so that a BIM model can be updated."""
    return ifcopenshell.guid.compress(uuid.uuid5(uuid.NAMESPACE_OID, "/".join(("rail-det", *names))).hex)


def placement(model: Any, parent: Any, at: Any = (0, 0, 0), yaw: float = 0.0) -> Any:
    """Upright, in the frame of a ``parent`` product or else of the project."""
    up, ahead = (
        model.createIfcDirection(way)
        for way in ((0.0, 0.0, 1.0), (float(np.cos(yaw)), float(np.sin(yaw)), 0.0))
    )
    axes = model.createIfcAxis2Placement3D(
        model.createIfcCartesianPoint([float(value) for value in at]), up, ahead
    )
    return model.createIfcLocalPlacement(parent and parent.ObjectPlacement, axes)


def add_properties(
    model: Any, element: Any, name: str, values: Mapping[str, Any], lengths: Collection[str] = ()
) -> None:
    """A property set of the values that are not empty. ``lengths`` names those that are metres."""

    def typed(key: str, value: Any) -> Any:
        kind = (
            "IfcLengthMeasure"
            if key in lengths
            else {float: "IfcReal", int: "IfcInteger"}.get(type(value), "IfcText")
        )
        return model.createIfcPropertySingleValue(key, None, model.create_entity(kind, value))

    if properties := [typed(*item) for item in values.items() if item[1] not in ("", None)]:
        group = model.createIfcPropertySet(guid(element.GlobalId, name), None, name, None, properties)
        model.createIfcRelDefinesByProperties(
            guid(element.GlobalId, name, "of"), None, None, None, [element], group
        )
