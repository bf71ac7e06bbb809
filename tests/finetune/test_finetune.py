import json
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.cli import main
from rail_det.evaluation import truth
from rail_det.finetune import rehearsal, tune
from rail_det.finetune.samples import from_review
from rail_det.formats.model import SHIPPED
from rail_det.formats.register import read_register, surveyed
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import working_in
from rail_det.network import tuning
from rail_det.network.export import load_detector
from rail_det.prepare.inputs import Source
from tests.support import FURNITURE, command, detect_into, review


def test_from_a_review_to_a_model_that_detect_uses(detected, assets, survey, tmp_path, refused):
    assert "not been reviewed" in refused("finetune", detected, "--out", tmp_path / "model")
    decisions = {row["id"]: {"verdict": "accept", "class": row["class"]} for row in assets.to_dict("records")}
    (tmp_path / "review.json").write_text(
        json.dumps({"format": "rail-det review", "version": 1, "decisions": decisions, "added": []})
    )
    command(
        "rail-det",
        "review",
        detected,
        "--decisions",
        tmp_path / "review.json",
        "--out",
        tmp_path / "reviewed",
    )
    assert "held out" in command(
        "rail-det", "finetune", tmp_path / "reviewed", "--out", tmp_path / "model", "--minutes", 0.03
    )

    total = json.loads((tmp_path / "model/finetune.json").read_text())["held_out"][-1]
    assert 0 < total["assets"] < len(assets) / 2 and total["missed before"] == 0
    assert not load_detector(tmp_path / "model/model.onnx").proposer.head.weight.equal(
        load_detector(SHIPPED).proposer.head.weight
    )
    found = detect_into(
        tmp_path / "out", survey.scan, "--trajectory", survey.trajectory, "--model", tmp_path / "model"
    )
    assert (found["class"] == "mast").sum() == pytest.approx((assets["class"] == "mast").sum(), abs=1)
    assert "a reviewed simulated survey" in (tmp_path / "out/report.html").read_text()
    assert "exists" in refused("finetune", tmp_path / "reviewed", "--out", tmp_path / "model")


def test_only_the_reviewed_stretch_is_learned_from(detected, register, tmp_path):
    start, end = 75, 180
    with working_in(tmp_path) as work, start_workers() as workers:
        samples = from_review(register, surveyed(detected, register), (start, end), CATALOGUE, work, workers)
        # The line is straight, and each piece's origin lies at the middle of its stretch.
        middles = [60.8 * (sample.place + 0.5) for sample in samples]
        points = np.concatenate(
            [one.load().points[:, 0] + middle for one, middle in zip(samples, middles, strict=True)]
        )
    feet = [
        one.objects.feet[~one.objects.ignored, 0] + middle
        for one, middle in zip(samples, middles, strict=True)
    ]
    assert (points.min(), points.max()) == pytest.approx((start, end), abs=0.3)
    assert start < np.concatenate(feet).min() < np.concatenate(feet).max() < end
    assert sum(sample.length_m for sample in samples) == pytest.approx(end - start, abs=0.3)


@pytest.fixture
def steps(monkeypatch):
    """Each look at the clock takes a second, so that a minute is 60 steps on any machine."""
    monkeypatch.setattr(tuning, "time", SimpleNamespace(monotonic=count().__next__))
    monkeypatch.setattr(rehearsal, "_SCENES_A_MINUTE", 1)


def test_new_classes_are_learned_from_points_without_ids_and_the_others_stay(
    furnished, classified, tmp_path, steps
):
    scan = classified, "--trajectory", furnished.trajectory
    assert (
        main([*map(str, ("finetune", *scan, *FURNITURE, "--out", tmp_path / "model", "--minutes", 2.5))]) == 0
    )
    record = json.loads((tmp_path / "model/finetune.json").read_text())
    assert [row["class"] for row in record["held_out"]] == ["mast", "lamp_post", "sign", "all"]
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["finetune.json", "model.onnx"]
    # This is the line that it learned from. It shows that the loop learns, and nothing of other lines.
    found, true = (
        detect_into(tmp_path / "out", *scan, "--model", tmp_path / "model"),
        pd.read_csv(furnished.truth),
    )
    missed = truth.table(truth.outcomes(found, true)).set_index("class")["missed"]
    assert missed.drop(["lamp_post", "sign", "display", "cable_drum"], errors="ignore").sum() <= 1
    register = read_register(tmp_path / "out")
    surest = pd.concat([register.assets, register.doubtful]).sort_values("score").groupby("class").tail(3)
    hits = truth.outcomes(surest, true).query("outcome == 'hit'")["class"].value_counts()
    assert hits["lamp_post"] + hits["sign"] >= 3


def test_a_class_that_was_added_in_review_gets_its_size_and_a_head(furnished, tmp_path, steps):
    detect_into(line := tmp_path / "line", furnished.scan, "--trajectory", furnished.trajectory)
    lamps = pd.read_csv(furnished.truth).query("`class` == 'lamp_post' and in_survey and abs(offset) < 15")
    review(
        line,
        *(
            ("add", "", {"class": "lamp_post", "place": xy})
            for xy in (lamps[["x", "y"]] + 0.1).values.tolist()
        ),
    )
    tuned = tune.finetune_on_review(line / "reviewed", tmp_path / "model", start=0, end=450, minutes=0.05)
    entry = load_detector(tuned.model).catalogue["lamp_post"]
    assert "new classes lamp_post" in tuned.summary and entry.foot_fit == "post"
    assert entry.typical_size_m[2] == pytest.approx(lamps["height"].median(), rel=0.3)

    # Labels without that class leave its verifier as it was.
    source = Source([furnished.scan], furnished.trajectory)
    again = tune.finetune_on_labels(source, tmp_path / "again", minutes=0.05, model=tuned.model)
    before, after = (load_detector(one.model).verifier for one in (tuned, again))
    assert after.added.seen.weight.equal(before.added.seen.weight)
    assert not after.head[1].weight.equal(before.head[1].weight)
