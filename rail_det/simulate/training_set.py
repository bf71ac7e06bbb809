"""Many short, unlike surveys, taken straight through pre-processing into a dataset."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from rail_det.catalogue import CATALOGUE
from rail_det.cloud.tiles import Tiles, tiles_touching
from rail_det.formats.dataset import PieceEntry, instance, write_points
from rail_det.geometry.boxes import box_around
from rail_det.geometry.frames import invert, transform
from rail_det.geometry.grids import one_per_cell
from rail_det.geometry.polyline import Polyline
from rail_det.prepare.cutters import CORE_LENGTH_M, overlapping_piece
from rail_det.prepare.dataset import VOXEL_M
from rail_det.prepare.recipes import DEFAULT
from rail_det.simulate.casting import Cloud, Run, scan
from rail_det.simulate.compose import compose
from rail_det.simulate.degrade import degrade, paste_at_random, read_clutter
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Rng, pick
from rail_det.simulate.worlds import TRAINING, World

_PIECES = 3
_HALF_WIDTH_M = 17
_FEWEST_POINTS = 20  # an asset seen by fewer is neither a target nor an error
_STREAM = 7  # keeps these scenes apart from those of ``simulate`` with the same seed


def short_survey(world: World, rng: Rng, clutter: Path | None = None) -> tuple[Scene, Cloud]:
    """A scene of three pieces as some scanner saw it, once or a few times, and as its owner thinned it."""
    scene = compose(world, _PIECES * CORE_LENGTH_M, rng)
    scanner = pick(rng, world.scanners)(rng)
    count = 1 if rng.random() < 0.9 else int(rng.integers(2, 5))
    runs = [
        Run(scene, scanner.denser(count**-0.7), number + 1, rng.uniform(0.01, 0.04), rng)
        for number in range(count)
    ]
    clouds = list(scan(scene, runs))
    if clutter is not None and rng.random() < 0.5:
        clouds += [paste_at_random(scene, read_clutter(clutter), rng) for _ in range(rng.integers(1, 6))]
    return scene, degrade(Cloud.join(clouds), rng)


def write_scene(seed: int, run: int, folder: Path, clutter: Path | None = None) -> list[PieceEntry]:
    """Write the pieces of one scene of the training world, and return their entries, labelled by ``CATALOGUE``."""
    rng = np.random.default_rng([_STREAM, run, seed])
    scene, cloud = short_survey(TRAINING, rng, clutter)
    tiles, own = Tiles.of(cloud.xyz), cloud[np.flatnonzero(cloud.uid)]
    s = np.arange(-20, scene.line.length + 20, 2.0)
    route = Polyline(scene.line.point(s, rng.normal(0, 1), 0)[:, :2], s)
    entries = list[PieceEntry]()
    for number, (start, end) in enumerate(pairwise(np.arange(_PIECES + 1) * CORE_LENGTH_M)):
        piece = overlapping_piece(route, 0, start, end, _HALF_WIDTH_M, _HALF_WIDTH_M)
        levelled = DEFAULT.preprocess(tiles.select(tiles_touching(piece.outline)), piece)
        if levelled is None:
            continue
        piece_from_map, instances = invert(levelled.map_from_piece), []
        for asset in scene.assets:
            if start - 10 < asset.s < end + 10:
                foot = transform(piece_from_map, asset.foot)
                xyz = transform(piece_from_map, own.xyz[own.uid == asset.uid])
                count = len(one_per_cell(xyz, VOXEL_M))
                instances.append(
                    instance(
                        CATALOGUE.label_of(asset.kind),
                        box_around(np.vstack([xyz, foot])),
                        foot,
                        count,
                        count < _FEWEST_POINTS,
                    )
                )
        entries.append(
            {
                "points": write_points(folder, f"{run}-{seed:05d}-{number}", levelled.points),
                "run": run,
                "start": float(start),
                "map_from_piece": levelled.map_from_piece.tolist(),
                "instances": instances,
            }
        )
    return entries
