"""From trips to routes: every stretch of line once, however often it was driven."""

import numpy as np

from rail_det.geometry.chainage import SAME_ROUTE_M, LinearReference
from rail_det.geometry.polyline import Polyline, runs_of

_STEP_M = 4.0  # between the places at which a trip is compared with the known routes
_LAP_STEPS = 5  # by which a new route reaches back over the known ones


def continuing(known: LinearReference, course: Polyline) -> Polyline:
    """A course whose stations go on from the chainage at its nearer end, and rise the same way."""
    if np.diff(known.locate(course.xy[[0, -1]]).distance) < 0:
        course = course.reversed()
    line = Polyline(course.xy)
    end, further_in = known.locate(line.at([0, min(_LAP_STEPS * _STEP_M, line.end)])).chainage
    if further_in >= end:
        return Polyline(line.xy, end + line.stations)
    return Polyline(line.xy[::-1], end - line.stations[::-1])


def distinct_routes(trips: list[Polyline]) -> tuple[list[Polyline], np.ndarray]:
    """The routes, and where later trips ran beside one: rows of the route's index, the station and the offset."""
    routes, beside = [trips[0]], [np.zeros((0, 3))]
    for trip in trips[1:]:
        xy = trip.at(trip.steps(_STEP_M))
        route, station, offset, distance = LinearReference.along(routes).locate(xy)[:4]
        beside.append(np.column_stack([route, station, offset])[distance <= SAME_ROUTE_M])
        for first, last in runs_of(distance > SAME_ROUTE_M):
            course = Polyline(xy[max(0, first - _LAP_STEPS) : last + _LAP_STEPS])
            routes.append(continuing(LinearReference.along(routes), course))
    return routes, np.vstack(beside)
