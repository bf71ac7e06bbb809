"""LandXML 1.2: an alignment with a profile for each track, and a point for each asset."""

from datetime import datetime, timezone
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

import rail_det
from rail_det.errors import RailDetError
from rail_det.exports.as_built import TOLERANCE_M, AsBuilt, as_built
from rail_det.exports.handover import Handover
from rail_det.formats.assets import feet, owners, rows_of
from rail_det.formats.crs import horizontal, units

_NAMESPACE = "http://www.landxml.org/schema/LandXML-1.2"
_IMPERIAL = {
    "areaUnit": "squareFoot",
    "volumeUnit": "cubicFeet",
    "temperatureUnit": "fahrenheit",
    "pressureUnit": "inHG",
}
_METRIC = {
    "areaUnit": "squareMeter",
    "volumeUnit": "cubicMeter",
    "temperatureUnit": "celsius",
    "pressureUnit": "HPA",
}
_UNITS = {
    1.0: ("Metric", _METRIC | {"linearUnit": "meter"}),
    0.3048: ("Imperial", _IMPERIAL | {"linearUnit": "foot"}),
    0.3048006: ("Imperial", _IMPERIAL | {"linearUnit": "USSurveyFoot"}),
}


class _Writer:
    def __init__(self, unit: float) -> None:
        self.unit = unit

    def text(self, *metres: float) -> str:
        return " ".join(f"{one / self.unit:.5f}" for one in metres)

    def place(self, parent: Element, name: str, place: complex) -> None:
        SubElement(parent, name).text = self.text(place.imag, place.real)  # northing first

    def alignment(self, parent: Element, one: AsBuilt) -> None:
        node = SubElement(
            parent,
            "Alignment",
            name=one.name,
            length=self.text(one.profile[-1, 0]),
            staStart=self.text(one.start),
            desc=f"As measured, to {1000 * TOLERANCE_M:g} mm: midway between the rails' tops",
        )
        geometry = SubElement(node, "CoordGeom")
        for arc in one.arcs:
            element = SubElement(geometry, "Curve" if arc.curvature else "Line", length=self.text(arc.length))
            self.place(element, "Start", arc.start)
            if arc.curvature:
                turn = "ccw" if arc.curvature > 0 else "cw"
                element.attrib |= {"rot": turn, "crvType": "arc", "radius": self.text(1 / abs(arc.curvature))}
                self.place(element, "Center", arc.centre)
            self.place(element, "End", arc.end)
        for along, ahead in one.equations:
            SubElement(
                node, "StaEquation", staInternal=self.text(one.start + along), staAhead=self.text(ahead)
            )
        profile = SubElement(SubElement(node, "Profile", name=one.name), "ProfAlign", name="Top of rails")
        for along, height in one.profile:
            SubElement(profile, "PVI").text = self.text(one.start + along, height)

    def assets(self, root: Element, handover: Handover) -> None:
        assets, points = handover.register.assets, SubElement(root, "CgPoints", name="Assets")
        rows = rows_of(assets)
        for row, (x, y, z) in zip(rows, handover.in_metres(feet(assets)), strict=True):
            owned = {"desc": row["owner_id"], "featureRef": row["id"]} if row["owner_id"] else {}
            SubElement(points, "CgPoint", owned, name=row["id"], code=row["class"]).text = self.text(y, x, z)
        for row in (row for row in rows if row["owner_id"]):
            feature = SubElement(points, "Feature", name=row["id"], code="owner")
            for name in filter(row.get, owners(row)):
                SubElement(feature, "Property", label=name, value=row[name])


def write_landxml(handover: Handover, path: Path) -> None:
    handover.require_a_grid("LandXML")
    crs, now, alignments = handover.reprojection.target, datetime.now(timezone.utc), as_built(handover)
    if (stated := _UNITS.get(float(np.round(units(crs)[0], 7)))) is None:
        raise RailDetError(f"LandXML cannot name the unit of {crs.name}. Choose another with --crs.")
    if not alignments:
        raise RailDetError(
            "LandXML holds the tracks, and this register has none. If release 0.1.0 made it, detect again."
        )
    root = Element("LandXML", xmlns=_NAMESPACE, version="1.2", date=f"{now:%Y-%m-%d}", time=f"{now:%H:%M:%S}")
    SubElement(SubElement(root, "Units"), *stated)
    code = horizontal(crs).to_epsg()
    named = {"epsgCode": str(code)} if code else {}
    SubElement(
        root,
        "CoordinateSystem",
        named,
        name=crs.name,
        ogcWktCode=crs.to_wkt(),
        desc=handover.record["heights"],
    )
    SubElement(root, "Application", name="rail-det", version=rail_det.__version__)
    writer = _Writer(units(crs)[0])
    writer.assets(root, handover)
    group = SubElement(root, "Alignments", name="Tracks")
    for one in alignments:
        writer.alignment(group, one)
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)
