"""Shafts as a scanner at negative y sees them: points on the faces that look its way, with noise."""

import numpy as np
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.locate.feet import measure
from rail_det.locate.rules import failed_check, mast_of_rod

MAST, CABINET = CATALOGUE["mast"], CATALOGUE["relay_cabinet"]
GUESS = np.array([0.05, -0.04, 0.2])
ANGLES = np.linspace(-np.pi, 0, 20)
SECTIONS = {
    "H": [
        [(-0.12, -0.12), (0.12, -0.12)],
        [(-0.12, -0.12), (0.12, -0.12)],
        [(0, 0), (0, 0.11)],
        [(-0.12, 0.11), (0.12, 0.11)],
    ],
    "H, web to the track": [
        [(-0.12, -0.005), (0.12, -0.005)],
        [(-0.12, -0.12), (-0.12, 0)],
        [(0.12, -0.12), (0.12, 0)],
    ],
    "one face": [[(-0.13, -0.125), (0.13, -0.125)]],
    "lattice": [[(x - 0.02, y), (x + 0.02, y)] for x in (-0.25, 0.25) for y in (-0.25, 0.25)]
    + [[(-0.25, y), (0.25, y)] for y in (-0.25, 0.25)],
    "round": [
        0.16 * np.array([(np.cos(a), np.sin(a)), (np.cos(a + 0.16), np.sin(a + 0.16))]) for a in ANGLES[:-1]
    ],
}


def ground(rng):
    xy = rng.uniform(-1.9, 1.9, (500, 2))
    plinth = 0.3 * (np.abs(xy).max(axis=1) < 0.4)
    return np.column_stack([xy, -0.2 * xy[:, 1] * (plinth == 0) + plinth])


def shaft(rng, section, lean=(0, 0), taper=0.0, count=700):
    faces, z = (
        np.array(SECTIONS[section])[rng.integers(len(SECTIONS[section]), size=count)],
        rng.uniform(0.3, 8, (count, 1)),
    )
    xy = (faces[:, 0] + (faces[:, 1] - faces[:, 0]) * rng.random((count, 1))) * (1 - taper * z) + z * lean
    return np.hstack([xy, z]) + rng.normal(0, 0.008, (count, 3))


def foot(points, runs=None, label=MAST, pose=0.015):
    found = measure(label, points - GUESS, np.zeros(len(points), int) if runs is None else runs, 1.0, pose)
    return found.xyz + GUESS, found


@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.parametrize(("lean", "taper"), [((0, 0), 0), ((0.03, -0.02), 0), ((0, 0), 0.04)])
def test_the_foot_is_the_middle_of_the_section_at_the_ground(section, lean, taper):
    rng = np.random.default_rng(0)
    error, found = foot(np.vstack([ground(rng), shaft(rng, section, lean, taper)]))
    assert np.hypot(*error[:2]) < min(0.025, found.radius_95)
    assert abs(error[2]) < 0.04


def test_weights_and_their_rope_do_not_pull_the_foot():
    rng = np.random.default_rng(0)
    stack, rope = (
        rng.uniform([0.3, -0.15, 1], [0.6, -0.1, 2.5], (200, 3)),
        rng.uniform([0.44, -0.01, 2.5], [0.46, 0.01, 7], (40, 3)),
    )
    assert np.hypot(*foot(np.vstack([ground(rng), shaft(rng, "H"), stack, rope]))[0][:2]) < 0.015


def test_the_radius_follows_the_fit_and_the_pose():
    rng = np.random.default_rng(0)
    full, half, none = (
        np.vstack([ground(rng), part])
        for part in (shaft(rng, "round"), shaft(rng, "one face"), shaft(rng, "H", count=6))
    )
    radii = [foot(points)[1].radius_95 for points in (full, half, none)]
    assert 2.45 * 0.015 < radii[0] < 0.05 and radii == sorted(radii)
    assert foot(none)[1].method == "detector"
    assert foot(full, pose=0.1)[1].radius_95 == pytest.approx(0.245, abs=0.01)


@pytest.mark.parametrize("told_apart", [True, False])
def test_runs_that_are_out_of_register_average_out(told_apart):
    rng, shifts = np.random.default_rng(0), [(0.03, 0, 0), (-0.03, 0.01, 0), (0, 0.025, 0), (0, -0.035, 0)]
    points = np.vstack([np.vstack([ground(rng), shaft(rng, "H")]) + shift for shift in shifts])
    error, found = foot(points, np.repeat([0, 1, 2, 3], 1200) * told_apart)
    assert np.hypot(*error[:2]) < 0.015
    assert found.runs == (4 if told_apart else 1)


def test_a_cabinet_in_a_row_keeps_to_its_own_footprint():
    rng = np.random.default_rng(0)
    one = np.vstack(
        [
            rng.uniform([-0.6, -0.3, 0], [0.6, -0.3, 1.5], (400, 3)),
            rng.uniform([-0.6, -0.3, 1.5], [0.6, 0.3, 1.5], (150, 3)),
        ]
    )
    assert (
        np.hypot(*foot(np.vstack([ground(rng), one, one + np.array([1.4, 0, 0])]), label=CABINET)[0][:2])
        < 0.03
    )


def test_a_mast_carries_something_and_a_rod_ends_on_one():
    pole, arm = np.linspace([0, 0, 0], [0, 0, 8], 100), np.linspace([0, 0, 6], [0, 3, 7], 20)
    assert failed_check(MAST, pole) == "carries nothing"
    assert failed_check(MAST, np.vstack([pole, arm])) is None
    anchors, masts = np.array([[9.0, 0], [60, 0]]), np.array([[14.0, 0], [0, 0]])
    assert mast_of_rod(anchors, anchors - [8, 0], masts).tolist() == [1, -1]
    assert mast_of_rod(anchors, anchors, masts[:0]).tolist() == [-1, -1]


def test_a_mast_down_a_hidden_bank_reaches_as_low_as_it_is_seen():
    rng = np.random.default_rng(0)
    shoulder = rng.uniform([-1.9, -1.9, 0.9], [1.9, -1.5, 0.9], (200, 3))
    points = np.vstack([shoulder, shaft(rng, "H")]) - [0, 0, 0.9]
    assert measure(MAST, points, np.zeros(len(points), int), 1.0, 0.015).xyz[2] == pytest.approx(
        -0.6, abs=0.06
    )


def test_the_roofs_of_a_row_of_cabinets_are_not_the_ground():
    roofs = np.random.default_rng(0).uniform([-1.9, -0.3, 1.3], [1.9, 0.3, 1.3], (900, 3))
    assert measure(CABINET, roofs, np.zeros(900, int), 1.0, 0.015).xyz[2] == 0
