import json
import shutil

import geopandas
import ifcopenshell
import ifcopenshell.geom
import ifcopenshell.util.geolocation
import ifcopenshell.util.placement
import ifcopenshell.validate
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS, Transformer

from rail_det.exports.export import export
from rail_det.formats.reprojection import reprojection
from tests.support import UTM, command

FEET = "+proj=utm +zone=31 +datum=WGS84 +units=ft +type=crs"


def expected(assets, crs):
    unit = 0.3048 if crs == FEET else 1
    return np.column_stack(
        [
            *Transformer.from_crs(UTM, crs, always_xy=True).transform(assets["x"], assets["y"]),
            assets["z"] / unit,
        ]
    )


@pytest.mark.parametrize("crs", [UTM, "EPSG:32632", FEET])
def test_geopackage_csv_and_dxf(detected, assets, tmp_path, crs):
    for suffix in ("gpkg", "csv", "dxf"):
        export(detected, tmp_path / f"a.{suffix}", crs)
    layer = geopandas.read_file(tmp_path / "a.gpkg", layer="assets")
    assert layer.crs == CRS(crs)
    assert (
        np.abs(shapely.get_coordinates(layer.geometry, include_z=True) - expected(assets, crs)).max() < 1e-3
    )
    assert (
        np.abs(pd.read_csv(tmp_path / "a.csv")[["x", "y", "z"]].to_numpy() - expected(assets, crs)).max()
        < 1e-3
    )
    command(
        "ogr2ogr",
        "--config",
        "DXF_INLINE_BLOCKS",
        "FALSE",
        tmp_path / "dxf.gpkg",
        tmp_path / "a.dxf",
        "entities",
    )
    blocks = geopandas.read_file(tmp_path / "dxf.gpkg").dropna(subset="BlockName")
    assert blocks["Layer"].tolist() == assets["class"].tolist()
    assert (
        np.abs(shapely.get_coordinates(blocks.geometry, include_z=True) - expected(assets, crs)).max() < 1e-3
    )


def test_geojson_is_rfc_7946(detected, assets, tmp_path, refused):
    export(detected, tmp_path / "a.geojson")
    assert "crs" not in json.loads((tmp_path / "a.geojson").read_text())
    layer = geopandas.read_file(tmp_path / "a.geojson").to_crs(UTM)
    assert not layer.has_z.any() and layer["source_z"].tolist() == assets["z"].tolist()
    assert np.abs(shapely.get_coordinates(layer.geometry) - assets[["x", "y"]].to_numpy()).max() < 1e-3
    assert "always in WGS 84" in refused(
        "export", detected, "--to", tmp_path / "b.geojson", "--crs", "EPSG:28992"
    )


def test_geojson_from_another_datum_owns_up_to_the_shift(detected, tmp_path):
    assert export(detected, tmp_path / "a.geojson", source_crs="EPSG:25831")["accuracy_m"] >= 1
    assert geopandas.read_file(tmp_path / "a.geojson")["radius_95"].min() >= 1


@pytest.mark.parametrize("crs", [UTM, FEET])
def test_ifc_validates_and_is_georeferenced(detected, assets, tmp_path, crs):
    export(detected, tmp_path / "a.ifc", crs)
    model, log = ifcopenshell.open(tmp_path / "a.ifc"), ifcopenshell.validate.json_logger()
    ifcopenshell.validate.validate(model, log, express_rules=True)
    assert log.statements == [] and model.schema == "IFC4X3"
    elements = {element.Name: element for element in model.by_type("IfcElement")}
    places = [
        ifcopenshell.util.placement.get_local_placement(elements[name].ObjectPlacement)[:3, 3]
        for name in assets["id"]
    ]
    assert (
        np.abs(
            [ifcopenshell.util.geolocation.auto_xyz2enh(model, *place) for place in places]
            - expected(assets, crs)
        ).max()
        < 1e-3
    )
    assert {(one.is_a(), one.PredefinedType) for one in elements.values()} == {
        ("IfcMember", "POST"), ("IfcMember", "STAY_CABLE"), ("IfcSignal", "VISUAL"), ("IfcFurniture", "TECHNICALCABINET")
    }  # fmt: skip
    assert (
        len(
            ifcopenshell.geom.create_shape(
                ifcopenshell.geom.settings(), elements[assets["id"][0]]
            ).geometry.verts
        )
        == 24
    )


@pytest.mark.parametrize(
    ("options", "needs"),
    [
        (["--crs", "EPSG:28992"], "--source-crs"),
        (["--crs", "EPSG:7415"], "--source-crs"),
        (["--crs", "EPSG:32631+5709"], "what its heights are"),
        (["--crs", "EPSG:28992", "--source-crs", "EPSG:25831"], "nl_nsgi_rdtrans2018.tif"),
        (["--crs", "EPSG:7415", "--source-crs", "EPSG:25831"], "nl_nsgi_nlgeo2018.tif"),
        (["--crs", "EPSG:4326"], "degrees"),
    ],
)
def test_what_cannot_be_done_accurately_is_not_done(detected, tmp_path, refused, options, needs):
    assert needs in refused("export", detected, "--to", tmp_path / "a.dxf", *options)
    assert not list(tmp_path.iterdir())


def test_heights_are_converted_or_said_not_to_be():
    place, source = np.array([[500_000.0, 4_900_000, 100]]), CRS("EPSG:26910+5703")
    converted, kept = (
        reprojection(source, CRS(target), place[:, :2], 0.05) for target in ("EPSG:26910+6360", "EPSG:26911")
    )
    assert converted(place)[0, 2] == pytest.approx(328.0833, abs=1e-3) and converted.heights.startswith(
        "converted"
    )
    assert (
        kept(place)[0, 2] == 100
        and kept.heights == "not converted: NAVD88 height"
        and kept.target.is_compound
    )


def test_an_export_overwrites_neither_register_nor_scan(detected, survey, tmp_path, refused):
    assert "part of a register" in refused("export", detected, "--to", detected / "assets.gpkg")
    assert "the scan itself" in refused("export", detected, "--to", survey.scan)
    shutil.copy(detected / "assets.gpkg", tmp_path)
    assert "--scan" in refused("export", tmp_path, "--to", tmp_path / "a.laz")


def test_an_ifc_mast_has_its_measured_height_and_lean(detected, assets, tmp_path):
    export(detected, tmp_path / "a.ifc")
    model, mast = (
        ifcopenshell.open(tmp_path / "a.ifc"),
        assets.loc[assets.dropna(subset="height")["lean"].idxmax()],
    )
    (element,) = (one for one in model.by_type("IfcMember") if one.Name == mast["id"])
    solid = element.Representation.Representations[0].Items[0]
    turn = ifcopenshell.util.placement.get_local_placement(element.ObjectPlacement)[:3, :3]
    bearing, aside = np.radians(mast["lean_bearing"]), mast["height"] * mast["lean"] / 1000
    top = [aside * np.sin(bearing), aside * np.cos(bearing), mast["height"]]
    assert aside > 0.05 and turn @ solid.ExtrudedDirection.DirectionRatios * solid.Depth == pytest.approx(
        top, abs=0.002
    )
