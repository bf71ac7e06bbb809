import numpy as np
import pytest

from rail_det.geometry.frames import rotation_z
from rail_det.measure.feet import Body
from rail_det.measure.shafts import measure_shaft

AWAY = 0.6  # the direction from the track


def box(rng, x, y, z, count):
    return np.column_stack([rng.uniform(*np.broadcast_to(one, 2), count) for one in (x, y, z)])


def measured(guess, *more, turn=0.0, lean=(0.0, 0.0)):
    """A mast 8 m high and 0.3 by 0.2 m, seen from the track at negative x. ``guess`` is the measurer's height."""
    rng = np.random.default_rng(0)
    parts = [box(rng, -0.15, (-0.1, 0.1), (0, 8), 900), box(rng, (-0.15, 0.15), 0.1, (0, 8), 600)]
    xyz = np.vstack(parts + [box(rng, *part) for part in more]) @ rotation_z(AWAY + turn).T
    xyz[:, :2] += xyz[:, 2:] * lean
    body = Body(np.zeros(3), guess, np.array(lean), np.zeros(2), np.zeros(2), 1, 0.03, 0.02, 0.35, 0.004)
    return measure_shaft(body, xyz + rng.normal(0, 0.005, xyz.shape), AWAY)


ARM = (-3, -0.15), (-0.03, 0.03), (6.5, 6.56), 200


@pytest.mark.parametrize("guess", [7.7, 8.0, 8.35])
def test_the_top_is_the_shafts_and_not_that_of_a_wire_above_it(guess):
    shaft = measured(guess, ARM, (0.0, (-2, 2), 8.5, 40), lean=(0.02, -0.03))
    assert shaft.top == pytest.approx(8, abs=0.07) and abs(shaft.top - 8) < shaft.top_95 < 0.5


@pytest.mark.parametrize("turn", [-0.3, 0.0, 0.15])
def test_the_heading_is_the_arms_and_the_section_is_square_to_it(turn):
    shaft = measured(8, ARM, (-0.17, (-0.3, 0.3), (2, 2.5), 200), turn=turn)
    assert shaft.yaw == pytest.approx(AWAY + turn, abs=0.03) and shaft.size == pytest.approx(
        [0.3, 0.2], abs=0.1
    )


def test_a_mast_without_an_arm_has_no_heading_and_one_under_a_deck_no_height():
    assert np.isnan(measured(8).yaw)
    assert measured(8, ARM, ((-2, 2), (-2, 2), 8.0, 2000)).top_95 == np.inf
