"""Where a rail's head lies among its points.

A scanner sees a head's top and the face that is turned to it, with noise along the ray. So the points' mean lies up
to 2 cm towards the scanner, and as much too low. The points of a stretch are therefore compared with what a head
looks like from each direction and with each noise, and the best match gives the correction.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

_BIN_M = 0.005
_ACROSS, _UP = 34, 18  # bins around the points' mean
_SHIFTS_ACROSS, _SHIFTS_UP = (
    np.arange(-6, 7),
    np.arange(-2, 8),
)  # in bins, from that mean to the middle of the top
# Half a head, and the web under it: metres across and up from the middle of its top. Usual rails differ by 2 mm.
_OUTLINE_M = (
    np.array([(0, 0), (12, -0.3), (24, -1.8), (32, -6), (36, -14), (36.5, -37), (8, -51), (8, -130)]) / 1000
)
_VIEWS = [(angle,) for angle in (0, 12, -12, 30, -30, 45, -45, 58, -58, 68, -68, 76, -76)] + [
    (30, -30),
    (55, -55),
]
# Along the ray, and in all directions: from the beam's width, from runs that disagree, or from photogrammetry.
_NOISES_M = ((0.002, 0.002), (0.007, 0.003), (0.014, 0.003), (0.022, 0.004), (0.01, 0.011), (0.015, 0.024))
_STRAY_SHARE = 0.03  # of the points, which are on no rail
_MOST_POINTS = 1500  # that count as independent
_PRIOR_SIGMA_BINS = 3.0
_GRID = 96  # bins of the square in which a head is drawn


def _view(angle: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places on the outline, how many rays meet each, and the way to a scanner so many degrees from overhead."""
    outline = np.vstack([_OUTLINE_M[:0:-1] * [-1, 1], _OUTLINE_M])
    places = np.vstack([np.linspace(a, b, 30, endpoint=False) for a, b in pairwise(outline)])
    way = np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle))])
    steps = np.diff(places, axis=0)
    places = places[:-1] + steps / 2
    edge = _OUTLINE_M[5]  # the head's lower edge shades the web
    lit = (places[:, 1] > edge[1]) | (
        (edge[1] - places[:, 1]) * abs(way[0]) > (edge[0] - np.abs(places[:, 0])) * way[1]
    )
    return places, np.maximum(steps[:, 0] * way[1] - steps[:, 1] * way[0], 0) * lit, way


@cache
def _templates() -> tuple[np.ndarray, np.ndarray]:
    """The log density of each look of a head, shaped (bins, looks), and of its total under each shift."""
    waves = np.meshgrid(fft.fftfreq(_GRID, _BIN_M), fft.rfftfreq(_GRID, _BIN_M), indexing="ij")
    across, up = (2 * np.pi * wave for wave in waves)
    # The middle of the first bin, from the head, when the data are shifted furthest.
    first = np.array([-_ACROSS / 2 + 0.5 - _SHIFTS_ACROSS[-1], -_UP / 2 + 0.5 - _SHIFTS_UP[-1]]) * _BIN_M
    looks = []
    for angles in _VIEWS:
        spectra = []
        for places, weights, way in map(_view, angles):
            x, z = (places - first).T
            spectrum = (np.exp(-1j * across[:, :1] * x) * weights) @ np.exp(-1j * z[:, None] * up[:1])
            spectra.append((spectrum, across * way[0] + up * way[1]))
        for along, around in _NOISES_M:
            blur = (across**2 + up**2) * (around**2 + _BIN_M**2 / 12)
            looks.append(
                sum(spectrum * np.exp(-((ray * along) ** 2 + blur) / 2) for spectrum, ray in spectra)
            )
    size = (_ACROSS + len(_SHIFTS_ACROSS) - 1, _UP + len(_SHIFTS_UP) - 1)
    density = fft.irfft2(np.array(looks))[:, : size[0], : size[1]].clip(min=0).reshape(len(looks), -1).T
    density = (density / density.mean(axis=0) + _STRAY_SHARE).astype(np.float32)
    return np.log(density), np.log(_shifted(np.ones((1, _ACROSS, _UP), np.float32))[0] @ density)


def _shifted(counts: np.ndarray) -> np.ndarray:
    """Each histogram under each shift, shaped (histograms, shifts, bins of a template)."""
    pads = len(_SHIFTS_ACROSS) - 1, len(_SHIFTS_UP) - 1
    padded = np.pad(counts, ((0, 0), (pads[0], pads[0]), (pads[1], pads[1])))
    windows = sliding_window_view(sliding_window_view(padded, _ACROSS + pads[0], 1), _UP + pads[1], 2)
    return windows.reshape(len(counts), len(_SHIFTS_ACROSS) * len(_SHIFTS_UP), -1)


def _peak(odds: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Between the bins, by a parabola through the best and its neighbours."""
    best = odds.argmax(axis=1).clip(1, len(shifts) - 2)
    before, at, after = np.take_along_axis(odds, best[:, None] + [-1, 0, 1], axis=1).T
    return (
        shifts[best] + np.clip((after - before) / np.maximum(2 * (2 * at - before - after), 1e-6), -1, 1)
    ) * _BIN_M


def corrections(
    aside: np.ndarray, up: np.ndarray, groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each group of points: how far across and up the middle of the head's top lies, and how many points say so.

    ``aside`` and ``up`` are metres from the points' running mean, in the track's canted frame.
    """
    column, row = (
        np.floor(aside / _BIN_M + _ACROSS / 2).astype(int),
        np.floor(up / _BIN_M + _UP / 2).astype(int),
    )
    inside = (column >= 0) & (column < _ACROSS) & (row >= 0) & (row < _UP)
    flat = np.bincount(((groups * _ACROSS + column) * _UP + row)[inside], minlength=count * _ACROSS * _UP)
    counts = flat.reshape(count, _ACROSS, _UP).astype(np.float32)
    totals = counts.sum(axis=(1, 2))
    counts /= np.maximum(totals / _MOST_POINTS, 1)[:, None, None]
    log_density, log_totals = _templates()
    odds = (_shifted(counts).reshape(-1, len(log_density)) @ log_density).reshape(count, *log_totals.shape)
    odds = (odds - np.minimum(totals, _MOST_POINTS)[:, None, None] * log_totals).max(axis=2)
    odds = odds.reshape(count, len(_SHIFTS_ACROSS), len(_SHIFTS_UP))
    odds -= (_SHIFTS_ACROSS[:, None] ** 2 + (_SHIFTS_UP - 1) ** 2) / (2 * _PRIOR_SIGMA_BINS**2)
    return _peak(odds.max(axis=2), _SHIFTS_ACROSS), _peak(odds.max(axis=1), _SHIFTS_UP), totals
