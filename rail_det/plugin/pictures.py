"""Pictures of pieces with their labels and predictions: when browsing, validating and testing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS, VISUALIZERS
from mmdet3d.structures import Det3DDataSample
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.visualization import Visualizer

from rail_det.catalogue import Catalogue
from rail_det.plugin.metric import predicted

_BROWSED = Path("work_dirs/pictures")


def _draw(path: Path, points: Any, sample: Det3DDataSample, metainfo: dict, least_score: float = 0) -> None:
    """``points`` are those that the model gets."""
    from rail_det.report.plots import draw_piece

    points, found = np.asarray(points), (np.zeros(0, int), np.zeros(0), np.zeros((0, 7)))
    if "pred_instances_3d" in sample:
        found = predicted(sample.pred_instances_3d)
    labels, scores, boxes = (values[found[1] >= least_score] for values in found)
    raised = points[points[:, 3] > 0] if points.shape[1] > 3 else points
    draw_piece(
        path, raised, sample.objects, labels, scores, boxes, Catalogue.from_json(metainfo["catalogue"])
    )


@VISUALIZERS.register_module()
class PieceVisualizer(Visualizer):
    """For ``browse_dataset``. It writes files and opens no window, so it needs no screen."""

    def __init__(
        self, name: str, vis_backends: list | None = None, save_dir: str | None = None, **options: Any
    ) -> None:
        """The backends log a runner's figures. Browsing has none, and no folder for them."""
        super().__init__(name, vis_backends=vis_backends if save_dir else None, save_dir=save_dir, **options)

    def add_datasample(
        self, name: str, inputs: dict, data_sample: Det3DDataSample, out_file: str | None = None, **_: Any
    ) -> None:
        path = (Path(out_file).parent if out_file else _BROWSED) / f"{Path(data_sample.path).stem}.png"
        if not path.parent.exists():
            print(f"The pictures go to {path.parent}")
        _draw(path, inputs["points"], data_sample, self.dataset_meta)


@HOOKS.register_module()
class PictureHook(Hook):
    """Draw the first few validation pieces that hold an asset."""

    def __init__(self, count: int = 4, least_score: float = 0.3) -> None:
        self.count, self.least_score, self.drawn = count, least_score, 0

    def before_val(self, runner: Runner) -> None:
        self.drawn = 0

    @master_only
    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[Det3DDataSample] = ()
    ) -> None:
        for points, sample in zip(data_batch["inputs"]["points"], outputs, strict=True):
            if self.drawn < self.count and len(sample.objects.labels):
                path = (
                    Path(runner.work_dir) / "pictures" / f"{Path(sample.path).stem}_epoch_{runner.epoch}.png"
                )
                _draw(path, points, sample, runner.val_evaluator.dataset_meta, self.least_score)
                self.drawn += 1


@HOOKS.register_module()
class ShowHook(Hook):
    """Draw each test piece once. ``mim test --show-dir`` turns it on, and sets its options by these names."""

    def __init__(
        self, draw: bool = False, test_out_dir: str = "pictures", score_thr: float = 0.3, **_: Any
    ) -> None:
        self.draw, self.folder, self.least_score = draw, test_out_dir, score_thr

    def before_test(self, runner: Runner) -> None:
        if self.draw:
            runner.logger.info(f"The pictures go to {Path(runner.log_dir) / self.folder}")

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[Det3DDataSample] = ()
    ) -> None:
        for points, sample in zip(data_batch["inputs"]["points"], outputs, strict=True):
            if self.draw and sample.repeat == 0:
                path = Path(runner.log_dir) / self.folder / f"{Path(sample.path).stem}.png"
                _draw(path, points, sample, runner.test_evaluator.dataset_meta, self.least_score)
