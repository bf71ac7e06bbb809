"""Hooks: pictures while validating, map coordinates when testing, and no checkpoint lost."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS
from mmdet3d.structures import Det3DDataSample
from mmengine.dist import all_gather_object, is_main_process, master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from rail_det.catalogue import Catalogue
from rail_det.formats.dataset import read_points
from rail_det.geometry.frames import transform
from rail_det.plugin.metric import predicted


@HOOKS.register_module()
class PictureHook(Hook):
    """Draw the first few validation pieces that hold an asset, with labels and predictions."""

    def __init__(self, count: int = 4, least_score: float = 0.3) -> None:
        self.count, self.least_score, self.drawn = count, least_score, 0

    def before_val(self, runner: Runner) -> None:
        self.drawn = 0

    @master_only
    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[Det3DDataSample] = ()
    ) -> None:
        from rail_det.report.plots import draw_piece

        for sample in outputs:
            if self.drawn < self.count and len(sample.objects.labels):
                labels, scores, boxes = predicted(sample.pred_instances_3d)
                sure, source = scores >= self.least_score, Path(sample.path)
                path = Path(runner.work_dir) / "pictures" / f"{source.stem}_epoch_{runner.epoch}.png"
                catalogue = Catalogue.from_json(runner.val_dataloader.dataset.metainfo["catalogue"])
                found = labels[sure], scores[sure], boxes[sure]
                draw_piece(path, read_points(source), sample.objects, *found, catalogue)
                self.drawn += 1


@HOOKS.register_module()
class MapDetectionsHook(Hook):
    """Write the first test pass's box centres to ``detections.gpkg``, in the survey's own CRS."""

    def __init__(self, least_score: float = 0.3) -> None:
        self.least_score = least_score
        self.rows: list[np.ndarray] = []

    def before_test(self, runner: Runner) -> None:
        self.rows = [np.zeros((0, 5))]

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[Det3DDataSample] = ()
    ) -> None:
        for sample in outputs:
            if sample.repeat == 0:
                labels, scores, boxes = predicted(sample.pred_instances_3d)
                xyz = transform(np.array(sample.map_from_piece), boxes[:, :3])
                self.rows.append(np.column_stack([xyz, labels, scores])[scores >= self.least_score])

    def after_test(self, runner: Runner) -> None:
        from rail_det.formats.crs import MetricFrame
        from rail_det.formats.vectors import write_points

        rows = np.vstack(all_gather_object(np.vstack(self.rows)))
        metainfo = runner.test_dataloader.dataset.metainfo
        if (stored := metainfo["frame"]) is not None and is_main_process():
            frame, path = MetricFrame(**stored), Path(runner.work_dir) / "detections.gpkg"
            columns = {"class": np.array(metainfo["classes"])[rows[:, 3].astype(int)], "score": rows[:, 4]}
            write_points(path, frame.to_scan(rows[:, :3]), columns, frame.crs)
            runner.logger.info(f"{len(rows)} detections in map coordinates: {path}")


@HOOKS.register_module()
class KeepCheckpointsHook(Hook):
    """Move an earlier training's checkpoints aside, where a fresh start would mix with and overwrite them."""

    @master_only
    def before_train(self, runner: Runner) -> None:
        folder = Path(runner.work_dir)
        earlier = [*folder.glob("*.pth"), *folder.glob("last_checkpoint")]
        if earlier and runner.iter == 0:
            aside = folder / f"before_{runner.timestamp}"
            aside.mkdir(exist_ok=True)
            for path in earlier:
                path.rename(aside / path.name)
            runner.logger.warning(f"Not resuming, so the earlier checkpoints were moved to {aside}.")
