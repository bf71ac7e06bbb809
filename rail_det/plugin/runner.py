"""The runner of every config. It fits the model to the dataset's classes, and the split to its runs."""

import copy
from pathlib import Path

from mmengine import Config, ConfigDict
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.dataset import INFOS, read_dataset

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_STRETCHES = ((0.0, 0.6), (0.6, 0.8), (0.8, 1.0))  # of the line, for those loaders


def _fit_anchors(model: ConfigDict, catalogue: Catalogue) -> None:
    """The config's own anchors are for the built-in classes. Another class's is the median of its boxes."""
    head, assigner = model.bbox_head, model.train_cfg.assigner
    anchors = head.anchor_generator
    if len(anchors.sizes) == len(catalogue) and head.get("num_classes") == len(catalogue) != len(CATALOGUE):
        return  # they were set for these classes
    given = dict(zip(CATALOGUE.names, anchors.sizes, strict=False))
    anchors.sizes = [list(given.get(entry.name, entry.typical_size_m)) for entry in catalogue]
    head.num_classes, anchors.ranges = len(catalogue), anchors.ranges[:1] * len(catalogue)
    if isinstance(assigner, list):
        model.train_cfg.assigner = assigner[:1] * len(catalogue)


def _fit_model(model: ConfigDict, catalogue: Catalogue) -> None:
    if model.type == "LightDetector":
        model.classes = catalogue.to_json()
    elif "tasks" in model.get("pts_bbox_head", ()):
        if [name for task in model.pts_bbox_head.tasks for name in task["class_names"]] != list(
            catalogue.names
        ):
            model.pts_bbox_head.tasks = [{"class_names": list(catalogue.names)}]
    elif "anchor_generator" in model.get("bbox_head", ()):
        _fit_anchors(model, catalogue)
    elif "num_classes" in model.get("bbox_head", ()):
        model.bbox_head.num_classes = len(catalogue)


def fit_to_dataset(config: Config) -> list[str]:
    """Change the config in place, and return what a user should be told about that."""
    datasets = [config[name].dataset if config.get(name) else None for name in LOADERS]
    own = [one for one in datasets if one and one.type == "RailDataset"]
    if not own or config.get("fitted_to"):
        return []
    # A test needs no training data.
    first = next((one for one in own if (Path(one.data_root) / INFOS).exists()), own[0])
    dataset, told = read_dataset(Path(first.data_root)), []
    named = (
        config.get("classes") or (first.get("metainfo") or {}).get("classes") or config.model.get("classes")
    )
    catalogue = dataset.catalogue.extended(CATALOGUE).select(named) if named else dataset.catalogue
    users = catalogue.select(name for name in catalogue.names if name not in CATALOGUE)
    for one in own:  # another loader's dataset may lack a class
        one.metainfo = {"classes": list(catalogue.names), "catalogue": users.to_json()}
    if catalogue.names != CATALOGUE.names:
        _fit_model(config.model, catalogue)
        told.append(f"The model's classes are {', '.join(catalogue.names)}.")
    present, asked = (
        {piece["run"] for piece in dataset.pieces},
        {run for one in own for run in one.get("runs") or ()},
    )
    if len(present) < len(asked) and all(one.data_root == first.data_root for one in own):
        for one, stretch in zip(datasets, _STRETCHES, strict=True):
            if one:
                one.update(runs=None, stretch=one.get("stretch") or stretch)
        told.append(
            f"{first.data_root} has {len(present)} of the {len(asked)} runs that the config would split it by. "
            "So the first 60 % of its line train, the next 20 % validate, and the last 20 % test."
        )
    config.fitted_to = list(catalogue.names)
    return told


@RUNNERS.register_module()  # in mmengine's own registry, as the scripts build it before they set a scope
class RailRunner(Runner):
    @classmethod
    def from_cfg(cls, cfg: Config) -> Runner:
        config = copy.deepcopy(cfg)
        try:
            told = fit_to_dataset(config)
        except RailDetError as error:
            raise SystemExit(str(error)) from None
        runner = super().from_cfg(config)
        for sentence in told:
            runner.logger.warning(sentence)
        return runner
