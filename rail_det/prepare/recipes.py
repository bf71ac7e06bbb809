"""How each recipe cuts a survey and pre-processes its pieces. Training and detection share this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from rail_det.cloud.tiles import Tiles
from rail_det.errors import RailDetError
from rail_det.prepare import preprocess
from rail_det.prepare.cutters import Piece
from rail_det.prepare.plan import Plan, plan_abutting, plan_overlapping
from rail_det.prepare.preprocess import Levelled, Pipelines
from rail_det.track.trips import Trip

_FEWEST_POINTS = 12  # to look for ground in


@dataclass(frozen=True)
class Preparation:
    name: str
    plan: Callable[[list[Trip], float], Plan]  # from the trips and the half-width
    visible: Callable[[Piece], shapely.Geometry]  # the part of the map whose points a piece keeps
    select: Callable[[Tiles], np.ndarray]  # the points that PDAL gets
    ground_stages: tuple[
        Callable[[np.ndarray, Piece], np.ndarray], ...
    ]  # align those, and classify the ground
    pipelines: Pipelines

    def preprocess(self, tiles: Tiles, piece: Piece) -> Levelled | None:
        """The piece's points as the detectors take them, or None where it has no ground."""
        points = self.select(tiles)
        for stage in self.ground_stages:
            if len(points) < _FEWEST_POINTS:
                return None
            points = stage(points, piece)
        return preprocess.level(points, piece, self.pipelines)


def _whole_window(piece: Piece) -> shapely.Geometry:
    return piece.outline


def _within_cutter(piece: Piece) -> shapely.Geometry:
    return piece.outline.intersection(piece.cutter)


DEFAULT = Preparation(
    name="default",
    plan=plan_overlapping,
    visible=_whole_window,
    select=preprocess.sifted_points,
    ground_stages=(Pipelines("default").find_ground, preprocess.add_track_bed),
    pipelines=Pipelines("default"),
)
PAPER = Preparation(
    name="paper",
    plan=plan_abutting,
    visible=_within_cutter,
    select=preprocess.all_points,
    ground_stages=(Pipelines("paper").find_ground,),
    pipelines=Pipelines("paper"),
)
PREPARATIONS = {preparation.name: preparation for preparation in (DEFAULT, PAPER)}


def preparation_named(name: str) -> Preparation:
    if name not in PREPARATIONS:
        raise RailDetError(f"--recipe {name} is unknown; choose from {', '.join(PREPARATIONS)}.")
    return PREPARATIONS[name]
