import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.polyline import Polyline
from rail_det.prepare.recipes import PREPARATIONS
from rail_det.track.trips import Trip
from tests.support import arc


def plan_pieces(lines, recipe="default"):
    return PREPARATIONS[recipe].plan([Trip(line) for line in lines], 15)


@pytest.mark.parametrize("recipe", PREPARATIONS)
@given(radius=st.floats(150, 3000), way=st.sampled_from([1, -1]), heading=st.floats(0, 6.3))
def test_no_point_of_the_corridor_falls_between_pieces(recipe, radius, way, heading):
    line, rng = Polyline(arc(400, way * radius, heading)), np.random.default_rng(0)
    pieces = plan_pieces([line], recipe).pieces
    stations = np.concatenate(
        [rng.uniform(2, 398, 2000), np.repeat([piece.start for piece in pieces[1:]], 200) + 1e-3]
    )
    xy = line.at(stations) + line.direction(stations)[:, ::-1] * [-1, 1] * rng.uniform(
        -15, 15, (len(stations), 1)
    )
    owners = sum(shapely.contains_xy(piece.cutter, *xy.T) for piece in pieces)
    assert owners.min() == 1
    if recipe == "paper":
        assert owners.max() == 1
    else:
        assert all(piece.outline.contains(piece.cutter) for piece in pieces)


def test_a_second_run_adds_no_pieces_and_the_next_track_widens_them():
    line = Polyline(np.array([[0.0, 0], [300, 0]]))
    once = plan_pieces([line]).pieces
    twice = plan_pieces([line, Polyline(line.xy[::-1] + [0, 4.5])])
    assert len(twice.pieces) == len(once)
    assert any(piece.cutter.contains(shapely.Point(100, 18.5)) for piece in twice.pieces)
    assert twice.holds(np.array([[100, 18.5], [100, -16]])).tolist() == [True, False]


@pytest.mark.parametrize("way", [1, -1])
def test_chainage_goes_on_along_a_later_trip(way):
    trips = [Polyline(np.array([[0.0, 0], [300, 0]])), Polyline(np.array([[200.0, 0], [900, 0]])[::way])]
    _, station, offset, *_ = LinearReference.along(plan_pieces(trips).routes).locate(
        np.array([[100.0, 3], [700, 3]])
    )
    assert station == pytest.approx([100, 700]) and offset == pytest.approx([3, 3])
