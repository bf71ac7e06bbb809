"""A cross-section of the scan, as a picture that a page lays under the profile."""

import numpy as np
from PIL import Image

from rail_det.formats.pictures import png_text
from rail_det.geometry.profile import Profile

MARGIN_M = 1.0  # around the profile
_PIXEL_M, _HALF_THICKNESS_M = 0.025, 0.75
_PALETTE = (255, 255, 255, 91, 103, 115, 198, 40, 40)  # nothing, the surroundings and the thing itself


def view_of(profile: Profile) -> tuple[float, float, float]:
    """In metres: how far it reaches each side, its bottom and its top."""
    return profile.half_width + MARGIN_M, min(profile.bottom, 0) - MARGIN_M / 2, profile.top + MARGIN_M


def section(around: np.ndarray, own: np.ndarray, along: float, profile: Profile) -> str:
    """A PNG in base64, looking towards rising chainage. It has the whole of the thing, and a slice of the rest."""
    half, bottom, top = view_of(profile)
    shades = np.zeros((round((top - bottom) / _PIXEL_M), round(2 * half / _PIXEL_M)), np.uint8)
    for shade, points in enumerate((around[np.abs(around[:, 0] - along) < _HALF_THICKNESS_M], own), 1):
        for dy, dx in np.ndindex(shade, shade):
            pixels = (
                ((top - points[:, 2]) / _PIXEL_M - dy).astype(int),
                ((half - points[:, 1]) / _PIXEL_M - dx).astype(int),
            )
            shades.ravel()[np.ravel_multi_index(pixels, shades.shape, mode="clip")] = shade
    image = Image.frombytes("P", (shades.shape[1], shades.shape[0]), shades.tobytes())
    image.putpalette(_PALETTE)
    return png_text(image)
