"""Cut a register's tracks into stretches, and gather the points over each in its canted frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree

from rail_det.cloud.store import Store
from rail_det.cloud.tiles import CELL_M, TILE_M, Tiles, tile_numbers, tiles_touching
from rail_det.formats.assets import feet
from rail_det.formats.tracks import chainage_rises
from rail_det.geometry.canted import CantedFrame
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.polyline import runs_of
from rail_det.track.seeds import HEAD_WIDTH_M

# Of a stretch's own part; a dense scan gets short ones, to bound the memory.
_LONGEST_M, _SHORTEST_M = 600, 100
_POINTS = 6_000_000
_SIMPLIFIED_M = 0.2
_CELL_REACH_M = 0.71 * CELL_M  # from a cell's middle to its corners
_FURTHEST_CARRIED_M = 40.0
_STEEPEST_GRADE = 0.08


@dataclass(frozen=True)
class Stretch:
    """Part of one track, with a row for each metre and chainage rising along them."""

    track: int
    frame: CantedFrame
    line: np.ndarray
    chainage: np.ndarray
    spacing: float  # between the centres of the rails' heads
    measured: np.ndarray
    own: slice  # the rows that it reports on; the rest lap over its neighbours
    first: int = 0  # the row of the whole track at which it starts

    def cut(self, first: int, last: int, overlap: int) -> "Stretch":
        rows = slice(max(first - overlap, 0), last + overlap)
        arrays = {name: getattr(self, name)[rows] for name in ("frame", "line", "chainage", "measured")}
        return replace(self, first=rows.start, own=slice(first - rows.start, last - rows.start), **arrays)

    @property
    def carried(self) -> np.ndarray:
        """For each row, the metres from where rails were seen. Beside another track, more adds no further doubt."""
        if not self.measured.any():
            return np.full(len(self.measured), _FURTHEST_CARRIED_M)
        return np.minimum(ndimage.distance_transform_edt(~self.measured), _FURTHEST_CARRIED_M)

    def owns(self, along: np.ndarray) -> np.ndarray:
        return (along >= self.own.start - 0.5) & (along < self.own.stop - 0.5)

    def reach(self, half_width: float, top: float) -> float:
        """How far from the centre line in plan a box in the canted frame leans."""
        return half_width + top * float(np.abs(np.sin(self.frame.roll)).max())

    def part_of(self, store: Store, reach: float) -> Store:
        course = shapely.linestrings(self.frame.xyz[:, :2]).simplify(_SIMPLIFIED_M)
        return store.part(tiles_touching(course.buffer(reach + _SIMPLIFIED_M, 2)))


def _filled(values: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known])


def whole_tracks(tracks: pd.DataFrame, reference: LinearReference) -> Iterator[Stretch]:
    """``tracks`` is a register's table. The way back from a balloon loop is a stretch of its own."""
    for number, rows in tracks.groupby("track"):
        if len(rows) < 2 or not rows[["gauge", "cant"]].notna().any().all():
            continue
        spacing, rises = rows["gauge"].median() + HEAD_WIDTH_M, chainage_rises(rows, reference)
        # Cant is counted towards rising chainage, so it is carried across gaps as the rows run.
        way = np.where(rises, 1, -1)
        rows = rows.assign(roll=np.arcsin(_filled(rows["cant"].to_numpy() * way) / spacing) * way)
        parts = [rows.iloc[first:last] for first, last in runs_of(rises)]
        for own in parts + [rows.iloc[first:last][::-1] for first, last in runs_of(~rises)]:
            if len(own) > 2:
                line, chainage, measured = (own[name].to_numpy() for name in ("line", "chainage", "measured"))
                frame = CantedFrame(feet(own), own["roll"].to_numpy())
                yield Stretch(number, frame, line, chainage, spacing, measured, slice(0, len(own)))


def cut_up(whole: Stretch, store: Store, overlap: int) -> list[Stretch]:
    a_metre = 2 * np.percentile(store.counts_at(whole.frame.xyz[::8, :2]), 90) / TILE_M
    length = np.clip(_POINTS / max(a_metre, 1), _SHORTEST_M, _LONGEST_M)
    edges = np.linspace(0, len(whole.frame), int(np.ceil(len(whole.frame) / length)) + 1).astype(int)
    return [whole.cut(first, last, overlap) for first, last in pairwise(edges.tolist())]


class Sweep:
    """The points along one stretch. Each half-metre cell is placed first, so that few points need to be."""

    def __init__(self, stretch: Stretch, store: Store) -> None:
        self.frame, self.tiles = stretch.frame, replace(store.load(), columns={})
        self.rows = cKDTree(self.frame.xyz[:, :2]).query((tile_numbers(self.tiles.keys) + 0.5) * TILE_M)[1]
        along, aside = self.frame.in_plan(self.tiles.cell_middles().reshape(-1, 2), self.rows.repeat(256))
        self.along, self.aside = along.reshape(-1, 256), aside.reshape(-1, 256)

    def points(self, half_width: float, bottom: float, top: float) -> np.ndarray:
        """The distinct points in a box of the canted frame, shaped (n, 3) in that frame, and in a fixed order."""
        roll, rails = (self.frame.at(own, self.along) for own in (self.frame.roll, self.frame.xyz[:, 2]))
        slack = _CELL_REACH_M * (np.abs(roll) + _STEEPEST_GRADE)
        floors = rails + (bottom + self.aside * np.sin(roll)) / np.cos(roll) - slack
        floors[np.abs(self.aside) > half_width + top * np.abs(roll) + _CELL_REACH_M] = np.inf
        chosen: Tiles = self.tiles.above(floors)
        points = self.frame.from_map(chosen.xyz(), self.rows.repeat(chosen.counts))
        along, left, up = points.T
        within = (along >= -0.5) & (along < len(self.frame) - 0.5) & (np.abs(left) <= half_width)
        return points[within & (up >= bottom) & (up <= top)]

    def counts_on_the_bed(self, depth: float) -> np.ndarray:
        """For each cell, the points within about ``depth`` of the rails' level."""
        rails = self.frame.xyz[self.rows, 2]
        return self.tiles.counts_between(rails - depth, rails + depth)
