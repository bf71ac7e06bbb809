import numpy as np
import pytest

from rail_det.encoding.outlines import outline, silhouettes
from rail_det.finetune.lookalikes import lookalikes
from rail_det.geometry.grids import one_per_cell
from rail_det.network.pasting import Example
from rail_det.simulate import clutter, poles
from rail_det.simulate.shapes import moved
from rail_det.simulate.thing_samples import surface_points

KINDS = [poles.lamp_post, poles.sign_post, poles.telephone, poles.bare_pole, clutter.person]


def examples(build, label, count, seed):
    rng = np.random.default_rng(seed)
    clouds = [surface_points(moved(build(rng), yaw=rng.uniform(0, 6)), rng) for _ in range(count)]
    return [Example(label, xyz[one_per_cell(xyz, 0.06)], 3.0) for xyz in clouds]


@pytest.fixture(scope="module")
def simulated():
    return [one for kind, build in enumerate(KINDS) for one in examples(build, kind, 50, kind)]


def test_a_class_borrows_the_kind_that_it_is_and_a_stranger_none(simulated):
    builds = {10: poles.sign_post, 11: poles.lamp_post, 12: clutter.cable_drum}
    own = [one for label, build in builds.items() for one in examples(build, label, 12, label)]
    found = lookalikes(own, simulated)
    assert {label: one.kind for label, one in found.items()} == {10: 1, 11: 0, 12: None}
    assert not found[12].unsure


def test_a_kind_that_two_classes_look_like_goes_to_neither(simulated):
    found = lookalikes(
        [one for label in (10, 11) for one in examples(poles.sign_post, label, 12, label)], simulated
    )
    assert [(one.kind, one.unsure) for one in found.values()] == [(None, [1])] * 2


def test_an_outline_does_not_depend_on_how_a_thing_is_turned():
    xyz = np.random.default_rng(0).uniform([-0.05, -0.5, 0], [0.05, 0.5, 2], (4000, 3))
    turned = moved(xyz, yaw=1.0)
    assert np.exp(outline(turned)[[0, 1, -1]]) == pytest.approx([0.14, 1.04, 2.04], abs=0.02)
    assert outline(turned) == pytest.approx(outline(xyz)) and (silhouettes(turned) == silhouettes(xyz)).all()
