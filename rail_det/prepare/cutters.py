"""Cut a route into pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from rail_det.geometry.frames import frame, invert, transform
from rail_det.geometry.polyline import Polyline

PIECE_LENGTH_M = 73.6  # the paper's: 736 pillars of 0.1 m
OVERLAP_M = 6.4  # how far an overlapping piece sees beyond each end of its own stretch
CORE_LENGTH_M = PIECE_LENGTH_M - 2 * OVERLAP_M  # of that stretch
_SLACK_M = 1.0  # overlapping pieces both report what stands this near their boundary
_SIDE_MARGIN_M = 1.5  # and see this far beyond the corridor's edge
_SHORTEST_M = 1.0  # a shorter last piece joins the one before it
_SIDE_VERTEX_M = 20  # between the vertices of a cutter's side
_HEADING_REACH_M = 10
# A cutter is this much wider than the corridor, so that its straight sides cut nothing off a curve.
_ABUTTING_MARGIN_M, _OVERLAPPING_MARGIN_M = 0.5, 0.1
SIMPLIFIED_M = 0.05  # how far a line may move when it is simplified


@dataclass(frozen=True)
class Piece:
    route: int
    start: float  # stations on the route
    end: float
    track: np.ndarray  # (n, 2): the route through the window, in the metric frame
    map_from_aligned: np.ndarray  # 4×4; the aligned frame has its origin on the route and x along it
    cutter: shapely.Polygon  # the part of the map whose assets the piece reports
    window: tuple[float, float, float, float]  # what it sees: left, bottom, right and top once aligned
    centre_lines: Sequence[np.ndarray] = ()  # of the measured tracks in and near the window, each (n, 3)

    @property
    def cache_key(self) -> tuple:
        """All that decides which points the piece holds, and in which frame."""
        return (
            self.start,
            self.end,
            self.track,
            self.map_from_aligned,
            self.cutter.wkb_hex,
            self.window,
            *self.centre_lines,
        )

    @property
    def outline(self) -> shapely.Polygon:
        """The window on the map."""
        left, bottom, right, top = self.window
        corners = np.array([(left, bottom, 0), (right, bottom, 0), (right, top, 0), (left, top, 0)])
        return shapely.Polygon(transform(self.map_from_aligned, corners)[:, :2])


def boundaries(route: Polyline, length: float) -> np.ndarray:
    """Stations ``length`` metres apart, and the route's end."""
    return np.append(
        np.arange(route.start, max(route.end - _SHORTEST_M, route.start + 1e-6), length), route.end
    )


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
        stations = np.linspace(start, end, 2 + int((end - start) // _SIDE_VERTEX_M))
        middle, left = (
            route.at(stations),
            route.direction(stations, _HEADING_REACH_M)[:, ::-1]
            * [-1, 1]
            * (half_width + _ABUTTING_MARGIN_M),
        )
        cutter = shapely.Polygon(np.vstack([middle - left, (middle + left)[::-1]]))
        if not cutter.is_valid:  # a bend tighter than the corridor is wide
            cutter = cutter.convex_hull
        map_from_aligned = _frame(route, start, end)
        extent = _extent(cutter, map_from_aligned)
        window = (extent[0], -half_width, extent[2], half_width)
        pieces.append(Piece(number, start, end, route.between(start, end), map_from_aligned, cutter, window))
    return pieces


def band(line: Polyline, start: float, end: float, right: float, left: float) -> shapely.Polygon:
    """The ground beside a stretch of line, out to these distances."""
    core = shapely.LineString(line.between(start, end)).simplify(SIMPLIFIED_M)
    area = core.buffer(min(right, left), cap_style="flat")
    if left != right:
        area = area.union(core.buffer(left if left > right else -right, single_sided=True))
    return max(shapely.get_parts(area), key=shapely.area)


def overlapping_piece(
    route: Polyline, number: int, start: float, end: float, right: float, left: float
) -> Piece:
    """A band along the route that laps over its neighbours, seen through a window that is larger still."""
    map_from_aligned = _frame(route, start, end)
    cutter = band(
        route, start - _SLACK_M, end + _SLACK_M, right + _OVERLAPPING_MARGIN_M, left + _OVERLAPPING_MARGIN_M
    )
    margin = np.array([OVERLAP_M - _SLACK_M, _SIDE_MARGIN_M])
    back, bottom, front, top = _extent(cutter, map_from_aligned) + np.concatenate([-margin, margin])
    track = route.between(start - OVERLAP_M, end + OVERLAP_M)
    return Piece(number, start, end, track, map_from_aligned, cutter, (back, bottom, front, top))
