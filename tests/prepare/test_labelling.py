import json
from dataclasses import replace

import laspy
import numpy as np
import pandas as pd
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.evaluation.paper_tables import labelled_objects
from rail_det.formats.dataset import read_dataset, read_points
from rail_det.geometry.pairing import pair
from rail_det.prepare.objects import objects_in
from tests.support import command, write_las


def cut(survey, out, *options):
    command("rail-det", "partition", survey.scan, "--trajectory", survey.trajectory, "--out", out, *options)
    command("pdal", "pipeline", "partition.json", cwd=out)
    return sorted(out.glob("piece_????.laz"))


def test_stock_pdal_cuts_pieces_that_keep_labels_precision_and_crs(survey, cloud, tmp_path, refused):
    pieces = [laspy.read(path) for path in cut(survey, tmp_path / "pièces à couper")]
    assert len(pieces) == 5
    assert all(piece.header.parse_crs().to_epsg() == 32631 for piece in pieces)
    assert list(pieces[0].point_format.extra_dimension_names) == ["label", "uid", "run"]
    fields = ["X", "Y", "Z", "gps_time", "label", "uid", "run"]
    kept = pd.concat([pd.DataFrame(piece.points.array[fields]) for piece in pieces])
    assert not kept.duplicated().any()
    assert len(kept.merge(pd.DataFrame(cloud.points.array[fields]))) == len(kept) > 0.85 * len(cloud.points)
    assert "may have been labelled" in refused(
        "partition", survey.scan, "--trajectory", survey.trajectory, "--out", tmp_path / "pièces à couper"
    )


@pytest.mark.parametrize("recipe", ["paper", "default"])
def test_stock_pdal_runs_the_later_pipelines(survey, tmp_path, recipe):
    cut(survey, tmp_path)
    command("rail-det", "pipelines", tmp_path, "--recipe", recipe)
    for step in ("ground", "level"):
        command("pdal", "pipeline", f"piece_0002.{step}.json", cwd=tmp_path / "pipelines")
    level = laspy.read(tmp_path / "pipelines/piece_0002.level.laz")
    assert np.abs(level.x).max() < 38 and np.abs(level.y).max() < 15.5
    assert 7 < level.z[level.label == 1].max() < 12
    assert level.header.parse_crs().is_engineering

    # The manual says that the default recipe's pipelines differ from prepare in the ground that they keep.
    if recipe == "default":
        sections = tmp_path / "piece_0002.laz", "--trajectory", survey.trajectory
        command("rail-det", "prepare", *sections, "--out", tmp_path / "data")
        pieces = [
            read_points(tmp_path / "data" / one["points"]) for one in read_dataset(tmp_path / "data").pieces
        ]
        assert (level.classification == 2).sum() > 3 * max((points[:, 3] == 0).sum() for points in pieces) > 0


def test_prepare_gives_each_run_its_objects(paper_data, four_runs):
    infos, truth = (
        read_dataset(paper_data),
        pd.read_csv(four_runs.truth).query("in_survey and `class` == 'mast'"),
    )
    objects = labelled_objects(infos).query("`class` == 'mast'")
    assert sum(infos.run_points.values()) == laspy.open(four_runs.scan).header.point_count
    assert [trip["metres"] for trip in infos.trips] == pytest.approx([240] * 4, abs=6)
    assert all(55 < 3.6 * trip["metres"] / trip["seconds"] < 95 for trip in infos.trips)
    for run in (1, 2, 3, 4):
        assert len(
            pair(
                objects.loc[objects["run"] == run, ["x", "y"]].to_numpy(), truth[["x", "y"]].to_numpy(), 0.35
            )[0]
        ) == len(truth)
    assert objects[["long side", "short side", "height"]].mean().tolist() == pytest.approx(
        [1.4, 1.1, 8.9], rel=0.25
    )


def test_sections_as_cloudcompare_saves_them_give_the_same_objects(survey, tmp_path, refused):
    for path in cut(survey, tmp_path / "sections", "--length", 130):
        las = laspy.read(path)
        restarted = np.unique(las.uid, return_inverse=True)[1]
        fields = {"Object Class": las.label * 10, "Object ID": restarted}
        write_las(
            path,
            las.xyz,
            **{name: np.where(las.label > 0, values, np.nan).astype("f4") for name, values in fields.items()},
        )
    log = ["--trajectory", survey.trajectory]
    assert "--label-field" in refused("prepare", tmp_path / "sections", *log, "--out", tmp_path / "a")
    names = [
        "--label-field",
        "object_class",
        "--uid-field",
        "Object ID",
        "--labels",
        "mast=10,tension_rod=20,signal=30,relay_cabinet=40",
    ]
    command("rail-det", "prepare", tmp_path / "sections", *log, "--out", tmp_path / "a", *names)
    command("rail-det", "prepare", survey.scan, *log, "--out", tmp_path / "b")
    a, b = (labelled_objects(read_dataset(tmp_path / name)).sort_values(["class", "x"]) for name in "ab")
    last = pd.read_csv(survey.truth).query("in_survey")["y"].max()  # the sections end with the log
    a, b = a[a["y"] < last + 1], b[b["y"] < last + 1]
    assert a["class"].tolist() == b["class"].tolist() and len(set(a["class"])) == 4
    assert a["height"].tolist() == pytest.approx(b["height"].tolist(), abs=0.1)


def test_one_id_far_apart_is_two_objects_and_two_ids_across_a_section_edge_are_one():
    rod = np.linspace([0, 0, 0], [10, 0, 7], 100)
    numbers = np.repeat([1 << 32 | 7, 2 << 32 | 1, 1 << 32 | 7], [50, 50, 100])
    objects = objects_in(np.vstack([rod, rod + np.array([40, 0, 0])]), np.ones(200, int), numbers, CATALOGUE)
    assert [len(one.xyz) for one in objects] == [100, 100]


def test_each_visit_to_a_region_is_a_trip(four_runs, tmp_path):
    x, y = pd.read_csv(four_runs.truth).query("80 < chainage < 160")[["x", "y"]].mean()
    ring = [[x - 50, y - 50], [x + 50, y - 50], [x + 50, y + 50], [x - 50, y + 50], [x - 50, y - 50]]
    (tmp_path / "region.geojson").write_text(
        json.dumps(
            {
                "type": "Polygon",
                "coordinates": [ring],
                "crs": {"type": "name", "properties": {"name": "EPSG:32631"}},
            }
        )
    )
    command(
        "rail-det",
        "prepare",
        four_runs.scan,
        "--trajectory",
        four_runs.trajectory,
        "--region",
        tmp_path / "region.geojson",
        "--out",
        tmp_path,
    )
    lengths = [trip["metres"] for trip in read_dataset(tmp_path).trips]
    assert len(lengths) == 4 and all(90 < length < 145 for length in lengths)


def test_old_tiles_with_blanks_in_their_field_names_are_cut(survey, cloud, tmp_path):
    for n, half in enumerate(np.array_split(np.arange(len(cloud.points)), 2)):
        fields = {"Object Class (new)": cloud.label[half].astype("f4")}
        write_las(tmp_path / f"tiles/{n}.las", cloud.xyz[half], version="1.2", point_format=3, **fields)
    pieces = cut(replace(survey, scan=tmp_path / "tiles"), tmp_path / "pieces", "--length", 250)
    assert {1, 2, 3, 4} <= set(laspy.read(pieces[0])["Object Class _new_"])
