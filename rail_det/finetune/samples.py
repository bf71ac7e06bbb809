"""Labelled pieces to fine-tune on: from a reviewed register, or from a dataset."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.cloud.agreement import compare_runs, in_agreement
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import tiles_touching
from rail_det.encoding.trackside import Trackside
from rail_det.errors import RailDetError
from rail_det.formats.assets import BY_REVIEWER, POINTED_RADIUS_M, boxes, feet, table_of
from rail_det.formats.dataset import Dataset, Objects, read_points, with_classes
from rail_det.formats.register import Register
from rail_det.formats.scans import Survey
from rail_det.geometry.boxes import box_around, move_boxes
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.frames import invert, transform
from rail_det.geometry.polyline import Polyline
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work
from rail_det.measure.feet import load_measurer
from rail_det.network.augment import LabelledPiece
from rail_det.prepare.clustering import standing_at
from rail_det.prepare.cutters import CORE_LENGTH_M, Piece
from rail_det.prepare.plan import plan_overlapping
from rail_det.prepare.recipes import DEFAULT
from rail_det.track.trips import Trip

_ENOUGH_POINTS = 1000  # what a reviewer saw needs no count of its points to be believed
_SHORTEST_M = 15.0  # of a piece that must have been reviewed for it to be used
CUT_MARGIN_M = 1.0  # an asset this near a cut through the points is not whole


@dataclass(frozen=True)
class Sample:
    path: Path
    objects: Objects
    trackside: Trackside
    place: float  # along the line; runs of one piece share it
    length_m: float = CORE_LENGTH_M  # of line that it stands for

    def load(self) -> LabelledPiece:
        return LabelledPiece(read_points(self.path), self.objects, self.trackside)


def from_dataset(folder: Path, dataset: Dataset, catalogue: Catalogue) -> list[Sample]:
    return [
        Sample(
            folder / piece["points"],
            Objects.of(piece["instances"]),
            Trackside.of_stored(piece["tracks"], np.array(piece["map_from_piece"])),
            piece["start"],
        )
        for piece in with_classes(dataset, catalogue).pieces
    ]


def reviewed_stretch(
    register: Register, start: float | None, end: float | None, name: Path
) -> tuple[float, float]:
    """From and to, as chainage. By default it takes in the first and the last asset that was decided on."""
    if start is not None and end is not None:
        return min(start, end), max(start, end)
    decided = [
        row["chainage"] for row in register.rows.values() if row["review"] and row["chainage"] is not None
    ]
    if not decided:
        raise RailDetError(
            f"{name} has not been reviewed. Give the folder that `rail-det review` wrote, "
            "or name the checked chainages with --reviewed."
        )
    return min(decided) - CUT_MARGIN_M, max(decided) + CUT_MARGIN_M


def _sample(
    store: Store,
    piece: Piece,
    rows: pd.DataFrame,
    catalogue: Catalogue,
    cut: tuple[LinearReference, tuple[float, float]] | None,
    path: Path,
    place: float,
    length_m: float,
) -> Sample | None:
    """``cut`` is for a piece that reaches beyond the reviewed chainages: its points there are left out."""
    tiles = store.load()
    if (levelled := DEFAULT.preprocess(tiles, piece)) is None:
        return None
    labels, places = rows["class"].map(catalogue.label_of).to_numpy(int), feet(rows)
    piece_from_map, trackside = (
        invert(levelled.map_from_piece),
        Trackside.on_the_map(piece.centre_lines, piece.track),
    )
    for n in np.flatnonzero(rows["method"] == BY_REVIEWER):  # a reviewer points at an asset only roughly
        fit = catalogue.classes[labels[n]].foot_fit
        body = fit and load_measurer().measure(fit, places[n], tiles.around, trackside)
        if body and np.hypot(*(body.foot - places[n])[:2]) < POINTED_RADIUS_M:
            places[n] = body.foot
    points = levelled.points
    if cut is not None:
        reference, (start, end) = cut
        chainage = reference.locate(transform(levelled.map_from_piece, points[:, :3])[:, :2]).chainage
        points = points[(chainage >= start) & (chainage <= end)]
    points.tofile(path)
    objects = Objects(
        labels,
        move_boxes(piece_from_map, boxes(rows)),
        transform(piece_from_map, places),
        np.full(len(rows), _ENOUGH_POINTS),
        rows["ignored"].to_numpy(bool),
    )
    # A reviewer gives no box, and a class of their own has no other source for its size.
    for n in np.flatnonzero(~rows["class"].isin(CATALOGUE.names) & np.isnan(objects.boxes).any(axis=1)):
        if len(xyz := standing_at(points, objects.feet[n])):
            objects.boxes[n] = box_around(np.vstack([xyz, objects.feet[n]]))
    return Sample(path, objects, trackside.in_piece(levelled.map_from_piece), place, length_m)


def from_review(
    register: Register,
    survey: Survey,
    stretch: tuple[float, float],
    catalogue: Catalogue,
    work: Work,
    workers: Workers,
) -> list[Sample]:
    """The pieces of the reviewed stretch. There, what is listed is an asset, and all else is background.

    Only doubtful candidates that nobody decided on count neither way.
    """
    store, folder, reference = (
        Store.fill(survey, work, workers),
        work.folder("samples"),
        register.linear_reference,
    )
    store = in_agreement(store, compare_runs(store, workers), work, workers)
    trips = [Trip(Polyline(route[:, :2])) for route in register.routes]
    rows = table_of(
        row for row in register.rows.values() if row["review"] != "rejected" and row["class"] in catalogue
    )
    whole = rows["chainage"].between(stretch[0] + CUT_MARGIN_M - 1e-6, stretch[1] - CUT_MARGIN_M + 1e-6)
    rows["ignored"] = (rows["doubt"] != "") | ~whole
    tree, tasks = shapely.STRtree(shapely.points(feet(rows)[:, :2])), []
    plan = plan_overlapping(trips, register.record["settings"]["half_width"])
    for n, piece in enumerate(
        plan.with_tracks([feet(own) for _, own in register.tracks.groupby("track")]).pieces
    ):
        middle = reference.locate(piece.map_from_aligned[None, :2, 3]).chainage[0]
        length = np.ptp(np.clip(middle + np.array([-0.5, 0.5]) * (piece.end - piece.start), *stretch))
        if length >= _SHORTEST_M and (part := store.part(tiles_touching(piece.outline))).count:
            corners = reference.locate(shapely.get_coordinates(piece.outline)).chainage
            cut = (
                None if stretch[0] <= corners.min() and corners.max() <= stretch[1] else (reference, stretch)
            )
            own = rows.iloc[tree.query(piece.outline, "intersects")]
            tasks.append((part, piece, own, catalogue, cut, folder / f"{n}.bin", float(n), float(length)))
    return [sample for sample in workers.run("Preparing", _sample, tasks) if sample is not None]
