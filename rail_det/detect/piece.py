"""Detection in one piece: the task that every kind of worker runs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import shapely

from rail_det.cloud.store import Store
from rail_det.detect.candidates import propose
from rail_det.detect.coverage import covered_stretches, observed_area
from rail_det.detect.measuring import at_box_centres
from rail_det.detect.models import Model, load_model
from rail_det.detect.plausibility import wire_heights
from rail_det.detect.recipes import Recipe
from rail_det.detect.types import PieceResult, PieceScan
from rail_det.errors import RailDetError, one_line
from rail_det.formats.pictures import PiecePicture
from rail_det.jobs.executors import Workers
from rail_det.jobs.timing import Stopwatch
from rail_det.jobs.work import Work, cached
from rail_det.prepare.cutters import Piece
from rail_det.prepare.inputs import Inputs
from rail_det.prepare.plan import Plan
from rail_det.track.pose import PoseAccuracy


@dataclass(frozen=True)
class Settings:
    model_path: Path
    model_sha256: str
    recipe: Recipe
    pose: PoseAccuracy

    @property
    def model(self) -> Model:
        return load_model(self.model_path, self.model_sha256)

    @property
    def cache_key(self) -> tuple:
        return self.model_sha256, self.recipe.name, self.pose.xy, self.pose.sigma


def detect_piece(store: Store, piece: Piece, settings: Settings) -> PieceResult:
    recipe, timed = settings.recipe, Stopwatch()
    with timed("gather"):
        tiles = store.load()
    with timed("pre-process"):
        levelled = recipe.preparation.preprocess(tiles, piece)
    if levelled is None:
        return PieceResult(seconds=timed.seconds)
    with timed("detect"):
        scan = PieceScan(piece, tiles, levelled, settings.model, settings.pose)
        found = propose(scan)
        for refine in recipe.finding:
            found = refine(scan, found)
    with timed("locate"):
        detections = at_box_centres(scan, found)
        for measure in recipe.measuring:
            detections = [measure(scan, one) for one in detections]
    with timed("coverage"):
        covered, observed = covered_stretches(scan), observed_area(scan)
        picture = PiecePicture.of(levelled.points, levelled.map_from_piece, piece.window, levelled.ground.at)
    return PieceResult(detections, covered, observed.wkb_hex, picture, wire_heights(scan), timed.seconds)


def _task(store: Store, piece: Piece, settings: Settings) -> dict[str, Any]:
    try:
        return detect_piece(store, piece, settings).to_json()
    except (ArithmeticError, LookupError, RuntimeError, ValueError, shapely.errors.GEOSException) as error:
        place = f"{piece.start:.0f} to {piece.end:.0f} m along the line"
        raise RailDetError(
            f"The piece from {place} failed, so no register was written ({one_line(error)})."
        ) from error


def detect_pieces(
    inputs: Inputs, store: Store, plan: Plan, settings: Settings, work: Work, workers: Workers
) -> list[PieceResult]:
    """A result for each piece of the plan. Those that a stopped run finished are not made again."""
    folder = work.folder("pieces", store.folder.name, plan.cache_key, settings.cache_key)
    parts = {
        n: part for n, piece in enumerate(plan.pieces) if (part := inputs.points_for(piece, store)).count
    }
    poses = settings.pose.around([piece.outline for piece in plan.pieces])
    tasks = [
        (folder / f"{n}.json", _task, part, plan.pieces[n], replace(settings, pose=poses[n]))
        for n, part in parts.items()
    ]
    done = dict(zip(parts, map(PieceResult.from_json, workers.run("Detecting", cached, tasks)), strict=True))
    return [done.get(n, PieceResult()) for n in range(len(plan.pieces))]
