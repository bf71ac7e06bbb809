"""The owner's alignment, along which chainage is counted."""

from pathlib import Path

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.formats.crs import MetricFrame, geodesic_lengths, horizontal, is_local, units
from rail_det.formats.logs import read_logs
from rail_det.geometry.polyline import Polyline, lengths_along

_WIDEST_JOINT = 2.0  # between parts of a line that was drawn in pieces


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
        if min(gaps) > _WIDEST_JOINT:
            raise RailDetError(f"{path} holds {len(parts) + 1} separate lines, and an alignment is one.")
        n, way, end = options[int(np.argmin(gaps))]
        drawn, xy = (
            np.vstack([whole, part[::way]] if end else [part[::way], whole])
            for whole, part in zip((drawn, xy), parts.pop(n), strict=True)
        )
    if not np.isfinite(xy).all() or lengths_along(xy)[-1] < 1:
        raise RailDetError(f"{path} is no line on the scan's map. Check its CRS.")
    if horizontal(crs).is_geographic:
        return Polyline(xy, geodesic_lengths(drawn))
    stations = lengths_along(drawn) * units(crs)[0]
    return Polyline(xy, stations if abs(stations[-1] / lengths_along(xy)[-1] - 1) < 0.01 else None)
