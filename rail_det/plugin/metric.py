"""The runner's side of the paper's metric."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric

from rail_det.evaluation.precision import Result, score


def predicted(instances: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels, scores and boxes of a sample's ``pred_instances_3d``."""
    labels, scores, boxes = instances["labels_3d"], instances["scores_3d"], instances["bboxes_3d"].tensor
    return (
        labels.cpu().numpy().astype(int),
        scores.cpu().numpy().astype(float),
        boxes.cpu().numpy().astype(float),
    )


@METRICS.register_module()
class RailMetric(BaseMetric):
    default_prefix = "rail"

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        self.results += [
            Result(*predicted(sample["pred_instances_3d"]), sample["objects"]) for sample in data_samples
        ]

    def compute_metrics(self, results: list[Result]) -> dict[str, float]:
        return score(results, self.dataset_meta["classes"], self.dataset_meta["passes"])
