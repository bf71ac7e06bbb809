"""Shapes drawn without the simulator, as a scanner on a track at negative y sees them."""

import numpy as np
import pytest
import shapely
from shapely.affinity import rotate as turn

from rail_det.cloud.tiles import Points
from rail_det.encoding.trackside import Trackside
from rail_det.geometry.frames import rotation_z
from rail_det.measure.feet import load_measurer
from rail_det.measure.rows import follow_rows

GUESS, TRACK = np.array([0.09, -0.08, 0.2]), np.array([[-20, -3.2, 0.5], [20, -3.2, 0.5]])


def outline(width, depth, x=0.0, y=0.0):
    return shapely.box(x - width / 2, y - depth / 2, x + width / 2, y + depth / 2)


H = shapely.union_all([outline(0.24, 0.016, y=-0.112), outline(0.24, 0.016, y=0.112), outline(0.012, 0.24)])
# For each: its section, its section where there is lacing, and how far to each side of straight across it is seen.
SECTIONS = {
    "H": (H, H, 0.6),
    "H, web to the track": (turn(H, 90), turn(H, 90), 0.6),
    "one face": (outline(0.26, 0.25), outline(0.26, 0.25), 0.0),
    "round": (shapely.Point(0, 0).buffer(0.16), shapely.Point(0, 0).buffer(0.16), 0.3),
    "ladder": (outline(0.12, 0.06, y=-0.22) | outline(0.12, 0.06, y=0.22), outline(0.12, 0.5), 0.6),
} | {
    name: (
        shapely.union_all([outline(leg, leg, x, y) for x in (-half, half) for y in (-half, half)]),
        outline(2 * half, 2 * half),
        0.5,
    )
    for name, half, leg in (("lattice", 0.25, 0.05), ("tower", 0.5, 0.08))
}


def towards_the_track(rng, count, spread):
    angles = rng.uniform(-spread, spread, count)
    return 3 * np.column_stack([np.sin(angles), -np.cos(angles)])


def ground(rng, section="H"):
    xy, (plan, _, spread) = rng.uniform(-1.9, 1.9, (1500, 2)), SECTIONS[section]
    rays = shapely.linestrings(np.stack([xy, xy + towards_the_track(rng, len(xy), spread)], axis=1))
    xy = xy[~shapely.intersects(rays, plan)]
    return np.column_stack([xy, -0.2 * xy[:, 1]]) + rng.normal(0, 0.008, (len(xy), 3))


def shaft(rng, section, lean=(0, 0), taper=0.0, count=1200):
    """Level rays are aimed at it, and each gives the first place that it meets."""
    (plan, laced, spread), z = SECTIONS[section], rng.uniform(0, 8, (count, 1))
    aims = rng.uniform(-1.4, 1.4, (count, 1)) * [np.abs(plan.bounds).max(), 0]
    back = towards_the_track(rng, count, spread)
    rays = shapely.linestrings(np.stack([aims + back, aims - back], axis=1))
    met = shapely.intersection(rays, np.where(z[:, 0] % 0.6 < 0.07, laced, plan))
    hit = ~shapely.is_empty(met)
    xy = shapely.get_coordinates(shapely.shortest_line(met[hit], shapely.points((aims + back)[hit])))[::2]
    z = z[hit]
    return np.hstack([xy * (1 - taper * z) + z * lean, z]) + rng.normal(0, 0.008, (len(z), 3))


def measured(points, runs=None, fit="shaft", guess=GUESS, track=TRACK):
    given = Points(points, np.zeros(len(points), int) if runs is None else runs, {})
    return load_measurer().measure(fit, guess, lambda *_: given, Trackside([track], True))


def test_where_only_one_face_shows_the_radius_allows_for_the_depth():
    rng = np.random.default_rng(0)
    found = measured(np.vstack([ground(rng, "one face"), shaft(rng, "one face")]))
    assert np.hypot(*found.foot[:2]) < found.with_pose(0.015).radius_95 < 0.15


@pytest.mark.parametrize("section", sorted(set(SECTIONS) - {"one face"}))
@pytest.mark.parametrize(("lean", "taper"), [((0, 0), 0), ((0.03, -0.02), 0), ((0, 0), 0.04)])
def test_the_foot_is_the_middle_of_the_section_at_the_ground(section, lean, taper):
    rng = np.random.default_rng(0)
    found = measured(np.vstack([ground(rng, section), shaft(rng, section, lean, taper)]))
    assert np.hypot(*found.foot[:2]) < min(
        0.03 if section == "tower" else 0.025, found.with_pose(0.015).radius_95
    )
    assert abs(found.foot[2]) < 0.04
    assert np.hypot(*found.lean - lean) < 0.006 and found.height == pytest.approx(8, abs=0.25)


def test_neither_the_guess_nor_the_bearing_of_the_line_matters():
    rng, bearing = np.random.default_rng(0), rotation_z(2.0)
    points = np.vstack([ground(rng), shaft(rng, "lattice")])
    far = measured(points @ bearing.T, guess=np.array([-0.4, 0.3, 1.5]), track=TRACK[::-1] @ bearing.T)
    assert far.foot @ bearing == pytest.approx(measured(points).foot, abs=0.012)


def test_weights_and_their_rope_do_not_pull_the_foot():
    rng = np.random.default_rng(0)
    stack, rope = (
        rng.uniform([0.3, -0.15, 1], [0.6, -0.1, 2.5], (200, 3)),
        rng.uniform([0.44, -0.01, 2.5], [0.46, 0.01, 7], (40, 3)),
    )
    assert np.hypot(*measured(np.vstack([ground(rng), shaft(rng, "H"), stack, rope])).foot[:2]) < 0.02


def test_the_radius_follows_the_fit_and_the_pose():
    rng = np.random.default_rng(0)
    full, half, none = (
        np.vstack([ground(rng), part])
        for part in (shaft(rng, "round"), shaft(rng, "one face"), shaft(rng, "H", count=6))
    )
    radii = [measured(points).with_pose(0.015).radius_95 for points in (full, half, none)]
    assert 2.45 * 0.015 < radii[0] < 0.05 and radii == sorted(radii)
    assert measured(full).with_pose(0.1).radius_95 == pytest.approx(0.245, abs=0.01)
    assert measured(full[:3]) is None


@pytest.mark.parametrize("told_apart", [True, False])
def test_runs_that_are_out_of_register_average_out(told_apart):
    rng, shifts = np.random.default_rng(0), [(0.03, 0, 0), (-0.03, 0.01, 0), (0, 0.025, 0), (0, -0.035, 0)]
    points = np.vstack([np.vstack([ground(rng), shaft(rng, "H")]) + shift for shift in shifts])
    found = measured(points, np.arange(len(points)) * 4 // len(points) * told_apart)
    assert np.hypot(*found.foot[:2]) < 0.015
    assert found.with_pose(0.1).radius_95 == pytest.approx(0.245 / (2 if told_apart else 1), abs=0.012)


def row_of_cabinets(rng, pitch, count):
    def one():
        front = rng.uniform([-0.6, -0.3, 0], [0.6, -0.3, 1.5], (600, 3))
        roof = rng.uniform([-0.6, -0.3, 1.5], [0.6, 0.3, 1.5], (250, 3))
        return np.vstack([front, roof]) + rng.normal(0, 0.008, (850, 3))

    before = rng.uniform([-3, -2, 0], [pitch * count + 2, -0.3, 0], (2000, 3))
    return np.vstack([before, *(one() + [n * pitch, 0, 0] for n in range(count))])


def followed(points, score):
    """The row from its first cabinet, when the detector gives each further one this score."""

    def measure(guess):
        return measured(points, fit="footprint", guess=guess)

    return follow_rows([measure(GUESS)], [0.95], 0.75, points, measure, lambda row: np.full(len(row), score))


def test_a_doubtful_case_in_a_row_is_a_cabinet_and_an_unlikely_one_ends_the_row():
    points = row_of_cabinets(np.random.default_rng(0), 1.4, 3)
    assert min(scores := followed(points, 0.3)[1]) > 0.75 and len(scores) == 3
    assert followed(points, 0.05)[1] == [0.95, 0.05]


@pytest.mark.parametrize(("gap", "count"), [(0.12, 4), (0.3, 3), (0.2, 1)])
def test_a_row_of_cabinets_is_followed_from_its_first(gap, count):
    row = followed(row_of_cabinets(np.random.default_rng(0), 1.2 + gap, count), 0.9)[0]
    middles = [(n * (1.2 + gap), 0, 0) for n in range(count)]
    assert np.array([one.foot for one in row]) == pytest.approx(np.array(middles), abs=0.05)
    assert np.array([one.size for one in row]) == pytest.approx(np.tile([1.2, 0.6], (count, 1)), abs=0.1)


def test_a_square_cabinet_stands_square_to_the_track():
    bearing, points = rotation_z(0.7), row_of_cabinets(np.random.default_rng(0), 1.4, 1) * [0.65, 1.3, 1]
    found = measured(points @ bearing.T, fit="footprint", track=TRACK @ bearing.T)
    assert np.sin(2 * (found.yaw - 0.7)) == pytest.approx(0, abs=0.02)


def test_a_foot_behind_a_platform_is_not_put_on_it_with_confidence():
    rng = np.random.default_rng(0)
    platform, whole = rng.uniform([-2, -2, 1.3], [2, -0.7, 1.3], (600, 3)), shaft(rng, "H")
    track = TRACK - [0, 2.5, 0]
    hidden = measured(
        np.vstack([platform, whole[whole[:, 2] > 1.05]]), guess=GUESS + [0, 0, 1.1], track=track
    )
    assert abs(hidden.foot[2]) < hidden.z_95 and hidden.foot[2] < 0.7
    assert hidden.z_95 > 4 * measured(np.vstack([ground(rng), whole]), track=track).z_95


def test_the_roofs_of_a_row_of_cabinets_are_not_the_ground():
    points = row_of_cabinets(np.random.default_rng(0), 1.4, 3)
    found = measured(points[points[:, 2] > 1.2], fit="footprint", guess=np.array([1.4, 0, 1.5]))
    assert abs(found.foot[2]) < min(found.z_95, 0.7)
