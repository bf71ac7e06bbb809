import json

import numpy as np
import pdal
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rail_det.errors import RailDetError
from rail_det.formats import scans
from rail_det.formats.scans import open_survey, read_shard
from tests.support import UTM, write_las

XYZ = (np.random.default_rng(0).uniform(0, 100, (130_000, 3)) + np.array([712_000, 5_792_000, 0])).round(3)


def read(path, crs=None):
    survey = open_survey([path], crs)
    return np.vstack([np.column_stack(xyz) for shard in survey.shards() for xyz, _ in read_shard(shard)])


@given(
    form=st.sampled_from([("1.2", 0), ("1.2", 3), ("1.3", 1), ("1.4", 1), ("1.4", 6), ("1.4", 8)]),
    suffix=st.sampled_from([".las", ".LAZ"]),
    count=st.integers(1, 3000),
)
def test_every_version_gives_back_its_points(tmp_path_factory, form, suffix, count):
    path = write_las(tmp_path_factory.mktemp("scan") / f"tête à tête{suffix}", XYZ[:count], UTM, *form)
    assert read(path) == pytest.approx(XYZ[:count], abs=1e-6)


@pytest.mark.parametrize("name", ["a.laz", "a.las", "a.copc.laz"])
def test_shards_hold_each_point_once(tmp_path, monkeypatch, name):
    monkeypatch.setattr(scans, "SHARD_POINTS", 1000)
    path = write_las(tmp_path / name.replace(".copc", ""), XYZ)
    if "copc" in name:
        pdal.Pipeline(
            json.dumps(
                [
                    str(path),
                    {"type": "writers.copc", "filename": str(path := tmp_path / name), "forward": "all"},
                ]
            )
        ).execute()
    assert len(open_survey([path]).shards()) > 1
    assert np.abs(np.sort(read(path), axis=0) - np.sort(XYZ, axis=0)).max() < 1e-6


@given(suffix=st.sampled_from([".las", ".laz"]), share=st.floats(0, 0.99))
def test_a_truncated_scan_is_refused_before_it_is_decoded(tmp_path_factory, suffix, share):
    path = write_las(tmp_path_factory.mktemp("scan") / f"cut{suffix}", XYZ[:2000])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(RailDetError, match=r"cut\.la.*(truncated|empty)"):
        open_survey([path])


@given(st.integers(4, 374), st.integers(0, 255))
def test_a_damaged_header_gives_points_or_a_plain_error(tmp_path_factory, place, value):
    path = write_las(tmp_path_factory.mktemp("scan") / "a.las", XYZ[:200])
    content = bytearray(path.read_bytes())
    content[place] = value
    path.write_bytes(content)
    try:
        assert len(read(path)) <= 200
    except RailDetError as error:
        assert "a.las" in str(error)


def test_a_missing_crs_is_never_guessed(tmp_path):
    path = write_las(tmp_path / "a.laz", XYZ[:9], crs=None)
    with pytest.raises(RailDetError, match=r"a\.laz has no CRS.*--crs"):
        open_survey([path])
    assert open_survey([path], "local").frame.plan_unit == 1


def test_an_unreadable_crs_can_be_named(tmp_path):
    path = write_las(tmp_path / "a.las", XYZ[:9])
    path.write_bytes(path.read_bytes().replace(b"PROJCRS", b"NONSENS"))
    with pytest.raises(RailDetError, match="cannot be read"):
        open_survey([path])
    assert len(read(path, UTM)) == 9


def test_tiles_must_agree_on_their_crs_but_not_on_its_spelling(tmp_path):
    write_las(tmp_path / "a.laz", XYZ[:9])
    write_las(tmp_path / "b.laz", XYZ[:9], UTM, "1.2", 0)
    write_las(tmp_path / "empty.laz", XYZ[:0])
    assert len(open_survey([tmp_path, tmp_path / "a.laz"]).scans) == 2
    write_las(tmp_path / "c.laz", XYZ[:9], "EPSG:25831")
    with pytest.raises(RailDetError, match=r"disagree.*c\.laz has ETRS89.*[ab]\.laz has WGS 84"):
        open_survey([tmp_path])


@pytest.mark.parametrize(
    ("crs", "units"),
    [
        ("EPSG:2994", (0.3048, 0.3048)),
        ("EPSG:2994+5703", (0.3048, 1)),
        ("EPSG:2991+6360", (1, 0.3048006)),
        ("EPSG:7415", (1, 1)),
    ],
)
@pytest.mark.parametrize("minor", [2, 4])
def test_units_of_plan_and_height(tmp_path, crs, units, minor):
    source = write_las(tmp_path / "a.las", XYZ[:9] - [500_000, 5_400_000, 0], None)
    pdal.Pipeline(
        json.dumps(
            [
                str(source),
                {
                    "filename": str(tmp_path / "b.las"),
                    "a_srs": crs,
                    "minor_version": minor,
                    "dataformat_id": 1,
                },
            ]
        )
    ).execute()
    frame = open_survey([tmp_path / "b.las"]).frame
    assert (frame.plan_unit, frame.height_unit) == pytest.approx(units, abs=1e-7)


def test_metres_tagged_as_degrees_are_refused(tmp_path):
    with pytest.raises(RailDetError, match="cannot be in WGS 84"):
        open_survey([write_las(tmp_path / "a.laz", XYZ[:9], "EPSG:4326")])


def test_web_mercator_is_not_taken_for_metres(tmp_path):
    frame = open_survey(
        [write_las(tmp_path / "a.laz", XYZ[:9] + np.array([0, 1_050_000, 0]), "EPSG:3857")]
    ).frame
    step = np.diff(frame.to_metres(np.array([[712_000, 6_842_000], [712_100, 6_842_000.0]])), axis=0)
    assert np.hypot(*step[0]) == pytest.approx(61.4, abs=0.2)
