"""Everything that registers with MMDetection3D. A config names this package in ``custom_imports``."""

from rail_det.plugin import dataset, hooks, metric, models, transforms

__all__ = ["dataset", "hooks", "metric", "models", "transforms"]
