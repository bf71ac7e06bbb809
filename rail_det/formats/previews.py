"""Small pictures of the scan that travel with a register, as base64 text, so that review needs no scan."""

import base64
import io

import numpy as np
from PIL import Image

MOST_POINTS = 900
PIXEL = 0.25
GROUND_STEP = 2.0
_SHADES = np.array([0.01, 0.4, 1.0, 2.2, 4.0, 6.5, 9.5])  # heights above the ground at which the plan darkens


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def pack_points(points: np.ndarray, close: float) -> str:
    """Points from an asset's foot as int16 centimetres, shuffled so that any first part is a fair sample."""
    heights, out = points[:, 2], np.hypot(points[:, 0], points[:, 1])
    weights = np.where(heights < 0.15, 0.15, np.where(out < close, 1.0, 0.4))
    order = np.argsort(np.random.default_rng(0).standard_exponential(len(points)) / weights)[:MOST_POINTS]
    return _text(np.rint(points[order] * 100).astype("<i2").tobytes())


def pack_plan(points: np.ndarray, window: tuple[float, float, float, float]) -> str:
    """A piece from above as a PNG: the higher above the ground, the darker. Its first row is the lowest y."""
    left, bottom, right, top = window
    shades = np.zeros((int((top - bottom) / PIXEL) + 1, int((right - left) / PIXEL) + 1), np.uint8)
    cells = ((points[:, 1] - bottom) / PIXEL).astype(int), ((points[:, 0] - left) / PIXEL).astype(int)
    np.maximum.at(
        shades.ravel(),
        np.ravel_multi_index(cells, shades.shape, mode="clip"),
        np.searchsorted(_SHADES, points[:, 3]).astype(np.uint8),
    )
    image, stream = Image.frombytes("P", (shades.shape[1], shades.shape[0]), shades.tobytes()), io.BytesIO()
    image.putpalette(
        [
            channel
            for grey in np.linspace(215, 25, len(_SHADES) + 1).astype(int).tolist()
            for channel in (grey, grey + 6, grey + 14)
        ]
    )
    image.save(stream, "PNG", transparency=0, bits=4, compress_level=4)
    return _text(stream.getvalue())


def ground_places(window: tuple[float, float, float, float]) -> np.ndarray:
    """Where in a piece the ground's height is kept."""
    left, bottom, right, top = window
    x, y = np.meshgrid(
        np.arange(left, right, GROUND_STEP), np.arange(bottom, top, GROUND_STEP), indexing="ij"
    )
    return np.column_stack([x.ravel(), y.ravel()])


def pack_heights(heights: np.ndarray) -> str:
    return _text(np.rint(np.clip(heights, -300, 300) * 100).astype("<i2").tobytes())


def unpack_heights(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<i2") / 100


def middle_along(text: str) -> float:
    """How far along the track from the foot the middle of a preview's raised points lies, in metres."""
    points = np.frombuffer(base64.b64decode(text), "<i2").reshape(-1, 3) / 100
    raised = points[points[:, 2] > 1, 0]
    return round(float(np.median(raised)) * 0.6, 1) if len(raised) else 0.0
