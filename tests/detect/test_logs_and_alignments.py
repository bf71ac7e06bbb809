"""What a log or an alignment does to a register."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from rail_det.cli import main
from rail_det.exports.export import export
from rail_det.report.comparison import compare
from tests.detect.small import ROUTE, found_in, plain_log, record_in
from tests.support import RELEASED, SMALL, UTM, assert_same_assets, command, detect_into, table_in


def test_a_log_that_grazes_a_scan_is_refused_only_if_no_rails_show(survey, cloud, assets, tmp_path, refused):
    log = plain_log(tmp_path, ROUTE + np.array([24, -8]))
    assert_same_assets(detect_into(tmp_path / "out", survey.scan, *log), assets, 0.02)
    cloud[np.arange(0, len(cloud.x), 200)].write(tmp_path / "sparse.laz")
    assert "grazes the edge" in refused("detect", tmp_path / "sparse.laz", *log, "--out", tmp_path)


def test_beyond_the_alignment_chainage_is_empty(clean, tmp_path, capsys):
    line = geopandas.GeoSeries([shapely.LineString(ROUTE[:13])], crs=UTM)
    line.to_file(tmp_path / "half.gpkg")
    assert (
        main(["detect", *map(str, SMALL), "--alignment", str(tmp_path / "half.gpkg"), "--out", str(tmp_path)])
        == 0
    )
    found = table_in(tmp_path).reindex(clean.index)
    assert "5 assets have no chainage" in capsys.readouterr().err
    assert (
        found["offset"].isna().tolist()
        == found["chainage"].isna().tolist()
        == (clean["chainage"] > 120).tolist()
    )
    assert (
        export(tmp_path, tmp_path / "a.ifc")["assets"] == 13
        and "NaN" not in (tmp_path / "report.html").read_text()
    )
    assert set(
        compare(tmp_path, RELEASED / "register", tmp_path / "changes").query("`class` == 'mast'")["status"]
    ) == {"matched"}


@pytest.mark.parametrize("name", ["stop.gpx", "stop.geojson"])
def test_a_recorded_line_with_a_stop_is_as_long_as_the_line(clean, tmp_path, name):
    log = pd.read_csv(SMALL[2])[["longitude", "latitude"]].to_numpy()
    rows = np.vstack([log[:25], log[25] + np.random.default_rng(0).normal(0, 8e-6, (300, 2)), log[25:]])
    clock = pd.date_range("2026-05-01", periods=len(rows), freq="200ms")
    points = "".join(
        f'<trkpt lat="{y}" lon="{x}"><time>{time.isoformat()}Z</time></trkpt>'
        for (x, y), time in zip(rows, clock, strict=True)
    )
    gpx = f'<gpx version="1.1" creator="a" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    (tmp_path / name).write_text(gpx if name == "stop.gpx" else shapely.to_geojson(shapely.LineString(rows)))
    assert_same_assets(found_in(tmp_path, SMALL[0], "--trajectory", tmp_path / name), clean, 0.015)
    assert record_in(tmp_path)["route_m"] == pytest.approx(240, abs=2)


def test_the_radius_follows_the_logs_own_deviations(tmp_path):
    sigma = np.where(np.arange(len(ROUTE)) < 12, 0.5, 20.0)
    log = plain_log(tmp_path, ROUTE, **{"EAST SD (cm)": sigma, "NORTH SD (cm)": sigma})
    assert "the log's own standard deviations" in command(
        "rail-det", "detect", SMALL[0], *log, "--out", tmp_path
    )
    masts = table_in(tmp_path).query("`class` == 'mast'")
    assert masts["radius_95"][masts["chainage"] < 100].max() < 0.05
    assert masts["radius_95"][masts["chainage"] > 140].tolist() == pytest.approx([0.49] * 4, abs=0.01)
    assert "own standard deviations" in (tmp_path / "report.html").read_text()
    assert found_in(tmp_path, SMALL[0], *log, "--pose-accuracy", 0.015)["radius_95"].median() < 0.06
    assert "default pose accuracy" in command("rail-det", "detect", *SMALL, "--out", tmp_path)
