"""Find the train's path in the points alone: the ground is densest right under the scanner."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import cKDTree

from rail_det.geometry.grids import one_per_cell
from rail_det.geometry.polyline import Polyline, lengths_along
from rail_det.prepare.sifting import floor_counts
from rail_det.prepare.tiles import TILE, Tiles, tile_numbers
from rail_det.prepare.trips import smooth

_CELL = TILE / 4
_BLOCK = 24.0  # density is judged against the best within about this distance
_LINK = 13.0  # the path may step this far, over a gap in the ground
_SHORTEST = 20.0


def ground_density(tiles: Tiles) -> np.ndarray:
    """Rows of x, y and the number of ground points, for each 2 m cell with some."""
    counts = floor_counts(tiles).reshape(-1, 4, 4, 4, 4)
    # The median of a cell's sixteen parts, so that one wall or trunk does not count as a surface.
    counts = np.median(counts.transpose(0, 1, 3, 2, 4).reshape(-1, 4, 4, 16), axis=3) + counts.clip(
        max=1
    ).mean(axis=(2, 4))
    tile, column, row = np.nonzero(counts > 0.15)
    xy = tile_numbers(tiles.keys)[tile] * TILE + (np.column_stack([column, row]) + 0.5) * _CELL
    return np.column_stack([xy, counts[tile, column, row]])


def _relative(xy: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Each cell's density as a share of the best near it."""
    corners, block = np.unique(np.floor(xy / _BLOCK), axis=0, return_inverse=True)
    best = np.zeros(len(corners))
    np.maximum.at(best, block.ravel(), density)
    pairs = cKDTree(corners).query_pairs(1.5, output_type="ndarray")
    nearby = best.copy()
    np.maximum.at(nearby, pairs.ravel(), best[pairs[:, ::-1].ravel()])
    return density / np.maximum(nearby[block.ravel()], 0.08 * np.percentile(nearby, 75))


def _longest_path(xy: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The way between the two cells of a connected set that are farthest apart, keeping to dense ground."""
    i, j = cKDTree(xy).query_pairs(_LINK, output_type="ndarray").T
    spans = np.hypot(*(xy[i] - xy[j]).T)
    plain, dear = (
        coo_array((cost, (i, j)), (len(xy),) * 2).tocsr()
        for cost in (spans, spans**1.5 / (share[i] * share[j]))
    )
    start = int(csgraph.dijkstra(plain, directed=False, indices=0).argmax())
    path = [int(csgraph.dijkstra(plain, directed=False, indices=start).argmax())]
    before = csgraph.dijkstra(dear, directed=False, indices=start, return_predecessors=True)[1]
    while path[-1] != start:
        path.append(before[path[-1]])
    return xy[path]


def _centred(path: np.ndarray, tree: cKDTree, weights: np.ndarray) -> Polyline:
    """Slide a rough path sideways onto the ridge, and run it on to where the ground ends."""
    line = Polyline(smooth(path, 24))
    for _ in range(4):
        stations = line.steps(4)
        xy, left = line.at(stations), line.direction(stations, 12)[:, ::-1] * [-1, 1]
        pairs = cKDTree(xy).sparse_distance_matrix(tree, 10, output_type="ndarray")
        i, j = pairs["i"], pairs["j"]
        aside = ((tree.data[j] - xy[i]) * left[i]).sum(axis=1)
        shift = np.bincount(i, weights[j] * aside, len(xy)) / np.maximum(
            np.bincount(i, weights[j], len(xy)), 1e-9
        )
        line = Polyline(smooth(xy + left * shift[:, None], 16))
    # The ends of a band of points are ragged, so the last metres go straight on from before them.
    trim = min(12.0, line.length / 4)
    ends = [
        line.at(at) + way * (trim + 6) * line.direction(at - way * trim, trim)
        for at, way in ((trim, -1), (line.end - trim, 1))
    ]
    return Polyline(np.vstack([ends[0], line.between(trim, line.end - trim), ends[1]]))


def trace_routes(cells: np.ndarray, start: np.ndarray | None) -> list[Polyline]:
    """The lines along which a scanner ran, longest first, from rows of ``ground_density``."""
    if not len(cells):
        return []
    share = _relative(cells[:, :2], cells[:, 2])
    dense = share > 0.15
    cells, share = cells[dense], share[dense]
    tree, routes = cKDTree(cells[:, :2]), []
    left = np.flatnonzero(share > 0.4)
    left = left[one_per_cell(cells[left, :2], 2 * _CELL)]
    while len(left):
        pairs = cKDTree(cells[left, :2]).query_pairs(_LINK, output_type="ndarray")
        groups = csgraph.connected_components(
            coo_array((np.ones(len(pairs)), pairs.T), (len(left),) * 2), directed=False
        )[1]
        remaining = [left[:0]]
        for members in np.split(left[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1]):
            path = _longest_path(cells[members, :2], share[members]) if len(members) > 3 else np.zeros((1, 2))
            if lengths_along(path)[-1] >= _SHORTEST:
                routes.append(_centred(path, tree, share**2))
                remaining.append(members[Polyline(path).locate(cells[members, :2])[2] > _BLOCK])  # branches
        left = np.concatenate(remaining)
    return [_as_driven(route, start) for route in sorted(routes, key=lambda route: -route.length)]


def _as_driven(route: Polyline, start: np.ndarray | None) -> Polyline:
    """Run away from where the scan began or, if that is unknown, from west to east."""
    backward = (
        route.xy[-1, 0] < route.xy[0, 0]
        if start is None
        else route.locate(start[None])[0][0] > route.length / 2
    )
    return Polyline(route.xy[::-1]) if backward else route
