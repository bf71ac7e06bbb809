"""Ordinary files give the clean register, or a message that names the cause."""

import json
import struct

import geopandas
import ifcopenshell
import laspy
import numpy as np
import pandas as pd
import pytest
import shapely
from laspy.vlrs.known import WktCoordinateSystemVlr
from pye57 import libe57
from pyproj import CRS, Transformer

from rail_det.cli import main
from rail_det.exports.export import export
from rail_det.formats.las_crs import crs_text
from rail_det.formats.register import read_register
from rail_det.geometry.pairing import pair
from rail_det.report.comparison import compare
from tests.processes import rail_det
from tests.support import RELEASED, SMALL, UTM, assert_same_assets, command, detect_into, table_in, write_las

XYZ, CLEAN, LOG = laspy.read(SMALL[0]).xyz, table_in(RELEASED / "register"), SMALL[1:]
ROUTE = read_register(RELEASED / "register").routes[0][:, :2]
US_FOOT = 1200 / 3937


def found_in(folder, scan, *options):
    rail_det("detect", scan, *options, "--out", folder / "out")
    return table_in(folder / "out")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return found_in(tmp_path_factory.mktemp("clean"), *SMALL)


def record_in(folder):
    return json.loads((folder / "out/run.json").read_text())


def plain_log(folder, xy, **more):
    pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **more}).to_csv(folder / "log.csv", index=False)
    return "--trajectory", folder / "log.csv"


def with_keys(path, keys):
    las = laspy.read(path)
    rows = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, record_data=np.array(rows, "<u2").tobytes()))
    las.write(path)
    return path


@pytest.mark.parametrize(
    ("form", "flag"),
    [
        (("1.4", 6), {"withheld": 1}),
        (("1.2", 1), {"withheld": 1}),
        (("1.4", 6), {"classification": 18}),
        (("1.2", 0), {"classification": 7}),
    ],
)
def test_withheld_points_and_noise_are_ignored(clean, tmp_path, form, flag):
    mast = CLEAN.query("`class` == 'mast'").iloc[3][["x", "y", "z"]].to_numpy(float)
    own = XYZ[np.hypot(*(XYZ[:, :2] - mast[:2]).T) < 3]
    junk = np.vstack([own + np.array([-6, -18, 0]), mast - np.linspace([0, 0, 0.4], [0, 0, 1.6], 8)])
    flags = {name: np.repeat([0, value], [len(XYZ), len(junk)]).astype("u1") for name, value in flag.items()}
    scan = write_las(tmp_path / "a.laz", np.vstack([XYZ, junk]), UTM, *form, **flags)
    assert_same_assets(found_in(tmp_path, scan, *LOG), clean, 0.001)


def test_a_scan_that_is_all_noise_is_refused(tmp_path, refused):
    scan = write_las(tmp_path / "a.laz", XYZ, classification=np.full(len(XYZ), 7, "u1"))
    assert "classified as noise" in refused("detect", scan, *LOG, "--out", tmp_path)


@pytest.mark.parametrize(
    ("point_format", "heights", "options"),
    [(1, {4096: 5703}, []), (4, {4096: 5703}, ["--crs", f"{UTM}+6360"]), (5, {}, [])],
)
def test_geotiff_keys_give_the_unit_of_heights(tmp_path, point_format, heights, options):
    scan = write_las(tmp_path / "a.las", XYZ / [1, 1, US_FOOT], None, "1.3", point_format)
    found = found_in(tmp_path, with_keys(scan, {1024: 1, 3072: 32631, **heights, 4099: 9003}), *LOG, *options)
    assert_same_assets(found.assign(z=found["z"] * US_FOOT), CLEAN, 0.015)
    assert ("NAVD88 height (ftUS)" in record_in(tmp_path)["crs"]) == bool(heights)


@pytest.mark.parametrize(
    ("crs", "scale", "cause"),
    [(UTM, 1 / US_FOOT, "probably in feet"), (f"{UTM}+6360", 1, "probably in metres")],
)
def test_heights_in_another_unit_than_stated_are_refused(survey, cloud, tmp_path, refused, crs, scale, cause):
    scan = write_las(tmp_path / "a.laz", cloud.xyz * [1, 1, scale], crs)
    assert cause in refused("detect", scan, "--trajectory", survey.trajectory, "--out", tmp_path)


def test_a_log_that_grazes_a_scan_is_refused_only_if_no_rails_show(survey, cloud, assets, tmp_path, refused):
    log = plain_log(tmp_path, ROUTE + np.array([24, -8]))
    assert_same_assets(detect_into(tmp_path / "out", survey.scan, *log), assets, 0.02)
    cloud[np.arange(0, len(cloud.x), 200)].write(tmp_path / "sparse.laz")
    assert "grazes the edge" in refused("detect", tmp_path / "sparse.laz", *log, "--out", tmp_path)


def test_an_empty_register_says_that_it_may_be_wrong(tmp_path):
    scan = write_las(
        tmp_path / "a.laz", np.random.default_rng(0).uniform([0, -15, 0], [100, 15, 0.02], (30_000, 3))
    )
    output = command(
        "rail-det", "detect", scan, *plain_log(tmp_path, np.array([[0, 0], [100, 0]])), "--out", tmp_path
    )
    assert (
        "Warning: The register is empty" in output
        and "The register is empty" in (tmp_path / "report.html").read_text()
    )


def test_a_files_own_shift_to_wgs_84_is_used(tmp_path):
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
        CLEAN["chainage"].tolist(), abs=0.3
    )
    assert export(tmp_path / "out", tmp_path / "a.geojson")["accuracy_m"] == 3
    back = geopandas.read_file(tmp_path / "a.geojson").to_crs(UTM)
    assert np.abs(shapely.get_coordinates(back.geometry) - CLEAN[["x", "y"]].to_numpy()).max() < 0.2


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
def test_left_handed_axes_keep_left_on_the_left(tmp_path, crs):
    def krovak(xy):
        east, north = (xy - ROUTE[0] + [-740_000, -1_040_000]).T
        return np.column_stack([-north, -east])

    scan = write_las(tmp_path / "a.laz", np.column_stack([krovak(XYZ[:, :2]), XYZ[:, 2]]), crs)
    found = found_in(tmp_path, scan, *plain_log(tmp_path, krovak(ROUTE)))
    i, j = pair(found[["x", "y"]].to_numpy(), krovak(CLEAN[["x", "y"]].to_numpy()), 0.2)
    assert (
        found["offset"].iloc[i].tolist() == pytest.approx(CLEAN["offset"].iloc[j].tolist(), abs=0.2)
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


def odd_files(folder):
    """Files that PDAL cannot read as they are, or would read in part."""
    twice = write_las(
        folder / "twice.laz", XYZ, Scalar_a=np.ones(len(XYZ), "f4"), Scalar_b=np.ones(len(XYZ), "f4")
    )
    twice.write_bytes(twice.read_bytes().replace(b"Scalar_b", b"Scalar_a"))
    legacy, stale = write_las(folder / "legacy.laz", XYZ, UTM, "1.4", 1), write_las(folder / "stale.laz", XYZ)
    patch(legacy, (107, "<I", len(XYZ)), (247, "<Q", 0))
    patch(stale, (203, "<d", ROUTE[4, 1]))  # the least y
    return {
        "twice": twice,
        "legacy": legacy,
        "stale": stale,
        "waveform": write_las(folder / "waves.laz", XYZ, UTM, "1.4", 9),
    }


def patch(path, *fields):
    content = bytearray(path.read_bytes())
    for offset, form, value in fields:
        struct.pack_into(form, content, offset, value)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("kind", ["twice", "legacy", "stale", "waveform"])
def test_odd_headers_give_all_the_points(clean, tmp_path, kind):
    scan = odd_files(tmp_path)[kind]
    assert_same_assets(found_in(tmp_path, scan, *LOG), clean, 0.001)
    rail_det("partition", scan, *LOG, "--out", tmp_path / "pieces")
    command("pdal", "pipeline", "partition.json", cwd=tmp_path / "pieces")
    counts = [laspy.open(path).header.point_count for path in tmp_path.glob("pieces/*.laz")]
    assert len(counts) == 4 and sum(counts) > 0.7 * len(XYZ)


@pytest.mark.parametrize(
    ("name", "form"), [("a.las", ("1.2", 1)), ("a.laz", ("1.2", 1)), ("a.laz", ("1.4", 6))]
)
@pytest.mark.parametrize("missing", [300, 0.6])
def test_a_header_that_counts_too_few_is_an_error(tmp_path, refused, name, form, missing):
    count = len(XYZ) - int(missing if missing > 1 else missing * len(XYZ))
    scan = patch(
        write_las(tmp_path / name, XYZ, UTM, *form),
        (247, "<Q", count) if form[1] == 6 else (107, "<I", count),
    )
    assert "more points than" in refused("detect", scan, *LOG, "--out", tmp_path)


def test_runs_are_told_apart_by_their_source_ids(four_runs, tmp_path):
    las = laspy.read(four_runs.scan)
    scan = write_las(tmp_path / "a.laz", las.xyz, point_source_id=np.asarray(las.run, "u2"))
    assert found_in(tmp_path, scan, "--trajectory", four_runs.trajectory)["runs"].median() == 4


def test_chainage_starts_where_the_scan_did_when_the_week_rolls_over(survey, cloud, assets, tmp_path):
    times = (cloud.gps_time - cloud.gps_time.min() - 5) % 604_800
    found = found_in(tmp_path, write_las(tmp_path / "a.laz", cloud.xyz, gps_time=times))
    assert (
        np.corrcoef(found["chainage"], found["y"])[0, 1] * np.corrcoef(assets["chainage"], assets["y"])[0, 1]
        > 0.9
    )


def test_an_e57_brings_its_crs_its_poses_and_its_times(tmp_path):
    file = libe57.ImageFile(str(tmp_path / "relevé.e57"), "w")
    file.extensionsAdd("", libe57.E57_V1_0_URI)

    def structure(**parts):
        node = libe57.StructureNode(file)
        for name, part in parts.items():
            node.set(name, libe57.FloatNode(file, part) if isinstance(part, float) else part)
        return node

    file.root().set("coordinateMetadata", libe57.StringNode(file, CRS(UTM).to_wkt("WKT1_GDAL")))
    file.root().set("data3D", scans := libe57.VectorNode(file, True))
    for run in range(2):
        east, north, up = (XYZ + run * 0.002 - [712_000, 5_792_000, 0]).T.copy()
        columns = {
            "cartesianX": north,
            "cartesianY": -east,
            "cartesianZ": up,
            "timeStamp": np.linspace(0, 5, len(XYZ)),
        }
        points = libe57.CompressedVectorNode(
            file, structure(**dict.fromkeys(columns, 0.0)), libe57.VectorNode(file, True)
        )
        pose = structure(
            rotation=structure(w=0.5**0.5, x=0.0, y=0.0, z=0.5**0.5),
            translation=structure(x=712_000.0, y=5_792_000.0, z=0.0),
        )
        scans.append(
            structure(
                points=points,
                pose=pose,
                acquisitionStart=structure(dateTimeValue=1_393_675_218.0 + 600 * run),
            )
        )
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in columns.items():
            buffers.append(libe57.SourceDestBuffer(file, name, values, len(values), True, True))
        writer = points.writer(buffers)
        writer.write(len(XYZ))
        writer.close()
    file.close()
    found = found_in(tmp_path, tmp_path / "relevé.e57", *LOG)
    assert_same_assets(found, CLEAN, 0.02)
    assert set(found["runs"]) == {2}
    assert record_in(tmp_path)["surveyed"] == {
        "start": "2024-03-05T12:00:00+00:00",
        "end": "2024-03-05T12:10:05+00:00",
    }


def test_a_standing_train_is_thinned_and_what_it_passed_is_kept(tmp_path):
    mast = CLEAN.query("`class` == 'mast'").iloc[3][["x", "y"]].to_numpy(float)
    profile = XYZ[np.abs((XYZ[:, :2] - mast) @ (ROUTE[1] - ROUTE[0]) / 10 - 1.5) < 0.05]
    rng = np.random.default_rng(0)
    standing = profile[rng.integers(len(profile), size=9_000_000)] + rng.normal(0, 0.003, (9_000_000, 3))
    script = "import sys, rail_det.prepare.inputs as i; i.MOST_POINTS_IN_A_PIECE = 5_000_000; from rail_det.cli import main; sys.exit(main())"
    command(
        "python",
        "-c",
        script,
        "detect",
        write_las(tmp_path / "a.las", np.vstack([XYZ, standing]), UTM, "1.2", 0),
        *LOG,
        "--out",
        tmp_path,
    )
    assert_same_assets(table_in(tmp_path), CLEAN, 0.015)


def test_beyond_the_alignment_chainage_is_empty(tmp_path, capsys):
    line = geopandas.GeoSeries([shapely.LineString(ROUTE[:13])], crs=UTM)
    line.to_file(tmp_path / "half.gpkg")
    assert (
        main(["detect", *map(str, SMALL), "--alignment", str(tmp_path / "half.gpkg"), "--out", str(tmp_path)])
        == 0
    )
    found = table_in(tmp_path).reindex(CLEAN.index)
    assert "5 assets have no chainage" in capsys.readouterr().err
    assert (
        found["offset"].isna().tolist()
        == found["chainage"].isna().tolist()
        == (CLEAN["chainage"] > 120).tolist()
    )
    assert (
        export(tmp_path, tmp_path / "a.ifc")["assets"] == 13
        and "NaN" not in (tmp_path / "report.html").read_text()
    )
    assert set(compare(tmp_path, RELEASED / "register", tmp_path / "changes")["status"]) == {"matched"}


@pytest.mark.parametrize("name", ["stop.gpx", "stop.geojson"])
def test_a_recorded_line_with_a_stop_is_as_long_as_the_line(tmp_path, name):
    log = pd.read_csv(SMALL[2])[["longitude", "latitude"]].to_numpy()
    rows = np.vstack([log[:25], log[25] + np.random.default_rng(0).normal(0, 8e-6, (300, 2)), log[25:]])
    clock = pd.date_range("2026-05-01", periods=len(rows), freq="200ms")
    points = "".join(
        f'<trkpt lat="{y}" lon="{x}"><time>{time.isoformat()}Z</time></trkpt>'
        for (x, y), time in zip(rows, clock, strict=True)
    )
    gpx = f'<gpx version="1.1" creator="a" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    (tmp_path / name).write_text(gpx if name == "stop.gpx" else shapely.to_geojson(shapely.LineString(rows)))
    assert_same_assets(found_in(tmp_path, SMALL[0], "--trajectory", tmp_path / name), CLEAN, 0.015)
    assert record_in(tmp_path)["route_m"] == pytest.approx(240, abs=2)


def test_the_radius_follows_the_logs_own_deviations(tmp_path):
    sigma = np.where(np.arange(len(ROUTE)) < 12, 0.5, 20.0)
    log = plain_log(tmp_path, ROUTE, **{"EAST SD (cm)": sigma, "NORTH SD (cm)": sigma})
    assert "the log's own standard deviations" in command(
        "rail-det", "detect", SMALL[0], *log, "--out", tmp_path
    )
    masts = table_in(tmp_path).query("`class` == 'mast'")
    assert masts["radius_95"][masts["chainage"] < 100].max() < 0.04
    assert masts["radius_95"][masts["chainage"] > 140].tolist() == pytest.approx([0.49] * 4, abs=0.01)
    assert "own standard deviations" in (tmp_path / "report.html").read_text()
    assert found_in(tmp_path, SMALL[0], *log, "--pose-accuracy", 0.015)["radius_95"].median() < 0.06
    assert "default pose accuracy" in command("rail-det", "detect", *SMALL, "--out", tmp_path)


@pytest.mark.parametrize(("form", "crs"), [(("1.2", 3), UTM), (("1.4", 8), "EPSG:5516")])
def test_the_laz_export_and_the_pieces_keep_the_attributes(tmp_path, form, crs):
    rng, shift = np.random.default_rng(0), np.zeros(2) if crs == UTM else [-5_740_000, -6_040_000] - ROUTE[0]
    tops = {
        "red": 60_000,
        "classification": 6,
        "point_source_id": 2,
        "synthetic": 2,
        "return_number": 4,
        "user_data": 99,
        "own": 200,
    }
    fields = {name: rng.integers(top, size=len(XYZ)).astype("u2") for name, top in tops.items()}
    las = laspy.read(write_las(tmp_path / "a.laz", XYZ + np.append(shift, 0), crs, *form, **fields))
    las.header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    las.write(tmp_path / "a.laz")
    log = plain_log(tmp_path, ROUTE + shift)
    found_in(tmp_path, tmp_path / "a.laz", *log)
    export(tmp_path / "out", tmp_path / "b.laz")
    exported = laspy.read(tmp_path / "b.laz")
    assert all(np.array_equal(exported[name], values) for name, values in fields.items())
    rail_det("partition", tmp_path / "a.laz", *log, "--out", tmp_path / "pieces")
    command("pdal", "pipeline", "partition.json", cwd=tmp_path / "pieces")
    for header in (exported.header, laspy.open(tmp_path / "pieces/piece_0001.laz").header):
        assert CRS(crs_text(header)).to_epsg() == CRS(crs).to_epsg()
        assert header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
