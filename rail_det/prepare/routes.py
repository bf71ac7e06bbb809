"""From trips to the routes that are cut: every stretch of line once, however often it was driven."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.prepare.cutters import Piece, abutting_pieces, boundaries, overlapping_piece
from rail_det.prepare.recipes import PIECE_LENGTH, Recipe

_SAME_ROUTE = 8.0  # a later trip this near an earlier one only widens its pieces
_LAP = 5  # samples by which a new route reaches back over the known ones
_LEVEL = 0.5  # this far beyond a trip's end still counts as passed
_OVERRUN = 4.0  # beyond a route's ends, for what stands level with the first or last position


def _nearest(lines: list[Polyline], xy: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each place: the nearest line's index, and the station, offset and distance on it."""
    found = np.array([line.locate(xy) for line in lines])
    # Where routes lap, the earlier one gives the chainage.
    which = (found[:, 2] + _SAME_ROUTE * (np.arange(len(lines)) > 0)[:, None]).argmin(axis=0)
    return which, *found[which, :, np.arange(len(xy))].T


def _continuing(routes: list[Polyline], xy: np.ndarray) -> Polyline:
    """A new route whose stations go on from those of the nearest known one, in the same direction."""
    _, stations, _, distances = _nearest(routes, xy[[0, -1]])
    near = int(distances.argmin())
    inward = (
        _nearest(routes, xy[[min(_LAP, len(xy) - 1), max(-_LAP - 1, -len(xy))]])[1][near] - stations[near]
    )
    line = Polyline(xy if near == 0 else xy[::-1])
    if inward >= 0:
        return Polyline(line.xy, stations[near] + line.stations)
    return Polyline(line.xy[::-1], stations[near] - line.stations[::-1])


@dataclass(frozen=True)
class Plan:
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
                (s > trip.start - _LEVEL) & (s < trip.end + _LEVEL) & (apart <= self.half_width)
                for trip, s, _, apart in located
            ],
            axis=0,
        )

    def area(self) -> shapely.Geometry:
        return shapely.union_all(
            [shapely.LineString(trip.xy).simplify(0.05).buffer(self.half_width) for trip in self.trips]
        )


def chainage_on(lines: list[Polyline], xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place's station on the nearest line, and its offset to the left."""
    _, station, offset, _ = _nearest(lines, xy)
    return station, offset


def distinct_routes(trips: list[Polyline]) -> tuple[list[Polyline], np.ndarray]:
    """The routes, and rows of route, station and distance for where later trips ran beside one."""
    routes, beside = [trips[0]], [np.zeros((0, 3))]
    for trip in trips[1:]:
        xy = trip.at(trip.steps(4))
        which, station, offset, distance = _nearest(routes, xy)
        beside.append(np.column_stack([which, station, np.abs(offset)])[distance <= _SAME_ROUTE])
        for first, last in runs_of(distance > _SAME_ROUTE):
            routes.append(_continuing(routes, xy[max(0, first - _LAP) : last + _LAP]))
    return routes, np.vstack(beside)


def plan_pieces(
    trips: list[Polyline], half_width: float, recipe: Recipe, length: float = PIECE_LENGTH
) -> Plan:
    routes, beside = distinct_routes(trips)
    pieces = []
    for number, route in enumerate(routes):
        if not recipe.overlap:
            pieces += abutting_pieces(route, number, length, half_width)
            continue
        edges = boundaries(route, length - 2 * recipe.overlap)
        edges[[0, -1]] += -_OVERRUN, _OVERRUN
        own = beside[beside[:, 0] == number]
        extra = np.zeros(len(edges) - 1)
        np.maximum.at(extra, np.clip(np.searchsorted(edges, own[:, 1]) - 1, 0, len(extra) - 1), own[:, 2])
        # In whole metres, so that a second run on the same track changes nothing.
        widths = half_width + np.ceil(np.maximum(extra - 0.5, 0))
        pieces += [
            overlapping_piece(route, number, *ends, width, recipe.overlap)
            for ends, width in zip(pairwise(edges), widths, strict=True)
        ]
    return Plan(trips, routes, pieces, half_width)
