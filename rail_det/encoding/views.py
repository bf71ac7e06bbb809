"""The verifier's input: a proposal's own points, from along the track, across it and above.

Each view is sharp at the candidate and coarse far from it, so that 48 pixels show both the post and
the arm, wire or crown that it carries. Its channels are slabs in depth. Users' own classes are also seen from nearer,
as they may differ only in the thickness of a board.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rail_det.encoding.trackside import Trackside, evidence_of
from rail_det.geometry.grids import lowest_per_cell

PIXELS, SLABS = 48, 8
_STEP_M = 0.025
_FARTHEST_M = 800  # from the piece's origin, so that steps fit in 16 bits
_ASKEW_M = 1.1  # so much longer a strip holds a view also where the track is askew to the piece
_GROUND_REACH_M = (0.75, 3.0)  # around a place: first near it and, if no point is there, further
# The floor at a place: a share of the lowest points of the cells around it, if there are enough, lie under it.
_FLOOR_REACH_M, _FLOOR_CELL_M, _FLOOR_CELLS, _FLOOR_SHARE = 1.1, 0.55, 6, 0.3
_FLOOR_WITHIN_M = 2.5  # of the ground


class Axis(NamedTuple):
    """Tables with a row for each small step along one axis of the views."""

    first: int  # the step of the first row, from the candidate
    pixels: np.ndarray
    slabs: np.ndarray
    warped: np.ndarray  # the step's place, stretched as the pixels are

    @staticmethod
    def of(low: float, high: float, sharp: float, slabs: list[float], step: float = _STEP_M) -> "Axis":
        """In metres from the candidate: its ends, how far it stays sharp, and the edges of its slabs."""
        places = (np.arange(round(low / step), round(high / step)) + 0.5) * step
        warped, ends = np.arcsinh(places / sharp), np.arcsinh(np.array([low, high]) / sharp)
        pixels = ((warped - ends[0]) / (ends[1] - ends[0]) * PIXELS).astype(np.intp)
        return Axis(round(low / step), pixels, np.searchsorted(slabs, places), warped.astype(np.float32))


_ROW, _VIEW = PIXELS * SLABS, PIXELS * PIXELS * SLABS


class Sight:
    """Three views of what lies within ``reach`` metres along the track."""

    def __init__(self, x: Axis, y: Axis, z: Axis, reach: float) -> None:
        self.reach, self.firsts = reach, np.array([[x.first], [y.first], [z.first]], np.float32)
        # A step's share of its three flat indices, 20 bits each, so that one sum gives all three.
        self.x = x.slabs + ((x.pixels * SLABS) << 20) + ((x.pixels * SLABS) << 40)
        self.y = y.pixels * SLABS + ((y.slabs + _VIEW) << 20) + ((y.pixels * _ROW + 2 * _VIEW) << 40)
        self.z = z.pixels * _ROW + ((z.pixels * _ROW) << 20) + (z.slabs << 40)

    def draw(self, view: np.ndarray, steps: np.ndarray, origin: np.ndarray) -> None:
        """Mark points, shaped (3, n) and counted in steps, in the flat views about an origin."""
        steps = steps - (origin[:, None] + self.firsts)
        x, y, z = steps
        inside = (np.abs(x + self.firsts[0]) < self.reach / _STEP_M - 1) & (y >= 0) & (y < len(self.y))
        inside &= (z >= 0) & (z < len(self.z))
        x, y, z = steps.compress(inside, axis=1).astype(np.intp)
        index = self.x.take(x) + self.y.take(y) + self.z.take(z)
        view[index & 0xFFFFF] = view[(index >> 20) & 0xFFFFF] = view[index >> 40] = 1


WIDE = Sight(
    Axis.of(-12.5, 12.5, 0.8, [-4, -1.3, -0.45, 0, 0.45, 1.3, 4]),
    Axis.of(-7, 7, 0.7, [-3, -1.2, -0.45, 0, 0.45, 1.2, 3]),
    Axis.of(-0.9, 13, 2.5, [0.25, 0.8, 1.5, 2.4, 3.6, 5, 7]),
    6.4,  # pieces overlap by as much, so one of them shows the whole view wherever they are cut
)
_ACROSS = Axis.of(-4, 4, 0.35, [-1.2, -0.5, -0.2, 0, 0.2, 0.5, 1.2])
NEAR = Sight(_ACROSS, _ACROSS, Axis.of(-0.4, 13, 2, [0.3, 1, 1.7, 2.4, 3.1, 4.2, 6.5]), 4)
SIGHTS = (WIDE, NEAR)  # a model without added classes takes only the first


def _keys(x: np.ndarray) -> np.ndarray:
    """In 16 bits, which NumPy sorts in linear time."""
    return np.floor(np.clip(x, -_FARTHEST_M, _FARTHEST_M) / _STEP_M).astype(np.int16)


class Viewer:
    def __init__(self, points: np.ndarray) -> None:
        """``points`` are a piece's, shaped (n, 4). Places and feet are (m, 3) in the same frame."""
        keys = _keys(points[:, 0])
        order = np.argsort(keys, kind="stable")
        columns = np.ascontiguousarray(points.take(order, 0).T, np.float32)
        self.keys, self.xyz, self.ground = keys.take(order), columns[:3], columns[2] - columns[3]

    def _strip(self, x: float, reach: float) -> slice:
        return slice(*self.keys.searchsorted(_keys(np.array([x - reach, x + reach]))))

    def ground_under(self, places: np.ndarray) -> np.ndarray:
        """The ground's height under the points nearest to each place."""
        heights = np.zeros(len(places))
        for n, (x, y) in enumerate(places[:, :2].tolist()):
            for reach in _GROUND_REACH_M:
                strip = self._strip(x, reach)
                if len(near := self.ground[strip][np.abs(self.xyz[1, strip] - y) < reach]):
                    heights[n] = np.partition(near, len(near) // 3)[len(near) // 3]
                    break
        return heights

    def on_the_floor(self, places: np.ndarray, trackside: Trackside) -> np.ndarray:
        """The places at the height of the lowest surface around each.

        The ground that PDAL finds changes with the piece, most of all on rough land. This does not.
        """
        places = places.copy()
        for place, rotation in zip(places, trackside.sites(places).rotations, strict=True):
            xyz = self.xyz[:, self._strip(place[0], 2 * _FLOOR_REACH_M)]
            x, y, z = rotation @ (xyz[:, np.abs(xyz[1] - place[1]) < 2 * _FLOOR_REACH_M] - place[:, None])
            near = np.column_stack([x, y, z])[
                (np.hypot(x, y) < _FLOOR_REACH_M) & (np.abs(z) < _FLOOR_WITHIN_M)
            ]
            if len(lowest := near[lowest_per_cell(near, _FLOOR_CELL_M), 2]) >= _FLOOR_CELLS:
                place += trackside.up * np.quantile(lowest, _FLOOR_SHARE)
        return places

    def views(
        self, feet: np.ndarray, trackside: Trackside, sights: Sequence[Sight]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Occupancy in each site's frame, shaped (candidates, views, pixels, pixels, slabs); and the track's evidence."""
        views, sites = np.zeros((len(feet), len(sights), 3 * _VIEW), np.uint8), trackside.sites(feet)
        reach = max(sight.reach for sight in sights) + _ASKEW_M
        for own, foot, rotation in zip(
            views, feet, (sites.rotations / _STEP_M).astype(np.float32), strict=True
        ):
            steps = rotation @ self.xyz[:, self._strip(foot[0], reach)]
            for view, sight in zip(own, sights, strict=True):
                sight.draw(view, steps, rotation @ foot.astype(np.float32))
        return views.reshape(-1, 3 * len(sights), PIXELS, PIXELS, SLABS), evidence_of(sites.relations)


def mirrored(views: np.ndarray) -> np.ndarray:
    """The views of the same points with x reversed."""
    turned = views[:, :, :, ::-1].copy()
    turned[:, ::3] = views[:, ::3, :, :, ::-1]  # seen along the track, x is the depth
    return turned
