from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from rail_det.formats.references import Fields
from rail_det.formats.register import read_register
from rail_det.register.bringing import Asked
from rail_det.register.changes import changes, pair_up
from rail_det.register.comparison import compare_with
from rail_det.register.movements import movements
from rail_det.report.comparison import compare
from tests.support import RELEASED, UTM


@pytest.fixture
def register(first_run):
    return read_register(first_run)


def compared(register, table, tmp_path, **fields):
    table.to_csv(tmp_path / "owner.csv", index=False)
    return compare_with(register, Asked(tmp_path / "owner.csv", UTM, None, Fields(**fields), None))


@pytest.mark.parametrize("shift", [(0.6, -0.3, 0.4), (-9, 7, -43)])
def test_a_common_shift_is_named_and_what_else_moved_is_found(register, tmp_path, shift):
    table = register.assets[["id", "class", "x", "y", "z"]].copy()
    table[["x", "y", "z"]] -= shift + np.random.default_rng(0).normal(0, 0.02, (len(table), 3))
    masts = table.index[table["class"] == "mast"]
    table.loc[masts[0], "x"] -= 1.0
    table.loc[masts[1], "z"] += 0.6
    found = compared(register, table, tmp_path)
    visits = found.changes[found.changes["visit"]].set_index("id")
    assert found.shift == pytest.approx(shift, abs=0.03) and sorted(visits.index) == sorted(
        table["id"][masts[:2]]
    )
    moved, sunk = (visits.loc[table["id"][n]] for n in masts[:2])
    assert (moved["status"], moved["dx"], moved["reference_x"]) == (
        "moved",
        pytest.approx(1, abs=0.07),
        pytest.approx(table["x"][masts[0]]),
    )
    assert (
        sunk["status"] == "matched"
        and sunk["dz"] == pytest.approx(-0.6, abs=0.07)
        and "m lower" in sunk["note"]
    )


def test_scatter_is_no_shift_and_zero_heights_are_none(register, tmp_path):
    table = register.assets[["id", "class", "x", "y"]].assign(z=0)
    table[["x", "y"]] += np.random.default_rng(1).normal(0, 0.05, (len(table), 2))
    found = compared(register, table, tmp_path)
    assert (
        found.shift[:2].tolist() == [0, 0] and np.isnan(found.shift[2]) and not found.changes["visit"].any()
    )


def test_a_signal_that_the_owner_lists_as_a_mast_is_one_row(register, tmp_path):
    table = register.assets.query("`class` in ('mast', 'signal')")[["id", "x", "y"]]
    found = compared(register, table, tmp_path, only_class="mast").changes
    differing = found[found["status"] != "matched"]
    assert (
        len(found) == len(table)
        and differing["id"].tolist() == register.assets.query("`class` == 'signal'")["id"].tolist()
    )
    assert {*differing["status"], *differing["reference_class"], *differing["visit"]} == {
        "class_differs",
        "mast",
        True,
    }


def test_a_lean_that_only_turned_has_changed(register, tmp_path):
    masts = register.assets.dropna(subset="lean")[:2].assign(lean=12.0, lean_bearing=90.0, lean_95=4.0)
    found = compared(replace(register, assets=masts), masts.assign(lean_bearing=[270, 95]), tmp_path).changes
    assert found["lean_change"].tolist() == pytest.approx([24, 1], abs=0.1) and found["visit"].tolist() == [
        True,
        False,
    ]


def test_an_asset_in_an_uncovered_stretch_has_its_chainage_and_needs_a_visit(register, tmp_path):
    route = register.routes[0]
    gap = shapely.LineString(route[8:14, :2])
    cut = replace(
        register,
        corridor=shapely.difference(register.corridor, gap.buffer(60, cap_style="flat")),
        gaps=pd.DataFrame({"line": [gap]}),
        assets=register.assets[:0],
    )
    x, y = route[10, :2]
    found = compared(
        cut,
        pd.DataFrame({"id": ["in", "far"], "class": "mast", "x": x + np.array([3, 900]), "y": y}),
        tmp_path,
    ).changes
    assert found[["status", "visit"]].to_numpy().tolist() == [["not_observed", True], ["not_observed", False]]
    assert found["chainage"][0] == pytest.approx(route[10, 2], abs=3) and np.isnan(found["chainage"][1])


def test_a_gap_in_a_row_of_cabinets_does_not_shift_the_row(register):
    row = register.assets.query("`class` == 'relay_cabinet'").iloc[[0] * 4].reset_index(drop=True)
    row = row.assign(id=list("abcd"), y=row["y"] + np.arange(4) * 1.5, radius_95=0.1)
    now = replace(register, assets=row[1:], doubtful=register.doubtful[:0])
    table = changes(now, row[:3], pair_up(row[1:], row[:3]), {"relay_cabinet"})
    assert sorted(zip(table["id"], table["reference_id"], strict=True)) == [
        ("", "a"),
        ("b", "b"),
        ("c", "c"),
        ("d", ""),
    ]


def test_a_register_of_the_first_release_serves_on_either_side(first_run, tmp_path):
    for now, before in ((first_run, RELEASED / "register"), (RELEASED / "register", first_run)):
        table = compare(now, before, tmp_path)
        assert (table["status"] == "matched").sum() >= 11 and table["height_change"].isna().all()


def moved_since(register, **tables):
    earlier = replace(register, **tables)
    found = movements(register, earlier, lambda xyz: xyz, lambda xy: np.ones(len(xy), bool))
    return found.stretches.set_index("quantity")


def test_surveys_that_agree_closely_show_a_small_lift_and_a_change_of_cant(register):
    tracks = register.tracks.copy()
    own = (tracks["track"] == 1) & tracks["chainage"].between(60, 100)
    tracks.loc[own, ["z", "cant"]] -= [0.03, 0.02]
    found = moved_since(register, tracks=tracks)
    assert found["change"].to_dict() == pytest.approx({"lift": 0.03, "cant": 0.02}, abs=0.002)
    assert found.loc["lift", ["start", "end"]].tolist() == pytest.approx([60, 100], abs=1.1)
    assert moved_since(register).empty


def test_a_track_or_a_wire_that_one_survey_lacks_is_listed(register):
    tracks, wires = register.tracks.query("track == 1"), register.wires.query("track == 1 and chainage < 150")
    assert sorted(moved_since(register, tracks=tracks, wires=wires).index) == ["track_new", "wire_new"]
    fewer = replace(register, tracks=tracks, wires=wires)
    assert sorted(moved_since(fewer, tracks=register.tracks, wires=register.wires).index) == [
        "track_not_found",
        "wire_not_found",
    ]
