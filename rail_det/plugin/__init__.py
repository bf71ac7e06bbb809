"""Everything that registers with MMDetection3D. A config names this package in ``custom_imports``."""

from rail_det.plugin import dataset, hooks, metric, models, pictures, runner, transforms

__all__ = ["dataset", "hooks", "metric", "models", "pictures", "runner", "transforms"]
