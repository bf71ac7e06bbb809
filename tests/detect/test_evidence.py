"""The track is the evidence, and the cuts and the log are none. Stations and rows of cabinets come out right."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rail_det.detect.survey import detect
from rail_det.evaluation.truth import figures, outcomes
from rail_det.geometry.pairing import pair
from rail_det.prepare import plan
from rail_det.prepare.inputs import Source
from rail_det.simulate import worlds
from rail_det.simulate.survey import simulate

STATIONS = replace(
    worlds.HELD_OUT, stations_per_km=20, tracks={2: 1}, cabinets_per_km=30, clutter_amount=0.3, overgrown=0
)


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(worlds.WORLDS, "stations", STATIONS)
        survey = simulate(folder, 400, seed=1, world="stations", scanner="vlp16")
    return survey, detect(Source([survey.scan], survey.trajectory), folder / "out")


def test_nothing_on_a_platform_is_an_asset_and_hidden_feet_say_so(station):
    survey, register = station
    rows = outcomes(register.assets, pd.read_csv(survey.truth))
    score, hits = figures(rows), rows[rows["outcome"] == "hit"]
    assert score["assets"] >= 20 and score["false"] == 0 and score["recall %"] > 90
    assert score["z_95 covers %"] > 85 and (hits["dz"].abs() < 2 * hits["z_95"]).all()


def test_neither_the_cuts_nor_the_log_change_the_assets(station, tmp_path, monkeypatch):
    def shifted(route, length):
        return np.concatenate(
            [[route.start], np.arange(route.start + 23, route.end - 1, length), [route.end]]
        )

    survey, register = station
    monkeypatch.setattr(plan, "boundaries", shifted)
    both = register, detect(Source([survey.scan]), tmp_path)
    one, other = (pd.concat([each.assets, each.doubtful]) for each in both)
    i, j = pair(*(table[["x", "y"]].to_numpy(float) for table in (one, other)), 0.5)
    assert len(i) >= max(len(each.assets) for each in both)
    one, other = one.iloc[i].reset_index(), other.iloc[j].reset_index()
    listed = one["doubt"].isna()
    apart = (one[["score", "x", "y"]] - other[["score", "x", "y"]]).abs()[listed]
    cabinets = one["class"][listed] == "relay_cabinet"  # low and far out, so the ground found matters most
    assert one["class"].equals(other["class"])
    assert (listed == other["doubt"].isna())[one["score"] > 0.88].all()
    assert (apart[~cabinets] < [0.02, 0.02, 0.02]).all(axis=None)
    assert (apart[cabinets] < [0.15, 0.05, 0.05]).all(axis=None)
