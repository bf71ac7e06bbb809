"""``rail-det prepare``: a labelled survey to a dataset."""

import logging
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import Tiles, tiles_touching
from rail_det.errors import RailDetError
from rail_det.formats.dataset import (
    INFOS,
    Dataset,
    Instance,
    Objects,
    PieceEntry,
    dataset_outputs,
    instance,
    read_dataset,
    stored_tracks,
    write_dataset,
    write_points,
)
from rail_det.geometry.boxes import box_around
from rail_det.geometry.frames import invert, transform
from rail_det.geometry.grids import one_per_cell
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import cached, working_in
from rail_det.prepare.cutters import Piece
from rail_det.prepare.inputs import Inputs, Source
from rail_det.prepare.labels import BACKGROUND, LabelFields
from rail_det.prepare.objects import foot_of, is_plausible, objects_in
from rail_det.prepare.own_classes import described
from rail_det.prepare.recipes import DEFAULT, Preparation, preparation_named
from rail_det.prepare.remarks import remarks, values_in
from rail_det.track.finding import find_tracks

VOXEL_M = 0.05  # as the pipelines thin
_LONGEST_OBJECT_M = 12.0
_FEWEST_POINTS = 5
_log = logging.getLogger(__name__)


def _instances(
    tiles: Tiles, labels: LabelFields, visible: shapely.Geometry, map_from_piece: np.ndarray
) -> list[Instance]:
    """Boxes from the points that the piece shows. An object with under half of its points there is ignored.

    So is a cluster whose size is implausible, as it is probably several objects or a part of one.
    """
    labelled = tiles.where(labels.positions(tiles.columns["label"]) != BACKGROUND)
    points, instances = transform(invert(map_from_piece), labelled.xyz()), []
    # The shape of a new class is not known until its examples are.
    classes = Catalogue(
        tuple(one if one.name in CATALOGUE else replace(one, foot_fit=None) for one in labels.catalogue)
    )
    for label, xyz, has_id in objects_in(
        points, labels.positions(labelled.columns["label"]), labelled.columns["object"], classes
    ):
        xyz = xyz[one_per_cell(xyz, VOXEL_M)]
        inside = xyz[shapely.contains_xy(visible, *transform(map_from_piece, xyz)[:, :2].T)]
        if len(inside):
            whole, ignored = box_around(xyz), len(inside) < max(len(xyz) / 2, _FEWEST_POINTS)
            one = instance(
                label, box_around(inside), foot_of(classes.classes[label], xyz, whole), len(inside), ignored
            )
            if not (has_id or ignored or is_plausible(classes.classes[label], whole)):
                one["ignored"] = one["implausible"] = True
            instances.append(one)
    return instances


def _prepare_piece(
    store: Store, piece: Piece, recipe: Preparation, labels: LabelFields, folder: Path, name: str
) -> list[PieceEntry]:
    """Write the piece once for each run that saw it."""
    tiles, entries = store.load(), list[PieceEntry]()
    for run in np.flatnonzero(np.bincount(tiles.columns["run"])).tolist():
        own = tiles.where(tiles.columns["run"] == run)
        if levelled := recipe.preprocess(own.select(tiles_touching(piece.outline)), piece):
            entries.append(
                {
                    "points": write_points(folder, f"{name}-run{run}", levelled.points),
                    "run": run,
                    "start": piece.start,
                    "map_from_piece": levelled.map_from_piece.tolist(),
                    "tracks": stored_tracks(piece.centre_lines, levelled.map_from_piece),
                    "instances": _instances(own, labels, recipe.visible(piece), levelled.map_from_piece),
                }
            )
    return entries


def _count(store: Store) -> list[Counter[int]]:
    """The points of each run, and those of each label value."""
    columns = store.load().columns
    return [Counter(pd.Series(columns[name]).value_counts().to_dict()) for name in ("run", "label")]


def _classes(labels: LabelFields, pieces: list[PieceEntry], folder: Path) -> Catalogue:
    examples = [(folder / piece["points"], Objects.of(piece["instances"])) for piece in pieces]
    return Catalogue(
        tuple(
            entry if entry.name in CATALOGUE else described(entry, label, examples)
            for label, entry in enumerate(labels.catalogue)
        )
    )


def _install(dataset: Dataset, staged: Path, out: Path) -> None:
    """The files' names differ from any other dataset's, so the earlier one stays whole until its infos are replaced."""
    earlier = {piece["points"] for piece in read_dataset(out).pieces} if (out / INFOS).exists() else set()
    (out / "points").mkdir(exist_ok=True)
    for piece in dataset.pieces:
        if (staged / piece["points"]).exists():
            shutil.move(staged / piece["points"], out / piece["points"])
    write_dataset(out, dataset)
    for stale in earlier - {piece["points"] for piece in dataset.pieces}:
        (out / "points" / Path(stale).name).unlink(missing_ok=True)


def prepare(
    source: Source,
    out: Path,
    recipe: str = "default",
    labels: LabelFields | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> list[PieceEntry]:
    """Write ``infos.json`` and the pieces' points under ``out``, and return the pieces' entries."""
    out, chosen, labels = Path(out), preparation_named(recipe), labels or LabelFields()
    inputs, numbers = Inputs.open(source), ", ".join(map(str, labels.by_value))
    for scan in inputs.survey.scans:
        labels.attributes_in(scan)
    dataset_outputs(out).check()
    with working_in(out) as work, start_workers(workers, progress=progress) as pool:
        store = Store.fill(inputs.survey, work, pool, [labels])
        counted = pool.run("Counting", _count, [(part,) for part in store.batches()])
        runs, values = (sum(own, Counter[int]()) for own in zip(*counted, strict=True))
        if not any(values[value] for value in labels.by_value):
            raise RailDetError(
                f"{inputs.survey.name} has no point whose {labels.label} is {numbers}. "
                f"It has {values_in(values)}. See --labels."
            )
        trips = inputs.trips_through(store, pool)
        plan = chosen.plan(trips, source.reach_m)
        if chosen is DEFAULT:
            plan = plan.with_tracks([track.xyz for track in find_tracks(store, work, pool)])
        folder = work.folder("pieces", store.folder.name, plan.cache_key, chosen.name)
        parts = [inputs.points_for(piece, store, _LONGEST_OBJECT_M) for piece in plan.pieces]
        tasks = [
            (
                folder / f"{n}.json",
                _prepare_piece,
                part,
                piece,
                chosen,
                labels,
                folder,
                f"{folder.name[-6:]}-{n:05d}",
            )
            for n, (piece, part) in enumerate(zip(plan.pieces, parts, strict=True))
            if part.count
        ]
        pieces = [entry for entries in pool.run("Preparing", cached, tasks) for entry in entries]
        if not any(piece["instances"] for piece in pieces):
            raise RailDetError(
                f"{inputs.survey.name} has no point in the corridor whose {labels.label} is {numbers}. See --labels."
            )
        dataset = Dataset(
            _classes(labels, pieces, folder),
            chosen.name,
            pieces,
            inputs.survey.simulated,
            inputs.survey.frame,
            scans=[scan.path.name for scan in inputs.survey.scans],
            run_points={str(run): count for run, count in sorted(runs.items())},
            trips=[trip.figures() for trip in trips] if inputs.trips else [],
        )
        dataset = replace(dataset, remarks=remarks(dataset, labels, values))
        _install(dataset, folder, out)
    for remark in dataset.remarks:
        _log.warning("%s", remark)
    return pieces
