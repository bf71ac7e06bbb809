"""The default detector as an MMDetection3D model, and CenterPoint's head without velocity."""

from pathlib import Path
from typing import Any

import torch
from mmdet3d.models import Base3DDetector, CenterHead
from mmdet3d.registry import MODELS, OPTIMIZERS
from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn import functional

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.encoding.candidates import find
from rail_det.encoding.grid import Window
from rail_det.network.augment import LabelledPiece
from rail_det.network.detector import Detector
from rail_det.network.export import load_detector
from rail_det.network.optimiser import Muon

WINDOW_M = (-36.8, -17.6, 36.8, 17.6)
OPTIMIZERS.register_module(module=Muon)


@MODELS.register_module()
class LightDetector(Base3DDetector):
    """``classes`` are built-in names or a stored catalogue, which the runner sets. It is tested on ``window``.

    ``start_from`` names a model file with the same classes, whose weights the training starts from.
    """

    def __init__(
        self,
        classes: list[Any] | Catalogue | None = None,
        window: Window = WINDOW_M,
        bfloat16: bool = False,
        start_from: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if isinstance(classes, list):
            classes = (
                CATALOGUE.select(classes) if isinstance(classes[0], str) else Catalogue.from_json(classes)
            )
        self.detector, self.window = Detector(classes or CATALOGUE, bfloat16), window
        self.start_from = start_from

    def init_weights(self) -> None:
        """Training calls this, and testing does not."""
        if self.start_from is not None:
            start = load_detector(Path(self.start_from))
            if start.catalogue.names != self.detector.catalogue.names or start.added:
                raise SystemExit(
                    f"{self.start_from} has other classes, or added ones. To add some, use rail-det finetune."
                )
            self.detector.load_state_dict(start.state_dict())

    def extract_feat(self, batch_inputs: dict[str, list[Tensor]]) -> list:
        return [points.cpu().numpy() for points in batch_inputs["points"]]

    def loss(
        self, inputs: dict[str, list[Tensor]], samples: list[Det3DDataSample], **_: Any
    ) -> dict[str, Tensor]:
        pieces = zip(self.extract_feat(inputs), samples, strict=True)
        return self.detector.losses(
            [LabelledPiece(points, one.objects, one.trackside) for points, one in pieces]
        )

    def _forward(self, inputs: dict[str, list[Tensor]], samples: list[Det3DDataSample], **_: Any) -> list:
        pieces = zip(self.extract_feat(inputs), samples, strict=True)
        return [find(self.detector, points, one.trackside, self.window) for points, one in pieces]

    def predict(
        self, inputs: dict[str, list[Tensor]], samples: list[Det3DDataSample], **_: Any
    ) -> list[Det3DDataSample]:
        results = [
            InstanceData(
                bboxes_3d=LiDARInstance3DBoxes(found.boxes),
                scores_3d=torch.from_numpy(found.scores),
                labels_3d=torch.from_numpy(found.labels),
            )
            for found in self._forward(inputs, samples)
        ]
        return self.add_pred_to_datasample(samples, results)


@MODELS.register_module()
class StillCenterHead(CenterHead):
    """The stock head's targets and loss insist on a velocity, so both are handed one that is empty."""

    def get_targets_single(self, gt_instances_3d: InstanceData) -> tuple[list[Tensor], ...]:
        boxes = LiDARInstance3DBoxes(functional.pad(gt_instances_3d.bboxes_3d.tensor, (0, 2)), box_dim=9)
        heatmaps, codes, *rest = super().get_targets_single(
            InstanceData(bboxes_3d=boxes, labels_3d=gt_instances_3d.labels_3d)
        )
        return heatmaps, [code[:, :8] for code in codes], *rest

    def loss_by_feat(
        self, preds_dicts: tuple[list[dict], ...], *args: Any, **options: Any
    ) -> dict[str, Tensor]:
        for task in preds_dicts:
            task[0]["vel"] = task[0]["reg"][:, :0]
        return super().loss_by_feat(preds_dicts, *args, **options)
