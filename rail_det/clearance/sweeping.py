"""Sweep the profile along one stretch of track: the task that every kind of worker runs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from rail_det.clearance import equipment, strays
from rail_det.clearance.sections import section, view_of
from rail_det.clearance.solidity import is_a_thing, roots_of
from rail_det.clearance.trains import is_a_train
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import CELL_M
from rail_det.geometry.grids import cell_keys, joined_within, one_per_cell
from rail_det.geometry.profile import Profile
from rail_det.overhead import strands
from rail_det.overhead.contact import find_wires
from rail_det.overhead.fitting import Wire
from rail_det.track.stretches import Stretch, Sweep

_LOWEST_M, _FLOOR_SIGMAS = 0.05, 4.0  # what lies lower over the rails' tops is the track, or its scatter
_BEHIND_M = 0.15  # outside the profile, from where points help to judge those inside
_VOXEL_M = 0.02
_GROUP_CELL_M, APART_M = 0.25, 0.75  # points that are further apart belong to two things
_AROUND_M = 1.5  # along the track, beyond a thing's ends
# A scan that scatters by more than the second needs twice the excess more.
_LEAST_DEPTH_M, _SHARP_M = 0.01, 0.015
# A depth is this quantile of the points near the deepest that are nearly as deep, so that noise adds little to it.
_DEPTH_REACH_M, _DEPTH_LAYER_M, _DEPTH_SIGMAS, _DEPTH_SHARE, _DEPTH_ROUNDS = 0.3, 0.05, 3.0, 0.8, 3
_FEWEST_IN_LAYER = 8  # with fewer, the sweeps fall as far short of a tip as noise goes beyond it
# Where a scan must show the track to have seen it.
_BED_DEPTH_M, _BED_SIDES_M, _BED_WINDOW_M = 0.6, (0.3, 1.4), 3


@dataclass(frozen=True)
class Thing:
    """In metres in its whole track's canted frame."""

    deepest: np.ndarray  # along, left and up
    depth: float
    start: float
    end: float
    points: int
    is_train: bool
    picture: str


@dataclass(frozen=True)
class Swept:
    things: list[Thing]
    density: np.ndarray  # for each own row: points a square metre, on the side of the track that has fewer


def reach_of(stretch: Stretch, profile: Profile) -> float:
    half, _, top = view_of(profile)
    return stretch.reach(max(half, strands.HALF_WIDTH_M), max(top, strands.HIGHEST_M))


def _density(sweep: Sweep, stretch: Stretch) -> np.ndarray:
    counts, rows, sides = sweep.counts_on_the_bed(_BED_DEPTH_M), np.rint(sweep.along).astype(int), []
    for side in (1, -1):
        own = (side * sweep.aside > _BED_SIDES_M[0]) & (side * sweep.aside < _BED_SIDES_M[1])
        own &= (rows >= 0) & (rows < len(stretch.frame))
        points, cells = (
            ndimage.uniform_filter1d(
                np.bincount(rows[own], values, len(stretch.frame)).astype(float), _BED_WINDOW_M
            )
            for values in (counts[own], None)
        )
        sides.append(points / np.maximum(cells, 1) / CELL_M**2)
    return np.min(sides, axis=0)[stretch.own]


def _wires(sweep: Sweep, profile: Profile) -> list[Wire]:
    if profile.top < strands.LOWEST_M:
        return []
    return find_wires(sweep.points(strands.HALF_WIDTH_M, strands.LOWEST_M, strands.HIGHEST_M), sweep.frame)


def _depth_at(deepest: int, points: np.ndarray, depth: np.ndarray, scatter: float) -> float:
    first, last = np.searchsorted(points[:, 0], points[deepest, 0] + np.array([-1, 1]) * _DEPTH_REACH_M)
    near = np.linalg.norm(points[first:last] - points[deepest], axis=1) < _DEPTH_REACH_M
    depths, found = depth[first:last][near], depth[deepest]
    for _ in range(_DEPTH_ROUNDS):
        layer = (depths <= depth[deepest]) & (depths > found - max(_DEPTH_LAYER_M, _DEPTH_SIGMAS * scatter))
        if layer.sum() < _FEWEST_IN_LAYER:
            break
        found = np.quantile(depths[layer], _DEPTH_SHARE, method="higher")
    return float(found)


def _groups(points: np.ndarray, index: np.ndarray) -> list[np.ndarray]:
    _, first, cell = np.unique(
        cell_keys(points[index], _GROUP_CELL_M), return_index=True, return_inverse=True
    )
    group = joined_within(points[index[first]], APART_M)[cell]
    order = np.argsort(group, kind="stable")
    return np.split(index[order], np.flatnonzero(np.diff(group[order])) + 1) if len(index) else []


def _things(sweep: Sweep, stretch: Stretch, profile: Profile, masts: np.ndarray) -> list[Thing]:
    half, _, top = view_of(profile)
    everything = sweep.points(half, -equipment.HEAD_DEPTH_M, top)
    scatter = equipment.scatter_of(everything, stretch.spacing)
    floor = max(_LOWEST_M, _FLOOR_SIGMAS * scatter)
    everything = everything[equipment.above_the_track(everything, stretch.spacing, floor)]
    everything = everything[np.argsort(everything[:, 0], kind="stable")]
    wires = (
        _wires(sweep, profile)
        if profile.reaches(everything[everything[:, 2] > strands.LOWEST_M, 1:]).any()
        else []
    )
    loose = everything[~equipment.on_wires(everything, wires, scatter)]
    points = loose[profile.reaches(loose[:, 1:], _BEHIND_M)]
    points = points[np.sort(one_per_cell(points, _VOXEL_M))]
    depth, things = profile.depth(points[:, 1:]), []
    least = _LEAST_DEPTH_M + 2 * max(scatter - _SHARP_M, 0)

    def around(cloud: np.ndarray, own: np.ndarray) -> np.ndarray:
        return cloud[slice(*np.searchsorted(cloud[:, 0], own[[0, -1], 0] + [-_AROUND_M, _AROUND_M]))]

    for group in _groups(points, strays.supported(points, depth, everything, profile)):
        own, reported = points[group], group[stretch.owns(points[group, 0])]
        if not len(reported) or equipment.holds_the_wire(own, wires, masts):
            continue
        deepest = int(reported[depth[reported].argmax()])
        found = _depth_at(deepest, points, depth, scatter)
        if found < least or not is_a_thing(own, near := around(loose, own), profile, floor):
            continue
        train = np.ptp(own[:, 0]) > _AROUND_M and is_a_train(own, len(roots_of(own, near, profile)) > 0)
        picture = section(
            around(everything, points[[deepest]]), points[reported], points[deepest, 0], profile
        )
        start, end = points[reported[[0, -1]], 0]
        things.append(Thing(points[deepest], found, start, end, len(reported), bool(train), picture))
    return things


def sweep_stretch(stretch: Stretch, store: Store, profile: Profile, masts: np.ndarray) -> Swept:
    """``masts`` are the rows of the whole track at which one stands."""
    sweep, first = Sweep(stretch, store), stretch.first
    things = [
        replace(one, deepest=one.deepest + [first, 0, 0], start=one.start + first, end=one.end + first)
        for one in _things(sweep, stretch, profile, masts - first)
    ]
    return Swept(things, _density(sweep, stretch))
