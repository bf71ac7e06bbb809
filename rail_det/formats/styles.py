"""The styles with which a GeoPackage's layers open in QGIS, as rows of its table ``layer_styles``."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from rail_det.catalogue import Catalogue
from rail_det.formats import geopackage

STYLES = "layer_styles"
STATUS_COLOURS = {
    "missing": "#c62828",
    "new": "#0072b2",
    "moved": "#e69f00",
    "class_differs": "#b5529b",
    "changed": "#8c5a00",  # a match that needs a visit
    "not_observed": "#6b7785",
    "matched": "#7fb89a",
}
_INK, _GREY, _RAILS, _WIRE, _BAD = "#17212b", "#8796a3", "#5b3fc4", "#14507a", "#c62828"
_CLOSE, _NEAR, _FAR = 1000, 5000, 50_000  # the smallest scales, 1 to these, at which things are drawn
_NAME = "rail-det"
_TABLE = f"""CREATE TABLE {STYLES} (id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT,
    styleSLD TEXT, useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), update_time DATETIME)"""
_OWN_ID = """coalesce(nullif(attribute($currentfeature, 'owner_id'), ''), "id")"""


@dataclass(frozen=True)
class _Style:
    """Expressions are in QGIS's language, and sizes in millimetres."""

    colour: str = _INK
    size: float = 0.0  # of a marker, or a line's width
    opacity: int = 255  # of a fill; a marker with none is a ring
    by: str = ""  # the expression that chooses among ``colours``
    colours: Mapping[str, str] = field(default_factory=dict)
    label: str = ""
    labelled_to: int = _NEAR
    along: bool = False  # whether a line's label follows it
    drawn_to: int = 0  # at any scale


def _styles(catalogue: Catalogue) -> dict[str, _Style]:
    classes = {entry.name: entry.colour for entry in catalogue}
    changed = """if("status" = 'matched' AND "visit", 'changed', "status")"""
    return {
        "assets": _Style(size=2.6, by="class", colours=classes, label=_OWN_ID),
        "doubtful": _Style(
            size=2.6, opacity=0, by="class", colours=classes, label='"doubt"', labelled_to=_CLOSE
        ),
        "absent": _Style(_GREY, 2.6, 0, label='"id"', labelled_to=_CLOSE),
        "footprints": _Style(opacity=60, by="class", colours=classes, drawn_to=_NEAR),
        "centre_lines": _Style(_RAILS, 0.4, label="""concat('track ', "track")""", along=True),
        "tracks": _Style(_RAILS, 0.7, drawn_to=_CLOSE),
        "wires": _Style(_WIRE, 0.5, drawn_to=_CLOSE),
        "kilometre_marks": _Style(_INK, 1.4, label='"label"', labelled_to=_FAR, drawn_to=_FAR),
        "exceedances": _Style(_BAD, 4, 0, label="""concat("quantity", ' ', "value")"""),
        "corridor": _Style(_GREY, opacity=20),
        "observed": _Style("#d5dde3", opacity=40, drawn_to=_NEAR),
        "not_covered": _Style(_BAD, 1.2, label='"reason"', labelled_to=_FAR),
        "unchecked": _Style(_BAD, 1.2, label='"reason"', labelled_to=_FAR),
        "intrusions": _Style(_BAD, 3, label="""concat(round("depth" * 100), ' cm')""", labelled_to=_FAR),
        "changes": _Style(
            size=2.8,
            by=changed,
            colours=STATUS_COLOURS,
            label="""if("visit", coalesce(nullif("reference_id", ''), "id"), NULL)""",
            labelled_to=_FAR,
        ),
        "moves": _Style(STATUS_COLOURS["moved"], 0.6),
        "movements": _Style(_BAD, 1.0, label="""concat("quantity", ' ', "change")""", labelled_to=_FAR),
        "control": _Style(
            _WIRE, 3, label="""concat("id", ': ', round("distance" * 100, 1), ' cm')""", labelled_to=_FAR
        ),
    }


def _rgba(colour: str, opacity: int = 255) -> str:
    return ",".join(map(str, [*bytes.fromhex(colour[1:]), opacity]))


def _add_symbol(symbols: Element, name: int, geometry: str, style: _Style, colour: str) -> None:
    fill, line, size = _rgba(colour, style.opacity), _rgba(colour), str(style.size)
    kind, options = {
        "POINT": (
            "marker",
            {"name": "circle", "color": fill, "outline_color": line, "outline_width": "0.3", "size": size},
        ),
        "LINESTRING": ("line", {"line_color": line, "line_width": size}),
        "POLYGON": ("fill", {"color": fill, "outline_color": line, "outline_width": "0.15"}),
    }[geometry]
    symbol = SubElement(symbols, "symbol", name=str(name), type=kind)
    layer = SubElement(SubElement(symbol, "layer", {"class": f"Simple{kind.title()}"}), "Option", type="Map")
    for key, value in options.items():
        SubElement(layer, "Option", name=key, value=value, type="QString")


def _qml(style: _Style, geometry: str) -> str:
    root = Element(
        "qgis",
        version="3.22.0",
        styleCategories="Symbology|Labeling|Rendering",
        labelsEnabled=str(int(bool(style.label))),
        hasScaleBasedVisibilityFlag=str(int(bool(style.drawn_to))),
        minScale=str(style.drawn_to),
        maxScale="0",
    )
    renderer = SubElement(
        root, "renderer-v2", type="categorizedSymbol" if style.by else "singleSymbol", attr=style.by
    )
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for n, (value, colour) in enumerate((style.colours or {"": style.colour}).items()):
        SubElement(
            categories, "category", value=value, label=value.replace("_", " "), symbol=str(n), render="true"
        )
        _add_symbol(symbols, n, geometry, style, colour)
    if style.label:
        settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
        text = SubElement(
            settings,
            "text-style",
            fieldName=style.label,
            isExpression="1",
            fontSize="8",
            fontWeight="50",
            textColor=_rgba(style.colour),
        )
        SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.7", bufferColor=_rgba("#ffffff"))
        # QGIS's numbers for "around the point", "along the line" and "level", which suits a short line.
        place = {
            "placement": "0" if geometry == "POINT" else "2" if style.along else "4",
            "placementFlags": "10",
        }
        SubElement(settings, "placement", place, dist="1.8", distUnits="MM", priority="5")
        SubElement(
            settings,
            "rendering",
            scaleVisibility="1",
            scaleMin="0",
            scaleMax=str(style.labelled_to),
            drawLabels="1",
        )
    return tostring(root, encoding="unicode")


def add_styles(database: sqlite3.Connection, layers: Sequence[str], catalogue: Catalogue) -> bool:
    """Give each of these layers that has no style its own. Returns whether the table is new, and so holds no user's."""
    if new := STYLES not in {name.lower() for name in geopackage.layers(database)}:
        database.execute(_TABLE)
        geopackage.list_as_attributes(database, STYLES)
    styled = {name for (name,) in database.execute(f"SELECT f_table_name FROM {STYLES}")}
    shapes = database.execute("SELECT table_name, column_name, geometry_type_name FROM gpkg_geometry_columns")
    styles = _styles(catalogue)
    database.executemany(
        f"INSERT INTO {STYLES} (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, "
        "styleSLD, useAsDefault, description) VALUES ('', '', ?, ?, ?, ?, '', 1, '')",
        [
            (name, column, _NAME, _qml(styles[name], geometry))
            for name, column, geometry in shapes.fetchall()
            if name in layers and name not in styled
        ],
    )
    return new


def style_file(path: Path, catalogue: Catalogue) -> None:
    """Style every layer of a draft that rail-det alone wrote."""
    with geopackage.editing(path) as database:
        add_styles(database, list(geopackage.layers(database)), catalogue)
