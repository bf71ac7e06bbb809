"""Which points of a scan are ground, rail or wire."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from rail_det.cloud.sifting import sift
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import CELL_M, tile_key, tile_numbers
from rail_det.exports.linework import wire_lines
from rail_det.formats.register import Register
from rail_det.geometry.frames import unit
from rail_det.geometry.grids import ranges
from rail_det.jobs.executors import Workers
from rail_det.overhead.contact import find_wires
from rail_det.overhead.finding import OVERLAP_M
from rail_det.overhead.strands import HALF_WIDTH_M, HIGHEST_M, LOWEST_M
from rail_det.prepare.preprocess import Pipelines
from rail_det.track.stretches import Stretch, Sweep, cut_up, whole_tracks

GROUND, RAIL, WIRE = 2, 10, 14  # in LAS
_BLOCK_TILES = 12  # along a side of what one cloth covers, with one tile more all round
_OVER_GROUND_M, _UNDER_GROUND_M = (
    0.22,
    0.02,
)  # from a cell's lowest point, as ballast is rough and banks are steep
_BED_REACH_M, _BED_DEPTH_M = 1.5, 0.9  # what lies so near a rail and under it is ground, also on a bridge
# The metres aside, under and over a line, within which a point is on it. A rail's line is its top.
_ON_RAIL_M, _ON_WIRE_M = (0.07, 0.15, 0.05), (0.08, 0.08, 0.08)
_ALONG_M, _PAINT_STEP_M = (
    0.7,
    0.1,
)  # from a line's nearest vertex; and between the places whose cells are marked


def _cells(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place's tile, and its cell in that."""
    column, row = (np.floor(xy[:, axis] / CELL_M).astype(np.int64) for axis in (0, 1))
    return tile_key(column >> 4, row >> 4), (column & 15) << 4 | row & 15


def _ground_in(own: np.ndarray, store: Store, rails: np.ndarray) -> np.ndarray:
    """For the ``own`` tiles, the height of each cell's lowest point where that is ground, or NaN."""
    floor, cells = sift(store.load())[0], _Cells(own)
    near = cKDTree(rails[:, :2]).query(floor[:, :2], distance_upper_bound=_BED_REACH_M)[1]
    depth = np.append(rails[:, 2], np.nan)[near] - floor[:, 2]
    ground = np.vstack(
        [Pipelines("default").on_the_ground(floor), floor[(depth > 0) & (depth < _BED_DEPTH_M)]]
    )
    heights = cells.filled(np.nan, np.float32)
    heights[cells.of(ground)] = ground[:, 2]
    return heights[:-1].reshape(-1, 256)


def _wires_over(stretch: Stretch, store: Store) -> list[np.ndarray]:
    """Of every kind, on the map."""
    points = Sweep(stretch, store).points(HALF_WIDTH_M, LOWEST_M, HIGHEST_M)
    return [stretch.frame.to_map(wire.places) for wire in find_wires(points, stretch.frame)]


@dataclass(frozen=True)
class _Cells:
    """A value for each half-metre cell of a store's tiles."""

    keys: np.ndarray

    def of(self, xy: np.ndarray) -> np.ndarray:
        """Each place's index among them. A place without a tile gets the one after the last."""
        keys, cells = _cells(xy)
        slots = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys.take(slots) == keys, slots << 8 | cells, len(self.keys) << 8)

    def filled(self, value: float, kind: type) -> np.ndarray:
        return np.full((len(self.keys) << 8) + 1, value, kind)


class _Lines:
    """Rails or wires, each with a vertex for each metre."""

    def __init__(self, lines: list[np.ndarray], reach: tuple[float, float, float], cells: _Cells) -> None:
        self.xyz = np.vstack([np.zeros((0, 3)), *lines])
        self.ahead = np.vstack([np.zeros((0, 3)), *(unit(np.gradient(one, axis=0)) for one in lines)])
        self.reach, self.tree, self.touched = reach, cKDTree(self.xyz), cells.filled(False, bool)
        for along in np.arange(-_ALONG_M, _ALONG_M, _PAINT_STEP_M):
            for side in (-1, 1):
                aside = side * reach[0] * self.ahead[:, 1::-1] * [-1, 1]
                self.touched[cells.of((self.xyz + along * self.ahead)[:, :2] + aside)] = True

    def holding(self, xyz: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The indices of the points that lie on one. ``among`` says which may."""
        index = np.flatnonzero(among)
        apart, near = self.tree.query(xyz[index], 2, distance_upper_bound=_ALONG_M, workers=-1)
        index, near = index.repeat(2)[np.isfinite(apart).ravel()], near[np.isfinite(apart)]
        relative, ahead = xyz[index] - self.xyz[near], self.ahead[near]
        x, y, z = (relative - (relative * ahead).sum(axis=1, keepdims=True) * ahead).T
        return index[(np.hypot(x, y) < self.reach[0]) & (z > -self.reach[1]) & (z < self.reach[2])]


def _ground(store: Store, rails: np.ndarray, workers: Workers) -> np.ndarray:
    """The ground's height in each of the store's ``_Cells``."""
    blocks = tile_key(*(tile_numbers(store.keys) // _BLOCK_TILES).T)
    order, around = np.argsort(blocks, kind="stable"), tile_key(*np.mgrid[-1:2, -1:2].reshape(2, -1))
    slots, rail_tiles = np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1), _cells(rails)[0]
    by_tile, tasks = np.argsort(rail_tiles), []
    rail_tiles = rail_tiles[by_tile]
    for own in slots:
        keys = np.unique(store.keys[own, None] + (around - around[len(around) // 2]))
        first, last = np.searchsorted(rail_tiles, [keys, keys + 1])
        tasks.append((store.keys[own], store.part(keys), rails[by_tile[ranges(first, last - first)]]))
    heights = _Cells(store.keys).filled(np.nan, np.float32)
    for own, found in zip(slots, workers.run("Finding the ground", _ground_in, tasks), strict=True):
        heights[:-1].reshape(-1, 256)[own] = found
    return heights


class RailwayPoints:
    def __init__(self, register: Register, store: Store, workers: Workers) -> None:
        self.cells, tracks = (
            _Cells(store.keys),
            list(whole_tracks(register.tracks, register.linear_reference)),
        )
        rails = [
            one.frame.to_map(np.arange(len(one.frame))[:, None] * [1, 0, 0] + [0, side * one.spacing / 2, 0])
            for one in tracks
            for side in (-1, 1)
        ]
        stretches = [part for one in tracks for part in cut_up(one, store, OVERLAP_M)]
        tasks = [(one, one.part_of(store, one.reach(HALF_WIDTH_M, HIGHEST_M))) for one in stretches]
        wires = [wire for found in workers.run("Finding wires", _wires_over, tasks) for wire in found]
        self.rails = _Lines(rails, _ON_RAIL_M, self.cells)
        self.wires = _Lines([*wires, *wire_lines(register)], _ON_WIRE_M, self.cells)

        self.ground = _ground(store, self.rails.xyz, workers)

    def classes(self, xyz: np.ndarray) -> np.ndarray:
        """For points shaped (n, 3) in the metric frame. Any other is 0."""
        cells = self.cells.of(xyz)
        above = xyz[:, 2] - self.ground.take(cells)
        classes = ((above < _OVER_GROUND_M) & (above > -_UNDER_GROUND_M)) * np.uint8(GROUND)
        classes[self.rails.holding(xyz, self.rails.touched.take(cells))] = RAIL
        classes[self.wires.holding(xyz, self.wires.touched.take(cells) & (classes == 0))] = WIRE
        return classes
