"""Cut the describer's samples out of a scanned scene: views of each thing, with what it truly is."""

from collections import defaultdict

import numpy as np
from scipy.spatial import cKDTree

from rail_det.cloud.sifting import sift
from rail_det.encoding.outlines import OUTLINE, SILHOUETTES, outline, silhouettes
from rail_det.encoding.trackside import Trackside
from rail_det.encoding.views import NEAR, Viewer
from rail_det.geometry.frames import rotation_z
from rail_det.geometry.grids import one_per_cell
from rail_det.prepare.dataset import VOXEL_M
from rail_det.simulate import assemblies, poles
from rail_det.simulate.casting import LEAD
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Mesh, Rng
from rail_det.simulate.training_set import centre_lines, scanned
from rail_det.simulate.worlds import THINGS

Samples = dict[str, np.ndarray]

_STRANGER, _MADE_UP = poles.display.__name__, assemblies.assembly.__name__
KINDS = ("nothing", *(name for name in THINGS.catalogue.names if name not in (_STRANGER, _MADE_UP)))
NO_KIND = -1  # a made-up thing's, which may be like any
_RUN = 6  # the run number of its scenes, which no other dataset uses
_FEWEST_POINTS = 12
_KEPT_SHARES = (1, 1, 1, 0.6, 0.35)  # of the points, in each look at a scene
_JITTERS_M, _GROUND_JITTER_M = (0.04, 0.1, 0.1, 0.25), 0.09
_EMPTY_SHARE, _CLEAR_M = 0.35, 0.9  # places that are no thing's, for each thing; and how far from any foot
_SURFACE_POINTS, _WITHIN_M = 4000, 4.0


def surface_points(mesh: Mesh, rng: Rng) -> np.ndarray:
    """Points all over what is above the ground and near the foot. Thin parts get more than their share."""
    sizes = np.linalg.norm(mesh - np.roll(mesh, 1, axis=1), axis=2).max(axis=1)
    triangles = mesh[rng.choice(len(mesh), _SURFACE_POINTS, p=sizes / sizes.sum())]
    xyz = np.einsum("nk,nkd->nd", rng.dirichlet([0.6] * 3, _SURFACE_POINTS), triangles)
    return np.vstack([xyz[(xyz[:, 2] > 0) & (np.hypot(*xyz[:, :2].T) < _WITHIN_M)], np.zeros(3)])


def _truths(scene: Scene, chosen: np.ndarray, rng: Rng) -> Samples:
    """A row for each chosen thing, and a last one for a place without any."""
    meshes = defaultdict(list)
    for part in scene.parts(-5 * LEAD, scene.line.length + 5 * LEAD):
        if part.uid:
            meshes[part.uid].append(part.triangles())
    things = [scene.assets[n] for n in chosen]
    surfaces = [surface_points(np.concatenate(meshes[one.uid]) - one.foot, rng) for one in things]
    return {
        "kinds": np.array(
            [*(NO_KIND if one.kind == _MADE_UP else KINDS.index(one.kind) for one in things), 0]
        ),
        "outlines": np.array([*map(outline, surfaces), np.zeros(OUTLINE)], np.float32),
        "silhouettes": np.packbits([*map(silhouettes, surfaces), np.zeros(SILHOUETTES, np.uint8)], axis=1),
    }


def thing_samples(seed: int) -> Samples:
    """Views and silhouettes are packed in bits. ``to_feet`` is in each site's frame."""
    scene, cloud, tiles, rng = scanned(seed, _RUN, THINGS, None)
    turn = rotation_z(float(scene.line.heading_at(scene.line.length / 2)))  # so that x is along the line
    origin = scene.line.point(scene.line.length / 2, 0, 0)
    floor, raised = ((part - origin) @ turn for part in sift(tiles))
    xyz = np.vstack([floor, raised])
    xyz = xyz[one_per_cell(xyz, VOXEL_M)]
    trackside = Trackside([(line - origin) @ turn for line in centre_lines(scene)], True)
    feet = (np.array([one.foot for one in scene.assets]) - origin) @ turn
    counts = np.bincount(cloud.uid, minlength=len(feet) + 1)[1:]
    chosen = np.flatnonzero((counts >= _FEWEST_POINTS) & [one.kind != _STRANGER for one in scene.assets])
    truths, things, ground, looks = (
        _truths(scene, chosen, rng),
        cKDTree(feet[:, :2]),
        cKDTree(floor[:, :2]),
        [],
    )
    for kept in _KEPT_SHARES:
        rows = np.flatnonzero(counts[chosen] * kept >= _FEWEST_POINTS)
        jitters = rng.normal(0, 1, (len(rows), 3)) * rng.choice(_JITTERS_M, (len(rows), 1)) * [1, 1, 0]
        # Under anything that is raised, such as a fence, a crown, or the far end of an arm
        empty = floor[ground.query(rng.choice(raised, int(_EMPTY_SHARE * len(rows)))[:, :2])[1]]
        empty = empty[things.query(empty[:, :2])[0] > _CLEAR_M]
        places = np.vstack([feet[chosen[rows]] - jitters, empty])
        places[:, 2] += rng.normal(0, _GROUND_JITTER_M, len(places))
        viewer = Viewer(np.pad(xyz[rng.random(len(xyz)) < kept], ((0, 0), (0, 1))))
        to_feet = trackside.sites(places).rotations[:, :2] @ np.vstack([jitters, 0 * empty])[..., None]
        looks.append(
            {name: values[np.append(rows, np.full(len(empty), -1))] for name, values in truths.items()}
            | {
                "views": np.packbits(viewer.views(places, trackside, (NEAR,))[0], axis=-1),
                "to_feet": to_feet[..., 0].astype(np.float32),
            }
        )
    return {name: np.concatenate([look[name] for look in looks]) for name in looks[0]}
