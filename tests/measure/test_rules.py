import numpy as np
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.measure.feet import Body
from rail_det.measure.rules import failed_check, is_cut_off, mast_of_rod

MAST = CATALOGUE["mast"]


def test_a_mast_carries_something_and_a_rod_ends_on_one():
    pole, arm = np.linspace([0, 0, 0], [0, 0, 8], 100), np.linspace([0, 0, 6], [0, 3, 7], 20)
    assert failed_check(MAST, pole) == "carries nothing"
    assert failed_check(MAST, np.vstack([pole, arm])) is None
    anchors, masts = np.array([[9.0, 0], [60, 0]]), np.array([[14.0, 0], [0, 0]])
    assert mast_of_rod(anchors, anchors - [8, 0], masts).tolist() == [1, -1]
    assert mast_of_rod(anchors, anchors, masts[:0]).tolist() == [-1, -1]


@pytest.mark.parametrize("ground_to, cut", [(0.5, True), (3.0, False), (-0.2, False), (0.9, False)])
def test_a_case_that_ends_where_the_scan_does_may_be_half_of_a_hut(ground_to, cut):
    rng = np.random.default_rng(0)
    roof, ground = (
        rng.uniform([-0.8, -0.5, 1.7], [0.8, 0.5, 1.7], (800, 3)),
        rng.uniform([-3, -3, 0], [3, ground_to, 0], (6000, 3)),
    )
    body = Body(
        np.zeros(3), 1.7, np.zeros(2), np.array([1.6, 1.0]), np.array([1.0, 0]), 1, 0.05, 0.05, 0.1, 0.01
    )
    assert is_cut_off(np.vstack([roof, ground]), body) == cut
