"""The input and output of PointPillars and CenterPoint in NumPy, as MMDetection3D makes and reads them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from onnxruntime import InferenceSession

from rail_det.encoding.grid import Candidates
from rail_det.formats.model import PILLAR_INPUTS, ModelInfo, PillarSettings
from rail_det.geometry.boxes import footprints
from rail_det.geometry.suppression import suppressed_by

# The stock voxel encoders crash on a piece without points, so every piece gets two in a far corner.
_FILLER_POINTS = np.array([[-36.7, -15.1, 12.9], [-36.3, -15.1, 12.9]], np.float32)


@dataclass(frozen=True)
class BoxFinder:
    """A model that gives only boxes, and suppresses their duplicates itself."""

    find: Callable[[np.ndarray], Candidates]  # from a piece's points, shaped (n, 4)
    info: ModelInfo
    forks: bool
    reach_m: float


def pillar_points(points: np.ndarray, seed: int = 0) -> np.ndarray:
    """x, y and z of what is not ground, shuffled, because a pillar keeps only its first points."""
    xyz = points[points[:, 3] > 0, :3]
    return np.vstack([xyz.take(np.random.default_rng(seed).permutation(len(xyz)), 0), _FILLER_POINTS])


def grid_shape(settings: PillarSettings) -> np.ndarray:
    """The cells along x, y and z."""
    return np.rint(np.diff(np.reshape(settings.bounds_m, (2, 3)), axis=0)[0] / settings.pillar_m).astype(int)


def pillar_inputs(xyz: np.ndarray, settings: PillarSettings) -> dict[str, np.ndarray]:
    """Each pillar's points, their count and its cell; and for each cell of the canvas its pillar, from 1, or 0."""
    shape = grid_shape(settings)
    corner, size = np.array([settings.bounds_m[:3], settings.pillar_m], np.float32)
    cells = np.floor((xyz - corner) / size).astype(np.int64)
    inside = ((cells >= 0) & (cells < shape)).all(axis=1)
    xyz, keys = xyz[inside], cells[inside, 1] * shape[0] + cells[inside, 0]
    order = np.argsort(keys, kind="stable")
    keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    kept = np.argsort(order[starts])[: settings.most_pillars]
    keys, starts, counts = keys[kept], starts[kept], counts[kept].clip(max=settings.most_points)
    pillar, slot = np.nonzero(np.arange(settings.most_points) < counts[:, None])
    points = np.zeros((len(keys), settings.most_points, 3), np.float32)
    points[pillar, slot] = xyz[order[starts[pillar] + slot]]
    canvas = np.zeros(shape[1] * shape[0], np.int64)
    canvas[keys] = 1 + np.arange(len(keys))
    where = np.column_stack([0 * keys, 0 * keys, *np.divmod(keys, shape[0])])  # its batch, z, y and x
    return dict(zip(PILLAR_INPUTS, (points, counts, where, canvas.reshape(shape[1], shape[0])), strict=True))


def _without_overlaps(found: Candidates, settings: PillarSettings) -> Candidates:
    outlines, areas = footprints(found.boxes), found.boxes[:, 3] * found.boxes[:, 4]
    tree, free, kept = shapely.STRtree(outlines), np.ones(len(outlines), bool), list[int]()
    while free.any() and len(kept) < settings.most_boxes:
        kept.append(best := int(free.argmax()))
        rivals = tree.query(outlines[best])
        rivals = rivals[free[rivals] & (found.labels[rivals] == found.labels[best])]
        shared = shapely.area(shapely.intersection(outlines[rivals], outlines[best]))
        free[rivals[shared > settings.most_overlap * (areas[rivals] + areas[best] - shared)]] = free[best] = (
            False
        )
    return found[np.array(kept, int)]


def best_boxes(
    labels: np.ndarray, scores: np.ndarray, boxes: np.ndarray, settings: PillarSettings
) -> Candidates:
    """The network's boxes, best first, without the weak ones and the duplicates."""
    found = Candidates(labels, scores.astype(float), boxes[:, :3].astype(float), boxes.astype(float))
    found = found[(scores > settings.least_score) & np.isfinite(boxes).all(axis=1)]
    found = found[np.argsort(-found.scores, kind="stable")]
    if settings.least_distance_m is None:
        return _without_overlaps(found, settings)
    return found[
        np.flatnonzero(suppressed_by(found.feet[:, :2], 0, settings.least_distance_m) < 0)[
            : settings.most_boxes
        ]
    ]


def onnx_boxes(session: InferenceSession, info: ModelInfo, settings: PillarSettings) -> BoxFinder:
    def find(points: np.ndarray) -> Candidates:
        labels, scores, boxes = session.run(None, pillar_inputs(pillar_points(points), settings))
        return best_boxes(labels, scores, boxes, settings)

    return BoxFinder(find, info, len(session.get_providers()) == 1, settings.bounds_m[4])
