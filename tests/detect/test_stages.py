import os
from dataclasses import replace

import laspy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rail_det.catalogue import CATALOGUE
from rail_det.cloud.columns import INTENSITY
from rail_det.detect import merge, recipes
from rail_det.detect.survey import detect
from rail_det.detect.types import Detection
from rail_det.formats.model import model_file
from rail_det.formats.register import read_register
from rail_det.geometry.frames import rotation_z
from rail_det.prepare.inputs import Source
from tests.detect.small import ROUTE, XYZ
from tests.processes import rail_det
from tests.support import SMALL, model_with, table_in, write_las


def seen(name, x, y=0.0, score=0.9, inset=10.0, doubt=""):
    return Detection(
        name, score, (x, y, 0), (x, y, 0, 1, 1, 1, 0), (0, 0, 0), 0, inset, 0.1, "shaft", doubt=doubt
    )


def merged(*detections):
    return merge.one_class_per_place(merge.one_per_asset(list(detections), None, CATALOGUE), None, CATALOGUE)


@given(st.floats(-0.2, 0.2), st.floats(-0.2, 0.2))
def test_two_pieces_give_one_row_and_a_row_of_cabinets_stays_a_row(dx, dy):
    first = [seen("relay_cabinet", x, inset=inset) for x, inset in ((0, 7), (0.9, 6.4), (1.8, 5))]
    second = [seen("relay_cabinet", x + dx, dy, inset=inset) for x, inset in ((0, 5), (0.9, 6.3), (1.8, 7))]
    assert sorted(one.foot[0] for one in merged(*first, *second)) == pytest.approx([0, 0.9, 1.8 + dx])


@pytest.mark.parametrize(
    ("mast_doubt", "signal_doubt", "expected"),
    [
        ("", "", {"mast": "", "signal": "in the place of a mast"}),
        ("", "low score", {"mast": ""}),
        ("carries nothing", "", {"mast": "carries nothing", "signal": ""}),
    ],
)
def test_a_weaker_signal_does_not_remove_a_mast(mast_doubt, signal_doubt, expected):
    mast, signal = seen("mast", 0, 0, 0.99, 10, mast_doubt), seen("signal", 0.35, 0, 0.7, 10.35, signal_doubt)
    assert {one.asset_class: one.doubt for one in merged(mast, signal)} == expected


def note_points(scan, detection):
    points = scan.tiles.around(np.array(detection.foot[:2]), 1.0)
    right = (points.columns["intensity"] == np.rint(points.xyz[:, 2] * 1000) % 1000).all()
    return replace(detection, method=f"{right} {len(set(points.run))}", points=len(points.xyz))


def test_a_stage_reaches_unthinned_points_with_their_intensity_and_run(four_runs, tmp_path, monkeypatch):
    las = laspy.read(four_runs.scan)
    scan = write_las(
        tmp_path / "a.laz", las.xyz, intensity=np.asarray(las.Z % 1000, "u2"), gps_time=las.gps_time
    )
    measuring = *recipes.DEFAULT.measuring, note_points
    ours = replace(recipes.DEFAULT, measuring=measuring, columns=(INTENSITY,), moves_runs=False)
    monkeypatch.setitem(recipes.RECIPES, "default", ours)
    masts = detect(Source([scan], four_runs.trajectory), tmp_path).assets.query("`class` == 'mast'")
    assert set(masts["method"]) == {"True 4"}
    near = np.abs(las.xyz[:, :2] - masts[["x", "y"]].to_numpy()[0]).max(axis=1) <= 1
    assert masts["points"].iloc[0] == pytest.approx(near.sum(), abs=2)


def test_a_model_is_refused_under_another_recipe(tmp_path, refused):
    assert "Give --recipe default" in refused("detect", *SMALL, "--recipe", "paper", "--out", tmp_path)


def test_a_resumed_paper_run_redoes_pieces_that_the_odometer_moved(tmp_path):
    log = pd.read_csv(SMALL[2])
    options = [
        "--trajectory",
        tmp_path / "log.csv",
        "--recipe",
        "paper",
        "--model",
        model_with(tmp_path / "a.onnx", recipe="paper"),
    ]
    log.to_csv(tmp_path / "log.csv")
    assert not rail_det("detect", SMALL[0], *options, "--out", tmp_path / "resumed", kill_at=1)
    assert len(list(tmp_path.glob("resumed/.*/pieces-*/*.json"))) == 4
    log.assign(odometer=log["odometer"] * 1.06).to_csv(tmp_path / "log.csv")
    for name in ("resumed", "fresh"):
        rail_det("detect", SMALL[0], *options, "--out", tmp_path / name)
    pd.testing.assert_frame_equal(table_in(tmp_path / "resumed"), table_in(tmp_path / "fresh"))


def test_the_epoch_chooses_among_checkpoints_and_not_the_files_times(tmp_path):
    for age, name in enumerate(
        ["epoch_9.pth", "epoch_10.pth", "best_rail_mAP@0.5_epoch_2.pth", "best_rail_mAP@0.5_epoch_8.pth"]
    ):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
        assert model_file(tmp_path).name == name


def test_the_register_counts_any_place_as_it_counted_its_assets_also_at_a_junction(tmp_path):
    beyond = XYZ[XYZ[:, 1] < ROUTE[10, 1]] - [*ROUTE[10], 0]
    branch = beyond @ rotation_z(0.5).T + [*ROUTE[10], 0]
    rail_det("detect", write_las(tmp_path / "a.laz", np.vstack([XYZ, branch])), "--out", tmp_path)
    register = read_register(tmp_path)
    assert len(register.routes) > 1
    along = np.column_stack(register.chainage(register.assets[["x", "y"]].to_numpy()))
    assert along == pytest.approx(register.assets[["chainage", "offset"]].to_numpy(), abs=1e-3)
