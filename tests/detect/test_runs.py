"""Runs that disagree are brought together, and the register says by how much."""

import laspy
import numpy as np
import pandas as pd
import pytest

from rail_det.cloud.matching import View, offset_between
from rail_det.cloud.tiles import Tiles
from rail_det.evaluation.truth import figures, outcomes
from rail_det.formats.register import read_register
from tests.support import command, write_las
from tests.track.railways import ORIGIN, Railway, course


def detected_with(four_runs, folder, shift, runs=(1, 2), by_time=False):
    """The last of the runs is moved. Returns the register, its scores and what was printed."""
    las = laspy.read(four_runs.scan)
    kept, run = np.isin(las.run, runs), np.asarray(las.run)
    xyz = las.xyz + np.outer(run == runs[-1], shift)
    told = {"gps_time": np.asarray(las.gps_time)[kept]} if by_time else {"run": run[kept]}
    scan = write_las(folder / "scan.las", xyz[kept], **told)
    said = command("rail-det", "detect", scan, "--trajectory", four_runs.trajectory, "--out", folder / "out")
    register = read_register(folder / "out")
    return register, figures(outcomes(register.assets, pd.read_csv(four_runs.truth))), said


@pytest.fixture(scope="module")
def one_run(four_runs, tmp_path_factory):
    return detected_with(four_runs, tmp_path_factory.mktemp("one"), (0, 0, 0), runs=(1,))


def test_one_run_has_nothing_to_disagree_with(one_run):
    register, _, said = one_run
    assert register.record["runs_apart"] is None and "runs lie" not in said


@pytest.mark.parametrize(
    ("shift", "by_time"), [((0.2, -0.2, 0), False), ((0.3, 0.9, 0), True), ((0, 0, 1), False)]
)
def test_two_runs_that_lie_apart_do_as_well_as_one(four_runs, one_run, tmp_path, shift, by_time):
    register, score, said = detected_with(four_runs, tmp_path, shift, by_time=by_time)
    assert score["missed"] <= one_run[1]["missed"] and score["false"] <= one_run[1]["false"]
    assert score["radius covers %"] > 85
    assert register.tracks["track"].nunique() == one_run[0].tracks["track"].nunique()
    assert np.abs(register.tracks["gauge"] - 1.435).mean() < 0.006
    apart = register.record["runs_apart"]
    assert np.allclose([apart["plan"], apart["height"]], [np.hypot(*shift[:2]), shift[2]], atol=0.1)
    sentence = f"{100 * apart['plan']:.0f} cm apart in plan"
    assert sentence in said and sentence in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_one_stray_run_of_four_does_not_move_the_assets(four_runs, tmp_path):
    _, score, _ = detected_with(four_runs, tmp_path, (0.6, -0.5, 0.3), runs=(1, 2, 3, 4))
    assert score["false"] == 0 and score["RMSE cm"] < 12


def test_without_posts_nothing_is_claimed_along_the_line():
    def view(seed, shift):
        line, railway = course(56), Railway(seed)
        railway.ground(line).rail(line, 0, 5.5).rail(line, 0.1, 6.9).rail(line, 4, 5.6)
        return View.of(Tiles.of(railway.xyz() + shift), np.append(ORIGIN, 0))

    offset, known = offset_between(view(1, [0.8, 0.3, -0.4]), view(2, 0))
    assert np.allclose(offset, [0, 0.3, -0.4], atol=0.02)
    assert known[0, 0] < 0.01 and known[1, 1] > 0.9 and known[2, 2] > 0.9
