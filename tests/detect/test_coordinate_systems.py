"""Ordinary coordinate systems give the clean register, or a message that names the cause."""

import geopandas
import ifcopenshell
import laspy
import numpy as np
import pandas as pd
import pytest
import shapely
from laspy.vlrs.known import WktCoordinateSystemVlr
from pyproj import CRS, Transformer

from rail_det.exports.export import export
from rail_det.geometry.pairing import pair
from rail_det.report.comparison import compare
from tests.detect.small import LOG, ROUTE, US_FOOT, XYZ, found_in, plain_log, record_in
from tests.support import UTM, assert_same_assets, write_las


def with_keys(path, keys):
    las = laspy.read(path)
    rows = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, record_data=np.array(rows, "<u2").tobytes()))
    las.write(path)
    return path


@pytest.mark.parametrize(
    ("point_format", "heights", "options"),
    [(1, {4096: 5703}, []), (4, {4096: 5703}, ["--crs", f"{UTM}+6360"]), (5, {}, [])],
)
def test_geotiff_keys_give_the_unit_of_heights(clean, tmp_path, point_format, heights, options):
    scan = write_las(tmp_path / "a.las", XYZ / [1, 1, US_FOOT], None, "1.3", point_format)
    found = found_in(tmp_path, with_keys(scan, {1024: 1, 3072: 32631, **heights, 4099: 9003}), *LOG, *options)
    assert_same_assets(found.assign(z=found["z"] * US_FOOT), clean, 0.015)
    assert ("NAVD88 height (ftUS)" in record_in(tmp_path)["crs"]) == bool(heights)


@pytest.mark.parametrize(
    ("crs", "scale", "cause"),
    [(UTM, 1 / US_FOOT, "probably in feet"), (f"{UTM}+6360", 1, "probably in metres")],
)
def test_heights_in_another_unit_than_stated_are_refused(survey, cloud, tmp_path, refused, crs, scale, cause):
    scan = write_las(tmp_path / "a.laz", cloud.xyz * [1, 1, scale], crs)
    assert cause in refused("detect", scan, "--trajectory", survey.trajectory, "--out", tmp_path)


def test_a_files_own_shift_to_wgs_84_is_used(clean, tmp_path):
    crs = CRS(
        "+proj=tmerc +lon_0=6 +x_0=2500000 +ellps=bessel +towgs84=598.1,73.7,418.2,0.202,0.045,-2.455,6.7"
    )
    there = Transformer.from_crs(UTM, crs, always_xy=True)
    las = laspy.read(
        write_las(tmp_path / "a.laz", np.column_stack([*there.transform(*XYZ[:, :2].T), XYZ[:, 2]]), None)
    )
    las.vlrs.append(WktCoordinateSystemVlr(crs.to_wkt("WKT1_GDAL")))
    las.write(tmp_path / "a.laz")
    assert found_in(tmp_path, tmp_path / "a.laz", *LOG)["chainage"].tolist() == pytest.approx(
        clean["chainage"].tolist(), abs=0.3
    )
    assert export(tmp_path / "out", tmp_path / "a.geojson")["accuracy_m"] == 3
    back = geopandas.read_file(tmp_path / "a.geojson").to_crs(UTM)
    paired = pair(shapely.get_coordinates(back.geometry), clean[["x", "y"]].to_numpy(), 0.2)[0]
    assert len(paired) == len(back) == len(clean)


@pytest.mark.parametrize(
    ("target", "place"),
    [("EPSG:25831", (5.0, 52.0)), ("EPSG:7855", (145.0, -37.0)), ("EPSG:6340", (-118.0, 34.0))],
)
@pytest.mark.parametrize("told_by", ["times", "option", "crs", "export"])
def test_a_survey_in_itrf_is_exported_at_its_epoch(tmp_path, refused, target, place, told_by):
    def in_degrees(xy):
        local = CRS(f"+proj=tmerc +lon_0={place[0]} +lat_0={place[1]} +ellps=GRS80")
        return np.column_stack(
            Transformer.from_crs(local, local.geodetic_crs, always_xy=True).transform(*(xy - ROUTE[0]).T)
        )

    times = np.full(len(XYZ), 451_260_818.0 if told_by == "times" else 1000.0)  # 1 January 2026
    scan = write_las(
        tmp_path / "a.laz",
        np.column_stack([in_degrees(XYZ[:, :2]), XYZ[:, 2]]),
        "EPSG:9000",
        scale=1e-9,
        gps_time=times,
    )
    options = {"option": ["--epoch", 2026], "crs": ["--crs", "EPSG:9000@2026.0"]}.get(told_by, [])
    found = found_in(tmp_path, scan, *plain_log(tmp_path, in_degrees(ROUTE)), *options)
    if told_by == "export":
        assert "epoch" in refused("export", tmp_path / "out", "--to", tmp_path / "a.csv", "--crs", target)
    stated = "EPSG:9000@2026.0" if told_by == "export" else None
    assert export(tmp_path / "out", tmp_path / "a.csv", target, stated)["epoch"] == pytest.approx(
        2026, abs=0.01
    )
    route = Transformer.from_crs("EPSG:9000", target, always_xy=True)
    expected, timeless = (
        np.column_stack(route.transform(found["x"], found["y"], 0 * found["z"], *year)[:2])
        for year in ([np.full(13, 2026)], [])
    )
    assert (
        np.abs(pd.read_csv(tmp_path / "a.csv")[["x", "y"]].to_numpy() - expected).max()
        < 0.01
        < np.abs(expected - timeless).max() / 10
    )
    changes = compare(tmp_path / "out", tmp_path / "a.csv", tmp_path / "changes", target, stated)
    assert changes["distance"].max() < 0.01


@pytest.mark.parametrize("crs", ["EPSG:5513", "EPSG:2065"])
def test_left_handed_axes_keep_left_on_the_left(clean, tmp_path, crs):
    def krovak(xy):
        east, north = (xy - ROUTE[0] + [-740_000, -1_040_000]).T
        return np.column_stack([-north, -east])

    scan = write_las(tmp_path / "a.laz", np.column_stack([krovak(XYZ[:, :2]), XYZ[:, 2]]), crs)
    found = found_in(tmp_path, scan, *plain_log(tmp_path, krovak(ROUTE)))
    i, j = pair(found[["x", "y"]].to_numpy(), krovak(clean[["x", "y"]].to_numpy()), 0.2)
    assert (
        found["offset"].iloc[i].tolist() == pytest.approx(clean["offset"].iloc[j].tolist(), abs=0.2)
        and len(i) == 13
    )
    rod = found["class"] == "tension_rod"
    export(tmp_path / "out", tmp_path / "east_north.csv", "EPSG:5514" if crs == "EPSG:5513" else "EPSG:5221")
    assert [
        found["heading"][rod].item(),
        pd.read_csv(tmp_path / "east_north.csv")["heading"][rod.to_numpy()].item(),
    ] == pytest.approx([19.2] * 2, abs=1)
    export(tmp_path / "out", tmp_path / "a.ifc")
    placed = next(
        one
        for one in ifcopenshell.open(tmp_path / "a.ifc").by_type("IfcMember")
        if one.Name == found.index[rod][0]
    )
    along = np.diff(krovak(ROUTE[[0, 1]]), axis=0)[0] / 10
    assert (
        abs(np.dot(placed.ObjectPlacement.RelativePlacement.RefDirection.DirectionRatios[:2], along)) > 0.98
    )
