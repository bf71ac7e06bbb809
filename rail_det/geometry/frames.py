"""Rigid frames as float64 4×4 matrices, named ``target_from_source``."""

import numpy as np


def rotation_z(angle: float) -> np.ndarray:
    """The 3×3 matrix of a counterclockwise turn about z."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def frame(origin: np.ndarray, heading: float) -> np.ndarray:
    """The matrix from a frame with this origin and x axis to its parent."""
    matrix = np.eye(4)
    matrix[:3, :3] = rotation_z(heading)
    matrix[: len(origin), 3] = origin
    return matrix


def heading_of(matrix: np.ndarray) -> float:
    """The direction of a frame's x axis in its parent."""
    return float(np.arctan2(matrix[1, 0], matrix[0, 0]))


def transform(matrix: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]


def invert(matrix: np.ndarray) -> np.ndarray:
    inverse = np.eye(4)
    inverse[:3, :3] = matrix[:3, :3].T
    inverse[:3, 3] = -inverse[:3, :3] @ matrix[:3, 3]
    return inverse


def turned(xy: np.ndarray, angle: float) -> np.ndarray:
    """Plan coordinates turned counterclockwise about their origin."""
    return xy @ rotation_z(angle)[:2, :2].T


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length 1 along the last axis. One without a length stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def fit_plane(xyz: np.ndarray) -> np.ndarray:
    """The least-squares ``(a, b, c)`` of ``z = a x + b y + c``; level where the points leave it open."""
    centre = xyz.mean(axis=0)
    spread = xyz - centre
    moments = spread.T @ spread
    slope = np.linalg.solve(moments[:2, :2] + 1e-6 * np.eye(2), moments[:2, 2])
    return np.array([*slope, centre[2] - slope @ centre[:2]])


def levelling(plane: np.ndarray) -> np.ndarray:
    """The smallest rotation, and the shift, that lay a plane on z = 0 with its normal up."""
    normal = np.array([-plane[0], -plane[1], 1.0])
    x, y, z = normal / np.linalg.norm(normal)
    matrix = np.eye(4)
    matrix[:3, :3] = [
        [1 - x * x / (1 + z), -x * y / (1 + z), -x],
        [-x * y / (1 + z), 1 - y * y / (1 + z), -y],
        [x, y, z],
    ]
    matrix[:3, 3] = -matrix[:3, 2] * plane[2]
    return matrix
