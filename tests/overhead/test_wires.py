import numpy as np
import pytest

from tests.overhead.lines import Drawn


def assert_follows(drawn, wires, supports, share=0.97, within=0.008):
    along, left, up = drawn.in_frame(drawn.course(supports, np.linspace(0, 1, 4001)))
    assert len(wires) >= share * drawn.length
    for name, true in (("stagger", left), ("height", up)):
        errors = wires[name] - np.interp(wires["chainage"], along, true)
        assert np.sqrt((errors**2).mean()) < within, name
        assert (errors.abs() <= wires[f"{name}_95"]).mean() > 0.9


@pytest.mark.parametrize("radius, cant", [(1e7, 0), (700, -0.15), (-700, 0.15)])
@pytest.mark.parametrize("per_metre", [2, 60])
def test_height_and_stagger_are_in_the_canted_frame(tmp_path, radius, cant, per_metre):
    drawn = Drawn(tmp_path, radius=radius, cant=cant).track()
    wires = drawn.catenary(supports := drawn.zigzag(), per_metre).wires()
    assert_follows(drawn, wires, supports)
    placed = drawn.in_frame(wires[["x", "y", "z"]].to_numpy())
    assert np.transpose(placed) == pytest.approx(
        wires[["chainage", "stagger", "height"]].to_numpy(), abs=0.003
    )


def test_stagger_is_to_the_left_of_rising_chainage(tmp_path):
    drawn = Drawn(tmp_path, radius=900, cant=-0.1).track()
    drawn.catenary(drawn.zigzag())
    forwards, backwards = drawn.wires(), drawn.wires(backwards=True)
    assert backwards["chainage"].is_monotonic_increasing and len(backwards) > 195
    mirrored = np.interp(200 - backwards["chainage"], forwards["chainage"], -forwards["stagger"])
    assert backwards["stagger"].to_numpy() == pytest.approx(mirrored, abs=0.01)


def test_a_long_track_has_each_metre_once_across_its_stretches(tmp_path):
    drawn = Drawn(tmp_path, 1400).track()
    wires = drawn.catenary(supports := drawn.zigzag(), 4).wires()
    assert_follows(drawn, wires, supports, 0.995)
    assert np.diff(wires["chainage"]) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("apart", [0.04, 0.08, 0.09, 0.1])
def test_twin_wires_give_their_middle_though_one_has_more_points(tmp_path, apart):
    drawn = Drawn(tmp_path, noise=0.004).track()
    supports, half = drawn.zigzag(), [0, apart / 2, 0]
    drawn.catenary(np.add(supports, half), 20).wire(np.subtract(supports, half), 7)
    assert_follows(drawn, drawn.wires(), supports)


@pytest.mark.parametrize("apart", [-0.15, 0.15])
def test_a_fainter_image_of_the_wire_from_another_run_is_passed_over(tmp_path, apart):
    drawn = Drawn(tmp_path).track()
    drawn.catenary(supports := drawn.zigzag(), 12).wire(np.add(supports, [0, 0.03, apart]), 6)
    assert_follows(drawn, drawn.wires(), supports)


def test_a_slack_contact_wire_under_its_messenger_is_found(tmp_path):
    drawn = Drawn(tmp_path).track()
    wires = drawn.catenary(drawn.zigzag(6.2, 40), sag=0.17).wires()
    assert len(wires) > 195 and wires["height"].min() == pytest.approx(6.03, abs=0.015)


def test_at_an_overlap_the_lower_wire_is_taken_and_the_one_that_runs_out_is_not(tmp_path):
    drawn = Drawn(tmp_path, 250).track()
    drawn.catenary([(0, 0.2, 5.5), (50, -0.2, 5.5), (100, 0.2, 5.5), (150, 0.1, 5.8), (200, 3, 6.3)])
    drawn.catenary([(50, -3, 6.3), (100, -0.05, 5.8), (150, -0.15, 5.5), (200, 0.2, 5.5), (250, -0.2, 5.5)])
    wires = drawn.wires().round({"chainage": 0}).set_index("chainage")
    assert len(wires) > 245 and wires["height"].max() < 5.66
    assert wires.loc[[100, 120, 130, 150], "stagger"].tolist() == pytest.approx(
        [0.2, 0.16, -0.11, -0.15], abs=0.012
    )


def test_a_low_bridge_a_head_span_and_a_feeder_are_passed(tmp_path):
    drawn = Drawn(tmp_path).track()
    supports = [(0, 0.2, 5.0), (50, -0.2, 4.7), (100, 0.2, 4.5), (150, -0.2, 4.5), (200, 0.2, 4.8)]
    drawn.catenary(supports, system=0.4).block((110, 140), (-5, 5), 4.95, 30_000)
    drawn.block(50, (-6, 6), 5.1, 300).wire([(0, 1.2, 7.5), (200, 1.2, 7.5)], sag=0.8)
    assert_follows(drawn, drawn.wires(), supports)


def test_a_short_gap_is_bridged_and_a_long_one_is_not_filled_with_the_messenger(tmp_path):
    drawn = Drawn(tmp_path, 300).track()
    supports = drawn.zigzag()
    drawn.wire(supports[:3], hidden=(20, 31)).wire(supports[4:]).wire(np.add(supports, [0, 0, 1.2]), sag=0.8)
    wires = drawn.wires()
    assert_follows(drawn, wires, supports, 0.65)
    assert wires["chainage"].between(21, 30).sum() >= 9 and not wires["chainage"].between(102, 198).any()


@pytest.mark.parametrize(
    "overhead",
    [
        lambda drawn: drawn,
        lambda drawn: drawn.wire(drawn.zigzag(6.9), sag=0.9),  # a messenger whose contact wire is gone
        lambda drawn: drawn.block((0, 200), (-3, 3), 5.6, 6000),  # a roof, sparsely scanned
        lambda drawn: drawn.block((0, 200), (-3, 3), 5.6, 1500),
        lambda drawn: drawn.block((0, 200), (-3, 3), 5.6, 150_000),
        lambda drawn: drawn.block((0, 200), (-3, 3), (3, 9), 7000),  # rain
        lambda drawn: drawn.block((0, 200), (-3, 3), (3, 9), 30_000),
        lambda drawn: drawn.block((20, 180), 0.4, (1, 4.2), 40_000),  # the top edge of a tank wagon
    ],
)
def test_a_line_without_a_contact_wire_gives_an_empty_table(tmp_path, overhead):
    wires = overhead(Drawn(tmp_path).track()).wires()
    assert wires.empty and list(wires)[:8] == [
        "line",
        "track",
        "chainage",
        "x",
        "y",
        "z",
        "height",
        "stagger",
    ]


def test_a_tramways_wire_hangs_alone_and_rain_does_not_hide_it(tmp_path):
    drawn = Drawn(tmp_path).track()
    wires = drawn.wire(drawn.zigzag(5.8, 25), 20, sag=0.25).block((0, 200), (-3, 3), (3, 9), 10_000).wires()
    assert len(wires) > 195 and wires["height"].min() == pytest.approx(5.55, abs=0.02)
