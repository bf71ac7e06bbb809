"""DXF: the tracks, wires and kilometre marks, and for each asset a block at its foot with a label."""

from pathlib import Path
from typing import Any

import ezdxf
import numpy as np
import shapely
from ezdxf import colors, zoom
from ezdxf.units import InsertUnits
from scipy.spatial import cKDTree

from rail_det.catalogue import AssetClass
from rail_det.exports.handover import Handover
from rail_det.exports.lettering import Lettering
from rail_det.exports.linework import kilometre_marks, stay_ends, wire_lines
from rail_det.formats.assets import Row, feet, owners, rows_of
from rail_det.formats.crs import units
from rail_det.formats.tracks import seen_and_unseen
from rail_det.geometry.frames import turned

_CIRCLE_RADIUS_M, _MARK_REACH_M, _VIEW_MARGIN_M = 0.3, 1.5, 20
_TEXT_HEIGHT_M, _LETTER_WIDTH, _LINE_SPACING = 0.4, 1.2, 1.5  # the last two in text heights, for a wide font
_LEADER_FROM_M = 1.3  # a label further from its foot gets a line to it
_SIMPLIFIED_M = 0.002
_UNITS = {1.0: InsertUnits.Meters, 0.3048: InsertUnits.Feet, 0.3048006: InsertUnits.USSurveyFeet}
_LAYERS = {
    "track": "#5b3fc4",
    "track_not_seen": "#8796a3",
    "wire": "#2f8fd0",
    "kilometre_mark": None,
    "leader": "#8796a3",
}
_UNMEASURED = "size_not_measured"  # the block of a case that a symbol would give a size


def _literal(text: str) -> str:
    """CAD programs read ``%%``, ``^`` and ``\\U+`` as the starts of codes."""
    text = text.replace("\\", "\\U+005C") if "\\U+" in text.upper() or "\\M+" in text.upper() else text
    return (text.replace("%", "%%%") if "%%" in text else text).replace("^", "^ ")


def _simplified(xyz: np.ndarray) -> np.ndarray:
    """Without the vertices that add nothing in plan or in height."""
    rows = np.arange(len(xyz))
    views = np.column_stack([xyz[:, :2], rows]), np.column_stack([rows, xyz[:, 2], rows])
    kept = (
        shapely.get_coordinates(
            shapely.linestrings(one).simplify(_SIMPLIFIED_M, preserve_topology=False), include_z=True
        )[:, 2]
        for one in views
    )
    return xyz[np.union1d(*kept).astype(int)]


class _Drawing:
    """Places are given in metres on the target's grid. The drawing has the grid's unit, also for heights."""

    def __init__(self, handover: Handover) -> None:
        self.unit = units(handover.reprojection.target)[0]
        self.document = ezdxf.new("R2018", units=_UNITS.get(round(self.unit, 7), InsertUnits.Unitless))
        self.space, self.drawn = self.document.modelspace(), list[Any]()
        for key in ("crs", "operation", "accuracy_m", "heights"):
            self.document.header.custom_vars.append(f"rail-det {key}", str(handover.record[key])[:250])
        for name, colour in (
            _LAYERS | {entry.name: entry.colour for entry in handover.register.catalogue}
        ).items():
            self.document.layers.add(name, true_color=colour and colors.rgb2int(colors.RGB.from_hex(colour)))
        for entry in handover.register.catalogue:
            self._add_block(entry.name, entry.dxf_outline_m)
        self._add_block(_UNMEASURED, ())

    def _add_block(self, name: str, outline: tuple[tuple[float, float], ...]) -> None:
        block = self.document.blocks.new(name)
        block.add_point((0, 0))
        if outline:
            block.add_lwpolyline(np.divide(outline, self.unit).tolist(), close=True)
        else:
            block.add_circle((0, 0), _CIRCLE_RADIUS_M / self.unit)
        for tag in ("ID", "OWNER_ID"):
            block.add_attdef(tag, (0, 0), height=_TEXT_HEIGHT_M / self.unit)

    def line(self, layer: str, xyz: np.ndarray) -> None:
        places = (xyz / self.unit).round(4).tolist()
        if len(places) > 2:
            self.space.add_polyline3d(places, dxfattribs={"layer": layer})
        else:
            self.space.add_line(places[0], places[1], {"layer": layer})
        self.drawn += shapely.linestrings(np.stack([xyz[:-1, :2], xyz[1:, :2]], axis=1)).tolist()

    def symbol(self, asset: Row, entry: AssetClass, at: np.ndarray, yaw: float) -> Any:
        """A case's outline is stretched to its measured size."""
        name, scale, size = entry.name, np.ones(2), np.full(2, 2 * _CIRCLE_RADIUS_M)
        if (
            entry.foot_fit == "footprint"
            and entry.dxf_outline_m
            and asset["length"]
            and asset["width"]
            and asset["height_95"]
        ):
            size = np.array([asset["length"], asset["width"]])
            scale = size / np.ptp(entry.dxf_outline_m, axis=0)
        elif entry.foot_fit == "footprint":
            name = _UNMEASURED
        corners = at[:2] + turned(size / 2 * [(1, 1), (1, -1), (-1, -1), (-1, 1)], yaw)
        self.drawn.append(shapely.Polygon(corners))
        look = {
            "layer": entry.name,
            "rotation": round(np.degrees(yaw), 1) % 360,
            "xscale": scale[0],
            "yscale": scale[1],
        }
        return self.space.add_blockref(name, (at / self.unit).round(4).tolist(), look)

    def room_for(
        self, lettering: Lettering, texts: list[str], at: np.ndarray, away: complex
    ) -> list[list[float]]:
        """Where each line of a label starts."""
        size = _TEXT_HEIGHT_M * np.array([_LETTER_WIDTH * max(map(len, texts)), _LINE_SPACING * len(texts)])
        corner = lettering.place(at[:2], size, away)
        if np.hypot(*((nearest := np.clip(at[:2], corner, corner + size)) - at[:2])) > _LEADER_FROM_M:
            self.space.add_line(at / self.unit, np.append(nearest, at[2]) / self.unit, {"layer": "leader"})
        rises = _TEXT_HEIGHT_M * (_LINE_SPACING * (np.arange(len(texts))[::-1] + 0.5) - 0.5)
        return [
            (np.array([corner[0], corner[1] + rise, at[2]]) / self.unit).round(4).tolist() for rise in rises
        ]


def _aways(places: np.ndarray, courses: list[np.ndarray]) -> np.ndarray:
    """For each place, the direction from the nearest line, as a complex number."""
    if not courses or not len(places):
        return np.ones(len(places), complex)
    vertices = np.vstack(courses)[:, :2]
    x, y = (places[:, :2] - vertices[cKDTree(vertices).query(places[:, :2])[1]]).T
    return x + 1j * y


def write_dxf(handover: Handover, path: Path) -> None:
    handover.require_a_grid("DXF")
    drawing, register, courses = _Drawing(handover), handover.register, []
    for _, rows in register.tracks.groupby("track"):
        for measured, xyz in seen_and_unseen(rows):
            courses.append(handover.in_metres(xyz))
            drawing.line("track" if measured else "track_not_seen", _simplified(courses[-1]))
    for xyz in wire_lines(register):
        drawing.line("wire", _simplified(handover.in_metres(xyz)))
    marks = kilometre_marks(register)
    across = np.column_stack([-marks["north"], marks["east"], 0 * marks["east"]]) * _MARK_REACH_M
    ticks = np.stack([handover.in_metres(feet(marks) + side * across) for side in (-1, 1)], axis=1)
    for tick in ticks:
        drawing.line("kilometre_mark", tick)

    assets, places, ends = (
        rows_of(register.assets),
        handover.in_metres(feet(register.assets)),
        stay_ends(register),
    )
    stays = np.flatnonzero(np.isfinite(ends[:, 0]))
    for n, end in zip(stays, handover.in_metres(ends[stays]), strict=True):
        drawing.line(assets[n]["class"], np.array([places[n], end]))
    inserts = [
        drawing.symbol(asset, register.catalogue[asset["class"]], at, yaw)
        for asset, at, yaw in zip(assets, places, handover.yaws(), strict=True)
    ]

    lettering, height = Lettering(np.array(drawing.drawn, object)), {"height": _TEXT_HEIGHT_M / drawing.unit}
    for asset, insert, at, away in zip(assets, inserts, places, _aways(places, courses), strict=True):
        shown = {"ID": asset["id"]} | ({"OWNER_ID": asset["owner_id"]} if asset["owner_id"] else {})
        look, starts = (
            height | {"layer": asset["class"]},
            drawing.room_for(lettering, list(shown.values()), at, away),
        )
        for (tag, text), start in zip(shown.items(), starts, strict=True):
            insert.add_attrib(tag, _literal(text), start, look)
        for name in (name for name in owners(asset) if asset[name] and name.upper() not in shown):
            insert.add_attrib(
                name.upper(), _literal(asset[name]), insert.dxf.insert, look
            ).is_invisible = True
    for label, (right, left) in zip(marks["label"], ticks, strict=True):
        (start,) = drawing.room_for(lettering, [label], left, complex(*(left - right)[:2]))
        drawing.space.add_text(label, dxfattribs=height | {"layer": "kilometre_mark", "insert": start})
    if drawing.drawn:
        corners = shapely.total_bounds(drawing.drawn).reshape(2, 2) + [[-_VIEW_MARGIN_M], [_VIEW_MARGIN_M]]
        zoom.window(drawing.space, *corners / drawing.unit)
    drawing.document.saveas(path)
