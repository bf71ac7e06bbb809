import json
import shutil
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pytest

from rail_det.cli import main
from rail_det.formats.register import read_register
from rail_det.formats.schedule import supports_of
from rail_det.overhead.limits import exceedances
from tests.processes import rail_det
from tests.support import RELEASED, in_a_gis, review, table_in


def with_wire(register, limits, **columns):
    wire = register.wires[register.wires["track"] == 1]
    level = {"height": 5.5, "stagger": 0.0, "height_95": 0.01, "stagger_95": 0.02}
    wires = wire.assign(**level | {name: shape(wire["chainage"]) for name, shape in columns.items()})
    return exceedances(replace(register, wires=wires, record=register.record | {"limits": limits}))


def bump(at, size):
    return lambda chainage: size * np.maximum(1 - np.abs(chainage - at) / 20, 0)


def test_only_what_passes_a_limit_by_more_than_its_uncertainty_is_listed(register):
    found = with_wire(
        register,
        {"least_height": 5.3, "most_height": 5.6, "stagger": 0.3},
        height=lambda at: 5.5 + bump(60, -0.3)(at) + bump(150, 0.108)(at),
        stagger=lambda at: bump(100, -0.4)(at) + bump(200, 0.315)(at),
    )
    assert found["quantity"].tolist() == ["height", "stagger"] and found["limit"].tolist() == [5.3, -0.3]
    assert found[["chainage", "start", "end"]].to_numpy() == pytest.approx(
        np.array([[60, 54, 66], [100, 95, 105]]), abs=1
    )
    assert (
        found["value"].tolist() == pytest.approx([5.2, -0.4], abs=0.011)
        and found["mast"].str.startswith("M-").all()
    )


def test_a_gradient_is_from_support_to_support_so_sag_is_none(register):
    supports = register.assets.query("`class` == 'mast' and track == 1")["chainage"].to_numpy()

    def height(chainage):
        share = np.interp(chainage, supports, np.arange(len(supports))) % 1
        return 5.5 - 0.4 * share * (1 - share) - np.interp(chainage, supports[1:3], [0, 0.25])

    (found,) = with_wire(register, {"gradient": 2.0}, height=height).to_dict("records")
    assert found["value"] == pytest.approx(-250 / (supports[2] - supports[1]), abs=0.2)
    assert [found["start"], found["end"]] == pytest.approx(supports[1:3], abs=1)


def test_a_track_between_others_hangs_from_the_masts_astride_it():
    tracks = pd.DataFrame({"track": 2, "x": np.arange(200.0), "y": 0.0})
    masts = [
        ("left", 50, 8, 1),
        ("right", 51, -8, 3),
        ("alone", 80, 8, 1),
        ("own", 120, 2, 2),
        ("a", 122, 8, 1),
        ("b", 122, -8, 3),
    ]
    found = supports_of(2, pd.DataFrame(masts, columns=["id", "x", "y", "track"]), tracks)
    assert found["id"].tolist() == ["left", "own"]


def test_limits_are_kept_added_to_and_cleared_and_follow_a_review(detected, survey, tmp_path, capsys):
    line = shutil.copytree(detected, tmp_path / "line")
    assert pd.read_csv(line / "exceedances.csv").empty
    assert main(["limits", str(line), "--lean", "10"]) == 0
    masts = table_in(line)
    leaning = masts.index[masts["lean"] - masts["lean_95"] > 10].tolist()
    assert leaning and sorted(pd.read_csv(line / "exceedances.csv")["mast"]) == sorted(leaning)
    assert (line / "assets.csv").read_bytes() == (detected / "assets.csv").read_bytes()

    review(line, ("reject", leaning[0]))
    assert main(["limits", str(line / "reviewed"), "--wire-height", "5.6:"]) == 0
    assert "wire height at least 5.6 m, lean 10 mm/m" in capsys.readouterr().out
    rail_det(
        "detect",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--out",
        tmp_path / "next",
        "--previous",
        line,
    )
    for folder in (line, tmp_path / "next"):
        listed = geopandas.read_file(folder / "reviewed/assets.gpkg", layer="exceedances")
        assert (listed["quantity"] == "height").sum() == 2
        assert sorted(listed["mast"][listed["quantity"] == "lean"]) == sorted(leaning[1:])
    assert main(["limits", str(line), "--clear"]) == 0
    assert pd.read_csv(line / "reviewed/exceedances.csv").empty
    assert json.loads((line / "run.json").read_text())["limits"] == {}


@pytest.mark.parametrize(
    "options, message",
    [
        (["--stagger", "300"], "is in m"),
        (["--lean", "nan"], "must be from"),
        (["--wire-height", "5.5"], "5.0:5.8"),
        (["--wire-height", "6:5"], "least height first"),
    ],
)
def test_a_limit_in_another_unit_or_order_is_refused(detected, refused, options, message):
    assert message in refused("limits", detected, *options)


def test_a_register_of_the_first_release_takes_limits_and_has_nothing_to_check(tmp_path):
    line = shutil.copytree(RELEASED / "register", tmp_path / "line")
    assert main(["limits", str(line), "--lean", "5", "--gradient", "1"]) == 0
    assert pd.read_csv(line / "exceedances.csv").empty and pd.read_csv(line / "wires.csv").empty
    assert table_in(line)["height"].equals(table_in(RELEASED / "register")["height"])


def test_the_schedule_fits_the_truth(assets, survey):
    truth, wires = pd.read_csv(survey.truth), pd.read_csv(survey.wires)
    masts = assets[assets["class"] == "mast"]
    assert assets.drop(index=masts.index)[["lean", "span", "wire_height", "stagger"]].isna().all(axis=None)
    for track, own in masts.groupby("track"):
        true = truth.loc[
            [np.hypot(truth["x"] - x, truth["y"] - y).idxmin() for x, y in own[["x", "y"]].to_numpy()]
        ]
        assert own["span"].tolist() == pytest.approx(
            [*np.diff(true["chainage"]), np.nan], abs=0.3, nan_ok=True
        )
        wire, hung = wires[wires["track"] == track], own.dropna(subset="wire_height")
        assert len(hung) >= len(own) - 1
        for ours, theirs in (("wire_height", "height"), ("stagger", "stagger")):
            assert hung[ours].to_numpy() == pytest.approx(
                np.interp(hung["chainage"], wire["chainage"], wire[theirs]), abs=0.025
            )


def test_a_rejected_mast_lengthens_the_span_before_it_and_a_typed_span_stays(detected, tmp_path):
    line = shutil.copytree(detected, tmp_path / "line")
    masts = table_in(line).query("`class` == 'mast' and track == 2")
    first, second, third = masts.index[:3]
    with in_a_gis(line) as table:
        table.loc[third, "span"] = 12.5
    review(line, ("reject", second))
    joined, spans = masts["span"].iloc[:2].sum(), table_in(line / "reviewed")["span"]
    assert (
        spans[first] == pytest.approx(joined if joined < 130 else np.nan, abs=0.1, nan_ok=True)
        and spans[third] == 12.5
    )
    assert read_register(line / "reviewed").wires.equals(read_register(detected).wires)
