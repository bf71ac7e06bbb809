import json
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pytest
from pyproj import CRS

from rail_det.formats.references import Fields
from rail_det.formats.register import read_register
from rail_det.register.bringing import Asked
from rail_det.register.control import Held, check
from rail_det.report.control import control
from tests.support import UTM, table_in


@pytest.fixture
def points(first_run):
    return table_in(first_run).reset_index()[["id", "class", "x", "y", "z"]]


def checked(folder, points, out, crs=UTM, **options):
    points.to_csv(out / "points.csv", index=False)
    return control(folder, out / "points.csv", out, crs, **options)


def test_the_figures_by_hand(first_run, points, tmp_path):
    points = points[:5].assign(x=points["x"][:5] - [0.04, 0.02, 0.04, 0.02, 0], y=points["y"][:5] + 0.01)
    points["z"] -= [0.02, 0.02, 0.02, np.nan, 0]
    points.loc[4, "x"] += 7
    found = checked(first_run, points.rename(columns={"z": "Height"}), tmp_path)
    assert found["shift"] == pytest.approx([0.03, -0.01, 0.02]) and found["points"] == 4
    assert [found[name] for name in ("rmse_xy", "rmse_z", "rmse_xy_without_shift")] == pytest.approx(
        [0.0011**0.5, 0.02, 0.01], abs=1e-4
    )
    assert [one["dz"] for one in found["residuals"]] == [0.02, 0.02, 0.02, None] and found["z_95"]["of"] == 3
    assert [one["id"] for one in found["not_found"]] == [points["id"][4]]
    assert found.items() <= json.loads((tmp_path / "control.json").read_text()).items()
    assert (
        len(geopandas.read_file(tmp_path / "control.gpkg", layer="control"))
        == len(pd.read_csv(tmp_path / "control.csv"))
        == 4
    )


def test_a_blunder_counts_in_the_rmse_but_not_in_the_shift_and_heights_may_be_absent(
    first_run, points, tmp_path
):
    points.loc[0, "x"] += 1.3
    found = checked(first_run, points.drop(columns="z").assign(y=points["y"] - 0.01), tmp_path)
    assert (
        found["shift"] == [pytest.approx(0, abs=1e-4), pytest.approx(0.01), None] and found["rmse_z"] is None
    )
    assert found["rmse_xy"] == pytest.approx(1.3 / 13**0.5, abs=0.001)
    assert found["radius_95"] == {"within": 12, "of": 13, "held": True} and found["z_95"]["held"] is None


def test_the_radii_fail_under_a_shift_unless_the_points_are_as_poor(first_run, points, tmp_path):
    points["x"] += 0.3
    assert not checked(first_run, points, tmp_path)["radius_95"]["held"]
    assert checked(first_run, points, tmp_path, reference_accuracy=0.3)["radius_95"]["held"]


@pytest.mark.parametrize(
    ("beyond", "count", "held"), [(0, 1, True), (9, 100, True), (10, 100, False), (3, 10, False)]
)
def test_a_bound_holds_unless_chance_cannot_explain_the_misses(beyond, count, held):
    assert Held.counted(pd.Series(np.arange(count) >= beyond, dtype="boolean")).held is held


def test_heights_follow_the_crs_where_both_name_one(first_run, points, tmp_path):
    register, path = read_register(first_run), tmp_path / "points.csv"
    register = replace(
        register,
        record=register.record | {"frame": register.record["frame"] | {"crs": CRS(f"{UTM}+5703").to_wkt()}},
    )
    points.assign(z=points["z"] * 3937 / 1200).to_csv(path, index=False)
    assert check(register, Asked(path, f"{UTM}+6360", None, Fields(), None)).figures.rmse_z < 0.001
    other = check(register, Asked(path, f"{UTM}+5709", None, Fields(), None))
    assert other.figures.rmse_z is None and "Heights were not compared" in other.provenance.remarks[0]


def test_bad_points_are_refused_and_never_overwritten(first_run, points, tmp_path, refused):
    points.assign(x=points["x"] + 500).to_csv(tmp_path / "control.csv", index=False)
    options = "control", first_run, "--points", tmp_path / "control.csv", "--out"
    assert "would be overwritten" in refused(*options, tmp_path, "--crs", UTM)
    assert "No point of" in refused(*options, tmp_path / "out", "--crs", UTM)
    assert "--source-crs" in refused(*options, tmp_path / "out", "--crs", "EPSG:25831")
    assert not (tmp_path / "out").exists()
