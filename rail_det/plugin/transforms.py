"""The steps from a stored piece to a model's input."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS
from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes
from mmengine.structures import InstanceData

from rail_det.encoding.pillars import pillar_points
from rail_det.encoding.trackside import Trackside
from rail_det.formats.dataset import Objects, read_points
from rail_det.network.augment import LabelledPiece, augment


@TRANSFORMS.register_module()
class LoadPiece(BaseTransform):
    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return results | {
            "points": read_points(Path(results["path"])),
            "objects": Objects.of(results["instances"]),
            "trackside": Trackside.of_stored(results["tracks"], np.array(results["map_from_piece"])),
        }


@TRANSFORMS.register_module()
class AugmentPiece(BaseTransform):
    def __init__(self, turn: float, shift: tuple[float, float], drop: float) -> None:
        self.turn, self.shift, self.drop = turn, shift, drop

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        rng = np.random.default_rng(np.random.randint(2**31))  # the runner seeds NumPy's global state
        piece = LabelledPiece(*(results[name] for name in LabelledPiece._fields))
        return results | augment(piece, rng, self.turn, self.shift, self.drop)._asdict()


@TRANSFORMS.register_module()
class PillarPoints(BaseTransform):
    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return results | {"points": pillar_points(results["points"], results["repeat"])}


@TRANSFORMS.register_module()
class PackPiece(BaseTransform):
    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        about = {key: results[key] for key in ("path", "map_from_piece", "repeat", "objects", "trackside")}
        sample = Det3DDataSample(metainfo=about | {"box_type_3d": LiDARInstance3DBoxes})
        targets = results["objects"][~results["objects"].ignored]
        boxes = targets.boxes.astype(np.float32)
        # A box is the same after half a turn. Put the seam where no box lies: between along and across.
        boxes[:, 6] = (boxes[:, 6] + np.pi / 4) % np.pi - np.pi / 4
        sample.gt_instances_3d = InstanceData(
            bboxes_3d=LiDARInstance3DBoxes(boxes), labels_3d=torch.from_numpy(targets.labels)
        )
        return {"inputs": {"points": torch.from_numpy(results["points"])}, "data_samples": sample}
