"""The plan of a run: its corridor, its routes, and the pieces that they are cut into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import shapely
from scipy.spatial import cKDTree

from rail_det.geometry.polyline import Polyline, Polylines, runs_of
from rail_det.prepare.cutters import (
    CORE_LENGTH_M,
    PIECE_LENGTH_M,
    SIMPLIFIED_M,
    Piece,
    abutting_pieces,
    band,
    boundaries,
    overlapping_piece,
)
from rail_det.track.growth import ON_TRACK_M, STEP_M, beside
from rail_det.track.lines import Layout
from rail_det.track.routes import distinct_routes
from rail_det.track.trips import Trip

HALF_WIDTH_M = 15.0  # of the corridor from a trajectory
TRACK_REACH_M = 21.0  # and from a track, as a portal's leg may stand 20 m from the nearest
_PASSED_M = 0.5  # this far beyond a trip's end still counts as passed
_HALF_SCANNED_M = 12.0  # at a track's end, as a scanner sees rails some way beyond where it stops
_OVERRUN_M = 4.0  # beyond a route's ends, for what stands level with the first or last position
_TRACK_ROW_M = 4  # between the rows of a centre line that a piece gets
_SAME_TRACK_M = 0.5  # a track or a later trip this near the route does not widen its pieces


def _within(lines: Sequence[tuple[Polyline, float]], xy: np.ndarray, inset: float = 0.0) -> np.ndarray:
    bands = [
        band(line, line.start - _PASSED_M + inset, line.end + _PASSED_M - inset, *[reach + _PASSED_M] * 2)
        for line, reach in lines
        if line.length > 2 * inset
    ]
    return np.isin(
        np.arange(len(xy)), shapely.STRtree(shapely.points(xy)).query(np.array(bands, object), "contains")[1]
    )


@dataclass(frozen=True)
class Plan:
    """All in the metric frame. Places are shaped (n, 2)."""

    spines: list[Polyline]  # the trips or tracks from which the corridor reaches ``half_width`` to each side
    routes: list[Polyline]
    pieces: list[Piece]
    half_width: float
    # Lines, each with a distance to both sides: where the scanner surely went past, and how far it may have.
    passed: Sequence[tuple[Polyline, float]] = ()  # without any, the spines
    reached: Sequence[tuple[Polyline, float]] = ()
    around_tracks: bool = False  # whether the rails set the corridor, and not the user or a log

    def distance(self, xy: np.ndarray) -> np.ndarray:
        """From the nearest spine."""
        return Polylines(self.spines).nearest(xy).distance

    def holds(self, xy: np.ndarray) -> np.ndarray:
        """Whether each place is inside the corridor."""
        return self.distance(xy) <= self.half_width

    def passes(self, xy: np.ndarray) -> np.ndarray:
        """Whether the scanner went past each place, and did not only stop short of it."""
        return _within(self.passed or [(spine, self.half_width) for spine in self.spines], xy)

    def reaches(self, xy: np.ndarray) -> np.ndarray:
        """Whether each place lies beside a line, if only at its very end."""
        return _within(self.reached, xy)

    def nearly_passes(self, xy: np.ndarray) -> np.ndarray:
        """Whether each place lies beside a line, and some metres from its end."""
        return _within(self.reached, xy, 2 * _OVERRUN_M)

    def with_tracks(self, tracks: Sequence[np.ndarray]) -> "Plan":
        """With each piece told of the centre lines near it. Those have a row for each metre, and are shaped (n, 3)."""
        lines = [np.vstack([xyz[:-1:_TRACK_ROW_M], xyz[-1:]]) for xyz in tracks]
        rows = np.vstack([np.zeros((0, 3)), *lines])
        owner, tree = np.repeat(np.arange(len(lines)), list(map(len, lines))), cKDTree(rows[:, :2])
        pieces = []
        for piece in self.pieces:
            reach = np.hypot(*np.abs(piece.window).reshape(2, 2).max(axis=0)) + _TRACK_ROW_M
            near = np.sort(tree.query_ball_point(piece.map_from_aligned[:2, 3], reach)).astype(int)
            parts = np.split(
                rows[near], np.flatnonzero((np.diff(near) > 1) | (np.diff(owner[near]) != 0)) + 1
            )
            pieces.append(replace(piece, centre_lines=[part for part in parts if len(part) > 1]))
        return replace(self, pieces=pieces)

    @cached_property
    def area(self) -> shapely.Geometry:
        lines = [shapely.LineString(spine.xy).simplify(SIMPLIFIED_M) for spine in self.spines]
        return shapely.union_all([line.buffer(self.half_width) for line in lines])

    @property
    def cache_key(self) -> list[tuple]:
        return [piece.cache_key for piece in self.pieces]


def plan_abutting(trips: list[Trip], half_width: float, length: float = PIECE_LENGTH_M) -> Plan:
    """The paper's pieces: end to end, with their lengths from the odometer."""
    lines = [trip.by_odometer() for trip in trips]
    routes, _ = distinct_routes(lines)
    pieces = [
        piece for n, route in enumerate(routes) for piece in abutting_pieces(route, n, length, half_width)
    ]
    return Plan(lines, routes, pieces, half_width)


def _overlapping(
    spines: list[Polyline], routes: list[Polyline], widening: np.ndarray, half_width: float
) -> Plan:
    """``widening`` has rows of a route's index, a station and an offset, where a spine runs beside the route."""
    pieces = []
    for number, route in enumerate(routes):
        edges = boundaries(route, CORE_LENGTH_M)
        edges[[0, -1]] += -_OVERRUN_M, _OVERRUN_M
        _, station, offset = widening[widening[:, 0] == number].T
        extra = np.zeros((len(edges) - 1, 2))
        piece = np.clip(np.searchsorted(edges, station) - 1, 0, len(extra) - 1)
        np.maximum.at(extra, (piece, (offset > 0).astype(int)), np.abs(offset))
        # In whole metres, so that a second run on the same track changes nothing.
        widths = half_width + np.ceil(np.maximum(extra - _SAME_TRACK_M, 0))
        pieces += [
            overlapping_piece(route, number, start, end, right, left)
            for (start, end), (right, left) in zip(pairwise(edges), widths, strict=True)
        ]
    return Plan(spines, routes, pieces, half_width)


def plan_overlapping(trips: list[Trip], half_width: float) -> Plan:
    """Pieces that lap over each other, so that one of them sees each asset whole. Trips beside a route widen them."""
    lines = [trip.line for trip in trips]
    return _overlapping(lines, *distinct_routes(lines), half_width)


def plan_along_trips(layout: Layout, half_width: float | None) -> Plan:
    """The paper's plan, which takes no notice of tracks where there is a log."""
    return plan_abutting(
        layout.trips or [Trip(Polyline(route.xy)) for route in layout.routes], half_width or HALF_WIDTH_M
    )


def plan_around_tracks(layout: Layout, half_width: float | None) -> Plan:
    """Overlapping pieces along each line, wide enough for all its tracks. A ``half_width`` counts from what was driven."""
    routes, others = layout.routes, list[Polyline]()
    if around_tracks := half_width is None and bool(layout.tracks):
        half_width, others = TRACK_REACH_M, [guide.course for guide in layout.reference.guides]
    else:
        index = Polylines(routes)
        for trip in layout.trips:
            alongside, near = beside(index, xy := trip.line.at(trip.line.steps(STEP_M)))
            runs = runs_of(alongside & (near.distance > ON_TRACK_M))
            others += [Polyline(xy[first:last]) for first, last in runs if last - first > 1]
    found = layout.reference.locate(
        np.vstack([np.zeros((0, 2)), *(one.at(one.steps(STEP_M)) for one in others)])
    )
    widening = np.column_stack([found.line, found.chainage, found.offset])
    plan = _overlapping([*routes, *others], routes, widening, half_width or HALF_WIDTH_M)
    passed, reached = [(trip.line, plan.half_width) for trip in layout.trips if not layout.tracks], []
    for number, route in enumerate(routes):
        reach = plan.half_width + np.abs(found.offset[found.line == number]).max(initial=0)
        margin = min(_HALF_SCANNED_M, route.length / 3) if layout.tracks else 0
        passed.append((Polyline(route.between(route.start + margin, route.end - margin)), reach))
        if layout.tracks:
            reached.append((Polyline(route.between(route.start - _OVERRUN_M, route.end + _OVERRUN_M)), reach))
    plan = replace(plan, passed=passed, reached=reached, around_tracks=around_tracks)
    return plan.with_tracks([track.xyz for track in layout.tracks])
