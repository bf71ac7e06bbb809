import numpy as np
import pytest

from rail_det.geometry.profile import Profile
from tests.overhead.lines import Drawn

BOX = Profile(np.array([(-1.7, 0), (1.7, 0), (1.7, 4.6), (-1.7, 4.6)]))
TALL = Profile(np.array([(-1.7, 0), (1.7, 0), (1.7, 6.6), (-1.7, 6.6)]))


def branch(drawn, along, tip, up=3.0, per_metre=80):
    return drawn.block(
        (along, along + 0.03), np.sort([tip, 4 * np.sign(tip)]), (up, up + 0.03), int(per_metre * 2.5)
    )


def wagon(drawn, start, end, beside=0.0):
    count = int(end - start)
    return drawn.block((start, end), 1.42, (1.0, 3.9), 600 * count, beside).block(
        (start, end), 0.78, (0, 0.9), 40 * count, beside
    )


def reasons(found):
    return found.unchecked[["reason", "start", "end"]].round().to_numpy().tolist()


@pytest.mark.parametrize("radius, cant, noise", [(1e7, 0, 0.003), (400, -0.15, 0.015)])
def test_what_is_10_cm_in_is_listed_with_its_depth_and_what_is_10_cm_out_is_not(
    tmp_path, radius, cant, noise
):
    drawn = Drawn(tmp_path, radius=radius, cant=cant, noise=noise).track()
    for along, tip in ((20, 1.6), (40, -1.6), (60, 1.8), (80, -1.8)):
        branch(drawn, along, tip)
    drawn.block((100, 130), 1.8, (0, 3), 60_000).block((140, 170), -1.55, (0, 1.2), 40_000)
    found = drawn.block((180, 190), (-4, 4), 4.4, 20_000).clearance(BOX)
    listed = found.intrusions
    assert (
        listed["depth"].tolist() == pytest.approx([0.1, 0.1, 0.15, 0.2], abs=0.03) and found.unchecked.empty
    )
    assert listed["start"].tolist() == pytest.approx([20, 40, 140, 180], abs=0.1)
    assert listed["length"].tolist() == pytest.approx([0, 0, 30, 10], abs=0.15)
    placed = np.transpose(drawn.in_frame(listed[["x", "y", "z"]].to_numpy()))
    assert placed == pytest.approx(listed[["chainage", "offset", "height"]].to_numpy(), abs=0.01)


def test_a_lopsided_profile_has_its_left_to_the_left_of_rising_chainage(tmp_path):
    drawn, lopsided = (
        Drawn(tmp_path).track(),
        Profile(np.array([(-1.7, 0), (2.2, 0), (2.2, 4.6), (-1.7, 4.6)])),
    )
    branch(branch(drawn, 50, 2.0), 120, -1.9)
    for backwards, chainage, depth in ((False, 50, 0.2), (True, 80, 0.3)):
        (found,) = drawn.clearance(lopsided, backwards).intrusions[["chainage", "depth"]].to_numpy()
        assert found == pytest.approx([chainage, depth], abs=0.04)


@pytest.mark.parametrize("a_cubic_metre", [0.02, 1, 15])
def test_rain_a_puff_of_dust_and_an_insect_are_not_listed_and_hide_no_branch(tmp_path, a_cubic_metre):
    drawn = Drawn(tmp_path).track().block((0, 200), (-3, 3), (0, 6), int(7200 * a_cubic_metre))
    drawn.block((0, 60), 1.8, (0, 2), 60_000).block(90, 0.4, 2.0, 3)
    if a_cubic_metre < 1:
        drawn.add(drawn.on_map(*drawn.rng.normal([150, 0.2, 2.4], 0.3, (600, 3)).T))
    (found,) = (
        branch(drawn, 120, -1.58, per_metre=150).clearance(BOX).intrusions[["chainage", "depth"]].to_numpy()
    )
    assert found == pytest.approx([120, 0.12], abs=0.04)


def test_thin_clouds_of_dust_are_not_listed_and_a_crown_and_a_bush_are(tmp_path):
    drawn = (
        Drawn(tmp_path, 400)
        .track()
        .block((20, 50), (-0.8, 0.8), (0, 1.5), 100)
        .block((70, 85), (-3, 3), (0, 2.5), 300)
    )
    for middle, spread, count in (
        ([120, 1.4, 2.3], 0.5, 60),
        ([150, 0.2, 2.3], 1.0, 300),
        ([300, 2.4, 3], 0.5, 300),
        ([350, 0.2, 0.4], 0.15, 300),
    ):
        drawn.add(drawn.on_map(*drawn.rng.normal(middle, spread, (count, 3)).T))
    assert set(drawn.clearance(BOX).intrusions["chainage"].round(-1)) == {300, 350}


def test_a_sparsely_hit_branch_and_a_sign_on_an_unseen_hanger_are_listed(tmp_path):
    drawn = Drawn(tmp_path).track().block(100, (-0.3, 0.3), (3.6, 4.0), 150)
    drawn.add(drawn.on_map(40, np.arange(1.5, 3, 0.25), 3.0))
    assert drawn.clearance(BOX).intrusions["depth"].tolist() == pytest.approx([0.2, 1.0], abs=0.04)


def test_the_overhead_line_is_not_listed_but_a_branch_and_a_bridge_beside_it_are(tmp_path):
    drawn = Drawn(tmp_path, radius=900, cant=-0.1).track()
    drawn.catenary(drawn.zigzag(5.2), 30).masts = [0, 50, 100, 150, 200]
    found = (
        branch(drawn, 30, 1.2, up=5.4, per_metre=200)
        .block((120, 128), (-4, 4), 6.45, 15_000)
        .clearance(TALL)
        .intrusions
    )
    assert found[["start", "depth"]].to_numpy() == pytest.approx(np.array([[30, 0.5], [120, 0.15]]), abs=0.04)


def test_a_train_is_shown_as_one_and_a_wall_or_a_stack_in_the_profile_is_not(tmp_path):
    drawn = Drawn(tmp_path).track()
    wagon(wagon(drawn, 20, 39), 40, 60).block((100, 130), 1.5, (-0.2, 3), 40_000)
    found = (
        drawn.block((150, 158), -1.1, (0, 1.4), 4000)
        .block((150, 158), (-2.2, -1.1), 1.4, 4000)
        .clearance(BOX)
    )
    assert (
        reasons(found) == [["train", pytest.approx(19, abs=1), pytest.approx(61, abs=1)]]
        and found.unchecked["picture"][0]
    )
    assert found.intrusions["depth"].tolist() == pytest.approx([0.2, 0.6], abs=0.03)


def test_a_train_whose_roof_alone_shows_is_one_and_a_hedge_or_a_canopy_is_not(tmp_path):
    drawn = Drawn(tmp_path).track().block((20, 45), (0.3, 1.35), 3.8, 5000)
    found = (
        drawn.block((80, 95), (0.7, 3), (0.5, 3.5), 30_000)
        .block((130, 160), (-4, -0.6), 3.8, 20_000)
        .clearance(BOX)
    )
    assert [row[0] for row in reasons(found)] == ["train"]
    assert found.intrusions["start"].tolist() == pytest.approx([80, 130], abs=0.2)


def test_a_train_that_hides_its_track_for_long_is_still_shown(tmp_path):
    drawn = Drawn(tmp_path, 400).track().track((0, 100), -4.5).track((300, 400), -4.5)
    found = wagon(drawn, 130, 290, -4.5).clearance(BOX)
    assert found.intrusions.empty and [row[0] for row in reasons(found)] == [
        "rails not seen",
        "train",
        "rails not seen",
    ]
    assert found.unchecked["length"].sum() == pytest.approx(200, abs=5)


def test_what_could_not_be_seen_is_unchecked_and_not_clear(tmp_path):
    drawn = Drawn(tmp_path, 300).track((0, 240), unseen=(40, 55), unmeasured=(100, 150))
    found = branch(branch(drawn, 120, 1.64), 130, 1.3).clearance(BOX)
    assert found.intrusions["chainage"].round().tolist() == [130]
    assert [row[0] for row in reasons(found)] == ["not seen", "rails not seen", "no track found"]
    assert np.array(reasons(found))[:, 1:].astype(float) == pytest.approx(
        np.array([[40, 55], [100, 150], [243, 300]]), abs=2
    )
    assert found.tracks["checked"].sum() == pytest.approx(241 - 15 - 50, abs=4)


def test_a_track_carried_over_a_hole_in_the_scan_is_unchecked_and_has_no_wire(tmp_path):
    drawn = Drawn(tmp_path, 1900).track(unseen=(500, 1400))
    assert reasons(drawn.clearance(BOX)) == [
        ["not seen", pytest.approx(500, abs=2), pytest.approx(1400, abs=2)]
    ]
    assert drawn.wires().empty


def test_a_wall_is_one_intrusion_across_the_stretches_of_a_long_track(tmp_path):
    found = Drawn(tmp_path, 1000).track().block((400, 600), 1.55, (0, 1), 40_000).clearance(BOX).intrusions
    assert found[["start", "end", "depth"]].to_numpy() == pytest.approx(
        np.array([[400, 600, 0.15]]), abs=0.04
    )
