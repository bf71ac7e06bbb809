"""How well the survey knew its own position. The scan cannot show that, so it comes from the user or the log."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely
from scipy.spatial import cKDTree

from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.formats.logs import Log
from rail_det.geometry.grids import cell_keys

DEFAULT_M = 0.015  # per axis: post-processed GNSS and inertial navigation under an open sky
_WORST_M = 10.0
_CELL_M = 5.0  # the log's rows are averaged by cell, so that a standstill counts once
_SEEN_FROM_M = 12.0  # an asset is scanned from the nearest place on the track and from this much further


@dataclass(frozen=True)
class PoseAccuracy:
    """Standard deviations per axis, in metres, at places in the metric frame."""

    source: Literal["option", "log", "default"]
    xy: np.ndarray  # (n, 2)
    sigma: np.ndarray  # (n,)

    @staticmethod
    def of(given: float | None, logs: list[Log], frame: MetricFrame) -> "PoseAccuracy":
        if given is not None and not 0 <= given <= _WORST_M:
            raise RailDetError(f"--pose-accuracy must be from 0 to {_WORST_M:g} m.")
        own = [
            np.column_stack([frame.roughly_from(log.crs, log.xy), log.sigma])
            for log in logs
            if log.sigma is not None
        ]
        rows = np.vstack([np.zeros((0, 3)), *own])
        rows = rows[(np.abs(rows) < 1e9).all(axis=1)]
        if given is not None or len(rows) < sum(len(log.xy) for log in logs) / 2 or not len(rows):
            sigma = DEFAULT_M if given is None else given
            return PoseAccuracy("default" if given is None else "option", np.zeros((1, 2)), np.array([sigma]))
        _, first, cell = np.unique(cell_keys(rows[:, :2], _CELL_M), return_index=True, return_inverse=True)
        return PoseAccuracy(
            "log", rows[first, :2], np.sqrt(np.bincount(cell, rows[:, 2] ** 2) / np.bincount(cell))
        )

    def around(self, areas: list[shapely.Geometry]) -> list["PoseAccuracy"]:
        """For each area, just what is needed inside it."""
        tree, parts = cKDTree(self.xy), []
        for left, bottom, right, top in shapely.bounds(areas):
            centre, size = ((left + right) / 2, (bottom + top) / 2), np.hypot(right - left, top - bottom)
            near = sorted(tree.query_ball_point(centre, tree.query(centre)[0] + size + _SEEN_FROM_M))
            parts.append(replace(self, xy=self.xy[near], sigma=self.sigma[near]))
        return parts

    def at(self, xy: np.ndarray) -> float:
        apart = np.hypot(*(self.xy - xy).T)
        return float(np.sqrt(np.mean(self.sigma[apart < apart.min() + _SEEN_FROM_M] ** 2)))
