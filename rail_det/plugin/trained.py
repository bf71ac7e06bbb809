"""A checkpoint from ``mim train``, as a model for ``rail-det detect``."""

import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from mmdet3d.registry import MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import init_default_scope
from torch import nn

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.encoding.candidates import NetworksModel
from rail_det.encoding.grid import Candidates
from rail_det.encoding.pillars import BoxFinder
from rail_det.errors import RailDetError, one_line
from rail_det.formats.dataset import Objects
from rail_det.formats.model import ModelInfo
from rail_det.plugin.metric import predicted
from rail_det.plugin.models import LightDetector
from rail_det.plugin.transforms import PackPiece, PillarPoints

_LIGHT_THRESHOLD, _PILLARS_THRESHOLD = 0.5, 0.3


@dataclass(frozen=True)
class Checkpoint:
    model: nn.Module
    config: Config
    info: ModelInfo


def read_checkpoint(path: Path) -> Checkpoint:
    """The config comes from the checkpoint itself, as ``mim test`` overwrites the one in the work folder."""
    init_default_scope("mmdet3d")
    try:
        checkpoint = torch.load(path, map_location="cpu")
        config, data = Config.fromstring(checkpoint["meta"]["cfg"], ".py"), checkpoint["meta"]["dataset_meta"]
        if config.test_dataloader.dataset.type != "RailDataset":
            raise ValueError("it was trained on another kind of dataset")
        # Release 0.1.0 recorded only the classes' names.
        catalogue = (
            Catalogue.from_json(data["catalogue"])
            if "catalogue" in data
            else CATALOGUE.select(data["classes"])
        )
        light = config.model.type == LightDetector.__name__
        model = MODELS.build(config.model | ({"classes": catalogue} if light else {}))
        if not light:
            model.load_state_dict(checkpoint["state_dict"])
        elif absent := model.detector.load_weights(
            {key.removeprefix("detector."): value for key, value in checkpoint["state_dict"].items()}
        ):
            raise ValueError(f"it lacks {absent[0]}")
        info = ModelInfo(
            catalogue,
            data["recipe"],
            dict.fromkeys(catalogue.names, _LIGHT_THRESHOLD if light else _PILLARS_THRESHOLD),
            f"{config.model.type}, trained for {config.test_dataloader.dataset.data_root}",
        )
    except ImportError as error:
        raise RailDetError(
            f"{path} needs a module that its config imports ({one_line(error.__cause__ or error)}). "
            "Put its folder on PYTHONPATH."
        ) from error
    except (
        pickle.UnpicklingError,
        EOFError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise RailDetError(f"{path} is not a checkpoint of a rail-det config ({one_line(error)}).") from error
    return Checkpoint(model.eval(), config, info)


@torch.no_grad()
def boxes_in(model: nn.Module, points: np.ndarray) -> Candidates:
    """By MMDetection3D's own test step. ``points`` are a piece's, shaped (n, 4)."""
    piece = {"points": points, "objects": Objects.of([]), "repeat": 0}
    piece |= dict.fromkeys(("path", "map_from_piece", "trackside"))
    sample = model.test_step(pseudo_collate([PackPiece()(PillarPoints()(piece))]))[0]
    labels, scores, boxes = predicted(sample.pred_instances_3d)
    return Candidates(labels, scores, boxes[:, :3].copy(), boxes)


def load_checkpoint(path: Path) -> NetworksModel | BoxFinder:
    checkpoint = read_checkpoint(path)
    model = checkpoint.model.to("cuda" if torch.cuda.is_available() else "cpu")
    if isinstance(model, LightDetector):
        return NetworksModel(model.detector, checkpoint.info, forks=False)
    voxels = checkpoint.config.model.data_preprocessor.get("voxel_layer")
    reach = voxels.point_cloud_range[4] if voxels else np.inf
    return BoxFinder(partial(boxes_in, model), checkpoint.info, forks=False, reach_m=reach)
