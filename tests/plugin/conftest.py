from dataclasses import replace

import pytest
from mmengine import Config

from rail_det.formats.dataset import read_dataset, write_dataset
from tests.plugin.tools import on, tool
from tests.support import ROOT

BOUNDS = [
    -36.8,
    -15.2,
    -3,
    -17.6,
    15.2,
    13,
]  # a quarter of a piece, which is learned in a quarter of the time
NORMS = {"voxel_encoder": "BN1d", "backbone": "BN", "neck": "BN"}
SMALLER = {
    "pp_reduced": {"bbox_head.anchor_generator.ranges": [[-36.8, -15.2, 0, -17.6, 15.2, 0]] * 4},
    "cp_reduced": {"train_cfg.pts.grid_size": [96, 152, 1], "train_cfg.pts.point_cloud_range": BOUNDS},
}


@pytest.fixture(scope="session")
def one_piece(paper_data, tmp_path_factory):
    """A dataset of the piece with most masts within ``BOUNDS``."""
    dataset, folder = read_dataset(paper_data), tmp_path_factory.mktemp("piece")
    pieces = [
        piece | {"instances": [one for one in piece["instances"] if one["box"][0] < -19]}
        for piece in dataset.pieces
    ]
    fullest = max(
        pieces, key=lambda piece: sum(not (one["label"] or one["ignored"]) for one in piece["instances"])
    )
    write_dataset(
        folder, replace(dataset, pieces=[fullest | {"points": str(paper_data / fullest["points"])}])
    )
    return folder


@pytest.fixture(scope="session", params=SMALLER)
def learned(request, one_piece, tmp_path_factory):
    """The work folder of a model that has learned that piece by heart."""
    work, prefix = tmp_path_factory.mktemp(request.param), "pts_" * (request.param == "cp_reduced")
    model = SMALLER[request.param] | {
        "data_preprocessor.voxel_layer.point_cloud_range": BOUNDS,
        f"{prefix}middle_encoder.output_shape": [152, 96],
    }
    # The stock momentum would leave the statistics unsettled after so few steps.
    model |= {f"{prefix}{part}.norm_cfg": {"type": kind, "momentum": 0.2} for part, kind in NORMS.items()}
    config = Config.fromfile(ROOT / f"configs/rail/{request.param}.py")
    config.merge_from_dict({f"model.{key}": value for key, value in model.items()})
    del config.train_dataloader.dataset.pipeline[1]  # the augmentation
    config.dump(work / "config.py")
    options = [
        *on(one_piece, runs=None, passes=1),
        "train_dataloader.dataset.passes=100",
        "train_cfg.max_epochs=1",
    ]
    tool(
        "train.py",
        work / "config.py",
        "--work-dir",
        work,
        "--cfg-options",
        *options,
        "train_cfg.val_interval=1",
    )
    return work
