"""Cut a route into pieces."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from rail_det.geometry.frames import frame, invert, transform
from rail_det.geometry.polyline import Polyline

_SLACK = 1.0  # overlapping pieces both report what stands this near their boundary
_SIDE_MARGIN = 1.5  # and see this far beyond the corridor's edge


@dataclass(frozen=True)
class Piece:
    route: int
    start: float  # stations on the route
    end: float
    track: np.ndarray  # the route through the window, in map coordinates
    map_from_aligned: np.ndarray
    cutter: shapely.Polygon  # the part of the map that the piece answers for
    window: tuple[float, float, float, float]  # what it sees: left, bottom, right and top once aligned

    @property
    def outline(self) -> shapely.Polygon:
        """The window on the map."""
        left, bottom, right, top = self.window
        corners = np.array([(left, bottom, 0), (right, bottom, 0), (right, top, 0), (left, top, 0)])
        return shapely.Polygon(transform(self.map_from_aligned, corners)[:, :2])


def boundaries(route: Polyline, length: float) -> np.ndarray:
    """Stations ``length`` apart. A last remnant of under a metre joins the piece before it."""
    return np.append(np.arange(route.start, max(route.end - 1, route.start + 1e-6), length), route.end)


def _frame(route: Polyline, start: float, end: float) -> np.ndarray:
    """The origin is midway between the two ends, and x runs from the first to the second."""
    first, second = route.at([start, end])
    return frame((first + second) / 2, np.arctan2(*(second - first)[::-1]))


def _extent(area: shapely.Polygon, map_from_aligned: np.ndarray) -> np.ndarray:
    corners = shapely.get_coordinates(area)
    aligned = transform(invert(map_from_aligned), np.column_stack([corners, np.zeros(len(corners))]))
    return np.concatenate([aligned.min(axis=0)[:2], aligned.max(axis=0)[:2]])


def abutting_pieces(route: Polyline, number: int, length: float, half_width: float) -> list[Piece]:
    """The paper's cutters: strips between perpendiculars, each sharing two vertices with the next.

    Their sides follow the route, so that a curve cuts nothing off the corridor. The window clips y.
    """
    pieces = []
    for start, end in pairwise(boundaries(route, length)):
        stations = np.linspace(start, end, 2 + int((end - start) // 20))
        middle, left = (
            route.at(stations),
            route.direction(stations, 10)[:, ::-1] * [-1, 1] * (half_width + 0.5),
        )
        cutter = shapely.Polygon(np.vstack([middle - left, (middle + left)[::-1]]))
        if not cutter.is_valid:  # a bend tighter than the corridor is wide
            cutter = cutter.convex_hull
        map_from_aligned = _frame(route, start, end)
        extent = _extent(cutter, map_from_aligned)
        window = (extent[0], -half_width, extent[2], half_width)
        pieces.append(Piece(number, start, end, route.between(start, end), map_from_aligned, cutter, window))
    return pieces


def overlapping_piece(
    route: Polyline, number: int, start: float, end: float, half_width: float, overlap: float
) -> Piece:
    """A band along the route that laps over its neighbours, seen through a window that is larger still."""
    map_from_aligned = _frame(route, start, end)
    core = shapely.LineString(route.between(start - _SLACK, end + _SLACK)).simplify(0.05)
    cutter = core.buffer(half_width + 0.1, cap_style="flat")
    margin = np.array([overlap - _SLACK, _SIDE_MARGIN])
    left, bottom, right, top = _extent(cutter, map_from_aligned) + np.concatenate([-margin, margin])
    track = route.between(start - overlap, end + overlap)
    return Piece(number, start, end, track, map_from_aligned, cutter, (left, bottom, right, top))
