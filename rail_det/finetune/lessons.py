"""Labelled pieces to fine-tune on: from a reviewed register, from labelled points, and from simulation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from rail_det.classes import CLASSES
from rail_det.errors import RailDetError
from rail_det.formats.dataset import Objects, read_points
from rail_det.formats.register import Register, boxes, feet
from rail_det.formats.scans import Survey
from rail_det.geometry.boxes import move_boxes
from rail_det.geometry.frames import heading_of, invert, rotation_z, transform
from rail_det.geometry.polyline import Polyline
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work
from rail_det.locate.feet import REACH, measure
from rail_det.prepare.cutters import Piece
from rail_det.prepare.preprocess import preprocess
from rail_det.prepare.recipes import RECIPES
from rail_det.prepare.routes import plan_pieces
from rail_det.prepare.store import Store
from rail_det.prepare.tiles import tiles_touching

_RECIPE = RECIPES["default"]
_ENOUGH_POINTS = 1000  # what a reviewer saw needs no count of its points to be believed


@dataclass(frozen=True)
class Lesson:
    path: Path
    objects: Objects
    place: float  # along the line; runs of one piece share it

    @property
    def points(self) -> np.ndarray:
        return read_points(self.path)


def from_dataset(folder: Path, pieces: list[dict[str, Any]]) -> list[Lesson]:
    return [
        Lesson(folder / piece["points"], Objects.of(piece["instances"]), piece.get("start", 0.0))
        for piece in pieces
    ]


def reviewed_stretch(
    register: Register, start: float | None, end: float | None, name: Path
) -> tuple[float, float]:
    if start is not None and end is not None:
        return min(start, end), max(start, end)
    rows = pd.concat([register.assets[["chainage", "review"]], register.doubtful[["chainage", "review"]]])
    decided = rows.loc[rows["review"] != "", "chainage"]
    if decided.empty:
        raise RailDetError(
            f"{name} has not been reviewed. Give the folder that `rail-det review` wrote, "
            "or name the checked chainages with --reviewed."
        )
    return decided.min(), decided.max()


def _lesson(store: Store, piece: Piece, rows: pd.DataFrame, path: Path, place: float) -> Lesson | None:
    tiles = store.load()
    if (levelled := preprocess(tiles, piece, _RECIPE)) is None:
        return None
    labels, places, shapes = rows["class"].map(CLASSES.index).to_numpy(int), feet(rows), boxes(rows)
    turn = rotation_z(heading_of(levelled.map_from_piece))
    piece_from_map = invert(levelled.map_from_piece)
    for n in np.flatnonzero(rows["review"].isin(["added", "class changed"])):
        # A reviewer points at an asset only roughly, and draws no box.
        xyz, passes = tiles.around(places[n, :2], REACH)
        away = float(np.sign(transform(piece_from_map, places[n])[1]) or 1)
        places[n] += turn @ measure(labels[n], (xyz - places[n]) @ turn, passes, away, 0, guess_error=2).xyz
        shapes[n] = np.nan
    levelled.points.tofile(path)
    objects = Objects(
        labels,
        move_boxes(piece_from_map, shapes),
        transform(piece_from_map, places),
        np.full(len(rows), _ENOUGH_POINTS),
        rows["undecided"].to_numpy(bool),
    )
    return Lesson(path, objects, place)


def from_review(
    register: Register, survey: Survey, stretch: tuple[float, float], work: Work, workers: Workers
) -> list[Lesson]:
    """The pieces of the reviewed stretch. There, what is listed is an asset and all else, but undecided doubts, is not."""
    store, folder = Store.fill(survey, work, workers), work.folder("lessons")
    plan = plan_pieces(
        [Polyline(route[:, :2]) for route in register.routes],
        register.record["settings"]["half_width"],
        _RECIPE,
    )
    undecided = register.doubtful[register.doubtful["review"] != "rejected"]
    rows = pd.concat(
        [
            table.assign(undecided=table is undecided)
            for table in (register.assets, undecided)
            if len(table) or table is not undecided
        ]
    )
    tree, tasks = shapely.STRtree(shapely.points(feet(rows)[:, :2])), []
    middles = register.chainage(np.array([piece.map_from_aligned[:2, 3] for piece in plan.pieces]))[0]
    for n, (piece, middle) in enumerate(zip(plan.pieces, middles, strict=True)):
        half = (piece.end - piece.start) / 2
        if (
            stretch[0] - half / 2 <= middle <= stretch[1] + half / 2
            and (part := store.part(tiles_touching(piece.outline))).count
        ):
            tasks.append(
                (
                    part,
                    piece,
                    rows.iloc[tree.query(piece.outline, "intersects")],
                    folder / f"{n}.bin",
                    float(n),
                )
            )
    return [lesson for lesson in workers.run("Preparing", _lesson, tasks) if lesson is not None]
