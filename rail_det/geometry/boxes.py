"""Upright boxes as rows of ``x, y, bottom z, length, width, height, yaw``."""

import numpy as np
import shapely

from rail_det.geometry.frames import heading_of, transform, turned

_THINNEST_M = 0.05


def box_around(xyz: np.ndarray) -> np.ndarray:
    """The paper's box: its yaw is the main axis of the plan's convex hull, and its longer side is first."""
    hull = np.unique(
        shapely.get_coordinates(shapely.convex_hull(shapely.linestrings(xyz[[0, *range(len(xyz))], :2]))),
        axis=0,
    )
    axis = np.linalg.svd(hull - hull.mean(axis=0))[2][0]
    yaw = np.arctan2(axis[1], axis[0])
    plan = turned(xyz[:, :2], -yaw)
    low, high = plan.min(axis=0), plan.max(axis=0)
    centre = turned((low + high) / 2, yaw)
    length, width = np.maximum(high - low, _THINNEST_M)
    if width > length:
        length, width, yaw = width, length, yaw + np.pi / 2
    height = max(np.ptp(xyz[:, 2]), _THINNEST_M)
    return np.array([*centre, xyz[:, 2].min(), length, width, height, (yaw + np.pi / 2) % np.pi - np.pi / 2])


def in_box(points: np.ndarray, box: np.ndarray, margin: float) -> np.ndarray:
    """Whether each point, a row that starts with x, y and z, lies within a margin of the box."""
    inside = np.abs(points[:, 0] - box[0]) < np.hypot(*box[3:5]) / 2 + 2 * margin
    relative = points[inside, :3] - box[:3] - [0, 0, box[5] / 2]
    relative[:, :2] = turned(relative[:, :2], -box[6])
    inside[inside] = (np.abs(relative) < box[3:6] / 2 + margin).all(axis=1)
    return inside


def move_boxes(matrix: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes in another frame. Their centres move exactly, and they stay upright."""
    lift = boxes[:, 5:6] / 2 * [0, 0, 1]
    centres = transform(matrix, boxes[:, :3] + lift)
    return np.column_stack([centres - lift, boxes[:, 3:6], boxes[:, 6] + heading_of(matrix)])


def footprints(boxes: np.ndarray) -> np.ndarray:
    """The boxes' outlines in plan, as shapely polygons."""
    boxes = np.asarray(boxes, float).reshape(-1, 7)
    x = boxes[:, 3:4] * [0.5, -0.5, -0.5, 0.5]
    y = boxes[:, 4:5] * [0.5, 0.5, -0.5, -0.5]
    cos, sin = np.cos(boxes[:, 6:7]), np.sin(boxes[:, 6:7])
    return shapely.polygons(
        np.stack([boxes[:, :1] + x * cos - y * sin, boxes[:, 1:2] + x * sin + y * cos], axis=-1)
    )


def volume_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, by volume, of every pair."""
    a, b = np.asarray(first, float).reshape(-1, 7), np.asarray(second, float).reshape(-1, 7)
    reach = (np.hypot(a[:, 3], a[:, 4])[:, None] + np.hypot(b[:, 3], b[:, 4])) / 2
    i, j = np.nonzero(np.linalg.norm(a[:, None, :2] - b[:, :2], axis=2) < reach)
    iou = np.zeros((len(a), len(b)))
    a, b = a[i], b[j]
    # Snapping to a fine grid keeps the overlay robust where edges are collinear.
    area = shapely.area(shapely.intersection(footprints(a), footprints(b), grid_size=1e-9))
    shared = area * np.maximum(
        np.minimum(a[:, 2] + a[:, 5], b[:, 2] + b[:, 5]) - np.maximum(a[:, 2], b[:, 2]), 0
    )
    iou[i, j] = shared / np.maximum(a[:, 3:6].prod(axis=1) + b[:, 3:6].prod(axis=1) - shared, 1e-12)
    return iou
