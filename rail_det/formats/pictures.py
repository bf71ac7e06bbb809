"""Small pictures of the scan that travel with a register, as base64 text, so that review needs no scan."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from rail_det.formats.sketches import sketch_of
from rail_det.geometry.frames import transform

PIXEL_M = 0.25
_MOST_POINTS = 900
_GROUND_STEP_M = 2.0
_HIGHEST_GROUND_M = 300  # from a piece's level, so that centimetres fit in 16 bits
_SHADES_M = np.array(
    [0.01, 0.4, 1.0, 2.2, 4.0, 6.5, 9.5]
)  # heights above the ground at which the plan darkens
_LIGHTEST_GREY, _DARKEST_GREY = 215, 25
_GROUND_BELOW_M = 0.15
_GROUND_WEIGHT, _SURROUNDINGS_WEIGHT = 0.15, 0.4  # of a point in the sample, against one on the asset
_FOOT_ODDS = 0.6  # of the points at the foot, against all others
_RAISED_ABOVE_M = 1.0
_VIEW_SHIFT_SHARE = 0.6  # of the way to a stay's raised points, which keeps its foot in view too


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def png_text(image: Image.Image) -> str:
    """Of an image with a palette of up to 16 colours. The first is transparent."""
    image.save(stream := io.BytesIO(), "PNG", transparency=0, bits=4, compress_level=4)
    return _text(stream.getvalue())


def pack_points(points: np.ndarray, core_m: float, at_the_foot: np.ndarray | None = None) -> str:
    """Points, (n, 3) from a foot, as int16 centimetres. They are shuffled, so any first part is a fair sample.

    Points ``at_the_foot`` get a fixed share of it, however many others there are.
    """
    heights, out = points[:, 2], np.hypot(points[:, 0], points[:, 1])
    weights = np.where(
        heights < _GROUND_BELOW_M, _GROUND_WEIGHT, np.where(out < core_m, 1.0, _SURROUNDINGS_WEIGHT)
    )
    if at_the_foot is not None and len(at_the_foot):
        own = np.where(at_the_foot[:, 2] < _GROUND_BELOW_M, _GROUND_WEIGHT, 1.0)
        own *= _FOOT_ODDS * max(weights.sum(), 1) / own.sum()
        points, weights = np.vstack([points, at_the_foot]), np.concatenate([weights, own])
    order = np.argsort(np.random.default_rng(0).standard_exponential(len(points)) / weights)[:_MOST_POINTS]
    return _text(np.rint(points[order] * 100).astype("<i2").tobytes())


def unpack_points(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<i2").reshape(-1, 3) / 100


def _pack_plan(points: np.ndarray, window: Sequence[float]) -> str:
    """A piece from above as a PNG: the higher above the ground, the darker. Its first row is the lowest y."""
    left, bottom, right, top = window
    shades = np.zeros((int((top - bottom) / PIXEL_M) + 1, int((right - left) / PIXEL_M) + 1), np.uint8)
    cells = ((points[:, 1] - bottom) / PIXEL_M).astype(int), ((points[:, 0] - left) / PIXEL_M).astype(int)
    np.maximum.at(
        shades.ravel(),
        np.ravel_multi_index(cells, shades.shape, mode="clip"),
        np.searchsorted(_SHADES_M, points[:, 3]).astype(np.uint8),
    )
    image = Image.frombytes("P", (shades.shape[1], shades.shape[0]), shades.tobytes())
    image.putpalette(
        [
            channel
            for grey in np.linspace(_LIGHTEST_GREY, _DARKEST_GREY, len(_SHADES_M) + 1).astype(int).tolist()
            for channel in (grey, grey + 6, grey + 14)
        ]
    )
    return png_text(image)


def _ground_places(window: Sequence[float]) -> np.ndarray:
    """Where in a piece the ground's height is kept."""
    left, bottom, right, top = window
    x, y = np.meshgrid(
        np.arange(left, right, _GROUND_STEP_M), np.arange(bottom, top, _GROUND_STEP_M), indexing="ij"
    )
    return np.column_stack([x.ravel(), y.ravel()])


@dataclass(frozen=True)
class PiecePicture:
    map_from_piece: list[list[float]]  # 4×4
    window: list[float]  # left, bottom, right and top, in the piece's frame
    plan: str  # a PNG
    ground: str  # heights on a coarse grid, as int16 centimetres
    sketch: str = ""  # of its points; release 0.1.0 kept none

    @staticmethod
    def of(
        points: np.ndarray,
        map_from_piece: np.ndarray,
        window: Sequence[float],
        ground_at: Callable[[np.ndarray], np.ndarray],
    ) -> "PiecePicture":
        """From a piece's points, shaped (n, 4)."""
        heights = ground_at(_ground_places(window)).clip(-_HIGHEST_GROUND_M, _HIGHEST_GROUND_M)
        ground = _text(np.rint(heights * 100).astype("<i2").tobytes())
        plan, sketch = _pack_plan(points, window), sketch_of(points, window)
        return PiecePicture(map_from_piece.tolist(), list(window), plan, ground, sketch)

    def ground_points(self) -> np.ndarray:
        """Shaped (n, 3), in the metric frame."""
        heights = np.frombuffer(base64.b64decode(self.ground), "<i2") / 100
        return transform(
            np.array(self.map_from_piece), np.column_stack([_ground_places(self.window), heights])
        )


@dataclass(frozen=True)
class Pictures:
    points: Mapping[str, str]  # each asset's, by id
    pieces: Sequence[PiecePicture]

    def ground_at(self, xy: np.ndarray) -> np.ndarray:
        """The ground's height at places in the metric frame, shaped (n, 2)."""
        origins, heights = np.array([piece.map_from_piece for piece in self.pieces])[:, :2, 3], []
        for place in xy:
            ground = self.pieces[np.hypot(*(origins - place).T).argmin()].ground_points()
            heights.append(ground[np.hypot(*(ground[:, :2] - place).T).argmin(), 2])
        return np.array(heights)


def middle_along(text: str) -> float:
    """How far along the track from the foot the middle of a preview's raised points lies, in metres."""
    points = unpack_points(text)
    raised = points[points[:, 2] > _RAISED_ABOVE_M, 0]
    return round(float(np.median(raised)) * _VIEW_SHIFT_SHARE, 1) if len(raised) else 0.0
