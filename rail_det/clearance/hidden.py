"""Where a track may go on unseen, as under a long train: beside another, as far from it as when last seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from rail_det.geometry.canted import CantedFrame
from rail_det.track.stretches import Stretch

_BESIDE_M = (3.0, 20.0)  # from the other track; a nearer end is a turnout's
_LONGEST_M, _SHORTEST_M = 900, 5
_MEETS_M, _AT_AN_END_M = 2.0, 15


@dataclass(frozen=True)
class Hidden:
    stretch: Stretch
    forwards: bool  # whether it goes on from its track's last row, or else leads up to its first
    resumes: bool  # whether a track is seen again at its far end


def _beside(track: Stretch, end: int, guide: Stretch, row: int) -> Stretch | None:
    """``end`` is 0 or -1, and ``row`` is the guide's nearest to it."""
    (along,), (aside,) = guide.frame.in_plan(track.frame.xyz[[end], :2], np.array([row]))
    rows = slice(row + 1, row + _LONGEST_M) if end else slice(max(row - _LONGEST_M, 0), row)
    base = guide.frame[rows]
    alongside = guide.frame.ahead[row] @ track.frame.ahead[end] > 0.99 and abs(along - row) < 1
    if len(base) < _SHORTEST_M or not alongside or not _BESIDE_M[0] < abs(aside) < _BESIDE_M[1]:
        return None
    shift = np.column_stack([base.ahead[:, ::-1] * [-aside, aside], np.zeros(len(base))])
    xyz = base.xyz + shift + [0, 0, track.frame.xyz[end, 2] - guide.frame.xyz[row, 2]]
    frame, unseen = CantedFrame(xyz, base.roll), np.zeros(len(xyz), bool)
    return Stretch(
        track.track, frame, guide.line[rows], guide.chainage[rows], track.spacing, unseen, slice(0, len(xyz))
    )


def hidden_parts(tracks: Sequence[Stretch]) -> Iterator[Hidden]:
    owner = np.repeat(np.arange(len(tracks)), [len(one.frame) for one in tracks])
    rows = np.concatenate([np.arange(len(one.frame)) for one in tracks])
    tree = cKDTree(np.vstack([one.frame.xyz[:, :2] for one in tracks]), balanced_tree=False)
    for number, track in enumerate(tracks):
        for end in (0, -1):
            apart, near = tree.query(track.frame.xyz[end, :2], 300, distance_upper_bound=_BESIDE_M[1])
            near = near[np.isfinite(apart)]
            guides = near[np.sort(np.unique(owner[near], return_index=True)[1])]
            if len(guides) < 2 or np.hypot(*(tree.data[guides[1]] - track.frame.xyz[end, :2])) < _BESIDE_M[0]:
                continue
            tried = (
                _beside(track, end, tracks[owner[one]], rows[one]) for one in guides if owner[one] != number
            )
            if (part := max(filter(None, tried), key=lambda one: len(one.frame), default=None)) is None:
                continue
            apart, near = (one[:: 1 if end else -1] for one in tree.query(part.frame.xyz[:, :2]))
            meets = np.flatnonzero((apart < _MEETS_M) & (owner[near] != number))
            length, met = (meets[0], near[meets[0]]) if len(meets) else (len(apart), None)
            resumes = (
                met is not None and min(rows[met], len(tracks[owner[met]].frame) - rows[met]) < _AT_AN_END_M
            )
            length = min(length + int(_MEETS_M) * resumes, len(apart))
            if length >= _SHORTEST_M and (end or not resumes):  # a gap between two is counted once
                first = 0 if end else len(apart) - length
                yield Hidden(replace(part.cut(first, first + length, 0), first=0), bool(end), resumes)
