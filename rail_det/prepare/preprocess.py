"""Take one piece through PDAL: crop, align, find the ground, level and thin."""

import json
from dataclasses import dataclass

import numpy as np
import pdal
from scipy import ndimage

from rail_det.geometry.frames import fit_plane, invert, levelling, transform
from rail_det.prepare.cutters import Piece
from rail_det.prepare.recipes import Recipe
from rail_det.prepare.sifting import sift
from rail_det.prepare.tiles import Tiles

UNCLASSIFIED, GROUND, RAISED = 1, 2, 5
_POINT = np.dtype([("X", "f8"), ("Y", "f8"), ("Z", "f8"), ("Classification", "u1")])
_FEWEST_GROUND = 12
_STEEPEST = 0.08  # a plane that tilts more than any railway follows a hillside, and would tip the masts


class Ground:
    """The ground's height in half-metre cells; one where none was seen takes the nearest's."""

    CELL = 0.5

    def __init__(self, xyz: np.ndarray) -> None:
        self.corner = np.array([xyz[:, 0].min(), xyz[:, 1].min()])
        column, row = ((xyz[:, :2] - self.corner) / self.CELL).astype(int).T
        heights = np.full((column.max() + 1, row.max() + 1), np.inf)
        np.minimum.at(heights.ravel(), column * heights.shape[1] + row, np.ascontiguousarray(xyz[:, 2]))
        self.seen = np.isfinite(heights)
        self.heights = heights[
            tuple(ndimage.distance_transform_edt(~self.seen, return_distances=False, return_indices=True))
        ]

    def at(self, xy: np.ndarray) -> np.ndarray:
        cells = [((xy[:, axis] - self.corner[axis]) / self.CELL).astype(int) for axis in (0, 1)]
        return self.heights.take(np.ravel_multi_index(cells, self.heights.shape, mode="clip"))


@dataclass(frozen=True)
class Levelled:
    points: np.ndarray  # float32 x, y, z and the height above the ground, which is 0 for the ground itself
    map_from_piece: np.ndarray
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


def ground_stages(piece: Piece, recipe: Recipe) -> list[dict]:
    left, bottom, right, top = piece.window
    return recipe.pipeline(
        "ground",
        cutter=piece.cutter.wkt,
        aligned_from_map=_text(invert(piece.map_from_aligned)),
        window=f"([{left}, {right}], [{bottom}, {top}])",
    )


def level_stages(levelled_from_aligned: np.ndarray, recipe: Recipe) -> list[dict]:
    return recipe.pipeline("level", levelled_from_aligned=_text(levelled_from_aligned))


def level_plane(ground: np.ndarray) -> np.ndarray:
    """The matrix that lays these ground points flat."""
    plane = fit_plane(ground)
    if np.hypot(plane[0], plane[1]) > _STEEPEST:
        plane = np.array([0, 0, np.median(ground[:, 2])])
    return levelling(plane)


def _add_track_bed(points: np.ndarray, piece: Piece) -> None:
    """Call the surface that the train ran on ground, where the cloth missed it: on a bridge or a high bank."""
    floor = np.flatnonzero(points["Classification"] != RAISED)
    x, y, z = xyz_of(points[floor]).T
    track = transform(
        invert(piece.map_from_aligned), np.column_stack([piece.track, np.zeros(len(piece.track))])
    )
    aside = np.abs(y - np.interp(x, track[:, 0], track[:, 1]))
    bed = np.flatnonzero(aside < 2)
    if len(bed) < 50:
        return
    near = bed[np.abs(z[bed] - np.median(z[bed])) < 2]
    if len(near) < len(bed) / 2:
        return
    along = np.arange(x.min(), x.max() + 8, 8.0)
    groups = ((x[near] - along[0]) / 8 + 0.5).astype(int)
    filled = np.flatnonzero(np.bincount(groups) >= 5)
    if len(filled):
        above = z - np.interp(x, along[filled], ndimage.median(z[near], groups, filled))
        points["Classification"][floor[(aside < 12) & (above < 0.25) & (above > -0.9)]] = GROUND


def preprocess(tiles: Tiles, piece: Piece, recipe: Recipe) -> Levelled | None:
    """The piece's points as the detectors take them, or None where it has no ground."""
    if recipe.sifts:
        floor, raised = sift(tiles)
        points = np.concatenate([as_pdal(floor), as_pdal(raised, RAISED)])
    else:
        # Sorted, because PDAL's voxel grid starts at the first point.
        points = as_pdal(tiles.in_order().xyz())
    if len(points) < _FEWEST_GROUND:
        return None
    points = execute(ground_stages(piece, recipe), points)
    if recipe.sifts and len(points):
        _add_track_bed(points, piece)
    ground = xyz_of(points[points["Classification"] == GROUND])
    if len(ground) < _FEWEST_GROUND:
        return None
    levelled_from_aligned = level_plane(ground)
    surface = Ground(transform(levelled_from_aligned, ground))
    points = execute(level_stages(levelled_from_aligned, recipe), points)
    xyz = xyz_of(points)
    height = np.where(points["Classification"] == GROUND, 0, np.maximum(xyz[:, 2] - surface.at(xyz), 1e-3))
    map_from_piece = piece.map_from_aligned @ invert(levelled_from_aligned)
    return Levelled(np.column_stack([xyz, height]).astype(np.float32), map_from_piece, surface)
