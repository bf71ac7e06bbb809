import json
import shutil
import sqlite3
import sys

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from pyproj import Transformer

from rail_det.errors import RailDetError
from rail_det.evaluation.truth import figures, outcomes
from rail_det.formats.register import read_register
from rail_det.geometry.polyline import Polyline
from tests.support import UTM, assert_same_assets, command, detect_into, write_las


def course(survey):
    log = pd.read_csv(survey.trajectory)
    return Polyline(
        np.column_stack(
            Transformer.from_crs("EPSG:4258", UTM, always_xy=True).transform(
                log["longitude"], log["latitude"]
            )
        )
    )


def test_the_register_is_the_truth(assets, survey):
    truth = pd.read_csv(survey.truth)
    rows = outcomes(assets, truth)
    assert set(rows["outcome"]) == {"hit"} and rows["class"].nunique() == 4
    masts = figures(rows[rows["class"] == "mast"])
    assert masts["RMSE cm"] < 4 and masts["height RMSE cm"] < 10 and masts["median radius cm"] < 8
    both = assets.merge(truth, how="cross", suffixes=("", "_true")).query(
        "abs(x - x_true) + abs(y - y_true) < 0.3"
    )
    assert (
        (both["chainage"] - both["chainage_true"]).abs().max()
        < 0.3
        > (both["offset"] - both["offset_true"]).abs().max()
    )


def test_the_files_agree(detected, assets):
    assert {"assets", "footprints", "corridor", "doubtful"} <= set(
        pyogrio.list_layers(detected / "assets.gpkg")[:, 0]
    )
    layer = geopandas.read_file(detected / "assets.gpkg", layer="assets")
    assert (
        layer.crs.to_epsg() == 32631
        and layer["id"].tolist() == assets["id"].tolist()
        and assets["id"].is_unique
    )
    assert shapely.get_coordinates(layer.geometry, include_z=True) == pytest.approx(
        assets[["x", "y", "z"]].to_numpy(), abs=1e-6
    )
    assert sorted(path.name for path in detected.iterdir()) == [
        "assets.csv",
        "assets.gpkg",
        "exceedances.csv",
        "report.html",
        "run.json",
        "tracks.csv",
        "wires.csv",
    ]
    assert (
        str(detected.parent).encode()
        not in (detected / "report.html").read_bytes() + (detected / "assets.gpkg").read_bytes()
    )


def test_detect_does_not_import_torch(survey, tmp_path):
    script = "import sys; sys.modules['torch'] = sys.modules['mmengine'] = None; from rail_det.cli import main; sys.exit(main())"
    (tmp_path / "blocked.py").write_text(f"if __name__ == '__main__':\n    {script}")
    assert "masts" in command(
        sys.executable,
        tmp_path / "blocked.py",
        "detect",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--out",
        tmp_path,
    )


@pytest.mark.parametrize("nudge", [-0.9, 0, 0.05])
def test_a_mast_on_a_piece_boundary_is_listed_once(survey, assets, tmp_path, nudge):
    line, mast = course(survey), assets.query("`class` == 'mast' and chainage > 70").iloc[0]
    start = mast["chainage"] - 60.8 + nudge
    pd.DataFrame(line.between(start, line.end), columns=["x", "y"]).to_csv(tmp_path / "log.csv", index=False)
    found = detect_into(tmp_path, survey.scan, "--trajectory", tmp_path / "log.csv")
    assert (np.hypot(found["x"] - mast["x"], found["y"] - mast["y"]) < 1.5).sum() == 1


def test_four_runs_give_one_register_better_than_a_single_run(four_runs, tmp_path):
    import laspy

    las, truth, errors = laspy.read(four_runs.scan), pd.read_csv(four_runs.truth), {}
    for run in (1, 2, 3, 4):  # in files of their own, and without the attribute
        write_las(
            tmp_path / "runs" / f"{run}.laz", las.xyz[las.run == run], gps_time=las.gps_time[las.run == run]
        )
    for name, scan in {
        "one": tmp_path / "runs/1.laz",
        "files": tmp_path / "runs",
        "merged": four_runs.scan,
    }.items():
        found = detect_into(tmp_path / name, scan, "--trajectory", four_runs.trajectory)
        masts = outcomes(found, truth).query("`class` == 'mast'")
        assert set(masts["outcome"]) == {"hit"}
        assert found["runs"].median() == (1 if name == "one" else 4)
        errors[name] = figures(masts)["RMSE cm"]
    assert errors["files"] == pytest.approx(errors["merged"], abs=0.1)
    assert errors["merged"] < min(errors["one"], 2.5)


def test_a_stretch_without_points_is_shown_as_not_covered(survey, cloud, tmp_path):
    station = course(survey).locate(cloud.xyz[::20, :2])[0].repeat(20)[: len(cloud.xyz)]
    exact = (cloud.xyz[:, :2] - course(survey).at(170)) @ course(survey).direction(170)
    write_las(tmp_path / "a.laz", cloud.xyz[(np.abs(exact) > 30) | (np.abs(station - 170) > 100)])
    detect_into(tmp_path, tmp_path / "a.laz", "--trajectory", survey.trajectory)
    register = read_register(tmp_path)
    assert register.gaps[["start", "end"]].to_numpy() == pytest.approx(np.array([[140, 200]]), abs=4)
    assert not shapely.intersects(register.corridor, shapely.Point(course(survey).at(170))).any()
    assert "Not covered: chainage 1" in (tmp_path / "report.html").read_text()


def test_chainage_follows_the_alignment_in_its_own_crs(survey, assets, tmp_path):
    line = Polyline(pd.read_csv(survey.tracks).query("track == 1")[["x", "y"]].to_numpy())
    drawn = geopandas.GeoSeries(
        [shapely.LineString(line.between(-100, line.end + 100)[::-1])], crs=UTM
    ).to_crs("EPSG:28992")
    drawn.to_file(tmp_path / "alignment.gpkg")
    found = detect_into(
        tmp_path,
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--alignment",
        tmp_path / "alignment.gpkg",
        "--start-chainage",
        12_000,
    )
    feet = geopandas.GeoSeries.from_xy(found["x"], found["y"], crs=UTM).to_crs("EPSG:28992")
    assert found["chainage"].to_numpy() == pytest.approx(12_000 + drawn[0].project(feet.to_numpy()), abs=0.01)
    assert found.set_index("id")["offset"][assets["id"]].to_numpy() == pytest.approx(
        -assets["offset"], abs=0.1
    )
    assert_same_assets(found, assets, 0)


def test_bare_ground_gives_an_empty_register(tmp_path):
    write_las(
        tmp_path / "a.laz", np.random.default_rng(0).uniform([0, -15, 0], [100, 15, 0.02], (30_000, 3)), None
    )
    (tmp_path / "log.csv").write_text("x,y\n0,0\n100,0\n")
    assert detect_into(
        tmp_path, tmp_path / "a.laz", "--trajectory", tmp_path / "log.csv", "--crs", "local"
    ).empty
    for suffix in ("gpkg", "geojson", "csv", "dxf", "ifc", "laz"):
        output = command(
            "rail-det", "export", tmp_path, "--to", tmp_path / f"none.{suffix}", fails=suffix == "geojson"
        )
        assert ("--source-crs" if suffix == "geojson" else "0 assets") in output


def test_a_register_of_a_later_format_is_refused(detected, tmp_path):
    shutil.copy(detected / "assets.gpkg", tmp_path)
    with sqlite3.connect(tmp_path / "assets.gpkg") as database:
        database.execute("update rail_det set value = replace(value, '2', '3') where key = 'format'")
    with pytest.raises(RailDetError, match="version 3"):
        read_register(tmp_path)
    assert json.loads((detected / "run.json").read_text())["version"] == 2
