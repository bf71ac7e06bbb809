"""The first release's model finds what it found then, and the register keeps its ids."""

import shutil

import numpy as np
import pandas as pd
import pytest

from rail_det.detect import railway
from rail_det.detect.survey import detect
from rail_det.prepare.inputs import Source
from tests.support import RELEASED, table_in

EXPECTED = pd.read_csv(RELEASED / "register/assets.csv", index_col="id")


@pytest.mark.parametrize("rails", [True, False])
def test_the_assets_keep_their_ids_places_and_chainage(tmp_path, monkeypatch, rails):
    if not rails:
        monkeypatch.setattr(railway, "find_tracks", lambda *_: [])
    out = shutil.copytree(RELEASED / "register", tmp_path / "line")
    detect(Source([RELEASED / "scan.laz"], RELEASED / "trajectory.csv"), out, RELEASED / "model.onnx")
    found, columns = table_in(out), ["x", "y", "z", "chainage", "offset"]
    assert found["class"].to_dict() == EXPECTED["class"].to_dict()
    apart = np.abs(found[columns] - EXPECTED[columns]).max(axis=1)
    # That release put one signal's foot a quarter of a metre from its post.
    assert apart.drop("S-F9208DE").max() < 0.07 and apart[EXPECTED["class"] == "mast"].max() < 0.05
