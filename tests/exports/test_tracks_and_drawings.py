import sqlite3
from contextlib import closing
from itertools import combinations
from xml.etree import ElementTree

import ezdxf
import ezdxf.bbox
import ifcopenshell
import ifcopenshell.geom
import ifcopenshell.util.element
import ifcopenshell.util.geolocation
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from pyproj import CRS

from rail_det.exports.as_built import _stationing
from rail_det.exports.export import export
from rail_det.exports.lettering import Lettering
from rail_det.formats.ifc_alignments import read_ifc_alignments
from rail_det.formats.landxml import read_landxml
from rail_det.geometry.arcs import arcs_through
from rail_det.geometry.polyline import Polyline
from tests.support import RELEASED, UTM

FEET = "+proj=utm +zone=31 +datum=WGS84 +units=ft +type=crs"


def off_the_track(xyz, rows):
    """The most that places lie beside a track's rows, and over or under them."""
    line = Polyline(rows[["x", "y"]].to_numpy())
    stations, _, apart = line.locate(xyz[:, :2])
    return apart.max(), xyz.shape[1] > 2 and np.abs(
        np.interp(stations, line.stations, rows["z"]) - xyz[:, 2]
    ).max()


@pytest.mark.parametrize(("crs", "unit"), [(UTM, 1), (FEET, 0.3048)])
@pytest.mark.parametrize(("suffix", "read"), [("xml", read_landxml), ("ifc", read_ifc_alignments)])
def test_alignments_read_back_as_the_tracks(detected, register, tmp_path, suffix, read, crs, unit):
    export(detected, tmp_path / f"a.{suffix}", crs)
    designs = read(tmp_path / f"a.{suffix}")
    assert len(designs) == 2
    for design, (_, rows) in zip(designs, register.tracks.groupby("track"), strict=True):
        xy, stations = design.course(CRS(crs))
        assert off_the_track(xy * unit, rows)[0] < 0.006 and len(design.elements) < len(rows) / 10
        assert stations[[0, -1]] == pytest.approx(
            rows["chainage"].iloc[0] + np.array([0, len(rows) - 1]), abs=0.05
        )


def test_the_alignments_have_the_tracks_heights(detected, register, tmp_path):
    rows = register.tracks.query("track == 1")
    for suffix in ("ifc", "xml"):
        export(detected, tmp_path / f"a.{suffix}")
    model = ifcopenshell.open(tmp_path / "a.ifc")
    curve = model.by_type("IfcAlignment")[0].Representation.Representations[1].Items[0]
    places = np.reshape(ifcopenshell.geom.create_shape(ifcopenshell.geom.settings(), curve).verts, (-1, 3))
    assert (
        max(off_the_track(places + ifcopenshell.util.geolocation.auto_xyz2enh(model, 0, 0, 0), rows)) < 0.007
    )
    profile = ElementTree.parse(tmp_path / "a.xml").find(".//{*}ProfAlign")
    assert np.interp(rows["chainage"], *np.loadtxt([one.text for one in profile]).T) == pytest.approx(
        rows["z"], abs=0.007
    )


def test_arcs_follow_a_loop_and_a_jump_in_chainage_is_an_equation():
    loop = 80 * np.exp(-1j * np.linspace(0, 2 * np.pi, 500))
    arcs = arcs_through(loop, 0.005)
    assert sum(arc.length for arc in arcs) == pytest.approx(160 * np.pi) and {
        round(1 / arc.curvature) for arc in arcs
    } == {-80}
    along = np.arange(10.0)
    assert _stationing(np.array([np.nan, 101, 102, 103, 504, 505, 506, 507, 508, 509]), along) == (
        100,
        [(4, 504)],
    )


def test_ifc_has_only_measured_sizes(detected, register, tmp_path, refused):
    for folder, name in ((detected, "new"), (RELEASED / "register", "old")):
        export(folder, tmp_path / f"{name}.ifc")
    new, old = (ifcopenshell.open(tmp_path / f"{name}.ifc") for name in ("new", "old"))
    assert {solid.Depth for solid in old.by_type("IfcExtrudedAreaSolid")} == {0.1}
    for element in new.by_type("IfcElement"):
        row, (solid,) = register.rows[element.Name], element.Representation.Representations[0].Items
        section = (
            (row["length"], row["width"])
            if row["class"] in ("mast", "relay_cabinet") and row["width"]
            else (0.05, 0.05)
        )
        size = (
            solid.SweptArea.XDim,
            solid.SweptArea.YDim,
            solid.Depth * solid.ExtrudedDirection.DirectionRatios[2],
        )
        assert size == pytest.approx((*section, row["height"]) if row["height_95"] else (0.3, 0.3, 0.1))
    assert "has none" in refused("export", RELEASED / "register", "--to", tmp_path / "a.xml")


def test_the_drawing_has_its_lines_and_sizes_and_no_label_on_another(detected, register, tmp_path):
    export(detected, tmp_path / "a.dxf")
    document, assets = ezdxf.readfile(tmp_path / "a.dxf"), register.assets
    space = document.modelspace()
    assert not document.audit().has_errors
    for layer, table in (("track", register.tracks), ("wire", register.wires)):
        lines = [np.array(list(one.points())) for one in space.query(f"POLYLINE[layer=='{layer}']")]
        assert (
            shapely.distance(shapely.MultiLineString(lines), shapely.points(table[["x", "y"]])).max() < 0.003
        )
    ticks = np.array(
        [one.dxf.start.lerp(one.dxf.end).xyz for one in space.query("LINE[layer=='kilometre_mark']")]
    )
    assert register.chainage(ticks[:, :2])[0] == pytest.approx(
        [float(one.dxf.text[3:]) * 1000 for one in space.query("TEXT")], abs=0.05
    )
    assert len(ticks) >= 2

    rods, masts = (
        space.query("LINE[layer=='tension_rod']"),
        assets.query("`class` == 'mast'")[["x", "y"]].to_numpy(),
    )
    assert len(rods) == (assets["class"] == "tension_rod").sum() > 0
    assert all(
        np.hypot(*(masts - rod.dxf.end.vec2).T).min() < 0.02 and rod.dxf.end.z > rod.dxf.start.z + 4
        for rod in rods
    )
    for insert, row in zip(space.query("INSERT"), assets.itertuples(), strict=True):
        if insert.dxf.name == "relay_cabinet":
            (outline,) = (one for one in insert.virtual_entities() if one.dxftype() == "LWPOLYLINE")
            assert np.hypot(*np.diff(outline.get_points("xy"), axis=0).T)[:2] == pytest.approx(
                [row.length, row.width]
            )
    labels = [*space.query("TEXT"), *(one for insert in space.query("INSERT") for one in insert.attribs)]
    boxes = [ezdxf.bbox.extents([one]) for one in labels]
    boxes = [shapely.box(*box.extmin.vec2, *box.extmax.vec2) for box in boxes]
    assert not any(one.intersects(other) for one, other in combinations(boxes, 2))


def test_labels_find_room_in_a_crowd():
    lettering, size = Lettering(np.array([shapely.LineString([(-99, 0), (99, 0)])])), np.array([4.0, 1.0])
    corners = np.array([lettering.place(np.array([0.5 * n, 2.0]), size, 1j) for n in range(40)])
    boxes = shapely.box(*corners.T, *(corners + size).T)
    assert (
        shapely.union_all(boxes).area == pytest.approx(160)
        and not ((corners[:, 1] < 0) & (corners[:, 1] > -1)).any()
    )


def test_every_layer_of_a_geopackage_has_a_style_that_names_its_own_columns(detected, tmp_path):
    export(detected, tmp_path / "a.gpkg")
    for path in (tmp_path / "a.gpkg", detected / "assets.gpkg"):
        with closing(sqlite3.connect(path)) as database:
            styles = pd.read_sql(
                "SELECT * FROM layer_styles WHERE useAsDefault", database, index_col="f_table_name"
            )
        assert sorted(styles.index) == sorted(name for name, kind in pyogrio.list_layers(path) if kind)
        style = ElementTree.fromstring(styles.loc["assets", "styleQML"])
        assert style.find("renderer-v2").get("attr") == "class" and len(style.findall(".//category")) == 4
        for name, text in styles["styleQML"].items():
            label = ElementTree.fromstring(text).find(".//text-style")
            named = [] if label is None else label.get("fieldName").split('"')[1::2]
            assert set(named) <= set(pyogrio.read_info(path, layer=name)["fields"])
