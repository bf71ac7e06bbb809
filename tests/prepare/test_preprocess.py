import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rail_det.cloud.tiles import Tiles, tiles_touching
from rail_det.geometry.frames import transform
from rail_det.geometry.polyline import Polyline
from rail_det.prepare.recipes import PREPARATIONS
from rail_det.track.trips import Trip

ORIGIN = np.array([712_000, 5_792_000, 300])
TERRAINS = {
    "flat": lambda y: 0 * y,
    "embankment": lambda y: -np.clip((np.abs(y) - 5) / 1.5, 0, 6),
    "cutting": lambda y: np.clip((np.abs(y) - 5) / 1.5, 0, 6),
    "bridge": lambda y: -12.0 * (np.abs(y) > 5),
}


def scene(terrain="flat"):
    """A grade of 2 % with a pole 8 m tall at x = 100 and y = 3."""
    x, y = np.random.default_rng(0).uniform([50, -18], [150, 18], (60_000, 2)).T
    pole = np.linspace([100, 3, 2], [100, 3, 10], 200)
    return np.vstack([np.column_stack([x, y, 0.02 * x + TERRAINS[terrain](y)]), pole]) + ORIGIN


def levelled(xyz, recipe="default"):
    chosen = PREPARATIONS[recipe]
    piece = chosen.plan([Trip(Polyline(np.array([[0.0, 0], [200, 0]]) + ORIGIN[:2]))], 15).pieces[1]
    return chosen.preprocess(Tiles.of(xyz).select(tiles_touching(piece.outline)), piece)


def assert_pole_stands_on_the_ground(result):
    top = result.points[
        np.abs(transform(result.map_from_piece, result.points[:, :3]) - ORIGIN - [100, 3, 10])
        .sum(axis=1)
        .argmin()
    ]
    assert transform(result.map_from_piece, top[:3]) == pytest.approx(
        ORIGIN + np.array([100, 3, 10]), abs=0.07
    )
    assert top[3] == pytest.approx(8, abs=0.25)


@given(st.floats(-9e6, 9e6), st.floats(-9e6, 9e6), st.sampled_from([5, 300, 50_000]))
def test_tiles_keep_every_point_to_the_millimetre(x, y, spread):
    xyz = (np.random.default_rng(0).uniform(-1, 1, (300, 3)) * [spread, spread, 8000] + [x, y, 0]).round(3)
    tiles = Tiles.of(xyz, number=np.arange(300))
    assert len(set(tiles.keys)) == len(tiles.keys)
    assert np.abs(tiles.xyz() - xyz[tiles.columns["number"]]).max() < 1e-6


@pytest.mark.parametrize("terrain", TERRAINS)
def test_the_ground_is_found(terrain):
    assert_pole_stands_on_the_ground(levelled(scene(terrain)))


def test_low_noise_does_not_take_the_ground_away():
    xyz, rng = scene(), np.random.default_rng(1)
    result = levelled(np.vstack([xyz, xyz[:300] - rng.uniform(2, 40, (300, 1)) * [0, 0, 1]]))
    assert_pole_stands_on_the_ground(result)
    assert (result.points[:, 3] == 0).mean() > 0.9


def test_the_paper_recipe_levels_and_drops_the_ground():
    result = levelled(scene(), "paper")
    assert_pole_stands_on_the_ground(result)
    assert len(result.points) < 200
    assert result.map_from_piece[2, 0] == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize("recipe", PREPARATIONS)
def test_the_order_of_the_points_changes_nothing(recipe):
    xyz = scene("cutting")
    assert np.array_equal(
        levelled(xyz, recipe).points, levelled(np.random.default_rng(2).permutation(xyz), recipe).points
    )


def test_a_piece_with_next_to_no_points_has_no_result():
    assert levelled(scene()[:5]) is None
