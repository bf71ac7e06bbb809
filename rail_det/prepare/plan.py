"""The plan of a run: its trips, its routes, and the pieces that they are cut into."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from rail_det.geometry.polyline import Polyline
from rail_det.prepare.cutters import (
    CORE_LENGTH_M,
    PIECE_LENGTH_M,
    SIMPLIFIED_M,
    Piece,
    abutting_pieces,
    boundaries,
    overlapping_piece,
)
from rail_det.track.routes import distinct_routes
from rail_det.track.trips import Trip

_PASSED_M = 0.5  # this far beyond a trip's end still counts as passed
_OVERRUN_M = 4.0  # beyond a route's ends, for what stands level with the first or last position
_SAME_TRACK_M = 0.5  # a later trip this near the route does not widen its pieces


@dataclass(frozen=True)
class Plan:
    """All in the metric frame. Places are shaped (n, 2)."""

    trips: list[Polyline]
    routes: list[Polyline]
    pieces: list[Piece]
    half_width: float

    def holds(self, xy: np.ndarray) -> np.ndarray:
        """Whether each place is inside the corridor."""
        return np.min([trip.locate(xy)[2] for trip in self.trips], axis=0) <= self.half_width

    def passes(self, xy: np.ndarray) -> np.ndarray:
        """Whether a trip went past each place, and did not only stop short of it."""
        located = [(trip, *trip.locate(xy)) for trip in self.trips]
        return np.any(
            [
                (station > trip.start - _PASSED_M)
                & (station < trip.end + _PASSED_M)
                & (apart <= self.half_width)
                for trip, station, _, apart in located
            ],
            axis=0,
        )

    def area(self) -> shapely.Geometry:
        return shapely.union_all(
            [
                shapely.LineString(trip.xy).simplify(SIMPLIFIED_M).buffer(self.half_width)
                for trip in self.trips
            ]
        )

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


def plan_overlapping(trips: list[Trip], half_width: float) -> Plan:
    """Pieces that lap over each other, so that one of them sees each asset whole. Trips beside a route widen them."""
    lines = [trip.line for trip in trips]
    routes, beside = distinct_routes(lines)
    pieces = []
    for number, route in enumerate(routes):
        edges = boundaries(route, CORE_LENGTH_M)
        edges[[0, -1]] += -_OVERRUN_M, _OVERRUN_M
        own = beside[beside[:, 0] == number]
        extra = np.zeros(len(edges) - 1)
        np.maximum.at(extra, np.clip(np.searchsorted(edges, own[:, 1]) - 1, 0, len(extra) - 1), own[:, 2])
        # In whole metres, so that a second run on the same track changes nothing.
        widths = half_width + np.ceil(np.maximum(extra - _SAME_TRACK_M, 0))
        pieces += [
            overlapping_piece(route, number, *ends, width)
            for ends, width in zip(pairwise(edges), widths, strict=True)
        ]
    return Plan(lines, routes, pieces, half_width)
