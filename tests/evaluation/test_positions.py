import json
import sys

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from rail_det.formats.references import Fields
from rail_det.formats.register import read_register
from rail_det.geometry.pairing import pair
from rail_det.report.comparison import compare
from rail_det.report.locational import locational_error
from tests.support import ROOT, UTM, command, detect_into, write_las


def test_pairing_takes_the_least_total_and_not_the_nearest_first():
    i, j = pair(np.array([[0.9, 0], [3.5, 0], [99, 0]]), np.array([[0.0, 0], [1, 0]]))
    assert dict(zip(i, j, strict=True)) == {0: 0, 1: 1}


def test_equations_2_to_5_by_hand(tmp_path):
    (tmp_path / "true.csv").write_text("id,class,x,y\n1,mast,0,0\n2,mast,50,0\n3,relay_cabinet,20,5\n")
    (tmp_path / "a.csv").write_text(
        "class,x,y\nmast,0.1,0\nmast,50,0.2\nrelay_cabinet,20.3,5.4\nmast,20,5\nmast,53.1,0\n"
    )
    (tmp_path / "b.csv").write_text("class;x;y\nmast;0,3;0\nmast;50;-0,2\n")
    command(
        sys.executable,
        ROOT / "tools/locational_error.py",
        "a.csv",
        "b.csv",
        "--reference",
        "true.csv",
        "--crs",
        "local",
        "--json",
        "out.json",
        cwd=tmp_path,
    )
    figures, root = json.loads((tmp_path / "out.json").read_text()), 0.05**0.5
    mast = [figures["mast"][key] for key in ("trueness", "precision", "rmse", "rmse_of_means")]
    assert mast == pytest.approx([0.1, np.hypot(0.05, 0.1), (root + 0.2) / 2, np.hypot(root / 2, 0.1)])
    assert figures["relay_cabinet"]["precision"] is None and figures["relay_cabinet"][
        "rmse"
    ] == pytest.approx(0.5)
    assert figures["overall"]["rmse"] == pytest.approx((root + 0.2 + 0.5) / 3)
    assert (tmp_path / "out.png").exists()


def test_a_reference_in_degrees_is_measured_in_metres(detected, assets, tmp_path):
    places = geopandas.points_from_xy(assets["x"] + 0.3, assets["y"], crs=UTM)
    geopandas.GeoDataFrame(assets[["class"]], geometry=places).to_crs("EPSG:4326").to_file(
        tmp_path / "true.geojson"
    )
    assert locational_error([detected / "assets.csv"], tmp_path / "true.geojson")["overall"][
        "trueness"
    ] == pytest.approx(0.3, abs=1e-3)


def test_each_kind_of_change(detected, register, assets, tmp_path):
    masts = assets[assets["class"] == "mast"].reset_index(drop=True)
    reference = (
        masts[["id", "class", "x", "y"]]
        .assign(id=lambda table: "0" + table.index.astype(str), **{"class": "Paal"})
        .drop(index=2)
    )
    reference.loc[0, "x"] += 0.22  # within both sides' accuracy
    reference.loc[1, "x"] += 0.8
    route = register.routes[0]
    on_track = route[np.abs(route[:, 2] - masts["chainage"][3] - 20).argmin(), :2]  # in mid-span
    more = pd.DataFrame(
        {
            "id": ["gone", "far", "sign"],
            "class": ["Paal", "Paal", "Bord"],
            "x": on_track[0] + [0, 300, 1],
            "y": on_track[1],
        }
    )
    pd.concat([reference, more]).rename(columns={"class": "soort"}).to_csv(
        tmp_path / "owner.csv", index=False
    )
    command(
        "rail-det",
        "compare",
        detected,
        "--reference",
        tmp_path / "owner.csv",
        "--crs",
        UTM,
        "--class-field",
        "soort",
        "--classes",
        "Paal=mast",
        "--out",
        tmp_path,
    )
    table = pd.read_csv(tmp_path / "changes.csv", dtype=str, keep_default_na=False)
    status = {row.reference_id or row.id: row.status for row in table.itertuples()}
    assert {key: value for key, value in status.items() if value != "matched"} == {
        "01": "moved",
        masts["id"][2]: "new",
        "gone": "missing",
        "far": "not_observed",
    }
    assert len(table) == len(masts) + 2


def test_an_asset_behind_a_barrier_is_not_observed(tmp_path):
    rng = np.random.default_rng(0)
    ground, wall = (
        rng.uniform([0, -15, 0], [100, 6, 0.02], (60_000, 3)),
        rng.uniform([0, 6, 0], [100, 6.02, 3], (20_000, 3)),
    )
    write_las(tmp_path / "a.laz", np.vstack([ground, wall]), None)
    (tmp_path / "log.csv").write_text("x,y\n0,0\n100,0\n")
    (tmp_path / "owner.csv").write_text(
        "id,class,x,y\nbehind,relay_cabinet,50,7\nbefore,relay_cabinet,60.8,5\n"
    )
    detect_into(tmp_path, tmp_path / "a.laz", "--trajectory", tmp_path / "log.csv", "--crs", "local")
    assert compare(tmp_path, tmp_path / "owner.csv", tmp_path)["status"].tolist() == [
        "not_observed",
        "missing",
    ]


def test_a_layer_of_footprints(detected, tmp_path):
    assets = read_register(detected).assets
    squares = geopandas.GeoDataFrame(
        {"puic": assets["id"]}, geometry=shapely.buffer(shapely.points(assets[["x", "y"]]), 0.5), crs=UTM
    )
    squares[assets["class"] == "mast"].to_file(tmp_path / "masts.shp")
    table = compare(detected, tmp_path / "masts.shp", tmp_path, fields=Fields(only_class="mast"))
    assert table["id"].tolist() == table["reference_id"].tolist() and set(table["class"]) == {"mast"}


def test_a_reference_whose_frame_is_in_doubt_is_refused(detected, assets, tmp_path, refused):
    assets.to_csv(tmp_path / "owner.csv", index=False)
    options = ["compare", detected, "--reference", tmp_path / "owner.csv", "--out", tmp_path]
    assert "--crs" in refused(*options)
    assert "--source-crs" in refused(*options, "--crs", "EPSG:25831")
    assert set(compare(detected, tmp_path / "owner.csv", tmp_path, "EPSG:25831", "EPSG:25831")["status"]) == {
        "matched"
    }
    assets.assign(x=assets["y"], y=assets["x"]).to_csv(tmp_path / "owner.csv", index=False)
    assert "swapped" in refused(*options, "--crs", UTM)


def test_other_classes_are_left_out_but_a_misspelt_one_is_not(detected, assets, tmp_path, refused):
    path = tmp_path / "owner.csv"
    assets[:3].assign(**{"class": [assets["class"][0].upper(), "lamp post", "hut"]}).to_csv(path, index=False)
    assert (compare(detected, path, tmp_path, UTM)["status"] == "matched").sum() == 1
    assets[:2].assign(**{"class": ["mast", "singal"]}).to_csv(path, index=False)
    assert "'singal'" in refused("compare", detected, "--reference", path, "--crs", UTM, "--out", tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_reference_as_excel_saves_it(detected, assets, tmp_path, encoding):
    table = assets[["id", "class", "x", "y"]].assign(id="Süd-" + assets["id"]).replace({"mast": "Mât"})
    table.loc[len(table)] = "Total", "", table["x"].sum(), table["y"].sum()
    table.to_csv(tmp_path / "owner.csv", sep=";", decimal=",", index=False, encoding=encoding)
    found = compare(detected, tmp_path / "owner.csv", tmp_path, UTM, fields=Fields(classes={"Mât": "mast"}))
    assert found["reference_id"].tolist() == ("Süd-" + assets["id"][assets["class"] == "mast"]).tolist()


def test_an_id_twice_and_classes_that_are_not_mapped_are_said(detected, assets, tmp_path):
    masts = assets[assets["class"] == "mast"].reset_index(drop=True)
    masts.loc[1, "id"], masts.loc[2, "class"] = masts["id"][0], "Portaal"
    masts.to_csv(tmp_path / "owner.csv", index=False)
    output = command(
        "rail-det",
        "compare",
        detected,
        "--reference",
        tmp_path / "owner.csv",
        "--crs",
        UTM,
        "--out",
        tmp_path,
    )
    page, notes = (
        (tmp_path / "changes.html").read_text(),
        pd.read_csv(tmp_path / "changes.csv")["note"].dropna(),
    )
    assert all(f"more than once: {masts['id'][0]}" in text and "Portaal" in text for text in (output, page))
    assert notes.tolist() == ["the reference has this id twice"] * 2 + [
        "the reference has a 'Portaal' here, which was left out"
    ]
