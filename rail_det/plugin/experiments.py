"""Train and test one config, so that a study of many can stop and go on."""

import argparse
from pathlib import Path
from typing import Any

from mmengine import Config

from rail_det.errors import RailDetError
from rail_det.formats.dataset import INFOS, read_dataset
from rail_det.formats.files import digest, read_json, write_json
from rail_det.formats.model import best_checkpoint
from rail_det.jobs.work import cached
from rail_det.plugin.runner import LOADERS, RailRunner

MODELS = {
    "pointpillars": "pp_perm00",
    "centerpoint": "cp_perm00",
    "pointpillars-reduced": "pp_reduced",
    "centerpoint-reduced": "cp_reduced",
    "light": "light",
}


def study_parser(description: str | None, out: str) -> argparse.ArgumentParser:
    """The options that both studies take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", choices=MODELS, default="pointpillars")
    parser.add_argument(
        "--data", type=Path, default=Path("data/rail"), help="the prepared survey of four runs"
    )
    parser.add_argument("--epochs", type=int, help="a shorter schedule; by default the config's own")
    parser.add_argument("--out", type=Path, help=f"by default {out}/MODEL")
    return parser


def claim(out: Path, datasets: list[Path], **settings: Any) -> None:
    """Tie a study's folder to its data and settings, so that finished experiments are never of other ones."""
    for folder in datasets:
        read_dataset(folder)
    wanted, path = (
        settings | {"data": digest([(folder / INFOS).read_text() for folder in datasets])},
        out / "study.json",
    )
    if path.exists() and (earlier := read_json(path)) != wanted:
        changed = ", ".join(key for key in wanted if earlier.get(key) != wanted[key])
        raise RailDetError(f"{out} holds a study with other {changed}. Choose another --out.")
    write_json(path, wanted)


def configure(configs: Path, model: str, data: Path, epochs: int | None) -> Config:
    """A model's config on this data, with its schedule shrunk to ``epochs`` in proportion."""
    config = Config.fromfile(configs / f"{MODELS[model]}.py")
    for loader in LOADERS:
        config[loader].dataset.data_root = str(data)
    if epochs is not None:
        share = epochs / config.train_cfg.max_epochs
        config.train_cfg.update(
            max_epochs=epochs, val_interval=max(1, min(epochs // 2, config.train_cfg.val_interval))
        )
        for scheduler in config.param_scheduler:
            if "milestones" in scheduler:
                scheduler.milestones = [max(1, round(epoch * share)) for epoch in scheduler.milestones]
    config.log_level = "WARNING"
    return config


def _run(config: Config, folder: Path, trains: bool) -> dict[str, float]:
    config.work_dir = str(folder)
    if trains:
        if (folder / "last_checkpoint").exists():
            config.resume, config.load_from = True, None
        RailRunner.from_cfg(config).train()
        config.resume, config.load_from = False, str(best_checkpoint(folder))
    return {key.removeprefix("rail/"): value for key, value in RailRunner.from_cfg(config).test().items()}


def run_experiment(config: Config, folder: Path, trains: bool = True) -> dict[str, float]:
    """The test figures of one experiment. A finished one is not run again, and a stopped one resumes."""
    print(f"{folder.name}: {'done before' if (folder / 'result.json').exists() else 'running'}", flush=True)
    return cached(folder / "result.json", _run, config, folder, trains)
