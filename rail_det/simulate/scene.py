"""A line with things placed along it, and the truth about its assets."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rail_det.geometry.frames import rotation_z, turned
from rail_det.simulate.line import Line
from rail_det.simulate.shapes import Mesh

_BUCKET = 20.0
WIRE, ARM, TRAIN = "wire", "arm", "train"  # kinds of part that may belong in a clearance profile


@dataclass(frozen=True)
class Asset:
    uid: int
    kind: str  # the name of its class
    shape: str
    s: float
    t: float
    foot: np.ndarray
    heading: float
    size: tuple[float, float, float]  # length and width of a cabinet's case, and the height of any asset
    lean: np.ndarray  # x and y, for each metre up
    patch: tuple[float, float]  # the rectangle about the foot that a labeller would draw from above
    patch_height: float  # up to which the labeller keeps what lies in it


@dataclass(frozen=True)
class ContactWire:
    """One span of it."""

    start: float
    end: float
    xyz: np.ndarray  # (n, 3): evenly spaced places on its underside
    thickness: float  # as the scanner sees it


@dataclass(frozen=True, eq=False)
class Part:
    """A mesh, which many parts may share, and where it stands."""

    mesh: Mesh
    s: float
    matrix: np.ndarray | None = None
    origin: np.ndarray | None = None
    uid: int = 0
    kind: str = ""

    def triangles(self) -> Mesh:
        if self.matrix is None:
            return self.mesh
        return (self.mesh.reshape(-1, 3) @ self.matrix.T + self.origin).reshape(-1, 3, 3)


class Scene:
    def __init__(self, line: Line, labelled: Mapping[str, str] | None = None) -> None:
        """``labelled`` gives a class to some kinds of clutter, by the names of their shapes."""
        self.line, self.labelled = line, labelled or {}
        self.assets: list[Asset] = []
        self.contact_wires: list[ContactWire] = []
        self._parts: dict[int, list[Part]] = defaultdict(list)
        self._taken: dict[int, list[tuple[float, float, float]]] = defaultdict(list)

    def is_free(self, s: float, t: float, radius: float) -> bool:
        bucket = int(s // _BUCKET)
        taken = (spot for near in (bucket - 1, bucket, bucket + 1) for spot in self._taken[near])
        return all((s - s0) ** 2 + (t - t0) ** 2 > (radius + r0) ** 2 for s0, t0, r0 in taken)

    def reserve(self, s: float, t: float, radius: float) -> None:
        self._taken[int(s // _BUCKET)].append((s, t, radius))

    def add(self, mesh: Mesh, s: float, uid: int = 0, kind: str = "") -> None:
        """Add a mesh that is already in the scene's coordinates."""
        self._parts[int(s // _BUCKET)].append(Part(mesh, s, uid=uid, kind=kind))

    def place(self, mesh: Mesh, s: float, t: float, matrix: np.ndarray, uid: int = 0, kind: str = "") -> None:
        """Stand a mesh on the ground. ``matrix`` takes it to axes along and left of the track."""
        matrix = rotation_z(float(self.line.heading_at(s))) @ matrix
        self._parts[int(s // _BUCKET)].append(Part(mesh, s, matrix, self.line.on_ground(s, t), uid, kind))

    def place_clutter(self, shape: str, mesh: Mesh, s: float, t: float, matrix: np.ndarray) -> None:
        size = 0, 0, float(matrix[2, 2] * mesh[..., 2].max())
        uid = self.register(self.labelled[shape], shape, s, t, size, (0, 0)) if shape in self.labelled else 0
        self.place(mesh, s, t, matrix, uid)

    def register(
        self,
        kind: str,
        shape: str,
        s: float,
        t: float,
        size: tuple[float, float, float],
        patch: tuple[float, float],
        yaw: float = 0,
        lean: ArrayLike = (0, 0),
        patch_height: float = 1,
    ) -> int:
        """Record an asset's truth, and return the uid for its meshes. ``lean`` is along the track and to its left."""
        heading = float(self.line.heading_at(s))
        self.assets.append(
            Asset(
                len(self.assets) + 1,
                kind,
                shape,
                s,
                t,
                self.line.on_ground(s, t),
                heading + yaw,
                size,
                turned(np.asarray(lean, float), heading),
                patch,
                patch_height,
            )
        )
        return len(self.assets)

    def parts(self, start: float, end: float) -> list[Part]:
        buckets = range(int(start // _BUCKET), int(end // _BUCKET) + 1)
        return [part for bucket in buckets for part in self._parts[bucket]]
