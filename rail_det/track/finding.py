"""Find every track in a survey from its rails alone. Workers take a block of the map each."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from rail_det.cloud.store import Store
from rail_det.cloud.tiles import TILE_M, tile_key, tile_numbers
from rail_det.formats.files import replacing
from rail_det.geometry.polyline import runs_of
from rail_det.geometry.track import Track
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work
from rail_det.track.following import Follower
from rail_det.track.linking import link
from rail_det.track.rails import measure_tracks
from rail_det.track.seeds import (
    FAR_SIGHT,
    HEAD_WIDTH_M,
    SAME_GAUGE_M,
    USUAL_GAUGES_M,
    agreed_spacing,
    branching_tiles,
    lined_tiles,
    seeds_at,
)
from rail_det.track.surface import Surface, surface_of

_BLOCK_TILES, _SMALLEST_BLOCK_TILES = 64, 8  # along a side
# A block with too many points is split in four. That bounds the memory, and gives every worker a part of a small survey.
_BLOCK_POINTS, _FEWEST_BLOCKS = (2_000_000, 8_000_000), 3
_HALO_TILES = 2  # around a block, so that its tracks are measured well right up to its edge
_KEPT_BEYOND_M = 4.0  # of that
_FEWEST_POINTS = 120  # in a tile that can show a rail
_SPARSE_TOPS = (8, 120)  # around a tile's middle
_VOTING_TILES = 14
_OTHER_GAUGE_M = 80  # of track, in one block, from which a usual gauge counts beside the survey's
_ODD_GAUGE_M = 60  # of track, from which a survey's gauge is believed though it is not a usual one
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Block:
    corner: np.ndarray  # its first tile's column and row
    size: int  # in tiles
    store: Store  # with its halo

    def own_parts(self, track: Track) -> list[Track]:
        inside = (
            np.abs(track.xyz[:, :2] - (self.corner + self.size / 2) * TILE_M)
            < self.size * TILE_M / 2 + _KEPT_BEYOND_M
        )
        return [track[first:last] for first, last in runs_of(inside.all(axis=1)) if last - first > 1]


def _blocks(store: Store) -> list[_Block]:
    keys, counts = (column[store.counts >= _FEWEST_POINTS] for column in (store.keys, store.counts))
    numbers, size, blocks = tile_numbers(keys), _BLOCK_TILES, []
    most = np.clip(store.count / _FEWEST_BLOCKS, *_BLOCK_POINTS)
    while len(numbers):
        corners, block = np.unique(numbers // size * size, axis=0, return_inverse=True)
        block = block.ravel()
        small = (np.bincount(block, counts) <= most) | (size == _SMALLEST_BLOCK_TILES)
        for corner in corners[small]:
            column, row = np.mgrid[
                -_HALO_TILES : size + _HALO_TILES, -_HALO_TILES : size + _HALO_TILES
            ].reshape(2, -1)
            wanted = tile_key(column + corner[0], row + corner[1])
            there = wanted[keys[np.searchsorted(keys, wanted).clip(max=len(keys) - 1)] == wanted]
            blocks.append(_Block(corner, size, store.part(there)))
        numbers, counts, size = numbers[~small[block]], counts[~small[block]], size // 2
    return sorted(blocks, key=lambda block: -block.store.count)  # so that no worker is left with a large one


def _followed(
    surface: Surface, tree: cKDTree, lined: list[tuple[np.ndarray, float]], spacing: float
) -> list[np.ndarray]:
    follower, followed = Follower(surface.tops, tree, spacing), list[np.ndarray]()

    def follow_from(tiles: list[tuple[np.ndarray, float]], among: np.ndarray, sight: float = 1.0) -> None:
        for seed in (seed for tile in tiles for seed in seeds_at(surface.tops, tree, among, *tile, sight)):
            if (
                abs(seed.spacing - spacing) < 2 * SAME_GAUGE_M
                and (steps := follower.follow(seed)) is not None
            ):
                followed.append(steps)

    follow_from(lined, follower.free)
    # Those tiles again whose tops are few, and not yet a track's
    left = cKDTree(surface.tops[follower.free, :2], balanced_tree=False, compact_nodes=False)
    counts = left.query_ball_point(
        np.reshape([xy for xy, _ in lined], (-1, 2)), TILE_M / 2, return_length=True
    )
    sparse = [
        tile for tile, count in zip(lined, counts, strict=True) if _SPARSE_TOPS[0] <= count <= _SPARSE_TOPS[1]
    ]
    follow_from(sparse, follower.free, FAR_SIGHT)
    if followed:  # a crossover lies all within the margins of its two tracks
        follow_from(branching_tiles(surface, follower.off_rails, follower.known), follower.off_rails)
    return followed


def _tracks_in(block: _Block, spacing: float | None) -> list[Track]:
    """``spacing`` is that of the rails' heads. Without it the block's seeds decide, and standard gauge comes second."""
    surface = surface_of(block.store.load())
    lined, tree = lined_tiles(surface), cKDTree(surface.tops[:, :2], balanced_tree=False, compact_nodes=False)
    spacings = [spacing]
    if spacing is None:
        seeds = partial(seeds_at, surface.tops, tree, np.ones(len(surface.tops), bool))
        votes = [seeds(*tile) or seeds(*tile, FAR_SIGHT) for tile in lined[:_VOTING_TILES]]
        spacings = [agreed_spacing(votes), float(USUAL_GAUGES_M[0] + HEAD_WIDTH_M)]
    for tried in filter(None, dict.fromkeys(spacings)):
        if followed := _followed(surface, tree, lined, tried):
            return [
                part for track in measure_tracks(surface, followed, tried) for part in block.own_parts(track)
            ]
    return []


def _cached(path: Path, block: _Block, spacing: float | None) -> list[Track]:
    if not path.exists():
        tracks = _tracks_in(block, spacing)
        rows = [
            np.column_stack([np.full(len(one), n), one.xyz, one.gauge, one.cant, one.points])
            for n, one in enumerate(tracks)
        ]
        with replacing(path) as draft:
            np.save(draft, np.vstack([np.zeros((0, 7)), *rows]))
    table = np.load(path)
    return [
        Track(own[:, 1:4], *own[:, 4:].T) for own in (table[table[:, 0] == n] for n in np.unique(table[:, 0]))
    ]


def _gauges(parts: list[Track]) -> np.ndarray:
    """Of each measured metre."""
    return np.concatenate([np.zeros(0), *(part.gauge[part.measured] for part in parts)])


def _is_usual(gauge: float) -> bool:
    return bool(np.abs(USUAL_GAUGES_M - gauge).min() < SAME_GAUGE_M)


def find_tracks(store: Store, work: Work, workers: Workers) -> list[Track]:
    """The tracks, longest first. Each block finds its own gauge, and one that disagrees with the rest tries theirs."""
    blocks, folder = _blocks(store), work.folder("tracks", store.folder.name)
    found = workers.run(
        "Finding rails", _cached, [(folder / f"{n}.npy", block, None) for n, block in enumerate(blocks)]
    )
    metres = _gauges([part for parts in found for part in parts])
    if not len(metres):
        return []
    sample = np.sort(metres)
    gauge = float(
        sample[
            (
                np.searchsorted(sample, sample + SAME_GAUGE_M / 2)
                - np.searchsorted(sample, sample - SAME_GAUGE_M / 2)
            ).argmax()
        ]
    )
    if not _is_usual(gauge) and (np.abs(metres - gauge) < SAME_GAUGE_M).sum() < _ODD_GAUGE_M:
        return []
    own = [float(np.median(gauges)) if len(gauges := _gauges(parts)) else np.nan for parts in found]
    # A block without a track has tried standard gauge already.
    tried = np.nan_to_num(own, nan=USUAL_GAUGES_M[0])
    odd = np.flatnonzero(np.abs(tried - gauge) >= SAME_GAUGE_M).tolist()
    again = workers.run(
        "Finding rails", _cached, [(folder / f"{n}-again.npy", blocks[n], gauge + HEAD_WIDTH_M) for n in odd]
    )
    for n, parts in zip(odd, again, strict=True):
        separate_line = _is_usual(own[n]) and len(_gauges(found[n])) > max(
            _OTHER_GAUGE_M, 2 * len(_gauges(parts))
        )
        found[n] = parts + found[n] * separate_line
    tracks = link([part for parts in found for part in parts])
    _log.info(
        "%d tracks of %.0f mm gauge, %.2f km in all", len(tracks), 1000 * gauge, sum(map(len, tracks)) / 1000
    )
    return tracks
