import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rail_det.geometry.boxes import box_around, volume_iou
from rail_det.geometry.frames import fit_plane, frame, invert, levelling, transform, turned
from rail_det.geometry.polyline import Polyline

slopes = st.floats(-0.08, 0.08)


@given(st.floats(-7, 7), st.floats(2e5, 8e5), st.floats(0, 9e6), slopes, slopes)
def test_a_piece_transform_round_trips_through_float32_to_a_millimetre(heading, east, north, a, b):
    map_from_piece = frame(np.array([east, north]), heading) @ invert(levelling(np.array([a, b, 812.0])))
    xyz = np.random.default_rng(0).uniform(-40, 40, (50, 3)) + np.array([east, north, 812])
    stored = transform(invert(map_from_piece), xyz).astype(np.float32)
    assert np.abs(transform(map_from_piece, stored) - xyz).max() < 1e-3


@given(slopes, slopes)
def test_levelling_lays_the_ground_flat_and_keeps_up_up(a, b):
    xy = np.random.default_rng(1).uniform(-30, 30, (100, 2))
    ground = np.column_stack([xy, xy @ [a, b] + 50])
    matrix = levelling(fit_plane(ground))
    assert np.abs(transform(matrix, ground)[:, 2]).max() < 1e-6
    assert transform(matrix, ground + np.array([0, 0, 9]))[:, 2].min() > 8.9


@pytest.mark.parametrize("yaw", [0, 0.4, -1.2])
def test_a_box_follows_the_outline_and_not_the_density(yaw):
    corners = np.array([(-2, -0.5), (2, -0.5), (2, 0.5), (-2, 0.5)])
    crowd = np.linspace([-0.4, -0.4], [0.4, 0.4], 500)
    xy = turned(np.vstack([corners, crowd]), yaw) + np.array([10, 20])
    assert box_around(np.column_stack([xy, np.linspace(1, 4, len(xy))])) == pytest.approx(
        [10, 20, 1, 4, 1, 3, yaw], abs=1e-6
    )


def test_a_single_point_has_a_box():
    assert box_around(np.array([[1.0, 2, 3]]))[:6] == pytest.approx([1, 2, 3, 0.05, 0.05, 0.05])


@given(st.floats(-3.2, 3.2))
def test_iou_with_collinear_edges(yaw):
    box = np.array([0, 0, 0, 4, 2, 2, yaw])
    slid, lifted, flipped = (
        box.copy(),
        box + np.array([0, 0, 1, 0, 0, 0, 0]),
        box + np.array([0, 0, 0, 0, 0, 0, np.pi]),
    )
    slid[:2] = turned(np.array([1, 0]), yaw)
    assert volume_iou(box, np.array([slid, lifted, flipped]))[0] == pytest.approx([3 / 5, 1 / 3, 1], abs=1e-6)


def test_station_and_offset_on_a_line_due_north_and_beyond_its_end():
    station, offset, distance = Polyline(np.array([[0.0, 0], [0, 50], [0, 100]])).locate(
        np.array([[-3.0, 20], [4, 103]])
    )
    assert (station.tolist(), offset.tolist(), distance.tolist()) == ([20, 103], [3, -4], [3, 5])
