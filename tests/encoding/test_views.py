import numpy as np
import pytest

from rail_det.encoding.trackside import Trackside, evidence_of
from rail_det.encoding.views import SIGHTS, Viewer, mirrored
from rail_det.geometry.frames import frame, invert, levelling, transform

TRACKS = [np.linspace([-40, y, 0.5], [40, y, 0.5], 21) for y in (0, 7)]


def viewed(xyz, feet, trackside):
    return Viewer(np.column_stack([xyz, xyz[:, 2]]).astype(np.float32)).views(feet, trackside, SIGHTS)


def test_a_site_looks_away_from_its_nearest_track():
    sites = Trackside(TRACKS, True).sites(np.array([[5, -3, 0], [5, 4.5, 1.3], [46, 10, 0]]))
    assert sites.relations == pytest.approx(np.array([[3, -0.5, 30], [2.5, 0.8, 4.5], [3, -0.5, 30]]))
    assert sites.rotations[:, 1] == pytest.approx(np.array([[0, -1, 0], [0, -1, 0], [0, 1, 0]]))


def test_a_route_gives_a_frame_and_no_evidence():
    sites = Trackside.on_the_map([], TRACKS[0][:, :2]).sites(np.array([[5.0, -3, 40]]))
    assert sites.rotations[0, 1] == pytest.approx([0, -1, 0]) and not evidence_of(sites.relations).any()


def test_a_point_shows_once_in_each_view_and_only_when_near():
    xyz = np.array([[10.01, 10.01, 3], [17, 10, 3]])
    views, _ = viewed(xyz, np.array([[10.0, 10, 0]]), Trackside(TRACKS, True))
    assert views.sum(axis=(2, 3, 4)).tolist() == [[1] * 6]
    assert views[0, 2, 24, 24, 4] == 1


@pytest.fixture
def xyz():
    """Each at the middle of a step, so that rounding cannot move it to the next."""
    return (np.random.default_rng(0).integers([-300, -200, 0], [300, 200, 300], (500, 3)) + 0.5) * 0.025 + [
        0,
        -3,
        0,
    ]


def test_views_are_the_same_however_the_piece_lies(xyz):
    foot, trackside = np.array([[0.0, -3, 0]]), Trackside(TRACKS, True)
    map_from_piece = frame(np.array([20, 4, 1]), np.pi + 0.1) @ levelling(np.array([0.02, 0.07, 0]))
    into = invert(map_from_piece)
    backwards = Trackside([line[::-1] for line in TRACKS], True).in_piece(map_from_piece)
    views, evidence = viewed(transform(into, xyz), transform(into, foot), backwards)
    expected = viewed(xyz, foot, trackside)
    assert (views == expected[0]).all() and evidence == pytest.approx(expected[1], abs=1e-5)


def test_mirrored_views_are_those_of_mirrored_points(xyz):
    foot, trackside = np.array([[0.0, -3, 0]]), Trackside(TRACKS, True)
    assert (mirrored(viewed(xyz, foot, trackside)[0]) == viewed(xyz * [-1, 1, 1], foot, trackside)[0]).all()
