"""Tracks are found from their rails, through all that looks like a rail or hides one."""

import geopandas
import numpy as np
import pandas as pd
import pytest

from rail_det.evaluation import tracks as scoring
from rail_det.formats.register import read_register
from rail_det.geometry.pairing import pair
from rail_det.geometry.polyline import Polyline
from rail_det.simulate.survey import simulate
from tests.support import detect_into
from tests.track.railways import Railway, course, place


def figures(found, truth):
    return scoring.figures(scoring.outcomes(found, truth))


def assert_meets_targets(folder, survey, millimetres):
    score = figures(pd.read_csv(folder / "tracks.csv"), pd.read_csv(survey.tracks))
    assert score["found %"] > 98 and score["false %"] < 1
    assert score["plan cm"] < 3 and score["height cm"] < 4  # a few draws of the pose's error
    assert score["gauge mm"] < millimetres and score["cant mm"] < millimetres


def test_a_spinning_scanner_measures_tracks_and_the_masts_beside_them(survey, detected, assets):
    assert_meets_targets(detected, survey, 6)
    true = pd.read_csv(survey.truth).query("`class` == 'mast'")
    masts = assets[assets["class"] == "mast"]
    i, j = pair(masts[["x", "y"]].to_numpy(), true[["x", "y"]].to_numpy(), 1.0)
    expected = scoring.distances(true.iloc[j], pd.read_csv(survey.tracks))
    assert len(i) >= 6 and np.abs(masts["track_distance"].iloc[i] - expected).max() < 0.05


def test_a_survey_grade_scanner_gives_gauge_and_cant_to_three_millimetres(tmp_path):
    survey = simulate(tmp_path, length=120, seed=5, world="varied", scanner="survey-grade")
    detect_into(tmp_path / "out", survey.scan)
    assert_meets_targets(tmp_path / "out", survey, 3)


def test_the_table_and_the_layers_say_the_same(detected, register):
    table = pd.read_csv(detected / "tracks.csv")
    assert list(table) == ["line", "track", "chainage", "x", "y", "z", "gauge", "cant", "measured"]
    steps = table.groupby("track")[["chainage", "x", "y"]].diff().dropna()
    assert np.allclose(np.hypot(steps["x"], steps["y"]), 1, atol=0.002) and (steps["chainage"] > 0.9).all()
    layer = geopandas.read_file(detected / "assets.gpkg", layer="tracks")
    pd.testing.assert_frame_equal(pd.DataFrame(layer)[list(table)], table)
    pd.testing.assert_frame_equal(register.tracks, table)
    lines = geopandas.read_file(detected / "assets.gpkg", layer="centre_lines")
    assert lines.has_z.all() and np.allclose(lines.length, table.groupby("track").size() - 1, atol=0.05)


@pytest.mark.parametrize("gauge", [1.0, 1.067, 1.435, 1.52, 1.668])
def test_the_gauge_is_found_without_being_told(tmp_path, gauge):
    line = course(90, heading=gauge)
    tracks = Railway().ground(line).track(line, gauge).detect(tmp_path).tracks
    assert tracks["track"].nunique() == 1 and len(tracks) > 86
    assert np.abs(tracks["gauge"] - gauge).max() < 0.006


@pytest.mark.parametrize("way", [1, -1])
def test_cant_is_the_left_rail_less_the_right_along_rising_chainage(tmp_path, way):
    line = course((120, -400))
    tracks = Railway().ground(line).track(line, cant=0.15).detect(tmp_path, line.xy[::way]).tracks
    assert np.abs(tracks["cant"] - way * 0.15).max() < 0.006


@pytest.mark.parametrize(
    "offsets",
    [(-0.5, 0.5), (0.1,), (1.25,), (2.25,), (-0.2, 0.2), (1.3, 1.5)],
    ids=["guard rails", "between", "beside", "a gauge away", "two between", "two beside"],
)
def test_other_rails_make_no_track(tmp_path, offsets):
    line = course((160, 900), heading=0.4)
    railway = Railway().ground(line).track(line)
    for offset in offsets:
        railway.rail(line, offset, -0.03, span=(30, 130))
    tracks = railway.detect(tmp_path).tracks
    score = figures(tracks, railway.truth())
    assert tracks["track"].nunique() == 1 and score["found %"] > 98 and score["plan cm"] < 1


def test_rails_with_little_more_than_a_point_a_metre_are_found(tmp_path):
    line = course((150, 2000), heading=1.0)
    railway = Railway().ground(line).track(line, density=0.2, rails=[])
    tracks = (
        railway.rail(line, 0.753, per_metre=1.3).rail(line, -0.753, per_metre=1.3).detect(tmp_path).tracks
    )
    assert tracks["track"].nunique() == 1 and figures(tracks, railway.truth())["found %"] > 90


def test_a_track_is_carried_across_a_level_crossing_and_says_so(tmp_path):
    line = course((200, 500))
    railway = Railway().ground(line).track(line, rails=[(0, 90), (108, 200)])
    tracks = railway.detect(tmp_path, line.xy).tracks
    unseen = tracks[~tracks["measured"]]
    assert tracks["track"].nunique() == 1 and figures(tracks, railway.truth())["found %"] > 98
    assert 14 <= len(unseen) <= 22 and unseen["chainage"].between(87, 111).all()
    assert unseen[["gauge", "cant"]].isna().all(axis=None)


def test_a_crossover_is_a_track_of_its_own(tmp_path):
    up, down = course(200), course(200, start=(0, 4.2))
    crossover = course((21, 190), 17, (21, -190), start=(70, 0))
    railway = Railway().ground(up).track(up).track(down).track(crossover)
    tracks = railway.detect(tmp_path, up.xy).tracks
    lengths = tracks.groupby("track").size()
    assert len(lengths) == 3 and (lengths[:2] > 195).all() and lengths[3] > 35
    assert figures(tracks, railway.truth())["false %"] < 1 and set(tracks["line"]) == {1}


def test_a_track_is_one_line_across_files(survey, detected, cloud, tmp_path):
    parts = np.argsort(np.argsort(cloud.x + cloud.y)) * 3 // len(cloud.x)
    for part in range(3):
        cloud[parts == part].write(tmp_path / f"{part}.las")
    detect_into(tmp_path / "out", *sorted(tmp_path.glob("*.las")), "--trajectory", survey.trajectory)
    pd.testing.assert_frame_equal(read_register(tmp_path / "out").tracks, read_register(detected).tracks)


def test_a_ploughed_field_has_no_track(tmp_path):
    line, railway = course(120), Railway()
    railway.ground(line, per_m2=80)
    xyz = railway.parts[0]
    xyz[:, 2] += 0.07 * np.sin(xyz[:, 1] * 2 * np.pi / 0.75) + railway.rng.uniform(0, 0.06, len(xyz))
    register = railway.detect(tmp_path, line.xy)
    assert register.tracks.empty and "No rails show" in " ".join(register.record["warnings"])
    assert register.record["covered_m"] == pytest.approx(120, abs=2)


@pytest.mark.parametrize("heading", [0.0, 0.02, 0.8])
def test_guard_rails_in_a_dense_scan_do_not_pass_for_ground(tmp_path, heading):
    line = course(80, heading=heading)
    railway = Railway().ground(line).track(line, density=8)
    for offset in (-0.37, 0.37):
        railway.rail(line, offset, per_metre=200)
    score = figures(railway.detect(tmp_path).tracks, railway.truth())
    assert score["found %"] > 93 and score["false %"] < 2


@pytest.mark.parametrize("shift, tracks", [(0.0, 2), (1.5, 3)])
def test_a_long_hidden_stretch_follows_the_next_track_if_both_its_ends_agree(tmp_path, shift, tracks):
    line = course(60, (120, 600), (60, -900), 60)
    railway = Railway().ground(line).track(line)
    for stations, offset in ((np.arange(0, 70), 4.5), (np.arange(230, 300), 4.5 + shift)):
        railway.track(Polyline(place(line, stations, offset)))
    found = railway.detect(tmp_path).tracks
    assert found["track"].nunique() == tracks
    carried = found[~found["measured"]]
    assert len(carried) == pytest.approx(160 * (tracks == 2), abs=8)
    assert np.abs(line.locate(carried[["x", "y"]].to_numpy())[1] - 4.5).max(initial=0) < 0.04
