"""Read the alignments in a LandXML file."""

from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element as Node

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError, one_line
from rail_det.formats.crs import parse_crs
from rail_det.formats.designs import Design, Element, element_from_origin
from rail_det.formats.tables import check_size
from rail_det.formats.text import open_text

_MOST_BYTES = 128 << 20
_HEAD_LETTERS = 4096  # in which the root element starts
_METRES = {
    **{"millimeter": 0.001, "centimeter": 0.01, "meter": 1.0, "kilometer": 1000.0},
    **{"inch": 0.0254, "foot": 0.3048, "USSurveyFoot": 1200 / 3937, "mile": 1609.344},
}


def is_landxml(path: Path) -> bool:
    if path.suffix.lower() not in (".xml", ".landxml") or not path.is_file():
        return False
    with open_text(path) as file:
        return "LandXML" in file.read(_HEAD_LETTERS)


class _Reader:
    def __init__(self, root: Node) -> None:
        stated = root.find("{*}Units/*[@linearUnit]")
        self.unit = 1.0 if stated is None else _METRES[stated.attrib["linearUnit"]]
        self.named = {point.get("name"): point for point in root.iterfind(".//{*}CgPoint")}

    def place(self, node: Node, name: str) -> complex:
        """LandXML gives the northing first."""
        if (point := node.find(f"{{*}}{name}")) is None:
            raise KeyError(name)
        if not (point.text or "").strip():
            point = self.named[point.attrib["pntRef"]]
        north, east = map(float, (point.text or "").split()[:2])
        return complex(east, north) * self.unit

    def elements(self, node: Node) -> list[Element]:
        kind = node.tag.rpartition("}")[2]
        if kind == "Feature":
            return []
        if kind == "IrregularLine":
            size = 2 if (listed := node.findtext("{*}PntList2D")) else 3
            north, east = (
                np.array((listed or node.findtext("{*}PntList3D") or "").split(), float)
                .reshape(-1, size)
                .T[:2]
            )
            places = [self.place(node, "Start"), *(east + 1j * north) * self.unit, self.place(node, "End")]
            return [Element(np.array([a, b]), abs(b - a)) for a, b in pairwise(places) if a != b]
        if kind not in ("Line", "Curve", "Spiral"):
            raise ValueError(f"{kind} elements are not read")
        start, end = self.place(node, "Start"), self.place(node, "End")
        if start == end:
            return []
        length, curvatures, left = abs(end - start), (0.0, 0.0), 1 if node.get("rot") == "ccw" else -1
        if kind == "Curve":
            centre = self.place(node, "Center")
            radius = abs(start - centre)
            length = radius * (left * float(np.angle((end - centre) / (start - centre))) % (2 * np.pi))
            curvatures = (left / radius,) * 2
        elif kind == "Spiral":
            length = float(node.attrib["length"]) * self.unit
            first, last = (
                abs(float(node.attrib[name])) * self.unit or np.inf for name in ("radiusStart", "radiusEnd")
            )
            curvatures = left / first, left / last
        # Programs disagree on how directions are written, so each element is turned to fit its two ends.
        shape = element_from_origin(length, curvatures, node.get("spiType", ""))
        return [Element(start + shape * (end - start) / shape[-1], length)]

    def design(self, node: Node, crs: CRS | None) -> Design:
        equations = node.findall("{*}StaEquation")
        if any(one.get("staIncrement") == "decreasing" for one in equations):
            raise ValueError("chainage that falls after an equation is not read")
        return Design(
            node.get("name", ""),
            [element for part in node.iterfind("{*}CoordGeom/*") for element in self.elements(part)],
            float(node.get("staStart", 0)) * self.unit,
            [
                (float(one.attrib["staInternal"]) * self.unit, float(one.attrib["staAhead"]) * self.unit)
                for one in equations
            ],
            crs,
            self.unit,
        )


def read_landxml(path: Path) -> list[Design]:
    check_size(path, _MOST_BYTES)
    try:
        with open_text(path) as file:
            root = ElementTree.fromstring(file.read())
        system = root.find("{*}CoordinateSystem")
        stated = {} if system is None else system.attrib
        text = (
            f"EPSG:{stated['epsgCode']}"
            if stated.get("epsgCode", "0").strip("0")
            else stated.get("ogcWktCode")
        )
        crs, reader = parse_crs(text, f"The CRS of {path}") if text else None, _Reader(root)
        return [reader.design(node, crs) for node in root.iterfind(".//{*}Alignment")]
    except KeyError as error:
        raise RailDetError(
            f"{path} is not LandXML that can be read: {error} is missing or unknown."
        ) from error
    except (ElementTree.ParseError, ValueError, ZeroDivisionError) as error:
        raise RailDetError(f"{path} is not LandXML that can be read ({one_line(error)}).") from error
