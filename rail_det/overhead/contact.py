"""Tell the contact wire from the others over a track."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from rail_det.geometry.canted import CantedFrame
from rail_det.geometry.polyline import runs_of
from rail_det.overhead.fitting import Wire, fit_wire
from rail_det.overhead.strands import find_strands

_ROUGHEST_M = 0.03  # a chain through dust, leaves or a roof is not so straight
_TWINS_ASTRAY_M = 0.06  # but a well-scanned strand may go to and fro between twin wires
_SYSTEM_HEIGHTS_M = (0.08, 2.6)  # of a messenger above its contact wire
_PLUMB_WITHIN_M, _PLUMB_SLOPE = 0.35, 0.25  # how far aside it may hang, as cant tilts the frame
_JUDGED_M, _SHORTEST_PART_M = 41, 9  # a wire with another under most of this length is a messenger there
_CARRIED_SHARE = 0.25  # of a contact wire's length, over which its messenger shows
_SHORTEST_CARRIED_M, _SHORTEST_ALONE_M = 15, 40  # of a wire under a messenger, and of one without
# A strand with under this share of the points of a wire above it, and with under so many a metre, is dust.
_FAINT_SHARE, _FAINT_DENSITY = 0.3, 3.0
_COPY_ROWS, _COPY_HEIGHTS_M, _COPY_WITHIN_M = (
    20,
    (0.04, 0.2),
    0.1,
)  # images stay so far apart, and so parallel
_CONTACT_HEIGHTS_M = (3.9, 7.7)
_HIGHEST_ALONE_M = 6.3  # a wire without a messenger that hangs higher is one itself, or a feeder
# For each metre squared: the sag from which a wire is a messenger, if it hangs alone and if another hangs over it.
_MESSENGER_BENDS, _SAG_BASE_M = (6e-4, 1.1e-3), 4
_SHORTEST_TROLLEY_M, _HIGHEST_TROLLEY_M = 90, 6.0  # of a sagging wire that hangs alone, as a tramway's does
_SAME_LEVEL_M, _LEVEL_REACH_M = 0.3, 150  # a wire alone must be at the height of any sure one so near
_CENTRAL_M = 0.6  # somewhere a contact wire comes this near the track's axis
_PANTOGRAPH_M, _STRIP_M, _HORN_SLOPE = 1.0, 0.5, 0.15  # half its width and its flat part; the ends fall away
_CLEARLY_LOWER_M = 0.006  # for the pantograph to leave one wire for another


def find_wires(points: np.ndarray, frame: CantedFrame) -> list[Wire]:
    """Of every kind. ``points`` are those over the track, shaped (n, 3) in its frame."""
    wires = (fit_wire(strand, frame) for strand in find_strands(points))
    return [
        wire
        for wire in wires
        if wire.uneven < _ROUGHEST_M
        and wire.astray < (_ROUGHEST_M if wire.density < _FAINT_DENSITY else _TWINS_ASTRAY_M)
    ]


def _apart(upper: Wire, lower: Wire) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that two wires share, and how far the first lies to either side of the second and above it."""
    rows = np.arange(max(upper.first, lower.first), min(upper.rows.stop, lower.rows.stop))
    first, second = rows - upper.first, rows - lower.first
    return rows, np.abs(upper.left[first] - lower.left[second]), upper.up[first] - lower.up[second]


def hangs_over(upper: Wire, lower: Wire) -> np.ndarray:
    """The rows at which one wire could be the other's messenger."""
    rows, aside, above = _apart(upper, lower)
    plumb = aside < _PLUMB_WITHIN_M + _PLUMB_SLOPE * above
    return rows[plumb & (above > _SYSTEM_HEIGHTS_M[0]) & (above < _SYSTEM_HEIGHTS_M[1])]


def _are_one(wire: Wire, other: Wire) -> bool:
    """Whether they are two images of one wire, one above the other, as from runs that disagree."""
    rows, aside, above = _apart(wire, other)
    if len(rows) < _COPY_ROWS:
        return False
    low, middle, high = np.quantile(np.abs(above), [0.1, 0.5, 0.9])
    return (
        _COPY_HEIGHTS_M[0] < middle < _COPY_HEIGHTS_M[1]
        and max(high - low, np.median(aside)) < _COPY_WITHIN_M
    )


def _is_faint(wire: Wire, other: Wire) -> bool:
    return wire.density < min(_FAINT_SHARE * other.density, _FAINT_DENSITY)


def _sags(wire: Wire, bend: float = _MESSENGER_BENDS[0]) -> bool:
    return bool(np.median(np.diff(wire.up[::_SAG_BASE_M], 2)) > bend * _SAG_BASE_M**2)


def _may_hang_alone(wire: Wire, sure: Sequence[Wire]) -> bool:
    """Whether a wire without a messenger is a contact wire, and no messenger whose contact wire was not seen."""
    middle = wire.first + len(wire.up) // 2
    places = np.vstack([(np.inf, 0, 0), *(one.places for one in sure)])
    row, _, level = places[np.abs(places[:, 0] - middle).argmin()]
    if abs(row - middle) < _LEVEL_REACH_M:
        return not _sags(wire) and abs(np.median(wire.up) - level) < _SAME_LEVEL_M
    if _sags(wire):
        return len(wire.up) > _SHORTEST_TROLLEY_M and wire.up.max() < _HIGHEST_TROLLEY_M
    return bool(len(wire.up) > _SHORTEST_ALONE_M and np.median(wire.up) < _HIGHEST_ALONE_M)


def _lowest_parts(wire: Wire, others: Sequence[Wire], count: int) -> Iterator[tuple[Wire, int]]:
    """Its parts that have no wire under them, each with its metres under a messenger.

    A strand is judged part by part, as it may pass from one wire to another where they crowd under a bridge.
    """
    ruled_out, carried = np.zeros((2, count), bool)
    for other in others:
        if other is wire or other.first >= wire.rows.stop or wire.first >= other.rows.stop:
            continue
        under, over = hangs_over(wire, other), hangs_over(other, wire)
        if _are_one(wire, other):
            ruled_out[other.rows] |= other.density > wire.density
        elif _is_faint(wire, other):
            ruled_out[over] = True
        else:
            ruled_out[under] |= not _is_faint(other, wire)
            carried[over] = True
    for first, last in runs_of(ndimage.uniform_filter1d(ruled_out[wire.rows] * 1.0, _JUDGED_M) < 0.5):
        if last - first > _SHORTEST_PART_M:
            yield (part := wire.part(first, last)), int(carried[part.rows].sum())


def contact_wires(wires: Sequence[Wire], count: int) -> list[Wire]:
    """Those that a pantograph may touch somewhere along a track of ``count`` rows."""
    sure, alone = list[Wire](), list[Wire]()
    for wire, carried in (part for whole in wires for part in _lowest_parts(whole, wires, count)):
        if (
            np.abs(wire.left).min() < _CENTRAL_M
            and _CONTACT_HEIGHTS_M[0] < np.median(wire.up) < _CONTACT_HEIGHTS_M[1]
        ):
            has_messenger = carried > max(_CARRIED_SHARE * len(wire.up), _SHORTEST_CARRIED_M)
            (sure if has_messenger and not _sags(wire, _MESSENGER_BENDS[1]) else alone).append(wire)
    return sure + [wire for wire in alone if _may_hang_alone(wire, sure)]


def touched(wires: Sequence[Wire], count: int) -> np.ndarray:
    """Rows of left, up and sigma of what the pantograph touches, or NaN."""
    values = np.full((3, len(wires) + 1, count), np.nan)
    for n, wire in enumerate(wires):
        values[:, n, wire.rows] = wire.left, wire.up, wire.sigma
    (left, up, _), rows = values, np.arange(count)
    fallen = _HORN_SLOPE * np.maximum(np.abs(left) - _STRIP_M, 0)
    heights = np.where(np.abs(left) < _PANTOGRAPH_M, up + fallen, np.inf)
    least, which = heights.min(axis=0), heights.argmin(axis=0)
    for row in np.flatnonzero((heights < least + _CLEARLY_LOWER_M).sum(axis=0)[1:] > 1) + 1:
        if heights[which[row - 1], row] < least[row] + _CLEARLY_LOWER_M:
            which[row] = which[row - 1]
    return np.where(np.isfinite(least), values[:, which, rows], np.nan)
