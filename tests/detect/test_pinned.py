"""The first release's model gives the register that it gave then."""

import numpy as np
import pandas as pd

from rail_det.detect import railway
from rail_det.detect.survey import detect
from rail_det.prepare.inputs import Source
from tests.support import RELEASED, SMALL, detect_into

# Processors round a network's sums differently, which can change a last digit.
TOLERANCES = dict.fromkeys(["length", "width", "height"], 0.011) | {"heading": 0.11, "points": 2}
EXPECTED = pd.read_csv(RELEASED / "register/assets.csv")


def test_without_rails_the_register_is_as_released(tmp_path, monkeypatch):
    monkeypatch.setattr(railway, "find_tracks", lambda *_: [])
    detect(Source([RELEASED / "scan.laz"], RELEASED / "trajectory.csv"), tmp_path, RELEASED / "model.onnx")
    found = pd.read_csv(tmp_path / "assets.csv")
    for name in EXPECTED:
        pd.testing.assert_series_equal(found[name], EXPECTED[name], rtol=0, atol=TOLERANCES.get(name, 0.0011))


def test_with_rails_the_assets_keep_their_ids_places_and_chainage(tmp_path):
    found = detect_into(tmp_path, *SMALL, "--model", RELEASED / "model.onnx")
    assert sorted(found["id"]) == sorted(EXPECTED["id"])
    columns = ["x", "y", "z", "chainage", "offset"]
    assert np.allclose(
        found.set_index("id").loc[EXPECTED["id"], columns], EXPECTED[columns], rtol=0, atol=0.05
    )
