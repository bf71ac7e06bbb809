"""A checkpoint from ``mim train``, as a model for ``rail-det detect``."""

import pickle
from pathlib import Path

import numpy as np
import torch
from mmdet3d.registry import MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import init_default_scope

from rail_det.encoding.grid import Candidates
from rail_det.encoding.looks import look
from rail_det.errors import RailDetError, one_line
from rail_det.formats.dataset import Objects
from rail_det.formats.model import ModelInfo
from rail_det.geometry.frames import turned
from rail_det.plugin.metric import predicted
from rail_det.plugin.models import LightDetector
from rail_det.plugin.transforms import PackPiece, PillarPoints
from rail_det.prepare.labels import foot_of


class TrainedModel:
    """The config comes from the checkpoint itself, as ``mim test`` overwrites the one in the work folder."""

    forks = False

    def __init__(self, path: Path) -> None:
        init_default_scope("mmdet3d")
        try:
            checkpoint = torch.load(path, map_location="cpu")
            config = Config.fromstring(checkpoint["meta"]["cfg"], ".py")
            if config.test_dataloader.dataset.type != "RailDataset":
                raise ValueError("it was trained on another kind of dataset")
            self.model = MODELS.build(config.model)
            self.model.load_state_dict(checkpoint["state_dict"])
        except (
            pickle.UnpicklingError,
            EOFError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise RailDetError(
                f"{path} is not a checkpoint of a rail-det config ({one_line(error)})."
            ) from error
        self.model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self.gives_feet = isinstance(self.model, LightDetector)
        self.reach = (
            np.inf if self.gives_feet else config.model.data_preprocessor.voxel_layer.point_cloud_range[4]
        )
        self.info = ModelInfo(
            (0.5 if self.gives_feet else 0.3,) * 4,
            f"{config.model.type}, trained for {config.test_dataloader.dataset.data_root}",
        )

    @torch.no_grad()
    def find(self, points: np.ndarray, window: tuple[float, float, float, float], twice: bool) -> Candidates:
        if self.gives_feet:
            return look(self.model.detector, points, window, twice)
        piece = {"points": points, "objects": Objects.of([]), "repeat": 0, "path": "", "map_from_piece": None}
        sample = self.model.test_step(pseudo_collate([PackPiece()(PillarPoints()(piece))]))[0]
        labels, scores, boxes = predicted(sample.pred_instances_3d)
        feet = boxes[:, :3].copy()
        for n, box in enumerate(boxes if twice else []):
            near = points[(points[:, 3] > 0) & (np.abs(points[:, 0] - box[0]) < box[3]), :3]
            inside = (np.abs(turned(near[:, :2] - box[:2], -box[6])) < box[3:5] / 2 + 0.1).all(axis=1)
            feet[n] = foot_of(labels[n], near[inside], box)
        return Candidates(labels, scores, feet, boxes)
