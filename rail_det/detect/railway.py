"""Find the railway in a survey, with its log as a hint; and find what of the scan a plan leaves out."""

import numpy as np
import shapely

from rail_det.cloud.store import Store
from rail_det.cloud.tiles import TILE_M, tile_numbers
from rail_det.detect.types import Gap
from rail_det.geometry.chainage import NO_TRACK
from rail_det.geometry.polyline import Polyline, Polylines, runs_of
from rail_det.jobs.executors import Workers
from rail_det.jobs.work import Work
from rail_det.prepare.cutters import band
from rail_det.prepare.inputs import Inputs
from rail_det.prepare.plan import TRACK_REACH_M, Plan
from rail_det.track.finding import find_tracks
from rail_det.track.growth import STEP_M
from rail_det.track.lines import Layout, lay_out
from rail_det.track.ridge import SHORTEST_M, trace_routes

_DENSE_SHARE = (
    0.25  # of the points that a tile on the line usually has; the scanner passed near a tile with more
)
_AHEAD_M = np.array([20.0, 30.0, 40.0])  # beyond a line's end, where a dense scan shows that the line goes on
_LINESIDE_M = 60.0  # the scan this near a route is its surroundings, and no other railway
_OUTSIDE, _NO_LINE = "outside the corridor", "no rails or trajectory"


def _dense_from(store: Store, courses: list[Polyline]) -> float:
    counts = np.concatenate([store.counts_at(course.at(course.steps(TILE_M))) for course in courses])
    return _DENSE_SHARE * float(np.median(counts[counts > 0])) if counts.any() else np.inf


def find_railway(inputs: Inputs, store: Store, work: Work, workers: Workers) -> Layout:
    trips = inputs.trips_through(store, workers) if inputs.trips else []
    tracks = find_tracks(store, work, workers)
    if not tracks:
        return lay_out([], trips or inputs.trips_through(store, workers))
    courses = [Polyline(track.line.at(track.line.steps(STEP_M))) for track in tracks]
    index, dense, start = Polylines(courses), _dense_from(store, courses[:1]), inputs.survey.first_place()

    def scanned(xy: np.ndarray) -> bool:
        own = (store.counts_at(xy) > dense) & (index.nearest(xy).distance > TRACK_REACH_M)
        return bool(own.sum() * STEP_M >= SHORTEST_M)

    layout = lay_out(tracks, trips, start, scanned)
    ahead = (one.at(beyond) for one in layout.routes for beyond in (one.start - _AHEAD_M, one.end + _AHEAD_M))
    if not trips and any(
        ((store.counts_at(xy) > dense) & (index.nearest(xy).distance > _AHEAD_M / 2)).all() for xy in ahead
    ):  # the rails end, as in a street, and the scan does not
        leads = [Polyline(one.between(TILE_M, one.end - TILE_M)) for one in trace_routes(store, workers)]
        return lay_out(tracks, trips, start, scanned, leads)  # a traced line reaches a tile beyond the ground
    return layout


def _middles(store: Store) -> np.ndarray:
    return (tile_numbers(store.keys) + 0.5) * TILE_M


def searched_share(store: Store, plan: Plan) -> float:
    """Of the scan's points, to the nearest tile."""
    return float(store.counts[shapely.contains_xy(plan.area, *_middles(store).T)].sum() / store.count)


def not_searched(layout: Layout, plan: Plan, store: Store, workers: Workers) -> list[Gap]:
    """Tracks outside the corridor, and other places that the scanner passed."""
    gaps, tracks = [], [guide.course for guide in layout.reference.guides if guide.track != NO_TRACK]
    for course in tracks:
        xy = course.at(course.steps(STEP_M))
        runs = runs_of(~shapely.contains_xy(plan.area, *xy.T))
        gaps += [
            Gap(xy[first:last], _OUTSIDE) for first, last in runs if (last - first) * STEP_M > SHORTEST_M
        ]
    known = [
        band(one, one.start - TILE_M, one.end + TILE_M, _LINESIDE_M, _LINESIDE_M)
        for one in [*plan.routes, *tracks]
    ]
    dense = np.flatnonzero(store.counts > _dense_from(store, plan.routes))
    left = np.delete(
        dense, shapely.STRtree(shapely.points(_middles(store)[dense])).query(known, "contains")[1]
    )
    if len(left) * TILE_M > SHORTEST_M:
        gaps += [Gap(line.xy, _NO_LINE) for line in trace_routes(store.part(store.keys[left]), workers)]
    return gaps
