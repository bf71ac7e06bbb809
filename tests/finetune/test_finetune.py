import json

import numpy as np
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.finetune.samples import from_review
from rail_det.formats.model import SHIPPED
from rail_det.formats.register import surveyed
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import working_in
from rail_det.network.export import load_detector
from tests.support import command, detect_into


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


def test_from_labelled_points(survey, tmp_path):
    command(
        "rail-det",
        "finetune",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--out",
        tmp_path,
        "--minutes",
        0.02,
    )
    record = json.loads((tmp_path / "finetune.json").read_text())
    assert (record["taught_m"], record["held_out_m"]) == (243, 61)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["finetune.json", "model.onnx"]
