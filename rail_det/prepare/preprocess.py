"""The stages that take one piece through PDAL: crop, align, find the ground, level and thin.

They pass on PDAL's structured arrays of X, Y, Z and Classification, in metres. Those are in the metric frame
before ``find_ground``, and in the piece's aligned frame after it.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from string import Template

import numpy as np
import pdal
from scipy import ndimage

from rail_det.cloud.sifting import sift
from rail_det.cloud.tiles import Tiles
from rail_det.geometry.frames import fit_plane, invert, levelling, transform
from rail_det.prepare.cutters import Piece

UNCLASSIFIED, GROUND, RAISED = 1, 2, 5
_POINT = np.dtype([("X", "f8"), ("Y", "f8"), ("Z", "f8"), ("Classification", "u1")])
_FEWEST_GROUND = 12
_STEEPEST_SLOPE = 0.08  # a plane that tilts more than any railway follows a hillside, and would tip the masts
_LEAST_HEIGHT_M = 1e-3  # of a point that is not ground
# The track bed
_BED_HALF_WIDTH_M, _BED_FEWEST_POINTS = 2.0, 50
_BED_SCATTER_M = 2.0  # in height; a bed with most of its points further from their median is no surface
_BED_STEP_M, _STEP_FEWEST_POINTS = 8.0, 5  # its height is the median of each step along it
_DECK_HALF_WIDTH_M = 12.0
_DECK_BELOW_M, _DECK_ABOVE_M = 0.9, 0.25  # points this near the bed's height are ground too


class Ground:
    """The ground's height in half-metre cells; one where none was seen takes the nearest's."""

    CELL_M = 0.5

    def __init__(self, xyz: np.ndarray) -> None:
        self.corner = np.array([xyz[:, 0].min(), xyz[:, 1].min()])
        column, row = ((xyz[:, :2] - self.corner) / self.CELL_M).astype(int).T
        heights = np.full((column.max() + 1, row.max() + 1), np.inf)
        np.minimum.at(heights.ravel(), column * heights.shape[1] + row, np.ascontiguousarray(xyz[:, 2]))
        self.seen = np.isfinite(heights)
        self.heights = heights[
            tuple(ndimage.distance_transform_edt(~self.seen, return_distances=False, return_indices=True))
        ]

    def at(self, xy: np.ndarray) -> np.ndarray:
        """The heights at places in the piece's frame, shaped (n, 2) or wider."""
        cells = [((xy[:, axis] - self.corner[axis]) / self.CELL_M).astype(int) for axis in (0, 1)]
        return self.heights.take(np.ravel_multi_index(cells, self.heights.shape, mode="clip"))


@dataclass(frozen=True)
class Levelled:
    points: (
        np.ndarray
    )  # (n, 4) float32: x, y, z in the piece's frame, and height above the ground (0 for ground)
    map_from_piece: np.ndarray  # 4×4; the piece's frame has x along the route and the ground on z = 0
    ground: Ground


def as_pdal(xyz: np.ndarray, classification: int = UNCLASSIFIED) -> np.ndarray:
    points = np.empty(len(xyz), _POINT)
    points["X"], points["Y"], points["Z"] = xyz.T
    points["Classification"] = classification
    return points


def xyz_of(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points["X"], points["Y"], points["Z"]])


def execute(stages: list[dict], points: np.ndarray) -> np.ndarray:
    pipeline = pdal.Pipeline(json.dumps(stages), arrays=[points])
    return pipeline.arrays[0] if pipeline.execute() else points[:0]


def _text(matrix: np.ndarray) -> str:
    return " ".join(map(repr, matrix.ravel().tolist()))


@cache
def _template(folder: str, step: str) -> Template:
    return Template((resources.files("rail_det.prepare") / "pipelines" / folder / f"{step}.json").read_text())


@dataclass(frozen=True)
class Pipelines:
    """The two PDAL templates in a folder of ``pipelines``, filled in for a piece."""

    folder: str

    def ground(self, piece: Piece) -> list[dict]:
        left, bottom, right, top = piece.window
        return json.loads(
            _template(self.folder, "ground").substitute(
                cutter=piece.cutter.wkt,
                aligned_from_map=_text(invert(piece.map_from_aligned)),
                window=f"([{left}, {right}], [{bottom}, {top}])",
            )
        )

    def level(self, levelled_from_aligned: np.ndarray) -> list[dict]:
        template = _template(self.folder, "level")
        return json.loads(template.substitute(levelled_from_aligned=_text(levelled_from_aligned)))

    def find_ground(self, points: np.ndarray, piece: Piece) -> np.ndarray:
        return execute(self.ground(piece), points)

    def on_the_ground(self, xyz: np.ndarray) -> np.ndarray:
        """Those of some places on the map, shaped (n, 3), that the template's cloth alone takes for ground."""
        if len(xyz) < _FEWEST_GROUND:
            return xyz[:0]
        stages = json.loads(_template(self.folder, "ground").template)
        points = execute([one for one in stages if one["type"] == "filters.csf"], as_pdal(xyz))
        return xyz_of(points[points["Classification"] == GROUND])


def sifted_points(tiles: Tiles) -> np.ndarray:
    floor, raised = sift(tiles)
    return np.concatenate([as_pdal(floor), as_pdal(raised, RAISED)])


def all_points(tiles: Tiles) -> np.ndarray:
    """Sorted, because PDAL's voxel grid starts at the first point."""
    return as_pdal(tiles.in_order().xyz())


def level_plane(ground: np.ndarray) -> np.ndarray:
    """The matrix that lays these ground points flat."""
    plane = fit_plane(ground)
    if np.hypot(plane[0], plane[1]) > _STEEPEST_SLOPE:
        plane = np.array([0, 0, np.median(ground[:, 2])])
    return levelling(plane)


def add_track_bed(points: np.ndarray, piece: Piece) -> np.ndarray:
    """Call the surface that the train ran on ground, where the cloth missed it: on a bridge or a high bank."""
    floor = np.flatnonzero(points["Classification"] != RAISED)
    x, y, z = xyz_of(points[floor]).T
    track = transform(
        invert(piece.map_from_aligned), np.column_stack([piece.track, np.zeros(len(piece.track))])
    )
    aside = np.abs(y - np.interp(x, track[:, 0], track[:, 1]))
    bed = np.flatnonzero(aside < _BED_HALF_WIDTH_M)
    if len(bed) < _BED_FEWEST_POINTS:
        return points
    near = bed[np.abs(z[bed] - np.median(z[bed])) < _BED_SCATTER_M]
    if len(near) < len(bed) / 2:
        return points
    along = np.arange(x.min(), x.max() + _BED_STEP_M, _BED_STEP_M)
    groups = ((x[near] - along[0]) / _BED_STEP_M + 0.5).astype(int)
    filled = np.flatnonzero(np.bincount(groups) >= _STEP_FEWEST_POINTS)
    if len(filled):
        above = z - np.interp(x, along[filled], ndimage.median(z[near], groups, filled))
        deck = (aside < _DECK_HALF_WIDTH_M) & (above < _DECK_ABOVE_M) & (above > -_DECK_BELOW_M)
        points["Classification"][floor[deck]] = GROUND
    return points


def level(points: np.ndarray, piece: Piece, pipelines: Pipelines) -> Levelled | None:
    """Lay the ground flat and thin the points. A piece without ground gives None."""
    ground = xyz_of(points[points["Classification"] == GROUND])
    if len(ground) < _FEWEST_GROUND:
        return None
    levelled_from_aligned = level_plane(ground)
    surface = Ground(transform(levelled_from_aligned, ground))
    points = execute(pipelines.level(levelled_from_aligned), points)
    xyz = xyz_of(points)
    height = np.where(
        points["Classification"] == GROUND, 0, np.maximum(xyz[:, 2] - surface.at(xyz), _LEAST_HEIGHT_M)
    )
    map_from_piece = piece.map_from_aligned @ invert(levelled_from_aligned)
    return Levelled(np.column_stack([xyz, height]).astype(np.float32), map_from_piece, surface)
