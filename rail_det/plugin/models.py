"""The default detector as an MMDetection3D model, and CenterPoint's head without velocity."""

from typing import Any

import torch
from mmdet3d.models import Base3DDetector, CenterHead
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn import functional

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.encoding.candidates import find
from rail_det.encoding.grid import Window
from rail_det.network.detector import Detector

WINDOW_M = (-36.8, -17.6, 36.8, 17.6)


@MODELS.register_module()
class LightDetector(Base3DDetector):
    """``classes`` are those of the dataset's ``metainfo``, by default all. ``window`` is what it is tested on."""

    def __init__(
        self,
        classes: list[str] | Catalogue | None = None,
        window: Window = WINDOW_M,
        bfloat16: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        catalogue = (
            classes if isinstance(classes, Catalogue) else CATALOGUE.select(classes or CATALOGUE.names)
        )
        self.detector, self.window = Detector(catalogue, bfloat16), window

    def extract_feat(self, batch_inputs: dict[str, list[Tensor]]) -> list:
        return [points.cpu().numpy() for points in batch_inputs["points"]]

    def loss(
        self, inputs: dict[str, list[Tensor]], samples: list[Det3DDataSample], **_: Any
    ) -> dict[str, Tensor]:
        return self.detector.losses(self.extract_feat(inputs), [sample.objects for sample in samples])

    def _forward(self, inputs: dict[str, list[Tensor]], *_: Any, **__: Any) -> list:
        return [find(self.detector, points, self.window) for points in self.extract_feat(inputs)]

    def predict(
        self, inputs: dict[str, list[Tensor]], samples: list[Det3DDataSample], **_: Any
    ) -> list[Det3DDataSample]:
        results = [
            InstanceData(
                bboxes_3d=LiDARInstance3DBoxes(found.boxes),
                scores_3d=torch.from_numpy(found.scores),
                labels_3d=torch.from_numpy(found.labels),
            )
            for found in self._forward(inputs)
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
