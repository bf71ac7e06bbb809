"""Sort tracks and trips into lines: each stretch of railway once, with one chainage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rail_det.geometry.chainage import NO_TRACK, Guide, Line, LinearReference
from rail_det.geometry.polyline import Polyline, Polylines, runs_of
from rail_det.geometry.track import Track
from rail_det.track.growth import ON_TRACK_M, SAME_LINE_M, STEP_M, Grower, beside
from rail_det.track.ridge import as_driven
from rail_det.track.routes import continuing
from rail_det.track.trips import Trip

_SIMPLIFIED_M = 0.002
_SHORTEST_LINE_STEPS = 6  # a course that strays for no longer stays on its line
_WIDEST_BULGE_M = (
    60.0  # and so does one that comes back from within this, as round a platform or through twin tunnels
)
_JUNCTION_STEPS = 75  # a branch has its own line from its turnout, if that is no further from where it leaves
_SHARED_M = 0.1
_LAP_STEPS = 5  # otherwise its line reaches back so far
_FIRST_STEPS = 10  # of a trip beside a track, which tell the way that it drove
_SHORTEST_BARE_STEPS = 2  # of line without rails
_NONE = -1


@dataclass(frozen=True)
class Layout:
    """The railway in a survey. A track's number is its place in the list, from 1."""

    tracks: list[Track]
    trips: list[Trip]  # the hints that it was laid out with
    reference: LinearReference  # whose chainage is the length along each line

    @property
    def routes(self) -> list[Polyline]:
        return [line.course for line in self.reference.lines]


def _places(course: Polyline) -> np.ndarray:
    return course.at(course.steps(STEP_M))


def _first_beside(trip: Polyline, course: Polyline) -> tuple[float, float, bool] | None:
    """Where a trip first runs beside a course: its own station, the course's, and whether they run the same way."""
    stations = trip.steps(STEP_M)
    alongside, near = beside(Polylines([course]), trip.at(stations))
    first = np.flatnonzero(alongside)[:_FIRST_STEPS]
    if not len(first):
        return None
    return (
        stations[first[0]],
        near.station[first[0]],
        (trip.direction(stations[first]) * near.ahead[first]).sum() > 0,
    )


def _main_track(tracks: Sequence[Track], courses: list[Polyline], trips: Sequence[Polyline]) -> int:
    """The one that the earliest trip beside any drove furthest or, without one, that was scanned most densely."""
    index = Polylines(courses)
    for trip in trips:
        alongside, near = beside(index, _places(trip))
        if alongside.any():
            return int(
                np.bincount(near.which[alongside], 1 / (ON_TRACK_M + near.distance[alongside])).argmax()
            )
    return int(np.argmax([track.points.sum() for track in tracks]))


def _main_line(
    seed: Polyline, grower: Grower, trips: Sequence[Polyline], start: np.ndarray | None
) -> Polyline:
    """With the chainage of the first trip that runs beside it, or from its own start."""
    driven = next(((trip, first) for trip in trips if (first := _first_beside(trip, seed))), None)
    if driven is None:
        return Polyline(as_driven(grower.grown(as_driven(seed, start).xy), start).xy)
    line = grower.grown(seed.xy if driven[1][2] else seed.xy[::-1])
    own, along, same_way = next(
        (first for trip in trips if (first := _first_beside(trip, line))), (0, 0, True)
    )
    if not same_way:
        line, along = line.reversed(), line.end - along
    return Polyline(line.xy, line.stations + own - along)


class _Sorter:
    """Gives each course to the line that it runs beside, and starts new lines where there is none."""

    def __init__(self, main: Polyline, grower: Grower) -> None:
        self.lines, self.grower, self.members = [main], grower, [Guide(main, 0)]
        self.index = Polylines([main])

    def add(self, guides: list[Guide]) -> None:
        self.members += guides
        self.index = Polylines([member.course for member in self.members])

    def lines_of(self, xy: np.ndarray) -> np.ndarray:
        """For places along a course, the line that each runs beside, if any."""
        alongside, near = beside(self.index, xy)
        lines, own = np.array([member.line for member in self.members])[near.which], alongside.copy()
        for first, last in runs_of(~alongside):
            slight = last - first <= _SHORTEST_LINE_STEPS or (first > 0 and last < len(xy))
            own[first:last] = slight and near.distance[first:last].max() < _WIDEST_BULGE_M
            if alongside.any():  # what is nearest there may be a line that only crosses
                lines[first:last] = lines[first - 1 if first else last]
        return np.where(own, lines, _NONE)

    def start_line(self, course: Polyline, first: int, last: int) -> None:
        """Along a run of the course's steps."""
        stations = course.steps(STEP_M)
        # Where the course is a known line's own track, it stays that line's.
        shared = np.flatnonzero(Polylines(self.lines).nearest(course.at(stations)).distance < _SHARED_M)
        before, after = (
            shared[shared < first].max(initial=0),
            shared[shared >= last].min(initial=len(stations) - 1),
        )
        start = stations[before if first - before < _JUNCTION_STEPS else first - _LAP_STEPS]
        end = stations[after if after - last < _JUNCTION_STEPS else last + _LAP_STEPS]
        seed = course.between(start, end)
        line = self.grower.grown(seed, self.index)
        if line.locate(course.at(stations[first:last]))[2].min() > ON_TRACK_M:  # the lead to it was a loop
            line = Polyline(
                course.between(stations[max(first - 1, 0)], stations[min(last, len(stations) - 1)])
            )
        self.lines.append(joined(LinearReference.along(self.lines), line))
        self.add([Guide(self.lines[-1], len(self.lines) - 1)])

    def sort_tracks(self, courses: list[Polyline]) -> list[Guide]:
        pending, guides = dict(enumerate(courses)), list[Guide]()
        while pending:
            found = {n: self.lines_of(_places(course)) for n, course in pending.items()}
            done = [n for n, lines in found.items() if (lines != _NONE).all()]
            if done:
                own = [guide for n in done for guide in _guides(pending.pop(n), found[n], n + 1)]
                guides += own
                self.add(own)
            else:
                n = max(found, key=lambda n: (found[n] == _NONE).sum())
                self.start_line(pending[n], *max(runs_of(found[n] == _NONE), key=np.ptp))
        return guides

    def sort_trip(self, trip: Polyline, scanned: Callable[[np.ndarray], bool]) -> None:
        xy = _places(trip)
        while runs := [run for run in runs_of(self.lines_of(xy) == _NONE) if scanned(xy[slice(*run)])]:
            self.start_line(trip, *runs[0])


def joined(known: LinearReference, course: Polyline) -> Polyline:
    """A branch goes on with the chainage of the line that it leaves. A separate line starts from 0."""
    ends = known.locate(course.xy[[0, -1]])
    near = ends.distance.argmin()
    # An offset that is small beside the distance is a later stretch of the same railway, with a gap before it.
    if abs(ends.offset[near]) < max(2 * SAME_LINE_M, ends.distance[near] / 5):
        return continuing(known, course)
    return Polyline(course.xy)


def _guides(course: Polyline, lines: np.ndarray, track: int) -> list[Guide]:
    """One for each run of a course's steps that is on one line."""
    stations = np.append(course.steps(STEP_M), course.end)
    return [
        Guide(Polyline(course.between(stations[first], stations[last])), int(line), track)
        for line in np.unique(lines[lines != _NONE])
        for first, last in runs_of(lines == line)
        if stations[last] > stations[first]
    ]


def _without_rails(lines: list[Polyline], tracks: list[Polyline]) -> list[Guide]:
    index, guides = Polylines(tracks) if tracks else None, []
    for n, line in enumerate(lines):
        xy = _places(line)
        bare = np.ones(len(xy), bool) if index is None else index.nearest(xy).distance > ON_TRACK_M
        for first, last in runs_of(bare):
            bare[first:last] = last - first >= min(_SHORTEST_BARE_STEPS, len(xy))
        guides += _guides(line, np.where(bare, n, _NONE), NO_TRACK)
    return guides


def lay_out(
    tracks: Sequence[Track],
    hints: Sequence[Trip],
    start: np.ndarray | None = None,
    scanned: Callable[[np.ndarray], bool] = lambda xy: True,
    leads: Sequence[Polyline] = (),
) -> Layout:
    """There must be a track or a trip. ``start`` is where the scan began.

    A trip that leaves all lines starts a new one only where it is ``scanned``. ``leads`` only carry lines on.
    """
    courses = [track.line.simplified(_SIMPLIFIED_M) for track in tracks]
    trips, order = [hint.line for hint in hints], list(range(len(tracks)))
    if tracks:
        order.insert(0, order.pop(_main_track(tracks, courses, trips)))
    tracks, courses = [tracks[n] for n in order], [courses[n] for n in order]
    grower = Grower(courses, [*trips, *leads])
    sorter = _Sorter(_main_line([*courses, *trips][0], grower, trips, start), grower)
    guides = sorter.sort_tracks(courses)
    for trip in trips:
        sorter.sort_trip(trip, scanned)
    guides += _without_rails(sorter.lines, courses)
    return Layout(tracks, list(hints), LinearReference([Line(line) for line in sorter.lines], guides))
