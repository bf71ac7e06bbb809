"""The owner's alignment, along which chainage is counted."""

from pathlib import Path

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.formats.crs import MetricFrame, geodesic_lengths, horizontal, is_local, units
from rail_det.formats.logs import read_logs
from rail_det.geometry.polyline import Polyline, lengths_along

_WIDEST_JOINT_M = 2.0  # between parts of a line that was drawn in pieces
_SHORTEST_M = 1.0
_MOST_SCALE_ERROR = (
    0.01  # a grid whose lengths are further from the ground's is not what the posts were set out in
)
_FARTHEST_M = 200.0  # from the survey
_KEPT_BEYOND_M = 2000.0  # of the alignment beyond the survey's ends; a register needs no more of it
_STEP_M = 50.0  # between the places at which the survey is located on it


def read_alignment(path: Path, frame: MetricFrame) -> Polyline:
    """One line, whose stations are metres as its own CRS measures them: those of the kilometre posts."""
    own = CRS(frame.crs)
    logs = read_logs(Path(path), None, is_local(own))
    crs = logs[0].crs or own
    with about(path):
        parts = [(log.xy, frame.roughly_from(log.crs, log.xy)) for log in logs]
    drawn, xy = parts.pop(0)
    while parts:
        options = [(n, way, end) for n in range(len(parts)) for way in (1, -1) for end in (-1, 0)]
        gaps = [np.hypot(*(parts[n][1][::way][-1 - end] - xy[end])) for n, way, end in options]
        if min(gaps) > _WIDEST_JOINT_M:
            raise RailDetError(f"{path} holds {len(parts) + 1} separate lines, and an alignment is one.")
        n, way, end = options[int(np.argmin(gaps))]
        drawn, xy = (
            np.vstack([whole, part[::way]] if end else [part[::way], whole])
            for whole, part in zip((drawn, xy), parts.pop(n), strict=True)
        )
    if not np.isfinite(xy).all() or lengths_along(xy)[-1] < _SHORTEST_M:
        raise RailDetError(f"{path} is no line on the scan's map. Check its CRS.")
    if horizontal(crs).is_geographic:
        return Polyline(xy, geodesic_lengths(drawn))
    stations = lengths_along(drawn) * units(crs)[0]
    return Polyline(
        xy, stations if abs(stations[-1] / lengths_along(xy)[-1] - 1) < _MOST_SCALE_ERROR else None
    )


def part_beside(alignment: Polyline, routes: list[Polyline], path: Path | None) -> Polyline:
    """The stretch of an alignment that the routes run along."""
    stations, _, distances = alignment.locate(np.vstack([route.at(route.steps(_STEP_M)) for route in routes]))
    if distances.min() > _FARTHEST_M:
        raise RailDetError(
            f"The alignment {path} passes {distances.min() / 1000:,.1f} km from the survey. Check its CRS."
        )
    stations = stations.clip(alignment.start, alignment.end)
    first, last = np.searchsorted(
        alignment.stations, [stations.min() - _KEPT_BEYOND_M, stations.max() + _KEPT_BEYOND_M]
    )
    kept = slice(max(first - 1, 0), last + 1)
    return Polyline(alignment.xy[kept], alignment.stations[kept])
