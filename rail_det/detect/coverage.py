"""What a piece's scan really shows: which stretches of the line, and which ground."""

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from rail_det.geometry.frames import invert, transform
from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.prepare.cutters import Piece
from rail_det.prepare.preprocess import Ground, Levelled

_STEP = 2.0
_NEAR_TRACK = 6.0
_LONGEST_BLIND = 2  # steps without ground that still count as covered
_CLOSING = 2  # cells; a shadow up to twice as wide hides nothing


def track_in(piece: Piece, levelled: Levelled) -> np.ndarray:
    """The route's plan in the piece's levelled frame."""
    height = np.full(len(piece.track), levelled.map_from_piece[2, 3])
    return transform(invert(levelled.map_from_piece), np.column_stack([piece.track, height]))[:, :2]


def covered_stretches(piece: Piece, levelled: Levelled, track: np.ndarray) -> list[list[float]]:
    """From and to, as stations, wherever there is ground under the route."""
    ground = levelled.ground
    xy = (np.argwhere(ground.seen) + 0.5) * Ground.CELL + ground.corner
    x = np.sort(xy[np.abs(xy[:, 1] - np.interp(xy[:, 0], *track.T)) < _NEAR_TRACK, 0])
    edges = np.linspace(piece.start, piece.end, 2 + int((piece.end - piece.start) / _STEP))
    line = Polyline(track)
    seen = np.diff(np.searchsorted(x, line.at(line.length / 2 + edges - edges.mean())[:, 0])) > 0
    for first, last in runs_of(~seen):
        seen[first:last] = last - first <= _LONGEST_BLIND
    return edges[runs_of(seen)].tolist()


def observed_area(piece: Piece, levelled: Levelled) -> shapely.Geometry:
    """Where the scanner saw the ground, and so would have seen an asset: not behind a barrier or a train."""
    pad, size = 2 * _CLOSING + 1, 2 * _CLOSING + 1
    seen = ndimage.minimum_filter(ndimage.maximum_filter(np.pad(levelled.ground.seen, pad), size), size)
    rings = contourpy.contour_generator(z=seen.T.astype(float), fill_type="OuterOffset").filled(0.5, 2)
    polygons = []
    for vertices, offsets in zip(*rings, strict=True):
        xy = (vertices - pad + 0.5) * Ground.CELL + levelled.ground.corner
        shell, *holes = np.split(
            transform(levelled.map_from_piece, np.column_stack([xy, levelled.ground.at(xy)]))[:, :2],
            offsets[1:-1],
        )
        if len(shell) > 12:
            polygons.append(shapely.Polygon(shell, holes))
    area = shapely.make_valid(shapely.MultiPolygon(polygons).simplify(0.3)).intersection(piece.cutter)
    return shapely.MultiPolygon(
        [part for part in shapely.get_parts(area) if isinstance(part, shapely.Polygon) and part.area > 1]
    )
