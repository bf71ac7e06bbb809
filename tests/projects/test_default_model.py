"""The model card's commands, on a few scenes."""

import sys

import numpy as np
import torch

from rail_det.formats.dataset import read_dataset
from rail_det.measure.calibration import errors_of
from rail_det.measure.feet import load_measurer
from rail_det.measure.samples import read_samples
from rail_det.network.export import load_describer
from rail_det.simulate.thing_samples import thing_samples
from rail_det.simulate.training_set import feet_file
from tests.support import ROOT, SMALL, command, detect_into


def test_the_cards_commands_give_networks_that_work(tmp_path):
    def script(name, *options):
        return command(sys.executable, ROOT / "projects/default_model" / name, *options)

    data, model, measurer = tmp_path / "data", tmp_path / "model.onnx", tmp_path / "measurer.onnx"
    options = [f"{part}_dataloader.dataset.data_root={data}" for part in ("train", "val")]
    options += ["train_cfg.max_epochs=1", "param_scheduler.0.eta_max=1e-5", "model.bfloat16=False"]
    for runs in ((1, 2, 3, 4), (5,)):
        script("make_dataset.py", "--out", data, "--scenes", 2, "--runs", *runs)
    assert {piece["run"] for piece in read_dataset(data).pieces} == {1, 2, 3, 5}
    # The second stage's config holds the first's, so one run tries both.
    options += ["load_from=None", "model.start_from=tests/released/model.onnx"]
    config = ROOT / "configs/rail/light_rows.py"
    command(
        "mim",
        "train",
        "mmdet3d",
        config,
        "--work-dir",
        tmp_path / "work",
        "--cfg-options",
        *options,
        cwd=ROOT,
    )
    script("export.py", tmp_path / "work", "--data", data, "--out", model)
    assert (detect_into(tmp_path / "out", *SMALL, "--model", model)["class"] == "mast").sum() >= 6

    script("train_measurer.py", "--data", data, "--steps", 30, "--float32", "--out", measurer)
    script("train_measurer.py", "--data", data, "--steps", 10, "--float32", "--out", measurer, "--go-on")
    masts = errors_of(load_measurer(measurer), read_samples(feet_file(data, 4, 0))).query("fit == 'shaft'")
    assert masts["height"].median() < 2  # an untrained network is out by the whole mast


def test_the_describers_command_learns_the_way_to_a_foot(tmp_path):
    options = "--scenes", 1, "--steps", 40, "--batch", 16, "--out", tmp_path / "describer.onnx"
    command(sys.executable, ROOT / "projects/default_model/train_describer.py", *options)
    samples = thing_samples(0)
    things = np.flatnonzero(samples["kinds"])[:100]
    views, wanted = np.unpackbits(samples["views"][things], axis=-1), samples["to_feet"][things]

    @torch.no_grad()
    def error(*path):
        return np.abs(load_describer(*path)(torch.from_numpy(views).float())[1].numpy() - wanted).mean()

    assert error() < 0.7 * np.abs(wanted).mean()  # the shipped one, which shows that samples and file agree
    assert error(tmp_path / "describer.onnx") < 0.3  # an untrained one is out by half a metre
