"""Grow a line from one track or trip: on through its ends, along whatever continues it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from rail_det.geometry.frames import unit
from rail_det.geometry.polyline import Nearest, Polyline, Polylines, bridge

SAME_LINE_M = (
    15.0  # a track this near another, and parallel, shares its chainage; an island platform fits between
)
ON_TRACK_M = 1.5  # a line or a log this near a track runs on it
STEP_M = 4.0  # between the places at which courses are compared
_PARALLEL_COSINE = 0.9
_ALONGSIDE_M = 0.5  # beyond a course's end
_LEAST_GAIN_M = 3.0  # that a course must reach beyond a line's end
_ASIDE_M = (300.0, 400.0)  # a line that goes on beside another course keeps its distance, and then closes in
_JOINING_STEPS = 2  # over which it moves onto a track
# Across a gap in the scan, without a log: the longest, and how far from one arc the two ends may lie
_LONGEST_GAP_M, _OFF_ARC_M, _OFF_ARC_SHARE, _TIGHTEST_RADIUS_M, _TURN = 1500.0, 3.0, 0.12, 250.0, 0.15
_LONGEST_TRIP_GAP_M, _TRIP_TURN = 40.0, 0.9  # a line that was traced in the points has ragged ends
_SHORTEST_LOOP_M = 60.0


def beside(index: Polylines, xy: np.ndarray, within: float = SAME_LINE_M) -> tuple[np.ndarray, Nearest]:
    """Whether each of two or more places along a course runs parallel beside the nearest line of an index."""
    near = index.nearest(xy)
    parallel = np.abs((unit(np.gradient(xy, axis=0)) * near.ahead).sum(axis=1)) > _PARALLEL_COSINE
    return parallel & (near.distance < within) & (near.beyond < _ALONGSIDE_M), near


def _until_return(xy: np.ndarray) -> np.ndarray:
    """A course up to where it comes back beside itself, as round a balloon loop."""
    course = Polyline(xy)
    stations = course.steps(STEP_M)
    places, ahead = course.at(stations), course.direction(stations)
    i, j = cKDTree(places).query_pairs(SAME_LINE_M, output_type="ndarray").T
    back = (
        (stations[j] - stations[i] > _SHORTEST_LOOP_M)
        & (np.abs((ahead[i] * ahead[j]).sum(axis=1)) > _PARALLEL_COSINE)
        & (np.abs(((places[j] - places[i]) * ahead[i]).sum(axis=1)) < STEP_M)
    )
    return course.between(0, stations[j[back].min()]) if back.any() else xy


class Grower:
    """Tracks come before trips, which only carry a line where no rails show."""

    def __init__(self, tracks: Sequence[Polyline], trips: Sequence[Polyline]) -> None:
        self.tracks, self.courses = tracks, [*tracks, *trips]
        self.index, self.track_index = Polylines(self.courses), Polylines(tracks) if tracks else None
        # Each course from either end, and the longest gap and sharpest kink before it that a line crosses
        self.starts = [
            (way, (_LONGEST_GAP_M, _TURN) if n < len(tracks) else (_LONGEST_TRIP_GAP_M, _TRIP_TURN))
            for n, course in enumerate(self.courses)
            for way in (course, course.reversed())
        ]

    def _along_another(self, end: np.ndarray, ahead: np.ndarray) -> np.ndarray | None:
        options = []
        for n in self.index.within(end, SAME_LINE_M):
            course, is_trip = self.courses[n], n >= len(self.tracks)
            station, offset, _ = np.ravel(course.locate(end[None]))
            if (cosine := course.direction(station) @ ahead) < 0:
                course, station, offset = course.reversed(), course.start + course.end - station, -offset
            if abs(cosine) > _PARALLEL_COSINE and course.end - station > _LEAST_GAIN_M:
                own = abs(offset) < ON_TRACK_M
                options.append(
                    (is_trip, 0 if own else abs(offset), station - course.end, n, course, station, offset)
                )
        if not options:
            return None
        is_trip, aside, _, n, course, station, offset = min(options, key=lambda option: option[:4])
        if not is_trip and not aside:
            return course.between(max(station + _LEAST_GAIN_M / 2, course.start), course.end)
        last = course.end if is_trip else min(course.end, station + _ASIDE_M[1])
        stations = np.linspace(station, last, 2 + int((last - station) / STEP_M))
        left = course.direction(stations)[:, ::-1] * [-1, 1]
        xy = course.at(stations) + left * offset * np.interp(stations - station, _ASIDE_M, [1, 0])[:, None]
        if self.track_index is not None:
            alongside, near = beside(self.track_index, xy, SAME_LINE_M if is_trip else ON_TRACK_M)
            if len(met := np.flatnonzero((alongside & (near.which != n))[1:]) + 1):
                k = met[0]
                if near.distance[k] < ON_TRACK_M:
                    return np.vstack(
                        [xy[1 : max(k - _JOINING_STEPS, 1)], self.tracks[near.which[k]].at(near.station[k])]
                    )
                return xy[1 : k + 1]
        return xy[1:]

    def _across_gap(self, end: np.ndarray, ahead: np.ndarray) -> np.ndarray | None:
        options = []
        for n, (track, (longest, kink)) in enumerate(self.starts):
            chord = track.xy[0] - end
            if _LEAST_GAIN_M < (gap := float(np.hypot(*chord))) < longest:
                arriving = track.direction(track.start + STEP_M)
                x, y = unit(ahead + arriving)
                off_arc = abs(chord[0] * y - chord[1] * x) / (_OFF_ARC_M + _OFF_ARC_SHARE * gap)
                turn = np.arccos(np.clip(ahead @ arriving, -1, 1))
                if (
                    chord @ ahead > 0
                    and off_arc < 1
                    and turn < min(kink + gap / _TIGHTEST_RADIUS_M, np.pi / 2)
                ):
                    options.append((gap * (1 + 2 * off_arc), n, arriving))
        if not options:
            return None
        _, n, arriving = min(options)
        track = self.starts[n][0]
        return np.vstack([bridge(end, ahead, track.xy[0], arriving, STEP_M), track.xy])

    def _onward(self, xy: np.ndarray, known: Polylines | None) -> np.ndarray:
        parts, left = [xy], sum(course.length for course in self.courses)
        while left > 0:  # a ring has no end
            tail = Polyline(np.vstack(parts[-3:]))
            end, ahead = tail.xy[-1], tail.direction(tail.end - STEP_M, STEP_M)
            more = self._along_another(end, ahead)
            if more is None and (more := self._across_gap(end, ahead)) is None:
                break
            added = Polyline(np.vstack([end, more]))
            if (
                known is not None
                and (taken := beside(known, added.at(steps := added.steps(STEP_M)))[0]).any()
            ):
                parts += [added.between(0, steps[taken.argmax()])] * int(taken.argmax() > 0)
                break
            parts.append(more)
            left -= added.length
        return _until_return(np.vstack(parts))

    def grown(self, seed: np.ndarray, known: Polylines | None = None) -> Polyline:
        """The line through a course shaped (n, 2), in its direction. It ends where it meets what is ``known``."""
        return Polyline(self._onward(self._onward(seed, known)[::-1], known)[::-1])
