"""Many short, unlike surveys, taken straight into what the networks learn from."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from rail_det.cloud.tiles import Tiles, tiles_touching
from rail_det.encoding.trackside import Trackside
from rail_det.formats.dataset import PieceEntry, instance, stored_tracks, write_points
from rail_det.geometry.boxes import box_around
from rail_det.geometry.frames import invert, transform
from rail_det.geometry.grids import one_per_cell
from rail_det.geometry.polyline import Polyline
from rail_det.measure.samples import write_samples
from rail_det.prepare.cutters import CORE_LENGTH_M, overlapping_piece
from rail_det.prepare.dataset import VOXEL_M
from rail_det.prepare.plan import Plan
from rail_det.prepare.recipes import DEFAULT
from rail_det.simulate.casting import Cloud, Run, scan
from rail_det.simulate.compose import compose
from rail_det.simulate.degrade import degrade, paste_at_random, read_clutter
from rail_det.simulate.foot_samples import foot_samples
from rail_det.simulate.line import OVERRUN
from rail_det.simulate.scene import Scene
from rail_det.simulate.shapes import Rng, pick
from rail_det.simulate.worlds import TRAINING, World

_PIECES = 3
_HALF_WIDTH_M = 17
_FEWEST_POINTS = 20  # an asset seen by fewer is neither a target nor an error
_FLAWED_SHARE = 0.3
_STREAM = 7  # keeps these scenes apart from those of ``simulate`` with the same seed


def short_survey(world: World, rng: Rng, clutter: Path | None = None) -> tuple[Scene, Cloud]:
    """A scene of three pieces as some scanner saw it, once or a few times, and as its owner thinned it."""
    scene = compose(world, _PIECES * CORE_LENGTH_M, rng)
    scanner = pick(rng, world.scanners)(rng)
    count = 1 if rng.random() < 0.87 else int(rng.integers(2, 5))
    runs = [
        Run(scene, scanner.denser(count**-0.7), number + 1, rng.uniform(0.005, 0.03), rng)
        for number in range(count)
    ]
    common = np.mean([run.drift for run in runs], axis=0)
    for run in runs:  # what all runs are off by cannot be seen, and would only blur the labels
        run.drift = run.drift - common
    clouds = list(scan(scene, runs))
    if clutter is not None and rng.random() < 0.5:
        clouds += [paste_at_random(scene, read_clutter(clutter), rng) for _ in range(rng.integers(1, 6))]
    return scene, degrade(Cloud.join(clouds), _FLAWED_SHARE, rng)


def centre_lines(scene: Scene) -> list[np.ndarray]:
    """The driven one first."""
    table = scene.line.way.truth(-OVERRUN, scene.line.length + OVERRUN)
    return [own[["x", "y", "z"]].to_numpy() for _, own in table.groupby("track") if len(own) > 1]


def feet_file(folder: Path, run: int, seed: int | str) -> Path:
    return folder / "feet" / f"{run}-{seed}.npz"


def scanned(seed: int, run: int, world: World, clutter: Path | None) -> tuple[Scene, Cloud, Tiles, Rng]:
    rng = np.random.default_rng([_STREAM, run, seed])
    scene, cloud = short_survey(world, rng, clutter)
    return scene, cloud, Tiles.of(cloud.xyz), rng


def _write_feet(path: Path, scene: Scene, cloud: Cloud, tiles: Tiles, rng: Rng) -> None:
    write_samples(path, foot_samples(scene, cloud, tiles, Trackside(centre_lines(scene), True), rng))


def write_feet(seed: int, run: int, folder: Path, world: World) -> None:
    """Write only the measurer's samples of one scene."""
    _write_feet(feet_file(folder, run, seed), *scanned(seed, run, world, None))


def write_scene(
    seed: int,
    run: int,
    folder: Path,
    clutter: Path | None = None,
    world: World = TRAINING,
    feet: bool = False,
) -> list[PieceEntry]:
    """Write the pieces of one scene, and return their entries, labelled by the world's catalogue.

    With ``feet``, the measurer's samples are written too.
    """
    scene, cloud, tiles, rng = scanned(seed, run, world, clutter)
    if feet:
        _write_feet(feet_file(folder, run, seed), scene, cloud, tiles, rng)
    own, tracks = cloud[np.flatnonzero(cloud.uid)], centre_lines(scene)
    s = np.arange(-20, scene.line.length + 20, 2.0)
    route = Polyline(scene.line.point(s, rng.normal(0, 1), 0)[:, :2], s)
    entries, catalogue = list[PieceEntry](), world.catalogue
    edges = pairwise(np.arange(_PIECES + 1) * CORE_LENGTH_M)
    pieces = [overlapping_piece(route, 0, start, end, _HALF_WIDTH_M, _HALF_WIDTH_M) for start, end in edges]
    for number, piece in enumerate(Plan([route], [route], pieces, _HALF_WIDTH_M).with_tracks(tracks).pieces):
        levelled = DEFAULT.preprocess(tiles.select(tiles_touching(piece.outline)), piece)
        if levelled is None:
            continue
        piece_from_map, instances = invert(levelled.map_from_piece), []
        for asset in scene.assets:
            if piece.start - 10 < asset.s < piece.end + 10:
                foot = transform(piece_from_map, asset.foot)
                xyz = transform(piece_from_map, own.xyz[own.uid == asset.uid])
                count = len(one_per_cell(xyz, VOXEL_M))
                instances.append(
                    instance(
                        catalogue.label_of(asset.kind),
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
                "start": float(piece.start),
                "map_from_piece": levelled.map_from_piece.tolist(),
                "tracks": stored_tracks(piece.centre_lines, levelled.map_from_piece),
                "instances": instances,
            }
        )
    return entries
