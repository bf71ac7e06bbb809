"""What makes a real cloud worse than a cast one: its flaws, thinning, and real clutter."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import laspy
import numpy as np

from rail_det.errors import RailDetError
from rail_det.geometry.frames import rotation_z
from rail_det.geometry.grids import cell_keys, one_per_cell
from rail_det.simulate.casting import Cloud
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Rng, log_uniform, maybe, sign


def thin(cloud: Cloud, spacing: float, rng: Rng) -> Cloud:
    """Keep one point, any one, in each voxel."""
    order = rng.permutation(len(cloud.xyz))
    return cloud[np.sort(order[one_per_cell(cloud.xyz.take(order, 0), spacing)])]


def _near_the_ground(cloud: Cloud, depth: float) -> np.ndarray:
    """Whether each point lies within ``depth`` of the lowest near it."""
    keys, z = cell_keys(cloud.xyz[:, :2], 1.5), np.ascontiguousarray(cloud.xyz[:, 2])
    lowest = np.full(keys.max() + 1, np.inf)
    np.minimum.at(lowest, keys, z)
    return z <= lowest[keys] + depth


def thin_ground(cloud: Cloud, depth: float, share: float, rng: Rng) -> Cloud:
    """Keep only a share of the points near the ground."""
    return cloud[np.flatnonzero(~_near_the_ground(cloud, depth) | (rng.random(len(cloud.xyz)) < share))]


def add_strays(cloud: Cloud, count: int, rng: Rng) -> Cloud:
    """Add false returns above and below the scene."""
    xyz = cloud.xyz[rng.integers(len(cloud.xyz), size=count)] + rng.normal(0, [3, 3, 12], (count, 3))
    return Cloud.join([cloud, Cloud.of_clutter(xyz)])


@dataclass(frozen=True)
class Flaws:
    """Those of one survey. Lengths are metres, and 0 leaves a flaw out."""

    blur: float  # the standard deviation of each coordinate
    ghost: np.ndarray  # where a second, fainter image of everything lies
    ghost_share: float
    dust_share: float  # of the points, which a cloud of dust or rain adds near the surfaces
    hole_share: float  # of the space above the ground, where nothing was recorded
    hole_size: float

    @staticmethod
    def any(rng: Rng) -> "Flaws":
        return Flaws(
            maybe(rng, 0.5, 0.005, 0.07),
            rng.normal(0, rng.uniform(0.03, 0.12), 3),
            maybe(rng, 0.25, 0.05, 0.45),
            log_uniform(rng, 1e-4, 8e-3) * (rng.random() < 0.35),
            maybe(rng, 0.4, 0.05, 0.4),
            rng.uniform(0.5, 1.8),
        )

    def applied_to(self, cloud: Cloud, rng: Rng) -> Cloud:
        if self.hole_share:
            cells = np.floor(cloud.xyz / self.hole_size) @ [12.9898, 78.233, 37.719]
            kept = (cells % 1 > self.hole_share) | _near_the_ground(cloud, 0.4)
            cloud = cloud[np.flatnonzero(kept)]
        count = len(cloud.xyz)
        xyz = cloud.xyz + (rng.random((count, 1)) < self.ghost_share) * self.ghost
        if self.blur:
            xyz += self.blur * rng.standard_normal((count, 3), np.float32)
        cloud = replace(cloud, xyz=xyz)
        dust = cloud[rng.integers(count, size=int(self.dust_share * count))]
        rise = np.abs(rng.normal(0, 2.5, (len(dust.xyz), 1))) * [0, 0, 1]
        return Cloud.join(
            [
                cloud,
                replace(
                    dust, xyz=dust.xyz + rng.normal(0, [1, 1, 0], dust.xyz.shape) + rise, uid=0 * dust.uid
                ),
            ]
        )


def degrade(cloud: Cloud, flawed_share: float, rng: Rng) -> Cloud:
    """Give a cloud some flaws, and thin it in one of the many ways that owners do; or leave it as it is."""
    if rng.random() < flawed_share:
        cloud = Flaws.any(rng).applied_to(cloud, rng)
    if rng.random() < 0.15:
        cloud = thin_ground(cloud, rng.uniform(0.15, 1.0), log_uniform(rng, 0.02, 0.3), rng)
    if rng.random() < 0.35:
        cloud = thin(
            cloud, log_uniform(rng, 0.02, 0.3) if rng.random() < 0.5 else rng.uniform(0.08, 0.3), rng
        )
    return add_strays(cloud, int(log_uniform(rng, 10, 1500)), rng) if rng.random() < 0.2 else cloud


@cache
def read_clutter(folder: Path) -> list[np.ndarray]:
    """Each real cloud in a folder, at 3 cm, centred in plan and with its ground near z = 0."""
    clouds = [laspy.read(path).xyz for path in sorted(folder.glob("*.la[sz]"))]
    if not clouds:
        raise RailDetError(f"{folder} holds no LAS or LAZ file of clutter.")
    clouds = [xyz[one_per_cell(xyz, 0.03)] for xyz in clouds]
    return [
        xyz - [*(xyz.min(axis=0) + xyz.max(axis=0))[:2] / 2, np.percentile(xyz[:, 2], 0.5)] for xyz in clouds
    ]


def paste(scene: Scene, xyz: np.ndarray, s: float, side: int, gap: float) -> Cloud:
    """Stand a cloud beside the track, ``gap`` from its centre, less what would cover an asset."""
    t = scene.line.beside(side, gap) + xyz[:, 1] - (xyz[:, 1].min() if side > 0 else xyz[:, 1].max())
    along = s + xyz[:, 0]
    clear = np.ones(len(xyz), bool)
    for asset in scene.assets:
        if abs(asset.s - s) < 60:
            clear &= np.hypot(along - asset.s, t - asset.t) > 1.2
    return Cloud.of_clutter(scene.line.on_ground(along[clear], t[clear], xyz[clear, 2]))


def paste_at_random(scene: Scene, clouds: list[np.ndarray], rng: Rng) -> Cloud:
    """Paste part of a real cloud, turned, scaled, cut and thinned so that no two are alike."""
    xyz = clouds[rng.integers(len(clouds))]
    tall = xyz[:, 2].max() > 5
    centre = xyz[rng.integers(len(xyz))] * [1, 1, 0]
    xyz = xyz[:: rng.integers(2, 40) if tall else rng.integers(1, 4)] - centre
    xyz = xyz[np.hypot(xyz[:, 0], xyz[:, 1]) < rng.uniform(2, 9)] * (
        rng.uniform(0.25, 1.2) if tall else rng.uniform(0.85, 1.1)
    )
    if tall and rng.random() < 0.3:
        xyz = xyz[xyz[:, 2] < rng.uniform(2, 9)]
    if not len(xyz):
        return Cloud.of_clutter(xyz)
    xyz = xyz @ rotation_z(rng.uniform(0, 2 * np.pi)) + [0, 0, rng.uniform(-0.3, 0.6)]
    return paste(scene, xyz, rng.uniform(0, scene.line.length), sign(rng), rng.uniform(2.5, 8))
