"""The first release's model gives the registers that it gave then."""

import pandas as pd
import pytest

from tests.support import RELEASED, detect_into


@pytest.mark.parametrize(
    ("options", "pinned"),
    [
        (["--trajectory", RELEASED / "trajectory.csv"], "register/assets.csv"),
        (["--half-width", 10], "without_log.csv"),
    ],
    ids=["with a log", "without"],
)
def test_the_register_is_as_released(tmp_path, options, pinned):
    found = detect_into(tmp_path, RELEASED / "scan.laz", "--model", RELEASED / "model.onnx", *options)
    expected = pd.read_csv(RELEASED / pinned)
    # Processors round a network's sums differently, which can change a last digit.
    tolerances = dict.fromkeys(["length", "width", "height"], 0.011) | {"heading": 0.11, "points": 2}
    for name in expected:
        pd.testing.assert_series_equal(found[name], expected[name], rtol=0, atol=tolerances.get(name, 0.0011))
