"""Carry a track across a long gap, as behind a train or a platform, beside another that was seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from rail_det.geometry.frames import unit
from rail_det.geometry.track import Track

BESIDE_M, _LONGEST_GAP_M, _SHORTEST_GAP_M = (3.0, 15.0), 400, 10
# Over this length at each end, the two tracks' distance changes by no more than this slope.
_END_M, _PARALLEL = 12, 0.006
_SAME_PLACE_M = 0.15  # by which the two ends may differ, in offset and in height
_SEEN_SHARE = 0.7  # of the other track along the gap


@dataclass(frozen=True)
class _End:
    """A track's end, as it lies to the guide beside it."""

    row: int  # the guide's nearest
    onwards: bool  # whether the gap lies towards the guide's later rows
    relative: np.ndarray  # metres: to the left, up, more cant, and its own gauge


def _ends_beside(guide: Track, tracks: list[Track]) -> Iterator[_End]:
    tree, ahead = cKDTree(guide.xyz[:, :2], balanced_tree=False), unit(np.gradient(guide.xyz[:, :2], axis=0))
    for track in tracks:
        for own in (track[-_END_M:], track[:_END_M].reversed()) if track is not guide else ():
            apart, rows = tree.query(own.xyz[[0, -1], :2], distance_upper_bound=BESIDE_M[1])
            if not np.isfinite(apart).all() or apart.min() < BESIDE_M[0] or np.ptp(rows) < _END_M / 2:
                continue
            x, y, z = (own.xyz[[0, -1]] - guide.xyz[rows]).T
            left, onwards = y * ahead[rows, 0] - x * ahead[rows, 1], bool(rows[1] > rows[0])
            cant = own.cant[-1] * (1 if onwards else -1) - guide.cant[rows[1]]
            if np.ptp(left) < _PARALLEL * _END_M:
                yield _End(int(rows[1]), onwards, np.array([left[1], z[1], cant, own.gauge[-1]]))


def _between(guide: Track, first: _End, second: _End) -> Track:
    base = guide[first.row + 2 : second.row - 1]
    left, up, cant, gauge = np.linspace(first.relative, second.relative, len(base)).T
    aside = unit(np.gradient(base.xyz[:, :2], axis=0))[:, ::-1] * [-1, 1] * left[:, None]
    return Track(base.xyz + np.column_stack([aside, up]), gauge, base.cant + cant, np.zeros(len(base)))


def shadows(tracks: list[Track], neighbours: list[np.ndarray]) -> list[Track]:
    """An unmeasured part for each gap that has the same parallel track beside both its ends.

    ``neighbours`` has, for each track, the indices of those that may come within ``BESIDE_M`` of it.
    """
    parts = list[Track]()
    for guide, indices in zip(tracks, neighbours, strict=True):
        near = [tracks[n] for n in indices]
        ends = sorted(_ends_beside(guide, near), key=lambda end: end.row)
        for n, first in enumerate(ends):
            same = (
                end
                for end in ends[n + 1 :]
                if np.abs(end.relative - first.relative)[:2].max() < _SAME_PLACE_M
            )
            second = next(same, None)
            if not first.onwards or second is None or second.onwards:
                continue
            if (
                _SHORTEST_GAP_M < second.row - first.row < _LONGEST_GAP_M
                and guide.measured[first.row : second.row].mean() > _SEEN_SHARE
            ):
                part = _between(guide, first, second)
                if not any(
                    np.hypot(*(one.xyz - part.xyz[len(part) // 2]).T[:2]).min() < BESIDE_M[0]
                    for one in [*near, *parts]
                ):
                    parts.append(part)
    return parts
