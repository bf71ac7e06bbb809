"""Points with a class and no id become the objects that a person would see."""

import numpy as np
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.prepare.clustering import clustered, standing_at

RNG = np.random.default_rng(0)
LAMP = CATALOGUE.with_names(["lamp_post"])["lamp_post"]


def bar(start, end, count=200):
    return np.linspace(start, end, count) + RNG.normal(0, 0.02, (count, 3))


def case(x, length=1.0):
    return RNG.uniform([x, 0, 0], [x + length, 0.05, 1.6], (400, 3))


def feet(objects):
    return sorted(np.median(xyz[xyz[:, 2] < 1, :2], axis=0).round(0).tolist() for xyz in objects)


def test_a_portal_and_twin_masts_are_a_mast_for_each_leg():
    portal = [bar([0, y, 0], [0, y, 9]) for y in (-6, 6)] + [bar([0, -6, 8], [0, 6, 8], 400)]
    twins = [bar([x, 3, 0], [x, 3, 8]) for x in (30, 32)] + [bar([30, 3, 7], [32, 3, 7])]
    masts = clustered(np.vstack(portal + twins), CATALOGUE["mast"])
    assert feet(masts) == [[0, -6], [0, 6], [30, 3], [32, 3]]
    assert max(np.ptp(xyz[:, 1]) for xyz in masts) < 3.7


def test_masts_that_face_each_other_stay_two_and_keep_their_broken_arms():
    parts = [bar([0, y, 0], [0, y, 8]) for y in (-5, 5)] + [
        bar([0, y, 6], [0, y * 0.8, 6], 9) for y in (-3, 3)
    ]
    assert [len(xyz) for xyz in clustered(np.vstack(parts), CATALOGUE["mast"])] == [209, 209]


def test_a_stay_with_a_gap_and_a_lamp_without_its_arm_are_whole():
    stay = np.vstack([bar([0, 0, 0], [4, 0, 2.8], 40), bar([6.5, 0, 4.5], [10, 0, 7], 30)])
    assert len(clustered(stay, CATALOGUE["tension_rod"])) == 1
    lamps = [bar([x, 0, 0], [x, 0, 6]) for x in (0, 3)] + [bar([0, 1.5, 6], [0, 2, 6], 60)]
    assert sorted(map(len, clustered(np.vstack(lamps), LAMP))) == [200, 260]


def test_cabinets_in_a_row_are_told_apart_and_a_stray_point_is_no_cabinet():
    row = [case(0), case(1.35), case(2.7), np.array([[0.5, 0.6, 1.6]])]
    assert sorted(map(len, clustered(np.vstack(row), CATALOGUE["relay_cabinet"]))) == [400, 400, 401]


def test_what_stands_on_a_foot_is_found_without_its_neighbour():
    xyz = np.vstack([bar([0, 0, 0], [0, 0, 6]), bar([0, 0, 6], [0, 1.2, 6], 30), case(1.5)])
    own = standing_at(np.column_stack([xyz, xyz[:, 2]]), np.array([0.2, 0.1, 0]))
    assert own.max(axis=0) == pytest.approx([0, 1.2, 6], abs=0.1)
