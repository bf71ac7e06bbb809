import numpy as np
import pandas as pd
import pytest

from rail_det.measure.calibration import widening_for
from rail_det.measure.feet import Widening


def test_bounds_that_are_half_too_narrow_are_doubled():
    rng, sigma, count = np.random.default_rng(0), 0.05, 4000
    plane, line = np.hypot(*rng.normal(0, sigma, (2, count))), np.abs(rng.normal(0, sigma, count))
    errors = pd.DataFrame(dict(zip(Widening._fields, (plane, line, line, plane), strict=True)))
    errors[["radius_95", "lean_95"]], errors[["z_95", "height_95"]] = 2.45 * sigma / 2, 1.96 * sigma / 2
    assert widening_for(errors) == pytest.approx((2, 2, 2, 2), abs=0.08)
