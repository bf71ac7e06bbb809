"""The first release's model gives the register that it gave then."""

import pandas as pd

from tests.support import RELEASED, detect_into

# Processors round a network's sums differently, which can change a last digit.
TOLERANCES = dict.fromkeys(["length", "width", "height"], 0.011) | {"heading": 0.11, "points": 2}


def test_the_register_is_as_released(tmp_path):
    survey = RELEASED / "scan.laz", "--trajectory", RELEASED / "trajectory.csv"
    found = detect_into(tmp_path, *survey, "--model", RELEASED / "model.onnx")
    expected = pd.read_csv(RELEASED / "register/assets.csv")
    for name in expected:
        pd.testing.assert_series_equal(found[name], expected[name], rtol=0, atol=TOLERANCES.get(name, 0.0011))
