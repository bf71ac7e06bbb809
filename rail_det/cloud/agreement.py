"""Bring the runs of a survey into agreement. Nothing says which is right, so each moves to where most of them lie."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from rail_det.cloud.matching import View, offset_between
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import (
    SAME_RUN_PASSES,
    TILE_M,
    Tiles,
    passes_of,
    runs_of_passes,
    tile_key,
    tile_numbers,
    within_tile,
)
from rail_det.geometry.grids import one_per_cell, ranges
from rail_det.geometry.suppression import suppressed_by
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work

_SITES_APART_M, _SITE_TILES = 90.0, 3  # runs are compared this often along the line, and so many tiles around
_DENSE_SHARE = 0.25  # of the fuller tiles' points, from which a tile is on the line
_LEAST_RUN_SHARE = 0.15  # of the fullest run's points at a site; one with fewer only saw it from afar
_AGREED_M = (
    0.012  # runs that all lie this near their consensus are left as they are; more would blur a rail's head
)
_WITHIN_POSE_M = (
    0.03,
    0.06,
)  # a move up to the first is usual pose error, and from the second it counts in full
_MOVE_MARGIN = 1.15  # as the move is only an estimate, and a smoothed one
# A run's shift is a mean over the sites near it, in place and in time. It fades where there are none.
_SMOOTHING_M, _SMOOTHING_PASSES, _NEAREST_SITES, _FADING_WEIGHT = 60.0, 12.0, 8, 0.002
_MOVED_POINTS = 250_000  # in one task


@dataclass(frozen=True)
class Agreement:
    """A row for each run at each site where two or more were compared. Lengths are metres."""

    xy: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    passes: np.ndarray = field(default_factory=lambda: np.zeros(0))  # the middle one
    shift: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))  # to the consensus
    known: np.ndarray = field(default_factory=lambda: np.zeros((0, 3, 3)))  # how well, in each direction
    breaks: np.ndarray = field(
        default_factory=lambda: np.zeros(0)
    )  # the passes at which a new recording begins

    def shifts(self, xy: np.ndarray, passes: np.ndarray) -> np.ndarray:
        """For points at these places from these passes, shaped (n, 3)."""
        shifts, (own, theirs) = (
            np.zeros((len(xy), 3)),
            (np.searchsorted(self.breaks, one, "right") for one in (passes, self.passes)),
        )
        for recording in np.intersect1d(own, theirs):
            asked, rows = own == recording, np.flatnonzero(theirs == recording)
            apart, near = cKDTree(self.xy[rows]).query(
                xy[asked], [*range(1, min(_NEAREST_SITES, len(rows)) + 1)]
            )
            later = (passes[asked, None] - self.passes[rows[near]]) / _SMOOTHING_PASSES
            known = (
                self.known[rows[near]]
                * np.exp(-((apart / _SMOOTHING_M) ** 2 + later**2) / 2)[..., None, None]
            )
            total = known.sum(axis=1) + _FADING_WEIGHT * np.eye(3)
            shifts[asked] = np.linalg.solve(total, (known @ self.shift[rows[near], :, None]).sum(axis=1))[
                ..., 0
            ]
        return shifts

    @property
    def is_needed(self) -> bool:
        return bool((np.linalg.norm(self.shifts(self.xy, self.passes), axis=1) > _AGREED_M).any())

    def spread(self, xy: np.ndarray) -> np.ndarray:
        """How far the runs were moved near each place at the most, as rows of plan and height. Any may be right."""
        if not self.is_needed or not len(xy):
            return np.zeros((len(xy), 2))
        near = cKDTree(self.xy).query(xy, [*range(1, min(_NEAREST_SITES, len(self.xy)) + 1)])[1]
        shifts = self.shifts(xy.repeat(near.shape[1], axis=0), self.passes[near.ravel()])
        most = (
            np.column_stack([np.hypot(*shifts.T[:2]), np.abs(shifts[:, 2])])
            .reshape(*near.shape, 2)
            .max(axis=1)
        )
        return most * np.interp(most, _WITHIN_POSE_M, [0, _MOVE_MARGIN])

    def to_json(self) -> dict[str, float | bool] | None:
        """The furthest that two runs lie apart. A survey of one run has no figures."""
        if not len(self.xy):
            return None
        sites = np.split(
            self.shifts(self.xy, self.passes), np.flatnonzero(np.diff(self.xy, axis=0).any(axis=1)) + 1
        )
        apart = np.vstack([(own[:, None] - own).reshape(-1, 3) for own in sites])
        plan, height = np.hypot(apart[:, 0], apart[:, 1]).max(), apart[:, 2].max()
        return {"plan": round(float(plan), 3), "height": round(float(height), 3), "removed": self.is_needed}


def _compare(store: Store, xy: np.ndarray) -> list[np.ndarray]:
    """For each run at a site: its place (2), its middle pass, its shift (3) and how well that is known (9)."""
    tiles = replace(store.load(), columns={})
    passes = passes_of(tiles.records)
    runs, views = runs_of_passes(passes), []
    counts = np.bincount(runs)
    for run in np.argsort(-counts, kind="stable")[: (counts > _LEAST_RUN_SHARE * counts.max()).sum()]:
        if not (view := View.of(tiles.where(runs == run), np.append(xy, 0))).is_empty:
            views.append((passes[runs == run].mean(), view))
    found = [(middle, *match) for middle, view in views[1:] if (match := offset_between(view, views[0][1]))]
    if not found:
        return []
    middles, offsets = (
        [views[0][0], *(one[0] for one in found)],
        np.array([np.zeros(3), *(one[1] for one in found)]),
    )
    known = min((one[2] for one in found), key=np.linalg.det).ravel()
    shifts = np.median(offsets, axis=0) - offsets
    return [
        np.concatenate([xy, [middle], shift, known]) for middle, shift in zip(middles, shifts, strict=True)
    ]


def compare_runs(store: Store, workers: Workers) -> Agreement:
    dense = np.flatnonzero(store.counts >= _DENSE_SHARE * np.percentile(store.counts, 90))
    keys, passes = store.part(store.keys[dense]).sampled_passes()
    seen = np.unique(passes)
    tasks, around = (
        [],
        np.mgrid[-_SITE_TILES : _SITE_TILES + 1, -_SITE_TILES : _SITE_TILES + 1].reshape(2, -1),
    )
    numbers = tile_numbers(store.keys[dense[np.argsort(-store.counts[dense], kind="stable")]])
    numbers = numbers[np.sort(one_per_cell(numbers * TILE_M, _SITES_APART_M / 3))]
    for column, row in numbers[suppressed_by(numbers * TILE_M, 0, _SITES_APART_M) < 0]:
        own = tile_key(column + around[0], row + around[1])
        first, last = np.searchsorted(keys, [own, own + 1])
        if runs_of_passes(passes[ranges(first, last - first)]).any():
            tasks.append((store.part(own), (np.array([column, row]) + 0.5) * TILE_M))
    rows = np.reshape(
        [row for own in workers.run("Comparing runs", _compare, tasks) for row in own], (-1, 15)
    )
    breaks = (seen[1:] + seen[:-1])[np.diff(seen) > SAME_RUN_PASSES] / 2
    return Agreement(rows[:, :2], rows[:, 2], rows[:, 3:6], rows[:, 6:].reshape(-1, 3, 3), breaks)


def _move(store: Store, agreement: Agreement, folder: Path, number: int) -> np.ndarray:
    tiles = store.load()
    passes, middles = passes_of(tiles.records), (tile_numbers(tiles.keys) + 0.5) * TILE_M
    present = np.bincount(passes) > 0
    seen = np.flatnonzero(present)
    group = np.repeat(np.arange(len(middles)) * len(seen), tiles.counts) + (np.cumsum(present) - 1).take(
        passes
    )
    used, moves = np.flatnonzero(np.bincount(group)), np.zeros((3, len(middles) * len(seen)), np.int64)
    moves[:, used] = np.rint(1000 * agreement.shifts(middles[used // len(seen)], seen[used % len(seen)])).T
    moves[:2] += (tile_numbers(tiles.keys) * round(1000 * TILE_M)).repeat(len(seen), axis=0).T
    x, y, z = (own + move.take(group) for own, move in zip(within_tile(tiles.records), moves, strict=True))
    return replace(store, folder=folder).write(Tiles.pack(x, y, z, passes, tiles.columns), number)


def in_agreement(store: Store, agreement: Agreement, work: Work, workers: Workers) -> Store:
    """The store with its runs moved together, if they need it."""
    if not agreement.is_needed:
        return store
    folder = work.folder("agreed", store.folder.name)
    tasks = [(part, agreement, folder, n) for n, part in enumerate(store.batches(_MOVED_POINTS))]
    return replace(store, folder=folder).with_rows(workers.run("Moving runs together", _move, tasks))
