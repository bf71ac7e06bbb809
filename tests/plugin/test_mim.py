import json
import shutil

import geopandas
import numpy as np
import pytest
import torch

from rail_det.formats.register import read_register
from tests.support import ROOT, command

SHORT = [
    "train_dataloader.dataset.indices=2",
    "val_dataloader.dataset.indices=2",
    "test_dataloader.dataset.indices=2",
    "train_cfg.val_interval=1",
]


def test_training_without_data_names_the_commands_that_make_some(tmp_path):
    output = command("mim", "train", "mmdet3d", ROOT / "configs/rail/pp_perm07.py", cwd=tmp_path, fails=True)
    assert "rail-det simulate" in output and "rail-det prepare" in output


@pytest.mark.parametrize("name", ["pp_perm07", "cp_perm07"])
def test_train_resume_test_and_detect(paper_data, survey, tmp_path, name, refused):
    shutil.copytree(paper_data, tmp_path / "data/rail")
    infos = json.loads((paper_data / "infos.json").read_text())
    for piece in infos["pieces"][:4]:  # an empty piece must not crash a model
        (tmp_path / "data/rail" / piece["points"]).write_bytes(b"")
    config, work = ROOT / f"configs/rail/{name}.py", tmp_path / "work_dirs" / name
    work.mkdir(parents=True)
    (work / "epoch_9.pth").write_text("earlier")

    command(
        "mim", "train", "mmdet3d", config, "--cfg-options", *SHORT, "train_cfg.max_epochs=1", cwd=tmp_path
    )
    assert [path.read_text() for path in work.glob("before_*/epoch_9.pth")] == ["earlier"]
    assert list(work.glob("best_rail_mAP@0.5_epoch_1.pth")) and list(work.glob("pictures/*.png"))
    first = torch.load(work / "epoch_1.pth")["state_dict"]
    assert "resumed epoch: 1" in command(
        "mim",
        "train",
        "mmdet3d",
        config,
        "--resume",
        "--cfg-options",
        *SHORT,
        "train_cfg.max_epochs=2",
        cwd=tmp_path,
    )
    second = torch.load(work / "epoch_2.pth")["state_dict"]
    assert all(torch.isfinite(weights).all() for weights in second.values()) and any(
        not first[key].equal(second[key]) for key in first
    )

    everything = [
        "custom_hooks.2.least_score=0",
        "model.test_cfg.score_thr=0"
        if name[0] == "p"
        else "model.pts_bbox_head.bbox_coder.score_threshold=0",
    ]
    assert "rail/mAP@0.5" in command(
        "mim",
        "test",
        "mmdet3d",
        config,
        "--checkpoint",
        work / "epoch_2.pth",
        "--cfg-options",
        *SHORT,
        *everything,
        cwd=tmp_path,
    )
    detections = geopandas.read_file(work / "detections.gpkg")
    assert (
        detections.crs.to_epsg() == 32631
        and np.abs(detections.total_bounds - [712_000, 5_792_000] * 2).max() < 300
    )

    options = [
        "detect",
        survey.scan,
        "--trajectory",
        survey.trajectory,
        "--model",
        work,
        "--out",
        tmp_path / "out",
    ]
    assert "Give --recipe paper" in refused(*options)
    options += ["--recipe", "paper"]
    command("rail-det", *options)
    assert read_register(tmp_path / "out").record["model"]["name"].startswith("best_")
    assert "sees 15.2 m" in refused(*options, "--half-width", 20)
