"""Find the thin things that run along over a track: contact wires, messengers and wires that run out.

Places are rows of along, left and up, in metres in the track's canted frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from rail_det.geometry.grids import cell_keys, joined_within, one_per_cell

HALF_WIDTH_M, LOWEST_M, HIGHEST_M = 1.5, 3.7, 9.0  # of the space that is searched
_VOXEL_M = np.array([1.0, 0.03, 0.04])
_JOINED_VOXELS = np.array([0.1, 2, 2])  # within one metre; an overlap's wires and a low messenger stay apart
_THICKEST_M = 0.3  # a dropper, an arm or a roof is wider or taller
_FAINT_SHARE = 0.08  # of the points that the wires near it have in a metre; dust has fewer
_MOST_EXTRA_BEADS = 3  # in one metre, over one and a half times the usual; more are a sparsely hit arm
_GAPS_M = (2.5, 6.0, 16.0)  # that each round of linking may cross
_SLOPE_BEADS = 6  # at a strand's end, which give its direction
_ASTRAY_M = np.array([0.08, 0.08])  # left and up, by which a bead may miss a strand's course at no distance
_ASTRAY_SLOPE = np.array([0.012, 0.008])  # and for each metre, where its course is known
_FREE_SLOPE, _COURSE_M = np.array([0.06, 0.05]), 4.0  # more where it is not, which halves with so much of it
# Costs of a gap and of a bead of one point, against 1 for the greatest miss.
_MISS_A_METRE, _FAINT_COST = 0.15, 0.6
# The least, and the most for each bead; droppers are further apart.
_LENGTHS_M, _FEWEST_BEADS = (10.0, 4.0), 7
# A box about a bead, and how far it is lowered.
_AROUND_M, _AROUND_BELOW_M = np.array([2.5, 0.45, 0.23]), 0.12
_LAYER_M = np.array([4.0, 0.9, 0.04])  # and a flat one, which a sparsely scanned roof fills
_CROWD_CELL_M = np.array([1.0, 0.12, 0.12])
_MOST_CROWD, _SAMPLED_BEADS = 2.5, 24  # others in such a box, for each own bead; a line on a surface has more
_FULL_POINTS = 3
_STRAY_STEP_M = 4.0  # strays are counted by the median of such steps, as arms and droppers leave some too
_MOST_WIRES = 7  # in thick rain all beads get linked, and those beyond so many a metre are strays too
# Strays a cubic metre, and a chain's points a metre.
_BY_CHANCE = (0, 0.05, 0.5, 3, 20), (0, 0.45, 1.0, 1.7, 6)


@dataclass(frozen=True)
class Strand:
    """A bead is the mean of one metre's points."""

    beads: np.ndarray  # (n, 3), in order along the track
    points: np.ndarray  # how many each has


def _beads(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their places, their numbers of points, and a sample of the places of all that makes none."""
    voxels = np.rint(points / _VOXEL_M)
    _, first, voxel = np.unique(cell_keys(voxels, 1), return_index=True, return_inverse=True)
    group = joined_within(voxels[first] / _JOINED_VOXELS, 1.001, np.inf)
    low, high = np.full((2, 2, group.max() + 1), [[[np.inf]], [[-np.inf]]])
    for least, most, values in zip(low, high, points[first, 1:].T, strict=True):
        np.minimum.at(least, group, values)
        np.maximum.at(most, group, values)
    thin, counts = ((high - low) < _THICKEST_M).all(axis=0), np.bincount(group[voxel])
    beads = np.column_stack([np.bincount(group[voxel], values) / counts for values in points.T])
    rows, fullest = np.rint(beads[:, 0]).astype(int), np.zeros(int(points[:, 0].max()) + 2)
    np.maximum.at(fullest, rows[thin], counts[thin])
    kept = thin & (counts >= _FAINT_SHARE * ndimage.median_filter(fullest, 9)[rows])
    each_row = np.bincount(rows[kept], minlength=len(fullest))
    kept &= (each_row <= 1.5 * ndimage.median_filter(each_row, 9) + _MOST_EXTRA_BEADS)[rows]
    thick = points[first[~kept[group]]]
    return beads[kept], counts[kept], thick[one_per_cell(thick / _CROWD_CELL_M, 1)]


def _run_up(beads: np.ndarray, links: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From each end to the bead some steps into its strand."""
    inner = ends
    for _ in range(_SLOPE_BEADS):
        inner = np.where(links[inner] >= 0, links[inner], inner)
    return beads[inner] - beads[ends]


def _link(beads: np.ndarray, points: np.ndarray, after: np.ndarray, before: np.ndarray, gap: float) -> None:
    """Join ends to starts, best first. A longer strand's course is known better, so it allows a smaller miss."""
    tails, heads = np.flatnonzero(after < 0), np.flatnonzero(before < 0)
    box = np.array([gap / 2, *(_ASTRAY_M + (_ASTRAY_SLOPE + _FREE_SLOPE) * min(gap, _GAPS_M[1] + 1))])
    ahead = cKDTree((beads[tails] + [gap / 2 + 0.01, 0, 0]) / box)
    pairs = ahead.sparse_distance_matrix(cKDTree(beads[heads] / box), 1, np.inf, "ndarray")
    course = _run_up(beads, after, heads)[pairs["j"]] - _run_up(beads, before, tails)[pairs["i"]]
    tails, heads = tails[pairs["i"]], heads[pairs["j"]]
    step, known = beads[heads] - beads[tails], course[:, :1]
    allowed = _ASTRAY_M + step[:, :1] * (_ASTRAY_SLOPE + _FREE_SLOPE / (1 + known / _COURSE_M))
    miss = (((step[:, 1:] - step[:, :1] * course[:, 1:] / (known + 1)) / allowed) ** 2).sum(axis=1)
    faint = _FAINT_COST / np.minimum(points[tails], points[heads])
    possible = np.flatnonzero((miss < 1) & (np.rint(beads[heads, 0]) > np.rint(beads[tails, 0])))
    possible = possible[np.argsort((miss + _MISS_A_METRE * step[:, 0] + faint)[possible], kind="stable")]
    following, preceding = after.tolist(), before.tolist()
    for tail, head in zip(tails[possible].tolist(), heads[possible].tolist(), strict=True):
        if following[tail] < 0 and preceding[head] < 0:
            following[tail], preceding[head] = head, tail
    after[:], before[:] = following, preceding


def _without_hooks(strand: Strand) -> Strand:
    """Where a wire has many points, a strand that goes on over lone ones has left it for dust."""
    if np.median(strand.points) < _FULL_POINTS:
        return strand
    full = np.flatnonzero(strand.points > 1)
    paired = np.flatnonzero(np.diff(strand.beads[full, 0]) < _GAPS_M[0])
    own = slice(full[paired[0]], full[paired[-1] + 1] + 1) if len(paired) >= _FEWEST_BEADS else slice(None)
    return Strand(strand.beads[own], strand.points[own])


def _crowd(strand: Strand, others: cKDTree, box: np.ndarray, below: float = 0.0) -> float:
    """How many of the others usually lie in a box about a bead, for each of the strand's own."""
    sample = strand.beads[:: 1 + len(strand.beads) // _SAMPLED_BEADS]
    around = others.query_ball_point((sample - [0, 0, below]) / box, 1, np.inf, return_length=True)
    first, last = np.searchsorted(strand.beads[:, 0], [sample[:, 0] - box[0], sample[:, 0] + box[0]])
    return float(np.median(around / (last - first)))


def _beats_chance(strand: Strand, unlinked: np.ndarray, every: np.ndarray) -> bool:
    """Whether it has more points than a chain through rain would. The others are beads' sorted places along the track."""
    start, end = strand.beads[[0, -1], 0]
    steps = np.arange(start, end + _STRAY_STEP_M, _STRAY_STEP_M)
    few, many = (np.median(np.diff(np.searchsorted(own, steps))) / _STRAY_STEP_M for own in (unlinked, every))
    density = max(few, many - _MOST_WIRES) / (2 * HALF_WIDTH_M * (HIGHEST_M - LOWEST_M))
    return strand.points.sum() / (end - start) > np.interp(density, *_BY_CHANCE)


def find_strands(points: np.ndarray) -> list[Strand]:
    if len(points) < _FEWEST_BEADS:
        return []
    beads, counts, rest = _beads(points)
    after, before = np.full((2, len(beads)), -1)
    for gap in _GAPS_M:
        _link(beads, counts, after, before, gap)
    start = np.where(before < 0, np.arange(len(beads)), before)
    while (start[start] != start).any():
        start = start[start]
    order = np.lexsort((beads[:, 0], start))
    long = order[np.bincount(start, minlength=1)[start[order]] >= _FEWEST_BEADS]
    chains = [
        _without_hooks(Strand(beads[own], counts[own]))
        for own in np.split(long, np.flatnonzero(np.diff(start[long])) + 1)
        if len(own)
    ]
    strays, thin, thick = (
        np.sort(np.delete(beads[:, 0], long)),
        cKDTree(beads / _LAYER_M),
        cKDTree(rest / _AROUND_M),
    )
    every = np.sort(beads[:, 0])
    return [
        one
        for one in chains
        if _LENGTHS_M[0] <= np.ptp(one.beads[:, 0]) <= _LENGTHS_M[1] * len(one.beads)
        and _beats_chance(one, strays, every)
        and _crowd(one, thin, _LAYER_M) - 1 <= _MOST_CROWD
        and _crowd(one, thick, _AROUND_M, _AROUND_BELOW_M) <= _MOST_CROWD
    ]
