import numpy as np

from rail_det.catalogue import CATALOGUE
from rail_det.measure.rules import failed_check, mast_of_rod

MAST = CATALOGUE["mast"]


def test_a_mast_carries_something_and_a_rod_ends_on_one():
    pole, arm = np.linspace([0, 0, 0], [0, 0, 8], 100), np.linspace([0, 0, 6], [0, 3, 7], 20)
    assert failed_check(MAST, pole) == "carries nothing"
    assert failed_check(MAST, np.vstack([pole, arm])) is None
    anchors, masts = np.array([[9.0, 0], [60, 0]]), np.array([[14.0, 0], [0, 0]])
    assert mast_of_rod(anchors, anchors - [8, 0], masts).tolist() == [1, -1]
    assert mast_of_rod(anchors, anchors, masts[:0]).tolist() == [-1, -1]
