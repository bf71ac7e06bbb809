"""The habits of MMDetection3D's users."""

import json
import multiprocessing
import os
import shutil

import geopandas
import numpy as np
import pytest
import torch
from mmengine.runner import Runner

from rail_det.cli import main
from rail_det.formats.dataset import read_dataset
from rail_det.formats.register import read_register
from rail_det.plugin.dataset import in_stretch
from tests.plugin.tools import on, tool
from tests.support import FURNITURE, ROOT, SMALL, command

CONFIGS = ROOT / "configs/rail"
SHORT = [
    *(f"{part}_dataloader.dataset.indices=2" for part in ("train", "val", "test")),
    "train_cfg.val_interval=1",
]
ONCE = [*SHORT, "train_cfg.max_epochs=1"]


def best(work):
    return next(work.glob("best_*.pth"))


def figures_of(work, out, *options):
    """The figures of a work folder's own config and best checkpoint."""
    tool("test.py", next(work.glob("*.py")), best(work), "--work-dir", out, *options)
    return json.loads(next(out.glob("2*/2*.json")).read_text())


def test_training_without_data_names_the_commands_that_make_some(tmp_path):
    with pytest.raises(SystemExit, match=r"(?s)rail-det simulate.*rail-det prepare"):
        tool("train.py", CONFIGS / "pp_perm07.py", "--work-dir", tmp_path, "--cfg-options", *on(tmp_path))


def test_mim_trains_the_papers_model_past_empty_pieces_and_it_resumes(paper_data, tmp_path, monkeypatch):
    shutil.copytree(paper_data, tmp_path / "data/rail")
    for piece in read_dataset(paper_data).pieces[:4]:  # each run's first
        (tmp_path / "data/rail" / piece["points"]).write_bytes(b"")
    config, work = CONFIGS / "pp_perm07.py", tmp_path / "work_dirs/pp_perm07"
    work.mkdir(parents=True)
    (work / "epoch_9.pth").write_text("earlier")
    command("mim", "train", "mmdet3d", config, "--cfg-options", *ONCE, cwd=tmp_path)
    assert [path.read_text() for path in work.glob("before_*/epoch_9.pth")] == ["earlier"]
    assert best(work).name == "best_rail_mAP@0.5_epoch_1.pth" and list(work.glob("pictures/*.png"))
    first = torch.load(work / "epoch_1.pth")
    monkeypatch.chdir(tmp_path)
    tool(
        "train.py",
        config,
        "--resume",
        "--cfg-options",
        *SHORT,
        "train_cfg.max_epochs=2",
        "train_cfg.val_begin=9",
    )
    second = torch.load(work / "epoch_2.pth")
    assert (first["meta"]["iter"], second["meta"]["iter"]) == (2, 4) and len(list(work.glob("before_*"))) == 1


def test_both_models_learn_and_a_test_gives_pictures_and_places(learned, four_runs, tmp_path):
    figures = figures_of(learned, tmp_path, "--show-dir", tmp_path / "shown", "--task", "lidar_det")
    assert figures["rail/mast_AP@0.5"] > 60 and len(list((tmp_path / "shown").glob("*.png"))) == 1
    detections = geopandas.read_file(tmp_path / "detections.gpkg")
    assert detections.crs.to_epsg() == 32631
    true = (
        geopandas.read_file(four_runs.truth).query("`class` == 'mast'")[["x", "y"]].astype(float).to_numpy()
    )
    surest = detections.query("`class` == 'mast'").nlargest(1, "score").get_coordinates().to_numpy()
    assert np.hypot(*(true - surest).T).min() < 0.6


def as_one_of_two_ranks(rank, work, out):
    """mmengine's launcher and its wrapper for gradients would ask for a GPU."""
    os.environ.update(LOCAL_RANK=str(rank), GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (out / "group").as_uri(), world_size=2, rank=rank)
    Runner.wrap_model = lambda _, config, model: model
    tool("test.py", next(work.glob("*.py")), best(work), "--work-dir", out, "--launcher", "pytorch")


@pytest.mark.parametrize("learned", ["pp_reduced"], indirect=True)
def test_two_ranks_that_get_the_same_piece_list_its_detections_once(learned, tmp_path):
    fork = multiprocessing.get_context("fork")
    ranks = [
        fork.Process(target=as_one_of_two_ranks, args=(n, learned, tmp_path), daemon=True) for n in (0, 1)
    ]
    for rank in ranks:
        rank.start()
    figures_of(learned, tmp_path / "alone")
    for rank in ranks:
        rank.join(120)
    assert [rank.exitcode for rank in ranks] == [0, 0]
    both, alone = (
        geopandas.read_file(folder / "detections.gpkg") for folder in (tmp_path, tmp_path / "alone")
    )
    assert len(alone) and both["score"].tolist() == pytest.approx(alone["score"].tolist(), abs=1e-4)


@pytest.mark.parametrize("learned", ["pp_reduced"], indirect=True)
def test_detect_takes_a_checkpoint_under_its_own_recipe(learned, tmp_path, refused):
    options = [*map(str, ("detect", *SMALL, "--model", learned, "--out", tmp_path))]
    assert "Give --recipe paper" in refused(*options)
    assert "sees 15.2 m" in refused(*options, "--recipe", "paper", "--half-width", 20)
    command("rail-det", *options, "--recipe", "paper")
    assert read_register(tmp_path).record["model"]["name"].startswith("best_")


@pytest.mark.parametrize("name", ["pp_perm00", "light"])
def test_a_dataset_is_browsed(paper_data, tmp_path, name):
    options = ["--output-dir", tmp_path, "--cfg-options", *on(paper_data, indices=2)]
    tool("misc/browse_dataset.py", CONFIGS / f"{name}.py", *["--aug"] * (name == "light"), *options)
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_a_loss_that_is_no_number_stops_the_training(paper_data, tmp_path):
    options = [*on(paper_data), *ONCE, "model.bbox_head.loss_cls.loss_weight=nan"]
    with pytest.raises(SystemExit, match="The loss became nan in epoch 1"):
        tool("train.py", CONFIGS / "pp_reduced.py", "--work-dir", tmp_path, "--cfg-options", *options)
    assert not list(tmp_path.glob("*.pth"))


@pytest.fixture(scope="module")
def own_data(furnished, classified, tmp_path_factory):
    """One run, with classes of its own."""
    out = tmp_path_factory.mktemp("own")
    assert (
        main(
            [
                *map(
                    str,
                    ("prepare", classified, "--trajectory", furnished.trajectory, *FURNITURE, "--out", out),
                )
            ]
        )
        == 0
    )
    return out


def test_stretches_share_no_ground(own_data):
    pieces = read_dataset(own_data).pieces
    parts = [[piece["start"] for piece in in_stretch(pieces, *shares)] for shares in ((0, 0.5), (0.5, 1))]
    assert min(parts[1]) - max(parts[0]) > 73.6 and sum(map(len, parts)) == len(pieces) - 1


@pytest.mark.parametrize(
    "config", ["configs/rail/cp_reduced.py", "configs/rail/light.py", "projects/own_model/config.py"]
)
def test_a_stock_config_takes_one_run_with_its_own_classes(
    own_data, paper_data, tmp_path, monkeypatch, config
):
    monkeypatch.syspath_prepend(ROOT / "projects/own_model")
    options = [*on(own_data, passes=1), "train_dataloader.dataset.indices=1", "train_cfg.max_epochs=2"]
    tool(
        "train.py",
        ROOT / config,
        "--work-dir",
        tmp_path,
        "--cfg-options",
        *options,
        "train_cfg.val_interval=2",
        "param_scheduler=None",
    )
    assert "the first 60 %" in next(tmp_path.glob("2*/*.log")).read_text()
    assert {"rail/mast_AP@0.5", "rail/lamp_post_AP@0.5"} <= set(figures_of(tmp_path, tmp_path / "test"))
    assert main(["convert", str(tmp_path), "--out", str(tmp_path / "a.onnx"), "--exact"]) == 0
    command("rail-det", "detect", *SMALL, "--model", tmp_path / "a.onnx", "--out", tmp_path / "line")
    assert read_register(tmp_path / "line").record["model"]["classes"] == ["mast", "lamp_post", "sign"]
    with pytest.raises(SystemExit, match=r"classes=\[mast,lamp_post,sign\]"):
        tool(
            "test.py", ROOT / config, best(tmp_path), "--work-dir", tmp_path, "--cfg-options", *on(paper_data)
        )
