import laspy
import numpy as np
import pandas as pd
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.errors import RailDetError
from rail_det.formats.dataset import Objects, read_points
from rail_det.simulate.survey import simulate
from rail_det.simulate.training_set import write_scene
from rail_det.simulate.worlds import HELD_OUT, TRAINING, WORLDS
from tests.support import write_las


def test_a_survey_is_what_the_papers_was(four_runs):
    las, log, truth = (
        laspy.read(four_runs.scan),
        pd.read_csv(four_runs.trajectory),
        pd.read_csv(four_runs.truth),
    )
    assert (
        las.header.parse_crs().to_epsg() == 32631
        and set(las.run) == {1, 2, 3, 4}
        and set(las.label) == {0, 1, 2, 3, 4}
    )
    assert pd.to_datetime(log["time"][0]).timestamp() - las.gps_time.min() == pytest.approx(7200, abs=1)
    assert log["odometer"].is_monotonic_increasing and set(truth["class"]) == set(CATALOGUE.names)
    for mast in truth.query("`class` == 'mast' and in_survey").itertuples():
        shaft = las.xyz[(las.uid == mast.id) & (np.abs(las.z - mast.z - 3) < 1)]
        assert np.hypot(*(np.median(shaft[:, :2], axis=0) - [mast.x, mast.y])) < 0.35


@pytest.mark.parametrize("world", WORLDS)
def test_a_seed_gives_one_survey(tmp_path, world):
    first, second = (simulate(tmp_path / name, 60, seed=3, world=world, density=0.1) for name in "ab")
    assert (
        first.scan.read_bytes() == second.scan.read_bytes()
        and first.truth.read_text() == second.truth.read_text()
    )


def test_the_held_out_world_shares_no_shape_or_scanner_with_training():
    for kind in ("shafts", "signals", "cabinets", "scanners"):
        assert not set(getattr(HELD_OUT, kind)) & set(getattr(TRAINING, kind))


def test_a_training_scene_has_its_masts_where_the_points_are(tmp_path):
    write_las(tmp_path / "clutter/tree.laz", np.random.default_rng(0).uniform(0, [4, 4, 9], (5000, 3)), None)
    masts = 0
    for piece in write_scene(1, 1, tmp_path, tmp_path / "clutter"):
        points, objects = read_points(tmp_path / piece["points"]), Objects.of(piece["instances"])
        for foot in objects.feet[
            (objects.labels == 0) & ~objects.ignored & (np.abs(objects.feet[:, :2]) < [30, 15]).all(axis=1)
        ]:
            assert points[np.hypot(*(points[:, :2] - foot[:2]).T) < 1, 2].max() > foot[2] + 4
            masts += 1
    assert masts > 2


def test_a_real_scan_is_not_overwritten(tmp_path):
    (tmp_path / "scan.laz").write_text("mine")
    with pytest.raises(RailDetError, match="overwritten"):
        simulate(tmp_path, 60)
