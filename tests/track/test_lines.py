"""The tracks set the corridor and the chainage. A log is only a hint."""

import numpy as np
import pandas as pd
import pytest

from rail_det.formats.register import read_register
from rail_det.geometry.polyline import Polyline
from tests.support import assert_same_assets, command, detect_into, in_a_gis
from tests.track.railways import ORIGIN, Railway, course, place


def electrified(line, stations, offset=-3.0, **track):
    railway = Railway().ground(line).track(line, **track)
    for station in stations:
        railway.mast(line, station, offset)
    return railway


def timed(*runs, pause=1800):
    """A log at 10 m/s and one row a second, which is off between the runs."""
    tables = [pd.DataFrame(xy[::10], columns=["x", "y"]) for xy in runs]
    return pd.concat([table.assign(time=table.index + n * pause) for n, table in enumerate(tables)])


@pytest.mark.parametrize("part", [slice(0, 0.5), slice(0.4, 0.7)])
def test_a_log_of_part_of_the_scan_loses_nothing(survey, assets, tmp_path, part):
    log = pd.read_csv(survey.trajectory)
    log[int(part.start * len(log)) : int(part.stop * len(log))].to_csv(tmp_path / "log.csv", index=False)
    found = detect_into(tmp_path / "out", survey.scan, "--trajectory", tmp_path / "log.csv")
    assert_same_assets(found, assets, 0.02)
    assert (
        np.ptp(found["chainage"].sort_values().to_numpy() - assets["chainage"].sort_values().to_numpy()) < 0.3
    )


def test_chainage_starts_where_the_log_does_and_offset_is_from_the_track(tmp_path):
    line = course((300, 700))
    railway = electrified(line, [40, 150, 260])
    masts = railway.masts_in(
        railway.detect(tmp_path, place(line, np.arange(280, 100, -2.0), 0.4), start_chainage=1000)
    )
    assert np.allclose(masts["chainage"], [1240, 1130, 1020], atol=0.15)
    assert np.allclose(masts[["offset", "track_distance"]], 3, atol=0.02)


def test_the_main_line_is_the_track_that_the_first_trip_drove(tmp_path):
    up, down = course(200), course(200, start=(0, 4.5))
    railway = electrified(up, [50, 150], density=2).track(down).mast(down, 100, 3.2)
    masts = railway.masts_in(railway.detect(tmp_path, timed(down.xy, up.xy[::-1])))
    assert np.allclose(masts["offset"], [-7.5, -7.5, 3.2], atol=0.02) and list(masts["track"]) == [2, 2, 1]
    assert np.allclose(masts["track_distance"], [3, 3, 3.2], atol=0.02)


def test_a_log_that_drifts_and_jumps_back_loses_nothing(tmp_path):
    line = course(300, (300, 900))
    railway, stations = electrified(line, [100, 330, 420, 560]), np.arange(601.0)
    drift = np.where(stations < 480, np.clip(stations - 200, 0, None) ** 2 / 900, 0)
    register = railway.detect(tmp_path, timed(place(line, stations, drift)))
    assert np.allclose(railway.masts_in(register)["chainage"], [100, 330, 420, 560], atol=0.1)
    assert register.gaps.empty and len(register.routes) == 1


def test_a_tile_with_a_portal_leg_far_out_and_a_mast_at_its_end(tmp_path):
    first, second = course(80), course(80, start=(0, 4.5))
    railway = Railway().ground(first, (-22, 26)).track(first).track(second)
    railway.mast(first, 30, -17).mast(second, 30, 19.8).mast(first, 45, -3).mast(first, 78.5, -3)
    register = railway.detect(tmp_path, keep=lambda x, y: (x > 0) & (x < 80))
    assert np.allclose(railway.masts_in(register)["track_distance"], [17, 19.8, 3, 3], atol=0.03)


def test_half_width_narrows_the_corridor_and_the_rest_is_reported(tmp_path):
    near, far = course(150), course(150, start=(0, 9))
    railway = electrified(near, [50]).ground(far).track(far).mast(far, 100, 3)
    register = railway.detect(tmp_path, near.xy, half_width=5)
    assert list(register.assets["offset"].round()) == [-3] and register.tracks["track"].nunique() == 2
    assert list(register.gaps["reason"]) == ["outside the corridor"] and register.gaps["length"][0] > 140


@pytest.mark.parametrize("rails", [None, []], ids=["rails", "none"])
def test_four_runs_in_one_direction_are_one_line(tmp_path, rails):
    line = course((500, 600))
    register = electrified(line, [250], rails=rails).detect(tmp_path, timed(*[line.xy] * 4))
    assert register.record["route_m"] == pytest.approx(500, abs=3) and register.gaps.empty


@pytest.mark.parametrize("logged", [True, False])
@pytest.mark.parametrize("rails", [None, []], ids=["rails", "none"])
def test_facing_masts_before_a_balloon_loop_have_one_chainage(tmp_path, rails, logged):
    loop = course(120, (105, -100), (524, 100), (105, -100), 120)
    loop = Polyline(
        loop.xy + np.outer(np.clip(loop.stations / 850, 0, 1), [0, 4.5] + loop.xy[0] - loop.xy[-1])
    )
    railway = electrified(loop, [24, 500, loop.end - 24], rails=rails)
    masts = railway.masts_in(railway.detect(tmp_path, loop.xy if logged else None))
    assert (
        masts["chainage"][0] == pytest.approx(masts["chainage"][2], abs=1)
        and masts["line"][0] == masts["line"][2]
    )
    assert not logged or masts["chainage"][1] == pytest.approx(500, abs=1)


@pytest.mark.parametrize("gap", [30, 150])
def test_chainage_runs_on_through_a_gap_in_the_scan_without_a_log(tmp_path, gap):
    line = course((400, 1500))
    railway = electrified(line, [50, 350])
    register = railway.detect(tmp_path, keep=lambda x, y: (x < 120) | (x > 120 + gap))
    masts = railway.masts_in(register)
    assert np.allclose(masts["chainage"], [50, 350], atol=1) and set(masts["line"]) == {1}
    assert register.gaps["length"].sum() == pytest.approx(gap, abs=5)


def test_a_thinned_cloud_without_a_log_has_its_true_length(cloud, survey, tmp_path):
    cloud[np.unique(np.floor(cloud.xyz / 0.15), axis=0, return_index=True)[1]].write(tmp_path / "thin.las")
    detect_into(tmp_path / "out", tmp_path / "thin.las")
    register = read_register(tmp_path / "out")
    assert len(register.routes) == 1 and 260 < register.record["route_m"] < 320


def test_a_yard_without_a_log_is_one_line_and_keeps_all_its_masts(tmp_path):
    tracks, railway = [course(160, start=(0, 12 * n)) for n in range(4)], Railway()
    for n, track in enumerate(tracks):
        railway.ground(track).track(track, density=2 if n == 0 else 1).mast(track, 40 + 20 * n, 3)
    masts = railway.masts_in(railway.detect(tmp_path))
    assert set(masts["line"]) == {1} and masts["track"].nunique() == 4
    assert np.allclose(masts[["chainage", "offset"]], [(40 + 20 * n, 3 + 12 * n) for n in range(4)], atol=1)


def test_each_line_of_a_flyover_has_its_own_chainage(tmp_path):
    low, high = course(300), course(240, start=(75, -94), heading=0.9)
    railway = electrified(low, [60, 125, 240]).ground(high, (-5, 5), rise=8).track(high, rise=8)
    railway.mast(high, 40, 3, rise=8).mast(high, 200, 3, rise=8)
    register = railway.detect(tmp_path)
    masts = railway.masts_in(register)
    assert list(masts["line"]) == [1, 1, 1, 2, 2] and np.allclose(masts["offset"].abs(), 3, atol=0.03)
    assert np.allclose(masts["chainage"], [60, 125, 240, 40, 200], atol=1.5)
    assert register.tracks.groupby("track")["line"].nunique().tolist() == [1, 1]


@pytest.mark.parametrize("logged", [2, 1, 0])
def test_a_junction_has_one_linear_reference(tmp_path, logged):
    main, branch = course(400), course((280, 300), start=(100, 0))
    railway = electrified(main, [50, 300], density=1.3).ground(branch).track(branch)
    railway.mast(branch, 70, 3).mast(branch, 220, 3)
    runs = [main.xy, np.vstack([main.xy[:100], branch.xy])][:logged]
    register = railway.detect(tmp_path, timed(*runs) if runs else None)
    masts = railway.masts_in(register)
    assert list(masts["line"]) == list(masts["track"]) == [1, 1, 2, 2]
    assert np.allclose(masts["offset"], [-3, -3, 3, 3], atol=0.03)
    assert np.allclose(masts["chainage"], [50, 300, 170, 320], atol=1)
    stored = read_register(tmp_path / "register").chainage(masts[["x", "y"]].to_numpy())
    assert np.allclose(np.column_stack(stored), masts[["chainage", "offset"]], atol=0.001)


@pytest.mark.parametrize("logged", [True, False])
def test_street_track_is_searched_along_the_log_or_the_scan(tmp_path, logged):
    line = course(150, (250, 500))
    railway = electrified(line, [60, 250, 370], rails=[(0, 130)])
    masts = railway.masts_in(railway.detect(tmp_path, line.xy if logged else None))
    assert np.allclose(masts["chainage"], [60, 250, 370], atol=1) and set(masts["line"]) == {1}
    assert list(masts["track_distance"].isna()) == list(masts["track"].isna()) == [False, True, True]


def test_a_scan_without_rails_beyond_its_log_is_reported(tmp_path):
    line = course(400)
    register = electrified(line, [60], rails=[]).detect(tmp_path, line.xy[:200])
    (gap,) = register.gaps.itertuples()
    assert gap.reason == "no rails or trajectory" and gap.start == pytest.approx(200, abs=15)
    assert gap.end == pytest.approx(400, abs=15) and register.record["searched_share"] < 0.6
    source = tmp_path / "scan.las", "--trajectory", tmp_path / "log.csv"
    assert "was not covered: no rails or trajectory" in command(
        "rail-det", "detect", *source, "--out", tmp_path / "out"
    )
    assert "(no rails or trajectory)" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_an_asset_that_is_moved_gets_the_track_that_is_then_nearest(tmp_path):
    up, down = course(100), course(100, start=(0, 4.5))
    electrified(up, [50]).track(down).detect(tmp_path, up.xy)
    with in_a_gis(tmp_path / "register") as layer:
        layer.geometry = layer.translate(0, 11.5)
    moved = read_register(tmp_path / "register").assets.iloc[0]
    assert moved["track"] == 2 and moved["track_distance"] == pytest.approx(
        moved["y"] - ORIGIN[1] - 4.5, abs=0.01
    )
