"""The track is the evidence, and the cuts and the log are none. Stations and rows of cabinets come out right."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rail_det.detect.survey import detect
from rail_det.evaluation.truth import figures, outcomes
from rail_det.prepare import plan
from rail_det.prepare.inputs import Source
from rail_det.simulate import worlds
from rail_det.simulate.survey import simulate
from tests.support import assert_same_assets

STATIONS = replace(
    worlds.HELD_OUT, stations_per_km=20, tracks={2: 1}, cabinets_per_km=30, clutter_amount=0.3, overgrown=0
)


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(worlds.WORLDS, "stations", STATIONS)
        survey = simulate(folder, 400, seed=1, world="stations", scanner="vlp16")
    return survey, detect(Source([survey.scan], survey.trajectory), folder / "out").assets


def test_nothing_on_a_platform_is_an_asset_and_hidden_feet_say_so(station):
    survey, assets = station
    rows = outcomes(assets, pd.read_csv(survey.truth))
    score, hits = figures(rows), rows[rows["outcome"] == "hit"]
    assert score["assets"] > 25 and score["false"] == 0 and score["recall %"] > 90
    assert score["z_95 covers %"] > 85 and (hits["dz"].abs() < 2 * hits["z_95"]).all()


def test_neither_the_cuts_nor_the_log_change_the_assets(station, tmp_path, monkeypatch):
    def shifted(route, length):
        return np.concatenate(
            [[route.start], np.arange(route.start + 23, route.end - 1, length), [route.end]]
        )

    survey, assets = station
    monkeypatch.setattr(plan, "boundaries", shifted)
    assert_same_assets(detect(Source([survey.scan]), tmp_path).assets, assets, 0.02)
