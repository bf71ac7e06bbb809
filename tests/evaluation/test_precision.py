import numpy as np
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.evaluation import precision
from rail_det.evaluation.paper_tables import balanced_subsets
from rail_det.evaluation.precision import Result, average_precision
from rail_det.formats.dataset import Objects


def score(results, passes=1):
    return precision.score(results, CATALOGUE.names, passes)


def boxes(xs):
    return np.array([[x, 0, 0, 1, 1, 8, 0] for x in xs], float).reshape(-1, 7)


def result(found, true, counts=None, ignored=(), label=0):
    objects = Objects(
        np.full(len(true), label),
        boxes(true),
        boxes(true)[:, :3],
        np.array(counts or [100] * len(true)),
        np.isin(true, ignored),
    )
    return Result(np.full(len(found), label), np.array(list(found.values()), float), boxes(found), objects)


def test_ap_by_hand():
    # Hit, false, hit (IoU 0.8 / 1.2), a second claim on the first; the third mast is missed.
    figures = score(
        [result({0: 0.9, 50: 0.8, 10.2: 0.7, 0.05: 0.6}, [0, 10, 20]), result({0: 0.5}, [0], label=2)]
    )
    assert figures["mast_AP@0.5"] == pytest.approx(100 * (1 + 2 / 3) / 3)
    assert figures["mast_AP@0.75"] == pytest.approx(100 / 3)
    assert figures["mAP@0.5"] == pytest.approx((500 / 9 + 100) / 2)
    assert "relay_cabinet_AP@0.5" not in figures


def test_ap_is_not_interpolated_and_equal_scores_are_one_threshold():
    assert average_precision(np.array([0.9, 0.8, 0.7]), np.array([0, 1, 1]), 2) == pytest.approx(
        (1 / 2 + 2 / 3) / 2
    )
    assert average_precision(np.array([0.5, 0.5]), np.array([1, 0]), 1) == 0.5


def test_a_cut_object_is_neither_target_nor_error_and_an_empty_piece_counts():
    assert score([result({0: 0.5, 10.4: 0.9}, [0, 10, 20], ignored=[10, 20])])["mast_AP@0.5"] == 100
    assert score([result({0: 0.5}, [0]), result({0: 0.9}, [])])["mast_AP@0.5"] == 50


def test_aurec_by_hand():
    piece = result(
        {0: 0.8, 10: 0.4, 20: 0.5, 60: 1.0, 70: 0.9},
        list(range(0, 80, 10)),
        counts=list(range(100, 900, 100)),
    )
    figures = score([piece] * 10, passes=10)
    assert [figures[f"AUReC_q{n}"] for n in (1, 2, 3, 4)] == pytest.approx([60, 25, 0, 95])
    assert figures["q1_samples"] == 2


def test_subsets_are_balanced_and_share_no_piece():
    counts = np.array([[2, n % 3 == 0, n % 10 == 0] for n in range(40)])
    subsets = balanced_subsets(counts)
    assert sorted(piece for subset in subsets for piece in subset) == list(range(40))
    assert (np.ptp([counts[subset].sum(axis=0) for subset in subsets], axis=0) <= [2, 1, 0]).all()
