"""A checkpoint from ``mim train``, as a model for ``rail-det detect``."""

import pickle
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
from rail_det.encoding.grid import Candidates, Window
from rail_det.encoding.trackside import Trackside
from rail_det.errors import RailDetError, one_line
from rail_det.formats.dataset import Objects
from rail_det.formats.model import ModelInfo
from rail_det.geometry.frames import turned
from rail_det.plugin.metric import predicted
from rail_det.plugin.models import LightDetector
from rail_det.plugin.transforms import PackPiece, PillarPoints
from rail_det.prepare.labels import foot_of

_LIGHT_THRESHOLD, _PILLARS_THRESHOLD = 0.5, 0.3
_BOX_MARGIN_M = 0.1


class PillarsModel:
    """PointPillars or CenterPoint. They give boxes only, and their heads do their own NMS."""

    forks = False

    def __init__(self, model: nn.Module, info: ModelInfo, reach_m: float) -> None:
        self.model, self.info, self.reach_m = model, info, reach_m

    @torch.no_grad()
    def propose(self, points: np.ndarray, window: Window) -> Candidates:
        piece = {"points": points, "objects": Objects.of([]), "repeat": 0}
        piece |= dict.fromkeys(("path", "map_from_piece", "trackside"))
        sample = self.model.test_step(pseudo_collate([PackPiece()(PillarPoints()(piece))]))[0]
        labels, scores, boxes = predicted(sample.pred_instances_3d)
        return Candidates(labels, scores, boxes[:, :3].copy(), boxes)

    def verify(self, points: np.ndarray, trackside: Trackside, proposals: Candidates) -> Candidates:
        """There is no verifier, so each box only gets a foot from the points in it."""
        feet, classes = proposals.feet.copy(), self.info.catalogue.of_labels(proposals.labels)
        for foot, box, asset_class in zip(feet, proposals.boxes, classes, strict=True):
            near = points[(points[:, 3] > 0) & (np.abs(points[:, 0] - box[0]) < box[3]), :3]
            inside = (np.abs(turned(near[:, :2] - box[:2], -box[6])) < box[3:5] / 2 + _BOX_MARGIN_M).all(
                axis=1
            )
            foot[:] = foot_of(asset_class, near[inside], box)
        return Candidates(proposals.labels, proposals.scores, feet, proposals.boxes)

    def suppress(self, found: Candidates) -> Candidates:
        return found


def load_checkpoint(path: Path) -> NetworksModel | PillarsModel:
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
    model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
    if light:
        return NetworksModel(model.detector, info, forks=False)
    return PillarsModel(model, info, config.model.data_preprocessor.voxel_layer.point_cloud_range[4])
