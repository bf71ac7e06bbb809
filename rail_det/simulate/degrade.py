"""What happens to a cloud after it is scanned: thinning, stray points and pasted real clutter."""

from functools import cache
from pathlib import Path

import laspy
import numpy as np

from rail_det.errors import RailDetError
from rail_det.geometry.frames import rotation_z
from rail_det.geometry.grids import cell_keys, one_per_cell
from rail_det.simulate.casting import Cloud
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Rng, log_uniform, sign


def thin(cloud: Cloud, spacing: float, rng: Rng) -> Cloud:
    """Keep one point, any one, in each voxel."""
    order = rng.permutation(len(cloud.xyz))
    return cloud[np.sort(order[one_per_cell(cloud.xyz.take(order, 0), spacing)])]


def thin_ground(cloud: Cloud, depth: float, share: float, rng: Rng) -> Cloud:
    """Keep only a share of the points that lie within ``depth`` of the lowest near them."""
    keys, z = cell_keys(cloud.xyz[:, :2], 1.5), np.ascontiguousarray(cloud.xyz[:, 2])
    lowest = np.full(keys.max() + 1, np.inf)
    np.minimum.at(lowest, keys, z)
    return cloud[np.flatnonzero((z > lowest[keys] + depth) | (rng.random(len(z)) < share))]


def add_strays(cloud: Cloud, count: int, rng: Rng) -> Cloud:
    """Add false returns above and below the scene."""
    xyz = cloud.xyz[rng.integers(len(cloud.xyz), size=count)] + rng.normal(0, [3, 3, 12], (count, 3))
    return Cloud.join([cloud, Cloud.of_clutter(xyz)])


def degrade(cloud: Cloud, rng: Rng) -> Cloud:
    """Thin a cloud in one of the many ways that owners do, or not at all."""
    if rng.random() < 0.22:
        cloud = thin_ground(cloud, rng.uniform(0.15, 1.0), log_uniform(rng, 0.02, 0.3), rng)
    if rng.random() < 0.5:
        cloud = thin(
            cloud, log_uniform(rng, 0.02, 0.3) if rng.random() < 0.4 else rng.uniform(0.08, 0.3), rng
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
