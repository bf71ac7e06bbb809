import runpy
import sys
from pathlib import Path

import mmdet3d
import pytest

TOOLS = Path(mmdet3d.__file__).parent / ".mim/tools"


def tool(name, *args):
    """One of MMDetection3D's scripts, as mim would start it, but without the wait for its imports."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *map(str, args)])
        # To lay a config out and to describe the machine takes each run some seconds.
        patch.setattr("mmengine.config.config.FormatCode", lambda text, **_: (text, False))
        patch.setattr("mmengine.runner.runner.collect_env", dict)
        runpy.run_path(str(TOOLS / name), run_name="__main__")


def on(data, **settings):
    """Options that set something for each loader's dataset."""
    every = {"data_root": data} | settings
    return [
        f"{part}_dataloader.dataset.{key}={value}"
        for part in ("train", "val", "test")
        for key, value in every.items()
    ]
