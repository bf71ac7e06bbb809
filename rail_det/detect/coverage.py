"""What the scan really shows: which stretches of the line, and which ground."""

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from rail_det.detect.types import Gap, PieceResult, PieceScan
from rail_det.formats.register import NOT_SCANNED
from rail_det.geometry.frames import transform
from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.prepare.cutters import SIMPLIFIED_M
from rail_det.prepare.plan import Plan
from rail_det.prepare.preprocess import Ground

_STEP_M = 2.0
_NEAR_TRACK_M = 6.0  # ground this near the route shows that the stretch was scanned
_LONGEST_BLIND_STEPS = 2  # without ground, that still count as covered
_SHORTEST_GAP_M = 5.0
_CLOSING_CELLS = 2  # a shadow up to twice as wide hides nothing
_FEWEST_VERTICES, _SMALLEST_M2, _OUTLINE_SIMPLIFIED_M = 13, 1.0, 0.3  # of a patch of ground that was seen


def covered_stretches(scan: PieceScan) -> list[list[float]]:
    """From and to, as stations, wherever there is ground under the route."""
    piece, track, ground = scan.piece, scan.track, scan.levelled.ground
    xy = (np.argwhere(ground.seen) + 0.5) * Ground.CELL_M + ground.corner
    x = np.sort(xy[np.abs(xy[:, 1] - np.interp(xy[:, 0], *track.T)) < _NEAR_TRACK_M, 0])
    edges = np.linspace(piece.start, piece.end, 2 + int((piece.end - piece.start) / _STEP_M))
    line = Polyline(track)
    seen = np.diff(np.searchsorted(x, line.at(line.length / 2 + edges - edges.mean())[:, 0])) > 0
    for first, last in runs_of(~seen):
        seen[first:last] = last - first <= _LONGEST_BLIND_STEPS
    return edges[runs_of(seen)].tolist()


def observed_area(scan: PieceScan) -> shapely.Geometry:
    """Where the scanner saw the ground, and so would have seen an asset: not behind a barrier or a train."""
    piece, levelled = scan.piece, scan.levelled
    pad = size = 2 * _CLOSING_CELLS + 1
    seen = ndimage.minimum_filter(ndimage.maximum_filter(np.pad(levelled.ground.seen, pad), size), size)
    rings = contourpy.contour_generator(z=seen.T.astype(float), fill_type="OuterOffset").filled(0.5, 2)
    polygons = []
    for vertices, offsets in zip(*rings, strict=True):
        xy = (vertices - pad + 0.5) * Ground.CELL_M + levelled.ground.corner
        shell, *holes = np.split(
            transform(levelled.map_from_piece, np.column_stack([xy, levelled.ground.at(xy)]))[:, :2],
            offsets[1:-1],
        )
        if len(shell) >= _FEWEST_VERTICES:
            polygons.append(shapely.Polygon(shell, holes))
    area = shapely.make_valid(shapely.MultiPolygon(polygons).simplify(_OUTLINE_SIMPLIFIED_M)).intersection(
        piece.cutter
    )
    return shapely.MultiPolygon(
        [
            part
            for part in shapely.get_parts(area)
            if isinstance(part, shapely.Polygon) and part.area > _SMALLEST_M2
        ]
    )


def corridor_and_gaps(results: list[PieceResult], plan: Plan) -> tuple[np.ndarray, list[Gap]]:
    """The polygons of the corridor that was covered, and the stretches of the routes that were not."""
    stretches: list[list[list[float]]] = [[] for _ in plan.routes]
    reaches = np.zeros(len(plan.routes))
    for piece, result in zip(plan.pieces, results, strict=True):
        own = stretches[piece.route]
        reaches[piece.route] = max(reaches[piece.route], -piece.window[1], piece.window[3])
        for start, end in result.covered:
            if own and start - own[-1][1] < _SHORTEST_GAP_M:
                own[-1][1] = end
            else:
                own.append([start, end])
    bands, gaps = [], []
    for route, own, reach in zip(plan.routes, stretches, reaches, strict=True):
        lines = [shapely.LineString(route.between(*ends)).simplify(SIMPLIFIED_M) for ends in own]
        bands += [line.buffer(reach, cap_style="flat") for line in lines]
        bare = np.array([route.start, *np.ravel(own), route.end]).reshape(-1, 2)
        gaps += [
            Gap(route.between(start, end), NOT_SCANNED)
            for start, end in bare
            if end - start >= _SHORTEST_GAP_M
        ]
    parts = shapely.get_parts(shapely.union_all(bands).intersection(plan.area))
    return parts[shapely.area(parts) > _SMALLEST_M2], gaps
