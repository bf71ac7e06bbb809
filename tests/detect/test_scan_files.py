"""Ordinary scan files give the clean register, or a message that names the cause."""

import struct

import laspy
import numpy as np
import pytest
from pye57 import libe57
from pyproj import CRS

from rail_det.exports.export import export
from rail_det.formats.las_crs import crs_text
from tests.detect.small import LOG, ROUTE, XYZ, found_in, plain_log, record_in
from tests.processes import rail_det
from tests.support import UTM, assert_same_assets, command, table_in, write_las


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
    mast = clean.query("`class` == 'mast'").iloc[3][["x", "y", "z"]].to_numpy(float)
    own = XYZ[np.hypot(*(XYZ[:, :2] - mast[:2]).T) < 3]
    junk = np.vstack([own + np.array([-6, -18, 0]), mast - np.linspace([0, 0, 0.4], [0, 0, 1.6], 8)])
    flags = {name: np.repeat([0, value], [len(XYZ), len(junk)]).astype("u1") for name, value in flag.items()}
    scan = write_las(tmp_path / "a.laz", np.vstack([XYZ, junk]), UTM, *form, **flags)
    assert_same_assets(found_in(tmp_path, scan, *LOG), clean, 0.001)


def test_a_scan_that_is_all_noise_is_refused(tmp_path, refused):
    scan = write_las(tmp_path / "a.laz", XYZ, classification=np.full(len(XYZ), 7, "u1"))
    assert "classified as noise" in refused("detect", scan, *LOG, "--out", tmp_path)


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


def test_an_e57_brings_its_crs_its_poses_and_its_times(clean, tmp_path):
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
    assert_same_assets(found, clean, 0.02)
    assert set(found["runs"]) == {2}
    assert record_in(tmp_path)["surveyed"] == {
        "start": "2024-03-05T12:00:00+00:00",
        "end": "2024-03-05T12:10:05+00:00",
    }


def test_a_standing_train_is_thinned_and_what_it_passed_is_kept(clean, tmp_path):
    mast = clean.query("`class` == 'mast'").iloc[3][["x", "y"]].to_numpy(float)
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
    assert_same_assets(table_in(tmp_path), clean, 0.015)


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
    fields["classification"] = fields["classification"].clip(2)  # 0 and 1 are unclassified, and get classes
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
