import pytest

from rail_det.formats.dataset import Objects, read_dataset
from tests.plugin.tools import on, tool
from tests.support import ROOT


@pytest.fixture(scope="session", params=["pp_reduced", "cp_reduced"])
def learned(request, paper_data, tmp_path_factory):
    """The work folder of a model that has learned one piece by heart."""
    pieces, work = read_dataset(paper_data).pieces, tmp_path_factory.mktemp(request.param)
    fullest = max(range(len(pieces)), key=lambda n: (~Objects.of(pieces[n]["instances"]).ignored).sum())
    prefix = "model.pts_" if request.param[0] == "c" else "model."
    options = [
        *on(paper_data, runs=None, pieces=f"[{fullest}]", passes=1),
        *("train_dataloader.dataset.passes=70", "train_cfg.max_epochs=1", "train_cfg.val_interval=1"),
        *(f"train_dataloader.dataset.pipeline.1.{key}" for key in ("turn=0", "shift=(0,0)", "drop=0")),
        # The stock momentum would leave the statistics unsettled after so few steps.
        *(
            f"{prefix}{part}.norm_cfg.{key}"
            for part, kind in (("voxel_encoder", "BN1d"), ("backbone", "BN"), ("neck", "BN"))
            for key in (f"type={kind}", "momentum=0.2")
        ),
    ]
    tool("train.py", ROOT / f"configs/rail/{request.param}.py", "--work-dir", work, "--cfg-options", *options)
    return work
