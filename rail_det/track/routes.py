"""From trips to routes: every stretch of line once, however often it was driven."""

import numpy as np

from rail_det.geometry.chainage import SAME_ROUTE_M, LinearReference
from rail_det.geometry.polyline import Polyline, runs_of

_STEP_M = 4.0  # between the places at which a trip is compared with the known routes
_LAP_STEPS = 5  # by which a new route reaches back over the known ones


def _continuing(routes: list[Polyline], xy: np.ndarray) -> Polyline:
    """A new route whose stations go on from those of the nearest known one, in the same direction."""
    known = LinearReference(routes)
    ends = known.locate(xy[[0, -1]])
    near = int(ends.distance.argmin())
    further_in = known.locate(xy[[min(_LAP_STEPS, len(xy) - 1), max(-_LAP_STEPS - 1, -len(xy))]])
    line = Polyline(xy if near == 0 else xy[::-1])
    if further_in.chainage[near] >= ends.chainage[near]:
        return Polyline(line.xy, ends.chainage[near] + line.stations)
    return Polyline(line.xy[::-1], ends.chainage[near] - line.stations[::-1])


def distinct_routes(trips: list[Polyline]) -> tuple[list[Polyline], np.ndarray]:
    """The routes, and where later trips ran beside one: rows of the route's index, the station and the distance."""
    routes, beside = [trips[0]], [np.zeros((0, 3))]
    for trip in trips[1:]:
        xy = trip.at(trip.steps(_STEP_M))
        route, station, offset, distance = LinearReference(routes).locate(xy)
        beside.append(np.column_stack([route, station, np.abs(offset)])[distance <= SAME_ROUTE_M])
        for first, last in runs_of(distance > SAME_ROUTE_M):
            routes.append(_continuing(routes, xy[max(0, first - _LAP_STEPS) : last + _LAP_STEPS]))
    return routes, np.vstack(beside)
