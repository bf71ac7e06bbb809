"""The verifier's input: a proposal's own points, from along the track, across it and above.

Each view is sharp at the candidate and coarse far from it, so that 48 pixels show both the post and
the arm, wire or crown that it carries. Its channels are slabs in depth.
"""

import numpy as np

PIXELS, SLABS = 48, 8
_STEP_M = 0.025
_FARTHEST_M = 800  # from the piece's origin, so that steps fit in 16 bits
_GROUND_REACH_STEPS = (30, 120)  # around a place: first near it and, if no point is there, further


def _axis(low: float, high: float, sharp: float, slabs: list[float]) -> tuple[int, np.ndarray, np.ndarray]:
    """The first step from the candidate, and the pixel and slab of each step from there."""
    steps = np.arange(round(low / _STEP_M), round(high / _STEP_M))
    warped = np.arcsinh((steps + 0.5) * _STEP_M / sharp)
    ends = np.arcsinh(np.array([low, high]) / sharp)
    pixels = ((warped - ends[0]) / (ends[1] - ends[0]) * PIXELS).astype(np.intp)
    return int(steps[0]), pixels, np.searchsorted(slabs, (steps + 0.5) * _STEP_M)


# In metres from the candidate: each axis's ends, how far it stays sharp, and the edges of its slabs.
_X0, _X_PIXEL, _X_SLAB = _axis(-12.5, 12.5, 0.8, [-4, -1.3, -0.45, 0, 0.45, 1.3, 4])
_Y0, _Y_PIXEL, _Y_SLAB = _axis(-7, 7, 0.7, [-3, -1.2, -0.45, 0, 0.45, 1.2, 3])
_Z0, _Z_PIXEL, _Z_SLAB = _axis(-0.9, 13, 2.5, [0.25, 0.8, 1.5, 2.4, 3.6, 5, 7])
_ROW, _VIEW = PIXELS * SLABS, PIXELS * PIXELS * SLABS
# A step's share of its three flat indices, 20 bits each, so that one sum gives all three.
_X_INDEX = _X_SLAB + ((_X_PIXEL * SLABS) << 20) + ((_X_PIXEL * SLABS) << 40)
_Y_INDEX = _Y_PIXEL * SLABS + ((_Y_SLAB + _VIEW) << 20) + ((_Y_PIXEL * _ROW + 2 * _VIEW) << 40)
_Z_INDEX = _Z_PIXEL * _ROW + ((_Z_PIXEL * _ROW) << 20) + (_Z_SLAB << 40)


class Viewer:
    def __init__(self, points: np.ndarray) -> None:
        """``points`` are a piece's, shaped (n, 4). Places and feet are (m, 3) in the same frame."""
        x, y, z = (
            np.floor(np.clip(points[:, axis], -_FARTHEST_M, _FARTHEST_M) / _STEP_M).astype(np.int16)
            for axis in range(3)
        )
        order = np.argsort(x, kind="stable")
        self.x, self.y, self.z = x.take(order), y.take(order), z.take(order)
        self.ground = (points[:, 2] - points[:, 3]).take(order)

    def ground_under(self, places: np.ndarray) -> np.ndarray:
        """The ground's height under the points nearest to each place."""
        heights = np.zeros(len(places))
        for n, (x, y) in enumerate(np.round(places[:, :2] / _STEP_M).astype(np.int16)):
            for reach in _GROUND_REACH_STEPS:
                first, last = self.x.searchsorted(np.array([x - reach, x + reach], np.int16))
                near = self.ground[first:last][np.abs(self.y[first:last] - y) < reach]
                if len(near):
                    heights[n] = np.partition(near, len(near) // 3)[len(near) // 3]
                    break
        return heights

    def views(self, feet: np.ndarray) -> np.ndarray:
        """Occupancy shaped (candidates, 3, pixels, pixels, slabs)."""
        views = np.zeros((len(feet), 3 * _VIEW), np.uint8)
        for view, (x0, y0, z0) in zip(
            views, (np.round(feet / _STEP_M) + [_X0, _Y0, _Z0]).astype(np.int16), strict=True
        ):
            first, last = self.x.searchsorted(np.array([x0, x0 + len(_X_INDEX)], np.int16))
            y, z = (self.y[first:last] - y0).view(np.uint16), (self.z[first:last] - z0).view(np.uint16)
            inside = np.flatnonzero((y < len(_Y_INDEX)) & (z < len(_Z_INDEX)))
            index = _X_INDEX.take(self.x[first:last].take(inside) - x0)
            index += _Y_INDEX.take(y.take(inside))
            index += _Z_INDEX.take(z.take(inside))
            view[index & 0xFFFFF] = view[(index >> 20) & 0xFFFFF] = view[index >> 40] = 1
        return views.reshape(-1, 3, PIXELS, PIXELS, SLABS)


def from_opposite(views: np.ndarray) -> np.ndarray:
    """The views of the same points after half a turn about the candidate."""
    return np.stack([views[:, 0, :, ::-1, ::-1], views[:, 1, :, ::-1, ::-1], views[:, 2, ::-1, ::-1]], axis=1)
