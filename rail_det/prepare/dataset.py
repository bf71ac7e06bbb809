"""``rail-det prepare``: a labelled survey to a dataset."""

import shutil
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rail_det.errors import RailDetError
from rail_det.formats.dataset import INFOS, instance, read_infos, write_infos, write_piece
from rail_det.geometry.boxes import box_around
from rail_det.geometry.frames import invert, transform
from rail_det.geometry.grids import one_per_cell
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import remembered, working_in
from rail_det.prepare.cutters import Piece
from rail_det.prepare.inputs import Inputs, Source
from rail_det.prepare.labels import LabelFields, classes_in, foot_of, objects_in, runs_in
from rail_det.prepare.preprocess import preprocess
from rail_det.prepare.recipes import Recipe, recipe_named
from rail_det.prepare.store import Store
from rail_det.prepare.tiles import Tiles, tiles_touching

_LONGEST_OBJECT = 12.0


def _instances(
    tiles: Tiles, piece: Piece, recipe: Recipe, map_from_piece: np.ndarray
) -> list[dict[str, Any]]:
    """Boxes from the points inside the piece. An object with under half of its points there is ignored."""
    assert tiles.tags is not None
    labelled = tiles.where(classes_in(tiles.tags) >= 0)
    assert labelled.tags is not None
    seen = piece.outline if recipe.overlap else piece.outline.intersection(piece.cutter)
    instances = []
    for label, xyz in objects_in(transform(invert(map_from_piece), labelled.xyz()), labelled.tags):
        xyz = xyz[one_per_cell(xyz, 0.05)]
        inside = xyz[shapely.contains_xy(seen, *transform(map_from_piece, xyz)[:, :2].T)]
        if len(inside):
            box = box_around(inside)
            foot = foot_of(label, xyz, box_around(xyz))
            instances.append(instance(label, box, foot, len(inside), len(inside) < max(len(xyz) / 2, 5)))
    return instances


def _prepare_piece(
    store: Store, piece: Piece, recipe: Recipe, folder: Path, name: str
) -> list[dict[str, Any]]:
    """Write the piece once for each run that saw it."""
    tiles, entries = store.load(), []
    assert tiles.tags is not None
    runs = runs_in(tiles.tags)
    for run in np.flatnonzero(np.bincount(runs)):
        own = tiles.where(runs == run)
        if levelled := preprocess(own.select(tiles_touching(piece.outline)), piece, recipe):
            instances = _instances(own, piece, recipe, levelled.map_from_piece)
            entries.append(
                write_piece(
                    folder, f"{name}-run{run}", run, levelled.points, levelled.map_from_piece, instances
                )
                | {"start": piece.start}
            )
    return entries


def _count_runs(store: Store) -> Counter[int]:
    tags = store.load().tags
    assert tags is not None
    return Counter(dict(enumerate(np.bincount(runs_in(tags)).tolist())))


def prepare(
    source: Source,
    out: Path,
    recipe: str = "default",
    labels: LabelFields | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> list[dict[str, Any]]:
    """Write ``infos.json`` and the pieces' points under ``out``, and return the pieces' entries."""
    out, chosen, labels = Path(out), recipe_named(recipe), labels or LabelFields()
    inputs = Inputs.open(source)
    for scan in inputs.survey.scans:
        labels.names_in(scan)
    earlier = {piece["points"] for piece in read_infos(out)["pieces"]} if (out / INFOS).exists() else set()
    with working_in(out) as work, start_workers(workers, progress=progress) as pool:
        store = Store.fill(inputs.survey, work, pool, labels)
        plan = inputs.plan(store, pool, chosen)
        folder = work.folder(
            "pieces", store.folder.name, [trip.xy for trip in plan.trips], plan.half_width, chosen
        )
        parts = [inputs.points_for(piece, store, _LONGEST_OBJECT) for piece in plan.pieces]
        # The names differ from any other dataset's, so the earlier one stays whole until its infos are replaced.
        tasks = [
            (folder / f"{n}.json", _prepare_piece, part, piece, chosen, folder, f"{folder.name[-6:]}-{n:05d}")
            for n, (piece, part) in enumerate(zip(plan.pieces, parts, strict=True))
            if part.count
        ]
        pieces = [entry for entries in pool.run("Preparing", remembered, tasks) for entry in entries]
        if not any(piece["instances"] for piece in pieces):
            numbers = ", ".join(map(str, labels.numbers))
            raise RailDetError(
                f"{inputs.survey.name} has no point in the corridor whose {labels.label} is {numbers}. See --labels."
            )
        counts = sum(pool.run("Counting", _count_runs, [(part,) for part in store.batches()]), Counter[int]())
        (out / "points").mkdir(exist_ok=True)
        for piece in pieces:
            if (folder / piece["points"]).exists():
                shutil.move(folder / piece["points"], out / piece["points"])
        write_infos(
            out,
            pieces,
            recipe=chosen.name,
            frame=asdict(inputs.survey.frame),
            scans=[scan.path.name for scan in inputs.survey.scans],
            simulated=inputs.survey.simulated,
            run_points=dict(sorted(counts.items())),
            trips=[trip.figures() for trip in inputs.trips],
        )
        for stale in earlier - {piece["points"] for piece in pieces}:
            (out / "points" / Path(stale).name).unlink(missing_ok=True)
    return pieces
