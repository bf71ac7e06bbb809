import laspy
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS
from scipy.spatial import cKDTree

from rail_det.exports.export import export
from rail_det.formats.las_output import header_for, records
from rail_det.formats.scans import open_survey
from tests.support import UTM, write_las


@pytest.fixture(scope="module")
def both(detected, survey, tmp_path_factory):
    """A scan that someone has partly classified and coloured, and its export."""
    folder, scan = tmp_path_factory.mktemp("laz"), laspy.convert(laspy.read(survey.scan), point_format_id=7)
    index = np.arange(len(scan.points))
    scan.classification, scan.red, scan.user_data = (
        np.select([index % 50 == 0, index % 2 == 0], [5, 1], 0),
        index % 999,
        index % 7,
    )
    scan.write(folder / "scan.las")
    export(detected, folder / "a.laz", scans=[folder / "scan.las"])
    return scan, laspy.read(folder / "a.laz")


def test_every_attribute_is_kept_and_so_is_a_class_that_was_given(both):
    scan, out = both
    for name in set(scan.point_format.dimension_names) - {"classification"}:
        assert np.array_equal(scan[name], out[f"source_{name}" if name in ("label", "uid") else name]), name
    assert np.array_equal(
        scan.classification == 5, out.classification == 5
    ) and out.header.parse_crs() == CRS(UTM)
    left = np.asarray(out.classification) < 2
    assert 0 < left.mean() < 0.2 and np.array_equal(out.classification[left], scan.classification[left])


def test_the_assets_points_get_their_labels_and_classes(both, assets):
    scan, out = both
    assert set(out.uid) == set(range(len(assets) + 1))
    low = (
        scan.z < assets["z"].min() + 3.5
    )  # higher up a mast has its part of a beam, which the truth leaves out
    for label, number in ((1, 15), (2, 65), (3, 66), (4, 67)):
        ours, true = out.label == label, scan.label == label
        assert true[ours & low].mean() > 0.8 and ours[true].mean() > 0.5  # true labels take in some ground
        assert np.array_equal(out.classification == number, ours & (scan.classification != 5))


def test_ground_rails_and_wires_lie_where_the_truth_has_them(both, survey):
    out = both[1][1::14]
    out = out[out.classification != 5]
    xyz, classes = out.xyz, np.asarray(out.classification)
    tracks, wires = (pd.read_csv(path) for path in (survey.tracks, survey.wires))
    row = tracks.iloc[cKDTree(tracks[["x", "y"]]).query(xyz[:, :2])[1]]
    centres = shapely.MultiLineString([own[["x", "y"]].to_numpy() for _, own in tracks.groupby("track")])
    aside, up, inside = (
        shapely.distance(centres, shapely.points(xyz[:, :2])),
        xyz[:, 2] - row["z"].to_numpy(),
        row["in_survey"].to_numpy(),
    )
    on_a_rail = np.abs(aside - 0.7535)
    assert (classes[inside & (on_a_rail < 0.03) & (np.abs(up) < 0.08)] == 10).mean() > 0.95
    assert (on_a_rail[classes == 10] < 0.12).all() and (
        classes[inside & (aside < 0.5) & (up < 0)] == 2
    ).mean() > 0.98
    assert (classes[(aside > 8) & (up < -0.5)] == 2).mean() > 0.9 and (up[classes == 2] < 1).mean() > 0.99
    contact = cKDTree(wires[["x", "y", "z"]]).query(xyz)[0] < 0.12
    assert (
        (classes[inside & contact] == 14).mean() > 0.95
        and (up[classes == 14] > 5).all()
        and (up[classes == 14] > 6).any()
    )


def test_extra_attributes_that_files_store_differently_or_that_a_ply_has_are_kept(tmp_path):
    xyz = np.array([[712_000.0, 5_792_000, 50]])
    write_las(tmp_path / "a.las", xyz, None, range=np.array([200], "u1"))
    write_las(tmp_path / "b.las", xyz, None, range=np.array([1e4 + 0.5], "f4"))
    properties = "".join(f"property double {name}\n" for name in ("x", "y", "z", "scalar_width"))
    (tmp_path / "c.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex 1\n{properties}end_header\n712000 5792000 50 0.25\n"
    )
    survey = open_survey([tmp_path], UTM)
    header = header_for(survey.scans, CRS(UTM))
    rows = [points for shard in survey.shards() for _, points in records(shard, header)]
    assert [(one["range"][0], one["scalar_width"][0]) for one in rows] == [
        (200, 0),
        (1e4 + 0.5, 0),
        (0, 0.25),
    ]
