"""Join the parts that the blocks found into tracks, each one continuous line."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from scipy.spatial import cKDTree

from rail_det.geometry.frames import unit
from rail_det.geometry.polyline import bridge, runs_of
from rail_det.geometry.smoothing import smoothed
from rail_det.geometry.track import Track
from rail_det.track.shadowing import BESIDE_M, shadows

_SAME_TRACK_M, _SAME_LEVEL_M = 0.1, 1.0  # two centre lines this near are one
_UNSEEN_SAME_TRACK_M = 0.5  # likewise, where either was only carried across
_SHORTEST_PART_M, _SHORTEST_TRACK_M = 4, 15
_HEADING_M = 6  # over which an end's direction is taken
_LONGEST_GAP_M = 80.0
# Across a gap two ends must lie on one arc: within this, plus so much for each metre of the gap.
_ASIDE_M, _ASIDE_GROWTH = 0.25, 0.012
_HEIGHT_M, _HEIGHT_GROWTH = 0.15, 0.008
_TURN, _TIGHTEST_RADIUS_M = 0.1, 150.0
# Over which two routes' curvatures are compared, and where one must end.
_TURNOUT_M, _TURNOUT_WITHIN_M = 24, 0.3
# An end this far from another track is carried at most so far to it.
_CLOSING_M, _LONGEST_TURNOUT_M = (0.15, 1.3), 45.0
# Beyond the gauge. What never gets this far from a longer track leaves a train no room, and is a spare rail or a trough,
_CLEAR_OF_TRACK_M = 1.4
_LEAVES_M = (0.6, 1.5)  # unless it goes from the first of these distances to the second, as a crossover does
_JOINT_STIFFNESS = 20.0  # smooths the centimetre between two blocks' results, and leaves the rest


def _apart(part: Track, others: list[Track]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distance from the nearest of some tracks at its level, and whether that one is measured there."""
    if not others:
        return np.full(len(part), np.inf), np.ones(len(part), bool)
    rows, ahead = (
        Track.joined(others),
        np.vstack([unit(np.gradient(other.xyz[:, :2], axis=0)) for other in others]),
    )
    distance, nearest = cKDTree(rows.xyz * [1, 1, 0.5], balanced_tree=False).query(part.xyz * [1, 1, 0.5])
    x, y, z = (part.xyz - rows.xyz[nearest]).T
    beside = (np.abs(x * ahead[nearest, 0] + y * ahead[nearest, 1]) < 0.7) & (np.abs(z) < _SAME_LEVEL_M)
    return np.where(beside, np.abs(y * ahead[nearest, 0] - x * ahead[nearest, 1]), distance), rows.measured[
        nearest
    ]


def _neighbours(tracks: list[Track], reach: float) -> list[np.ndarray]:
    """For each track, the indices of those whose bounds come near its own."""
    boxes = shapely.box(
        *np.array([(*one.xyz[:, :2].min(axis=0), *one.xyz[:, :2].max(axis=0)) for one in tracks]).T
    )
    first, second = shapely.STRtree(boxes).query(boxes, "dwithin", reach)
    return np.split(second, np.searchsorted(first, np.arange(1, len(tracks))))


def _without_repeats(parts: list[Track]) -> list[Track]:
    """Of two parts on the same rails, the longer keeps them. Tracks that only cross are not cut."""
    parts = sorted(parts, key=lambda part: -part.measured.sum())
    kept: list[list[Track]] = []
    for n, (part, near) in enumerate(zip(parts, _neighbours(parts, 1.0), strict=True)):
        apart, measured = _apart(part, [one for other in near if other < n for one in kept[other]])
        repeated = apart < np.where(measured & part.measured, _SAME_TRACK_M, _UNSEEN_SAME_TRACK_M)
        for first, last in runs_of(repeated):
            repeated[first:last] = last - first >= _SHORTEST_PART_M or first == 0 or last == len(part)
        own = [part[first:last] for first, last in runs_of(~repeated)]
        own = [
            one[slice(*np.flatnonzero(one.measured)[[0, -1]] + [0, 1])] for one in own if one.measured.any()
        ]
        kept.append([one for one in own if len(one) >= _SHORTEST_PART_M])
    return [one for own in kept for one in own]


@dataclass(frozen=True)
class _End:
    xyz: np.ndarray
    outward: np.ndarray  # a unit vector in plan
    grade: float

    @staticmethod
    def of(track: Track, last: bool) -> "_End":
        xyz = (track.xyz if last else track.xyz[::-1])[-_HEADING_M - 1 :]
        near, far = xyz[-1] - xyz[len(xyz) // 2], xyz[len(xyz) // 2] - xyz[0]
        return _End(
            xyz[-1], unit(3 * unit(near[:2]) - unit(far[:2])), (near + far)[2] / np.hypot(*(near + far)[:2])
        )


def _misfit(a: _End, b: _End) -> float:
    """Under 1 if one track can run through both ends."""
    chord = b.xyz - a.xyz
    gap, along = np.hypot(*chord[:2]), unit(a.outward - b.outward)
    turn = np.arccos(np.clip(-a.outward @ b.outward, -1, 1))
    if chord[:2] @ along < -1 or turn > _TURN + gap / _TIGHTEST_RADIUS_M:
        return np.inf
    aside = abs(chord[0] * along[1] - chord[1] * along[0]) / (_ASIDE_M + _ASIDE_GROWTH * gap)
    return max(aside, abs(chord[2] - gap * (a.grade - b.grade) / 2) / (_HEIGHT_M + _HEIGHT_GROWTH * gap))


def _across(before: Track, after: Track) -> list[Track]:
    """What follows a track up to the end of the next: unmeasured rows across any gap, and the next itself."""
    a, b = _End.of(before, True), _End.of(after, False)
    if (b.xyz - a.xyz)[:2] @ a.outward < 0.3:  # they overlap
        return [after[2:]]
    xyz = bridge(a.xyz, np.append(a.outward, a.grade), b.xyz, -np.append(b.outward, b.grade), 1.0)
    gauge, cant = (
        np.linspace(getattr(before, name)[-1], getattr(after, name)[0], len(xyz))
        for name in ("gauge", "cant")
    )
    return [Track(xyz, gauge, cant, np.full(len(xyz), float(len(xyz) < _SHORTEST_PART_M))), after]


def _hosts(tracks: list[Track]) -> dict[tuple[int, bool], tuple[int, int]]:
    """For each end that lies on another track, away from that one's ends: the other, and its row there."""
    rows = [(n, row) for n, track in enumerate(tracks) for row in range(len(track))]
    tree, hosts = cKDTree(np.vstack([track.xyz for track in tracks]), balanced_tree=False), {}
    for n, track in enumerate(tracks):
        for last in (False, True):
            near = tree.query_ball_point(track.xyz[-1 if last else 0], np.hypot(0.5, _TURNOUT_WITHIN_M))
            for other, row in (rows[index] for index in near):
                if other != n and _HEADING_M <= row < len(tracks[other]) - _HEADING_M:
                    hosts[n, last] = other, row
    return hosts


def _end_to_end(parts: list[Track]) -> list[Track]:
    hosts = _hosts(parts)
    names = [(n, last) for n in range(len(parts)) for last in (False, True) if (n, last) not in hosts]
    ends = [_End.of(parts[n], last) for n, last in names]
    pairs = cKDTree(np.array([end.xyz for end in ends]).reshape(-1, 3)).query_pairs(_LONGEST_GAP_M)
    fitting = [
        (misfit + np.linalg.norm(ends[i].xyz - ends[j].xyz) / _HEADING_M, names[i], names[j])
        for i, j in pairs
        if names[i][0] != names[j][0] and (misfit := _misfit(ends[i], ends[j])) < 1
    ]
    partner: dict[tuple[int, bool], tuple[int, bool]] = {}
    for _, a, b in sorted(fitting):
        if a not in partner and b not in partner:
            partner[a], partner[b] = b, a
    # Chains start at a free end. What is left after those are rings, which start anywhere.
    starts = sorted(
        ((n, last) for n in range(len(parts)) for last in (False, True)), key=lambda end: end in partner
    )
    tracks, used = [], set()
    for start in starts:
        chain: list[Track] = []
        entry: tuple[int, bool] | None = start
        while entry is not None and entry[0] not in used:
            used.add(entry[0])
            part = parts[entry[0]].reversed() if entry[1] else parts[entry[0]]
            chain += _across(Track.joined(chain[-2:]), part) if chain else [part]
            entry = partner.get((entry[0], not entry[1]))
        tracks += [Track.joined(chain)] if chain else []
    return tracks


def _to_turnouts(tracks: list[Track]) -> list[Track]:
    """Rails that run close beside others hardly show, so a track that closes in on another is carried on to it."""
    whole, owners = Track.joined(tracks), np.repeat(np.arange(len(tracks)), list(map(len, tracks)))
    tree, carried = cKDTree(whole.xyz, balanced_tree=False), list(tracks)
    for n, last in product(range(len(tracks)), (True, False)):
        end = _End.of(tracks[n], last)
        near = [row for row in tree.query_ball_point(end.xyz, _CLOSING_M[1]) if owners[row] != n]
        if not near:
            continue
        host = tracks[owners[near[0]]]
        station, offset, distance = np.ravel(host.line.locate(end.xyz[None, :2]))
        x, y = ahead = host.line.direction(station, _HEADING_M / 2)
        closing, way = (
            (end.outward[0] * y - end.outward[1] * x) * np.sign(offset),
            np.sign(end.outward @ ahead),
        )
        # A turnout's curve meets its track at twice the distance at which its tangent would.
        toe = station + way * 2 * distance / max(closing, 1e-6)
        if (
            distance > _CLOSING_M[0]
            and _SHORTEST_PART_M < abs(toe - station) < _LONGEST_TURNOUT_M
            and 0 < toe < host.line.end
        ):
            row = int(np.searchsorted(host.line.stations, toe))
            onward = host[row:] if way > 0 else host[: row + 1].reversed()
            if len(onward) > _HEADING_M:
                own = carried[n] if last else carried[n].reversed()
                own = Track.joined([own, *_across(own, onward)[:-1]])
                carried[n] = own if last else own.reversed()
    return carried


def _bend(xyz: np.ndarray) -> float:
    """How far a stretch turns to the left, in radians."""
    a, b = xyz[len(xyz) // 2] - xyz[0], xyz[-1] - xyz[len(xyz) // 2]
    return 2 * np.arctan2(a[0] * b[1] - a[1] * b[0], a[:2] @ b[:2])


def _straight_through_turnouts(tracks: list[Track]) -> list[Track]:
    """Where a track takes a turnout's curve, and another ends on it from straight ahead, they change places."""
    for _ in range(len(tracks)):
        for (n, last), (other, row) in _hosts(tracks).items():
            branch, host = tracks[n].reversed() if last else tracks[n], tracks[other]
            if (branch.xyz[_SHORTEST_PART_M - 1] - branch.xyz[0]) @ (host.xyz[row + 1] - host.xyz[row]) < 0:
                host, row = host.reversed(), len(host) - 1 - row
            if min(row - _HEADING_M, len(host) - row, len(branch)) < _TURNOUT_M:
                continue
            common = host.xyz[row - _HEADING_M - _TURNOUT_M : row - _HEADING_M]
            kept, taken = (
                abs(_bend(np.vstack([common, way[:_TURNOUT_M]])) - 2 * _bend(common))
                for way in (host.xyz[row:], branch.xyz)
            )
            if taken < kept / 2:
                toe = host[: row - _HEADING_M]
                tracks[other], tracks[n] = (
                    Track.joined([toe, *_across(toe, branch[_SHORTEST_PART_M:])]),
                    host[row:],
                )
                break
        else:
            break
    return tracks


def link(parts: list[Track]) -> list[Track]:
    """The tracks, longest first, each with a row for every metre."""
    parts = _without_repeats(parts) if parts else []
    if not parts:
        return []
    parts = _end_to_end(parts)
    if hidden := shadows(parts, _neighbours(parts, BESIDE_M[1])):
        parts = _end_to_end(parts + hidden)
    joined = sorted(_straight_through_turnouts(_to_turnouts(parts)), key=lambda track: -track.measured.sum())
    tracks: dict[int, Track] = {}
    for n, (track, near) in enumerate(zip(joined, _neighbours(joined, 3.0), strict=True)):
        if track.measured.sum() < _SHORTEST_TRACK_M:
            continue
        apart, _ = _apart(
            track[:: 1 + len(track) // 200], [tracks[other] for other in near if other in tracks]
        )
        leaves = apart.min() < _LEAVES_M[0] and apart.max() > _LEAVES_M[1]
        if leaves or apart.max() > np.median(track.gauge) + _CLEAR_OF_TRACK_M:
            track = track.by_metre()
            xyz = smoothed(track.xyz, np.ones(len(track)), _JOINT_STIFFNESS, order=3)
            tracks[n] = Track(xyz, track.gauge, track.cant, track.points).by_metre()
    return list(tracks.values())
