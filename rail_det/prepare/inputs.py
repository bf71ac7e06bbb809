"""A survey and its log, checked against each other and turned into the trips to cut along."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from rail_det.cloud.store import Store
from rail_det.cloud.tiles import TILE_M, tile_key, tile_numbers, tiles_touching
from rail_det.errors import RailDetError, about
from rail_det.formats.crs import MetricFrame, is_local, parse_crs
from rail_det.formats.logs import Log, read_logs
from rail_det.formats.scans import Survey, open_survey, sample_shard
from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.jobs.executors import Workers
from rail_det.prepare.cutters import Piece
from rail_det.prepare.plan import HALF_WIDTH_M
from rail_det.track import ridge
from rail_det.track.trips import Trip, reverses, split_trips

HALF_WIDTHS_M = (2.0, 100.0)
MOST_KM = 50_000  # in one log
MOST_POINTS_IN_A_PIECE = 80_000_000
_FARTHEST_M = 1e9  # from the map's origin; PROJ gives infinity for a place that it cannot convert
_STEP_M = 4.0  # between the places at which a line is tested
_SAMPLE_ROWS, _SAMPLE_TILES, _SAMPLE_SHARDS = 2000, 5000, 500  # enough to say how a log misses a scan
_SWAPPED_WITHIN_M = 100.0  # a log that comes this near with its axes swapped is taken to have them so
_TRACED_AROUND_M, _STRAYS_AROUND_M = 150.0, 50.0  # of a guessed curve: where to trace, and where to compare
_STRAYED_M = 4.0  # a traced line this far from the guessed one is another course
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """What every command that reads a survey is told about it."""

    scans: Sequence[Path]
    trajectory: Path | None = None
    crs: str | None = None
    trajectory_crs: str | None = None
    half_width: float | None = None  # from the line; without it ``detect`` searches around every track
    log_columns: Mapping[str, str] = field(default_factory=dict)
    region: Path | None = None  # a polygon; the log counts only inside it

    @property
    def reach_m(self) -> float:
        """Of the corridor from a trajectory."""
        return HALF_WIDTH_M if self.half_width is None else self.half_width


def _claimed_extent(survey: Survey) -> shapely.Geometry | None:
    """The area that the headers claim, in metres. It may be out of date."""
    bounds = [scan.bounds[:, :2].ravel() for scan in survey.scans if scan.bounds is not None]
    corners = survey.frame.shapes_to_metres(shapely.box(*np.reshape(bounds, (-1, 4)).T))
    known = len(bounds) == len(survey.scans) and np.isfinite(shapely.get_coordinates(corners)).all()
    return shapely.union_all(corners) if known else None


def _sampled_extent(survey: Survey) -> shapely.Geometry:
    """Around a few points of each part of the scan."""
    shards = survey.shards()
    samples = [
        np.column_stack(sample_shard(one)[0][:2]) for one in shards[:: 1 + len(shards) // _SAMPLE_SHARDS]
    ]
    xy = survey.frame.to_metres(np.vstack(samples))
    return shapely.multipoints(xy[np.isfinite(xy).all(axis=1)]).convex_hull


def _trips_of(log: Log, frame: MetricFrame) -> list[Trip]:
    xy = frame.roughly_from(log.crs, log.xy)
    real = (np.abs(xy) < _FARTHEST_M).all(axis=1)
    if real.sum() < 2 or not np.ptp(xy[real], axis=0).any():
        return []
    if log.drawn and not reverses(xy[real]):  # a recorded line wanders where the train stood
        return [Trip(Polyline(xy[real]))]
    return split_trips(
        xy[real], *(None if values is None else values[real] for values in (log.time, log.odometer))
    )


def _why_not(logs: list[Log], survey: Survey, extent: shapely.Geometry) -> str:
    """The likeliest reason that a log misses the scan."""

    def gap(swapped: bool) -> float:
        xy = np.vstack(
            [
                survey.frame.roughly_from(
                    log.crs, log.xy[:: 1 + len(log.xy) // _SAMPLE_ROWS, :: -1 if swapped else 1]
                )
                for log in logs
            ]
        )
        return float(
            shapely.distance(shapely.points(xy[np.isfinite(xy).all(axis=1)]), extent).min(initial=np.inf)
        )

    in_degrees = logs[0].crs is not None and logs[0].crs.is_geographic
    if in_degrees and np.median(np.abs(logs[0].xy)) > 360:
        return "its latitude and longitude are not degrees"
    if gap(False) == 0:
        return "it does not move along it"
    if gap(True) < _SWAPPED_WITHIN_M:
        return f"its {'latitude and longitude' if in_degrees else 'x and y'} are swapped"
    distance = f"it passes {gap(False) / 1000:,.2f} km away. " if np.isfinite(gap(False)) else ""
    return f"{distance}It may be the log of another line, or need --trajectory-crs"


def _inside(trips: list[Trip], region: Path, frame: MetricFrame) -> list[Trip]:
    """Each visit to a region as a trip of its own."""
    from rail_det.formats.vectors import read_layers

    areas = []
    for layer in read_layers(region).values():
        with about(region):
            areas += list(
                shapely.transform(
                    layer.geometry.to_numpy(), lambda xy, crs=layer.crs: frame.roughly_from(crs, xy)
                )
            )
    area, visits = shapely.union_all(shapely.make_valid(areas)), []
    for trip in trips:
        stations = trip.line.steps(_STEP_M)
        xy = trip.line.at(stations)
        for first, last in runs_of(shapely.contains_xy(area, *xy.T)):
            if last - first > 2:
                odometer, time = (
                    None if column is None else np.interp(stations[first:last], trip.line.stations, column)
                    for column in (trip.odometer, trip.time)
                )
                visits.append(Trip(Polyline(xy[first:last]), odometer, trip.guessed, time))
    if not visits:
        raise RailDetError(f"No trip passes through a polygon of {region}.")
    return visits


@dataclass(frozen=True)
class Inputs:
    source: Source
    survey: Survey
    trips: list[Trip]  # none if there is no log
    logs: list[Log]

    @staticmethod
    def open(source: Source) -> "Inputs":
        """Find every fault that shows without decoding the scan."""
        if not HALF_WIDTHS_M[0] <= source.reach_m <= HALF_WIDTHS_M[1]:
            raise RailDetError(f"--half-width must be from {HALF_WIDTHS_M[0]:g} to {HALF_WIDTHS_M[1]:g} m.")
        survey = open_survey(source.scans, source.crs)
        if source.trajectory is None:
            if source.region is not None or source.trajectory_crs is not None:
                raise RailDetError("--region and --trajectory-crs need --trajectory.")
            return Inputs(source, survey, [], [])
        path = Path(source.trajectory)
        crs = None if source.trajectory_crs is None else parse_crs(source.trajectory_crs, "--trajectory-crs")
        logs = read_logs(path, crs, is_local(CRS(survey.frame.crs)), source.log_columns)
        with about(path):
            trips = [trip for log in logs for trip in _trips_of(log, survey.frame)]
        inputs = Inputs(source, survey, trips, logs)
        lines = shapely.MultiLineString([trip.line.xy for trip in trips])
        if (extent := _claimed_extent(survey)) is not None and not extent.dwithin(lines, source.reach_m):
            extent = extent.union(_sampled_extent(survey))
            if not extent.dwithin(lines, source.reach_m):
                raise inputs.misses(extent.buffer(source.reach_m))
        if not trips:
            raise RailDetError(f"{path} holds no movement.")
        if sum(trip.line.length for trip in trips) > MOST_KM * 1000:
            raise RailDetError(f"{path} is longer than the limit of {MOST_KM:,} km. Split the survey.")
        return Inputs(
            source,
            survey,
            _inside(trips, Path(source.region), survey.frame) if source.region else trips,
            logs,
        )

    def misses(self, extent: shapely.Geometry) -> RailDetError:
        reason = _why_not(self.logs, self.survey, extent)
        return RailDetError(
            f"The trajectory {self.source.trajectory} misses the scan {self.survey.name}: {reason}."
        )

    def trips_through(self, store: Store, workers: Workers) -> list[Trip]:
        """The log's trips that meet the points or, without a log, lines along the ridge of the points."""
        return self.trips_over(store.keys, lambda: store, workers)

    def trips_over(self, keys: np.ndarray, store: Callable[[], Store], workers: Workers) -> list[Trip]:
        """The same from the sorted keys of the tiles with points. A whole log needs no more, and no ``store``."""

        def meets_points(line: Polyline) -> bool:
            xy = line.at(line.steps(TILE_M))
            around = np.floor(xy / TILE_M).astype(np.int64)[:, None] + np.mgrid[-1:2, -1:2].reshape(2, -1).T
            return bool(np.isin(tile_key(around[..., 0], around[..., 1]), keys).any())

        trips = [trip for trip in self.trips if meets_points(trip.line)]
        if self.trips and not trips:
            raise self.misses(
                shapely.multipoints(tile_numbers(keys[:: 1 + len(keys) // _SAMPLE_TILES]) * TILE_M).buffer(
                    TILE_M, quad_segs=1
                )
            )
        if not trips:
            trips = [Trip(line) for line in ridge.trace_routes(store(), workers, self.survey.first_place())]
            if not trips:
                raise RailDetError(
                    f"No track can be traced in {self.survey.name}: "
                    f"it has no {ridge.SHORTEST_M:g} m of ground. Give --trajectory."
                )
        elif guessed := [
            shapely.LineString(xy).buffer(_TRACED_AROUND_M) for trip in trips for xy in trip.guessed
        ]:
            # A curve drawn across a long gap in the log may leave the track, so there the points are traced too.
            near = store().part(np.unique(np.concatenate([tiles_touching(area) for area in guessed])))
            area = shapely.union_all(guessed).buffer(_STRAYS_AROUND_M - _TRACED_AROUND_M)
            trips += map(
                Trip, _departures(ridge.trace_routes(near, workers), [trip.line for trip in trips], area)
            )
        _log.info("%d trips, %.2f km in all", len(trips), sum(trip.line.length for trip in trips) / 1000)
        return trips

    def points_for(self, piece: Piece, store: Store, margin: float = 0.0) -> Store:
        part = store.part(
            tiles_touching(piece.outline.buffer(margin, join_style="mitre") if margin else piece.outline)
        )
        if part.count > MOST_POINTS_IN_A_PIECE:
            raise RailDetError(
                f"{self.survey.name} has {part.count:,} points around {piece.start:.0f} m along the line; "
                f"the limit for one piece is {MOST_POINTS_IN_A_PIECE:,}. Thin the scan."
            )
        return part


def _departures(traced: list[Polyline], known: list[Polyline], area: shapely.Geometry) -> list[Polyline]:
    """The traced lines that stray from the known ones inside an area."""
    strays = []
    for line in traced:
        xy = line.at(line.steps(_STEP_M))
        apart = np.min([other.locate(xy)[2] for other in known], axis=0)
        if (apart[shapely.contains_xy(area, *xy.T)] > _STRAYED_M).any():
            strays.append(line)
    return strays
