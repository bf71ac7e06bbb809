"""Find the train's path in the points alone: the ground is densest right under the scanner."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import cKDTree

from rail_det.cloud.sifting import floor_counts
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import TILE_M, tile_numbers
from rail_det.geometry.grids import one_per_cell
from rail_det.geometry.polyline import Polyline, lengths_along
from rail_det.jobs.executors import Workers
from rail_det.track.trips import smooth

_CELL_M = TILE_M / 4
_LEAST_DENSITY = 0.15  # points in a half-metre cell, below which no ground is seen
_BLOCK_M = 24.0  # a cell's density is judged as a share of the best within about this distance
_FAINTEST_BLOCK_SHARE = 0.08  # of a typical block's best; a fainter block is far from any track
_GROUND_SHARE, _RIDGE_SHARE = 0.15, 0.4  # from which a cell pulls the path, and from which it may lie on it
_LINK_M = 13.0  # the path may step this far, over a gap in the ground
_STEP_COST_POWER = 1.5  # of a step's length, so that many short steps cost less than one long one
SHORTEST_M = 20.0
# Centring a rough path on the ridge
_ROUNDS = 4
_SAMPLE_M = 4.0  # between the places that slide sideways
_PULL_REACH_M = 10.0
_HEADING_REACH_M = 12.0
_FIRST_SMOOTHING_M, _SMOOTHING_M = 24.0, 16.0
_RAGGED_END_M, _BEYOND_END_M = 12.0, 6.0


def _ground_density(store: Store) -> np.ndarray:
    """Rows of x, y and the number of ground points, for each 2 m cell with some."""
    tiles = store.load()
    counts = floor_counts(tiles).reshape(-1, 4, 4, 4, 4)
    # The median of a cell's sixteen parts, so that one wall or trunk does not count as a surface.
    counts = np.median(counts.transpose(0, 1, 3, 2, 4).reshape(-1, 4, 4, 16), axis=3) + counts.clip(
        max=1
    ).mean(axis=(2, 4))
    tile, column, row = np.nonzero(counts > _LEAST_DENSITY)
    xy = tile_numbers(tiles.keys)[tile] * TILE_M + (np.column_stack([column, row]) + 0.5) * _CELL_M
    return np.column_stack([xy, counts[tile, column, row]])


def _relative(xy: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Each cell's density as a share of the best near it."""
    corners, block = np.unique(np.floor(xy / _BLOCK_M), axis=0, return_inverse=True)
    best = np.zeros(len(corners))
    np.maximum.at(best, block.ravel(), density)
    pairs = cKDTree(corners).query_pairs(1.5, output_type="ndarray")
    nearby = best.copy()
    np.maximum.at(nearby, pairs.ravel(), best[pairs[:, ::-1].ravel()])
    return density / np.maximum(nearby[block.ravel()], _FAINTEST_BLOCK_SHARE * np.percentile(nearby, 75))


def _longest_path(xy: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The way between the two cells of a connected set that are farthest apart, keeping to dense ground."""
    i, j = cKDTree(xy).query_pairs(_LINK_M, output_type="ndarray").T
    spans = np.hypot(*(xy[i] - xy[j]).T)
    by_length, by_density = (
        coo_array((cost, (i, j)), (len(xy),) * 2).tocsr()
        for cost in (spans, spans**_STEP_COST_POWER / (share[i] * share[j]))
    )
    start = int(csgraph.dijkstra(by_length, directed=False, indices=0).argmax())
    path = [int(csgraph.dijkstra(by_length, directed=False, indices=start).argmax())]
    before = csgraph.dijkstra(by_density, directed=False, indices=start, return_predecessors=True)[1]
    while path[-1] != start:
        path.append(before[path[-1]])
    return xy[path]


def _centred(path: np.ndarray, tree: cKDTree, weights: np.ndarray) -> Polyline:
    """Slide a rough path sideways onto the ridge, and run it on to where the ground ends."""
    line = Polyline(smooth(path, _FIRST_SMOOTHING_M))
    for _ in range(_ROUNDS):
        stations = line.steps(_SAMPLE_M)
        xy, left = line.at(stations), line.direction(stations, _HEADING_REACH_M)[:, ::-1] * [-1, 1]
        pairs = cKDTree(xy).sparse_distance_matrix(tree, _PULL_REACH_M, output_type="ndarray")
        i, j = pairs["i"], pairs["j"]
        aside = ((tree.data[j] - xy[i]) * left[i]).sum(axis=1)
        shift = np.bincount(i, weights[j] * aside, len(xy)) / np.maximum(
            np.bincount(i, weights[j], len(xy)), 1e-9
        )
        line = Polyline(smooth(xy + left * shift[:, None], _SMOOTHING_M))
    # The ends of a band of points are ragged, so the last metres go straight on from before them.
    trim = min(_RAGGED_END_M, line.length / 4)
    ends = [
        line.at(at) + way * (trim + _BEYOND_END_M) * line.direction(at - way * trim, trim)
        for at, way in ((trim, -1), (line.end - trim, 1))
    ]
    return Polyline(np.vstack([ends[0], line.between(trim, line.end - trim), ends[1]]))


def trace_routes(store: Store, workers: Workers, start: np.ndarray | None = None) -> list[Polyline]:
    """The lines along which a scanner ran, longest first."""
    found = workers.run("Tracing the track", _ground_density, [(part,) for part in store.batches()])
    cells = np.vstack([np.zeros((0, 3)), *found])
    if not len(cells):
        return []
    share = _relative(cells[:, :2], cells[:, 2])
    dense = share > _GROUND_SHARE
    cells, share = cells[dense], share[dense]
    tree, routes = cKDTree(cells[:, :2]), []
    left = np.flatnonzero(share > _RIDGE_SHARE)
    left = left[one_per_cell(cells[left, :2], 2 * _CELL_M)]
    while len(left):
        pairs = cKDTree(cells[left, :2]).query_pairs(_LINK_M, output_type="ndarray")
        groups = csgraph.connected_components(
            coo_array((np.ones(len(pairs)), pairs.T), (len(left),) * 2), directed=False
        )[1]
        remaining = [left[:0]]
        for members in np.split(left[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1]):
            path = _longest_path(cells[members, :2], share[members]) if len(members) > 3 else np.zeros((1, 2))
            if lengths_along(path)[-1] >= SHORTEST_M:
                routes.append(_centred(path, tree, share**2))
                remaining.append(members[Polyline(path).locate(cells[members, :2])[2] > _BLOCK_M])  # branches
        left = np.concatenate(remaining)
    return [as_driven(route, start) for route in sorted(routes, key=lambda route: -route.length)]


def as_driven(route: Polyline, start: np.ndarray | None) -> Polyline:
    """Run away from where the scan began or, if that is unknown, from west to east."""
    backward = (
        route.xy[-1, 0] < route.xy[0, 0]
        if start is None
        else route.locate(start[None])[0][0] > route.length / 2
    )
    return Polyline(route.xy[::-1]) if backward else route
