import numpy as np
import pytest

from rail_det.measure.stays import stay_height

RNG = np.random.default_rng(0)


def rod(top, count=40):
    share = RNG.uniform(0, 1, count)
    return np.column_stack([9 * share, 0 * share, 0.4 + share * (top - 0.4)]) + RNG.normal(
        0, 0.02, (count, 3)
    )


def test_the_higher_of_two_rods_is_measured_under_a_feeder():
    feeder = np.column_stack([np.linspace(0, 9, 80), np.zeros(80), np.full(80, 8.0)])
    assert stay_height(np.vstack([rod(5.4, 90), rod(6.9), feeder]), 9) == pytest.approx(6.9, abs=0.1)


def test_a_bush_or_a_few_hits_give_no_height():
    assert stay_height(RNG.uniform([0, -0.3, 0], [9, 0.3, 8], (900, 3)), 9) is None
    assert stay_height(rod(6, 4), 9) is None and stay_height(np.zeros((0, 3)), 9) is None
