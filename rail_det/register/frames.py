"""Bring places from an earlier run's frame into a register's."""

from contextlib import suppress

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.formats.register import Register
from rail_det.geometry.polyline import Polyline, Polylines

_SAME_LINE_M = 1000.0  # places further than this from a survey are of another line


def is_near(register: Register, xy: np.ndarray) -> bool:
    """Whether any of the places, shaped (n, 2), is on the register's line."""
    xy = xy[np.isfinite(xy).all(axis=1)]
    routes = Polylines([Polyline(route[:, :2]) for route in register.routes])
    return bool((routes.nearest(xy).distance < _SAME_LINE_M).any())


def into_frame(register: Register, xy: np.ndarray, frame: MetricFrame) -> np.ndarray:
    """Places, shaped (n, 2), from another metric frame, to within a metre or so.

    The earlier run may have had a site grid or a wrong ``--crs``. Then the numbers themselves fit the line.
    """
    own = register.frame
    if frame == own or not len(xy):
        return xy
    readings = [own.to_metres(frame.to_scan(xy)), xy]
    with suppress(RailDetError):
        readings.insert(0, own.roughly_from(CRS(frame.crs), frame.to_scan(xy)))
    finite = [reading for reading in readings if np.isfinite(reading).all()]
    return next((reading for reading in finite if is_near(register, reading)), finite[0])
