"""Solids as arrays of triangles, shaped (n, 3, 3), in metres."""

from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rail_det.geometry.frames import rotation_z

Mesh = np.ndarray
Rng = np.random.Generator
T = TypeVar("T")
BURIED = 0.6  # how far things go into the ground, so that none floats on a slope
DOWN = (0, 0, -BURIED)


def join(meshes: list[Mesh]) -> Mesh:
    return np.concatenate([np.zeros((0, 3, 3)), *meshes]).astype(np.float32)


def moved(mesh: Mesh, offset: ArrayLike = (0, 0, 0), yaw: float = 0.0) -> Mesh:
    return mesh @ rotation_z(yaw).T + np.asarray(offset)


def sheet(grid: np.ndarray) -> Mesh:
    """The surface through a grid of points, shaped (..., rows, columns, 3)."""
    a, b = grid[..., :-1, :-1, :], grid[..., 1:, :-1, :]
    c, d = grid[..., 1:, 1:, :], grid[..., :-1, 1:, :]
    return np.stack([a, b, c, a, c, d], axis=-2).reshape(-1, 3, 3)


@cache
def _ring(sides: int) -> np.ndarray:
    """A closed polygon that is one across, between its flats if it is a square."""
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    return np.column_stack([np.cos(angles), np.sin(angles)]) * (0.5**0.5 if sides == 4 else 0.5)


def lathe(widths: ArrayLike, heights: ArrayLike, sides: int = 10) -> Mesh:
    """An upright solid with the given width at each height."""
    plan = np.asarray(widths, float)[:, None, None] * _ring(sides)
    z = np.broadcast_to(np.asarray(heights, float)[:, None, None], (*plan.shape[:2], 1))
    return sheet(np.concatenate([plan, z], axis=2))


@cache
def _unit(sides: int, taper: float) -> Mesh:
    return lathe([0, 1, taper, 0], [0, 0, 1, 1], sides)


def box(size: ArrayLike, at: ArrayLike = (0, 0, 0), sides: int = 4, taper: float = 1.0) -> Mesh:
    """A prism whose bottom is centred on ``at``."""
    return _unit(sides, round(taper, 2)) * np.asarray(size) + np.asarray(at)


def post(width: float, height: float, at: ArrayLike = (0, 0, 0), taper: float = 1.0) -> Mesh:
    return box((width, width, height), at, 10, taper)


@cache
def _ball() -> Mesh:
    angles = np.linspace(0, np.pi, 7)
    return lathe(2 * np.sin(angles), -np.cos(angles))


def blob(radii: ArrayLike, centre: ArrayLike) -> Mesh:
    return _ball() * np.asarray(radii) + np.asarray(centre)


def bars(starts: ArrayLike, ends: ArrayLike, width: ArrayLike, sides: int = 4) -> Mesh:
    """Straight bars between pairs of points."""
    a, b = np.broadcast_arrays(np.atleast_2d(starts).astype(float), np.atleast_2d(ends).astype(float))
    axis = b - a + [1e-7, 0, 0]
    axis /= np.sqrt((axis**2).sum(axis=1, keepdims=True))
    x, y, z = axis.T
    flat = np.hypot(x, y)
    u = np.column_stack([-y / flat, x / flat, 0 * x])
    v = np.column_stack([-z * x / flat, -z * y / flat, flat])
    ring = _ring(sides)
    rim = (ring[:, :1] * u[:, None] + ring[:, 1:] * v[:, None]) * np.reshape(width, (-1, 1, 1))
    return sheet(np.stack([a[:, None] + rim, b[:, None] + rim], axis=1))


def path(points: ArrayLike, width: float, sides: int = 4) -> Mesh:
    """A bar that bends at each of the points."""
    points = np.asarray(points, float)
    return bars(points[:-1], points[1:], width, sides)


def wire(start: ArrayLike, end: ArrayLike, sag: float, width: float) -> Mesh:
    return path(sagging(start, end, sag), width, 3)


def sagging(start: ArrayLike, end: ArrayLike, sag: float) -> np.ndarray:
    """Nine points along a hanging wire."""
    points = np.linspace(np.asarray(start, float), np.asarray(end, float), 9)
    points[:, 2] -= sag * (1 - np.linspace(-1, 1, 9) ** 2)
    return points


def truss(starts: ArrayLike, ends: ArrayLike, bay: float, chord: float, brace: float, rungs: bool) -> Mesh:
    """Chords from ``starts`` to ``ends``, each laced to the next by rungs or a zigzag."""
    a, b = np.asarray(starts, float), np.asarray(ends, float)
    nodes = np.linspace(a, b, max(3, int(np.linalg.norm(b[0] - a[0]) / bay)))
    following = np.roll(nodes, 1, axis=1)
    if rungs:
        lacing = bars(nodes.reshape(-1, 3), following.reshape(-1, 3), brace)
    else:
        zigzag = np.where(np.arange(len(nodes))[:, None, None] % 2, nodes, following)
        lacing = bars(zigzag[:-1].reshape(-1, 3), zigzag[1:].reshape(-1, 3), brace)
    return join([bars(a, b, chord), lacing])


def plate(rng: Rng, width: float, height: float, thickness: float, outline: str | None = None) -> Mesh:
    """A board that faces along x, with the middle of its bottom edge at the origin."""
    outline = outline or pick(rng, {"square": 5, "round": 2, "oblong": 1, "triangle": 1.2, "diamond": 0.6})
    if outline == "square":
        return box((thickness, width, height))
    sides = {"triangle": 3, "diamond": 4}.get(outline, 14)
    angles = np.linspace(0, 2 * np.pi, sides + 1) + np.pi * rng.integers(2)
    y, z = np.sin(angles), np.cos(angles)
    if outline == "oblong":
        z = z + np.sign(z) * max(height / width - 1, 0)
    rim = np.column_stack([0 * y, y * width / np.ptp(y), (z - z.min()) * height / np.ptp(z)])
    middle, half = np.broadcast_to(rim[:-1].mean(axis=0), rim.shape), np.array([thickness / 2, 0, 0])
    return sheet(np.stack([middle - half, rim - half, rim + half, middle + half]))


def corners(length: float, width: float, z: float = 0.0) -> np.ndarray:
    return np.column_stack([_ring(4)[:4] * [length, width], np.full(4, z)])


def flakes(rng: Rng, centres: np.ndarray, size: float) -> Mesh:
    """One small triangle of random attitude at each centre: a leaf, a tuft or a stone."""
    return centres[:, None] + rng.normal(0, size / 2, (len(centres), 3, 3))


def pick(rng: Rng, weights: dict[T, float]) -> T:
    """One key of a table of weights."""
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def maybe(rng: Rng, share: float, low: float, high: float) -> float:
    """A length in a range for a share of the calls, and otherwise 0."""
    return rng.uniform(low, high) if rng.random() < share else 0.0


def sign(rng: Rng) -> int:
    return 1 if rng.random() < 0.5 else -1
