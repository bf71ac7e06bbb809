import laspy
import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer

from rail_det.catalogue import CATALOGUE
from rail_det.formats.assets import table_of
from rail_det.formats.register import read_register
from rail_det.register.ids import match
from tests.processes import rail_det
from tests.support import (
    RELEASED,
    SMALL,
    UTM,
    beside,
    command,
    ids_of,
    model_with,
    review,
    table_in,
    write_las,
    write_review,
)


def rows(*places, name="relay_cabinet", doubt=""):
    return table_of({"class": name, "x": x, "y": 0.0, "radius_95": 0.1, "doubt": doubt} for x in places)


def test_a_gap_in_a_row_does_not_shift_the_row():
    assert match(rows(0.9, 1.8, 40), rows(0, 0.9, 1.8)) == {0: 1, 1: 2}


def test_a_common_shift_does_not_shift_a_row_either():
    before = np.array([0, 0.9, 1.8, 30, 60, 90, 120])
    assert match(rows(*before + 0.85), rows(*before)) == {n: n for n in range(7)}


def test_an_asset_may_move_or_change_class_but_a_rejected_one_may_not_move():
    assert match(rows(2), rows(0)) == match(rows(0.2, name="signal"), rows(0)) == {0: 0}
    assert match(rows(2), rows(0, doubt="rejected in review")) == match(rows(2, name="signal"), rows(0)) == {}


def masts_in(line):
    """The two of a portal share a chainage. The one further from the track comes first."""
    masts = table_in(line).loc[ids_of(line)]
    return list(masts.index[np.lexsort((-masts["offset"], masts["chainage"] // 10))])


@pytest.fixture
def reviewed(line):
    """One mast is rejected, one is a signal, and one is added."""
    masts = masts_in(line)
    added = ("add", "M-NEW", {"class": "mast", "place": beside(line, masts[3])})
    review(line, ("reject", masts[0]), ("accept", masts[1], {"class": "signal"}), added)
    return table_in(line / "reviewed")


def assert_same_decisions(folder, expected):
    found = table_in(folder / "reviewed")
    pd.testing.assert_frame_equal(*(table[["class", "review"]].sort_index() for table in (found, expected)))
    return found


def test_decisions_follow_their_assets_to_another_log_and_chainage(line, reviewed, tmp_path):
    pd.read_csv(RELEASED / "trajectory.csv")[["latitude", "longitude"]][::-1].to_csv(tmp_path / "log.csv")
    rail_det(
        "detect", SMALL[0], "--trajectory", tmp_path / "log.csv", "--start-chainage", 1000, "--out", line
    )
    found = assert_same_decisions(line, reviewed)
    assert (found["chainage"] + reviewed["chainage"]).to_numpy() == pytest.approx(1240, abs=0.5)


def test_decisions_wait_for_assets_that_a_narrower_run_does_not_find(line, reviewed):
    masts = masts_in(line)
    later = write_review(line.parent / "later.json", line, ("reject", masts[3]))
    assert masts[0] in command("rail-det", "detect", *SMALL, "--half-width", 5, "--out", line)
    assert masts[0] in set(read_register(line).absent["id"])
    assert table_in(line / "reviewed").loc[masts[1], "class"] == "signal"
    rail_det("review", line, "--decisions", later)
    rail_det("detect", *SMALL, "--out", line)
    assert_same_decisions(line, reviewed.drop(index=masts[3]))


def test_ids_last_under_another_model_and_recipe(line, reviewed, tmp_path):
    before = table_in(line)
    strict = model_with(tmp_path / "strict.onnx", thresholds=dict.fromkeys(CATALOGUE.names, 0.997))
    rail_det("detect", *SMALL, "--model", strict, "--out", line)
    assert len(table_in(line)) < len(before) and set(before.index) <= set(read_register(line).rows)
    rail_det(
        "detect",
        *SMALL,
        "--model",
        model_with(tmp_path / "a.onnx", recipe="paper", thresholds=dict.fromkeys(CATALOGUE.names, 0.5)),
        "--recipe",
        "paper",
        "--out",
        line,
    )
    rods = [asset for asset, row in read_register(line).rows.items() if row["class"] == "tension_rod"]
    assert rods == list(before.index[before["class"] == "tension_rod"])
    rail_det("detect", *SMALL, "--out", line)
    assert_same_decisions(line, reviewed)


@pytest.mark.parametrize(("crs", "scale"), [("EPSG:32632", 0.001), ("EPSG:4326", 1e-9), ("local", 0.001)])
def test_ids_last_in_another_crs(line, reviewed, tmp_path, crs, scale):
    xyz, there = (
        laspy.read(SMALL[0]).xyz,
        Transformer.from_crs(UTM, UTM if crs == "local" else crs, always_xy=True),
    )
    moved = np.column_stack([*there.transform(*xyz[:, :2].T), xyz[:, 2]])
    scan = write_las(tmp_path / "a.laz", moved, None if crs == "local" else crs, scale=scale)
    route = read_register(line).routes[0]
    pd.DataFrame(dict(zip("xy", there.transform(*route[:, :2].T), strict=True))).to_csv(tmp_path / "log.csv")
    rail_det(
        "detect",
        scan,
        "--crs",
        crs,
        "--trajectory",
        tmp_path / "log.csv",
        "--previous",
        line,
        "--out",
        tmp_path / "next",
    )
    found = assert_same_decisions(tmp_path / "next", reviewed)
    back = there.transform(*found.loc["M-NEW", ["x", "y"]], direction="INVERSE")
    assert back == pytest.approx(reviewed.loc["M-NEW", ["x", "y"]].tolist(), abs=0.01)


def test_an_added_asset_that_a_later_run_finds_keeps_its_id_and_is_measured(tmp_path):
    out, mast = (
        tmp_path / "line",
        table_in(RELEASED / "register").query("`class` == 'mast' and offset > 6").iloc[0],
    )
    rail_det("detect", *SMALL, "--half-width", 5, "--out", out)
    review(out, ("add", "M-NEW", {"class": "mast", "place": [mast["x"] + 0.4, mast["y"]]}))
    rail_det("detect", *SMALL, "--out", out)
    table = table_in(out / "reviewed")
    assert len(table) == 13 and table.loc["M-NEW", "x"] == pytest.approx(mast["x"], abs=0.02)
    assert table.loc["M-NEW", "method"] == "shaft" and table.loc["M-NEW", "lean"] < 30


def test_a_forgotten_previous_can_be_given_later(line, reviewed, tmp_path):
    out, xyz = tmp_path / "next", laspy.read(SMALL[0]).xyz
    survey = write_las(tmp_path / "a.laz", xyz + np.array([0.6, -0.6, 0])), *SMALL[1:]
    rail_det("detect", *survey, "--out", out)
    signals = [ids_of(out, "signal"), ids_of(line, "signal")]
    assert not set(signals[0]) & set(signals[1])
    unapplied = write_review(tmp_path / "late.json", out, ("reject", signals[0][1]))
    review(out, ("reject", signals[0][0]))
    for _ in range(2):
        rail_det("detect", *survey, "--previous", line / "reviewed", "--out", out)
    rail_det("review", out, "--decisions", unapplied)
    assert_same_decisions(out, reviewed.drop(index=signals[1][:2]))


def test_the_register_of_another_line_is_not_taken_over(line, reviewed, first_run, tmp_path, refused):
    far = write_las(tmp_path / "a.laz", laspy.read(SMALL[0]).xyz + np.array([9000, 0, 0]))
    pd.DataFrame(read_register(line).routes[0][:, :2] + [9000, 0], columns=["x", "y"]).to_csv(
        tmp_path / "log.csv"
    )
    survey = "detect", far, "--trajectory", tmp_path / "log.csv"
    assert "another line" in refused(*survey, "--previous", first_run, "--out", tmp_path / "next")
    assert "another line" in refused(*survey, "--out", line)
    assert_same_decisions(line, reviewed)


def test_next_years_survey(four_runs, tmp_path):
    """Each survey is another run of the train, with its own noise and pose error."""
    las, truth = laspy.read(four_runs.scan), pd.read_csv(four_runs.truth).query("in_survey")
    masts = truth[truth["class"] == "mast"]
    built, removed, moved, rejected = (masts.iloc[n] for n in (0, 3, 4, 7))
    own = {
        name: (las.uid == mast["id"]) & (las.z > mast["z"] + 0.1)
        for name, mast in zip("brm", (built, removed, moved), strict=True)
    }
    xyz, log = las.xyz, ["--trajectory", four_runs.trajectory]
    write_las(tmp_path / "2026.laz", xyz[(las.run == 1) & ~own["b"]])
    shifted = xyz + np.outer(own["m"], [-0.45, -1.3, 0]) + [0.3, -0.25, 0]
    write_las(tmp_path / "2027.laz", shifted[(las.run == 3) & ~own["r"]])

    first, second = tmp_path / "2026", tmp_path / "2027"
    rail_det("detect", tmp_path / "2026.laz", *log, "--out", first)
    before = table_in(first)

    def id_at(mast):
        return np.hypot(before["x"] - mast["x"], before["y"] - mast["y"]).idxmin()

    added = ("add", "C-NEW", {"class": "relay_cabinet", "place": beside(first, id_at(moved))})
    review(first, ("reject", id_at(rejected)), ("accept", id_at(removed)), added)
    rail_det("detect", tmp_path / "2027.laz", *log, "--previous", first, "--out", second)
    after, decided = table_in(second), read_register(second / "reviewed")
    (new,) = set(after.index) - set(before.index)
    assert set(before.index) - set(after.index) == {id_at(removed)}
    assert np.hypot(*(after.loc[new, ["x", "y"]] - built[["x", "y"]])) < 0.5
    apart = np.hypot(after["x"] - before["x"] - 0.3, after["y"] - before["y"] + 0.25).dropna()
    assert apart.pop(id_at(moved)) == pytest.approx(1.38, abs=0.15) and apart.max() < 0.3
    assert set(decided.assets["id"]) ^ set(after.index) == {"C-NEW", id_at(rejected)}
    assert [one["asset"] for one in decided.record["review"]["unapplied"]] == [id_at(removed)]
