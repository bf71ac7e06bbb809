"""Hooks: map coordinates when testing, and guards for a training and its checkpoints."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS
from mmdet3d.structures import Det3DDataSample
from mmengine.dist import all_gather_object, is_main_process, master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from rail_det.geometry.frames import transform
from rail_det.plugin.metric import predicted


@HOOKS.register_module()
class MapDetectionsHook(Hook):
    """Write the first test pass's box centres to ``detections.gpkg``, in the survey's own CRS."""

    def __init__(self, least_score: float = 0.3) -> None:
        self.least_score = least_score
        self.rows: dict[str, np.ndarray] = {}  # by piece, as some come to two ranks so that each has as many

    def before_test(self, runner: Runner) -> None:
        self.rows = {}

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[Det3DDataSample] = ()
    ) -> None:
        for sample in outputs:
            if sample.repeat == 0:
                labels, scores, boxes = predicted(sample.pred_instances_3d)
                xyz = transform(np.array(sample.map_from_piece), boxes[:, :3])
                self.rows[sample.path] = np.column_stack([xyz, labels, scores])[scores >= self.least_score]

    def after_test(self, runner: Runner) -> None:
        from rail_det.formats.crs import MetricFrame
        from rail_det.formats.vectors import write_points

        pieces = {path: own for rank in all_gather_object(self.rows) for path, own in rank.items()}
        rows = np.vstack([np.zeros((0, 5)), *(pieces[path] for path in sorted(pieces))])
        metainfo = runner.test_dataloader.dataset.metainfo
        if (stored := metainfo["frame"]) is not None and is_main_process():
            frame, path = MetricFrame(**stored), Path(runner.work_dir) / "detections.gpkg"
            columns = {"class": np.array(metainfo["classes"])[rows[:, 3].astype(int)], "score": rows[:, 4]}
            write_points(path, frame.to_scan(rows[:, :3]), columns, frame.crs)
            runner.logger.info(f"{len(rows)} detections in map coordinates: {path}")


@HOOKS.register_module()
class SanityHook(Hook):
    """Stop a training whose loss is not a number, and a test of a checkpoint that has other classes."""

    def __init__(self) -> None:
        self.trained_on: list[str] = []

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not outputs["loss"].isfinite().all():
            raise SystemExit(
                f"The loss became {outputs['loss'].item()} in epoch {runner.epoch + 1}, so training has stopped. "
                "The checkpoints are from before that. Lower the learning rate, and go on with --resume."
            )

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.trained_on = list(checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes", ()))

    def before_test(self, runner: Runner) -> None:
        if self.trained_on not in ([], list(runner.test_evaluator.dataset_meta["classes"])):
            raise SystemExit(
                "The checkpoint has other classes than the dataset. "
                f"Test it with --cfg-options classes=[{','.join(self.trained_on)}]."
            )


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
