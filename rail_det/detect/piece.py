"""Detection in one piece: the task that every kind of worker runs."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rail_det.classes import CLASSES, MAST, ROD
from rail_det.detect.coverage import covered_stretches, observed_area, track_in
from rail_det.detect.models import Model, load_model
from rail_det.encoding.grid import Candidates
from rail_det.errors import RailDetError, one_line
from rail_det.formats import previews
from rail_det.geometry.boxes import move_boxes
from rail_det.geometry.frames import heading_of, rotation_z, transform, turned
from rail_det.locate.feet import REACH, measure
from rail_det.locate.rules import objection
from rail_det.prepare.cutters import Piece
from rail_det.prepare.preprocess import Levelled, preprocess
from rail_det.prepare.recipes import Recipe
from rail_det.prepare.store import Store
from rail_det.prepare.tiles import Tiles

DOUBTFUL_FROM = 0.2  # the score from which a candidate is worth a reviewer's glance
_BOX_CENTRE_RADIUS = 0.6  # holds 95 in 100 of errors whose RMS is a third of a metre
_SHOWN = np.array([[2.5, 4.5, 13], [12, 1.2, 10], [2.5, 2.5, 9], [2.5, 2.5, 3.5]])  # around each class


@dataclass(frozen=True)
class Settings:
    model: Path
    model_sha256: str
    recipe: Recipe
    pose_accuracy: float


class _Clock:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.last = time.perf_counter()

    def lap(self, stage: str) -> None:
        before, self.last = self.last, time.perf_counter()
        self.seconds[stage] = self.last - before


def _describe(
    found: Candidates,
    n: int,
    tiles: Tiles,
    levelled: Levelled,
    track: np.ndarray,
    settings: Settings,
    model: Model,
) -> dict[str, Any]:
    """One candidate as a row: its foot measured on the map, where no levelling has tilted it."""
    label, guess, matrix = int(found.labels[n]), found.feet[n], levelled.map_from_piece
    box = move_boxes(matrix, found.boxes[n : n + 1])[0]
    slope = np.diff(np.interp(guess[0] + np.array([-4, 4]), *track.T))[0] / 8
    heading = heading_of(matrix) + np.arctan(slope)
    near = levelled.points[
        np.abs(levelled.points[:, 0] - np.float32(guess[0])) < (12 if label == ROD else 8), :3
    ]
    near = near[np.abs(near[:, 1] - np.float32(guess[1])) < 8].astype(float)
    if settings.recipe.second_look:
        origin = transform(matrix, guess)
        xyz, passes = tiles.around(origin[:2], REACH)
        away = 1.0 if guess[1] > np.interp(guess[0], *track.T) else -1.0
        foot = measure(
            label,
            (xyz - origin) @ rotation_z(heading),
            passes,
            away,
            settings.pose_accuracy,
            1 if model.gives_feet else 2,
        )
        place = origin + rotation_z(heading) @ foot.xyz
        row = {"radius_95": foot.radius_95, "method": foot.method, "runs": foot.runs}
    else:
        place, row = box[:3], {"radius_95": _BOX_CENTRE_RADIUS, "method": "box centre", "runs": 1}
    near = near @ (rotation_z(-heading) @ matrix[:3, :3]).T + (matrix[:3, 3] - place) @ rotation_z(heading)
    doubt = objection(label, near) if settings.recipe.second_look else None
    if found.scores[n] < model.info.thresholds[label]:
        doubt = "low score"
    near = near[
        (np.abs(near[:, 0]) < _SHOWN[label, 0])
        & (np.abs(near[:, 1]) < _SHOWN[label, 1])
        & (np.abs(near[:, 2] - _SHOWN[label, 2] / 2) < _SHOWN[label, 2] / 2 + 1)
    ]
    within = (
        np.abs(turned(near[:, :2] - turned(box[:2] - place[:2], -heading), heading - box[6]))
        < box[3:5] / 2 + 0.15
    )
    return row | {
        "class": CLASSES[label],
        **dict(zip("xyz", place.tolist(), strict=True)),
        **dict(
            zip(("box_x", "box_y", "box_z", "length", "width", "height", "yaw"), box.tolist(), strict=True)
        ),
        "score": float(found.scores[n]),
        "points": int((within[:, 0] & within[:, 1] & (near[:, 2] > 0.1) & (near[:, 2] < box[5] + 0.3)).sum()),
        "doubt": doubt or "",
        "inset": float(min(abs(guess[0] - track[0, 0]), abs(guess[0] - track[-1, 0]))),
        "preview": previews.pack_points(near, 0.8 if label == MAST else 1.5),
    }


def detect_piece(store: Store, piece: Piece, settings: Settings) -> dict[str, Any]:
    """The piece's candidates and coverage as JSON, in the metric frame. A piece without ground has neither."""
    try:
        return _detect(store, piece, settings)
    except (ArithmeticError, LookupError, RuntimeError, ValueError, shapely.errors.GEOSException) as error:
        place = f"{piece.start:.0f} to {piece.end:.0f} m along the line"
        raise RailDetError(
            f"The piece from {place} failed, so no register was written ({one_line(error)})."
        ) from error


def _detect(store: Store, piece: Piece, settings: Settings) -> dict[str, Any]:
    clock = _Clock()
    tiles = store.load()
    clock.lap("gather")
    levelled = preprocess(tiles, piece, settings.recipe)
    clock.lap("pre-process")
    if levelled is None:
        return {"assets": [], "covered": [], "seconds": clock.seconds}

    model = load_model(settings.model, settings.model_sha256)
    found = model.find(levelled.points, piece.window, settings.recipe.second_look)
    own = shapely.contains_xy(piece.cutter, *transform(levelled.map_from_piece, found.feet)[:, :2].T) | (
        not settings.recipe.overlap
    )
    found = found[own & (found.scores >= DOUBTFUL_FROM)]
    clock.lap("detect")

    track = track_in(piece, levelled)
    assets = [_describe(found, n, tiles, levelled, track, settings, model) for n in range(len(found.labels))]
    clock.lap("locate")

    result = {
        "assets": assets,
        "covered": covered_stretches(piece, levelled, track),
        "observed": observed_area(piece, levelled).wkb_hex,
        "preview": {
            "map_from_piece": levelled.map_from_piece.tolist(),
            "window": list(piece.window),
            "plan": previews.pack_plan(levelled.points, piece.window),
            "ground": previews.pack_heights(levelled.ground.at(previews.ground_places(piece.window))),
        },
    }
    clock.lap("coverage")
    return result | {"seconds": clock.seconds}
