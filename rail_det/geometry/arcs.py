"""Describe a measured line by straights and circular arcs."""

from dataclasses import dataclass

import numpy as np

_MOST_BOW = 1.05  # an arc is at most so many times as long as its chord
_STRAIGHT_SHARE = 0.2  # of the tolerance; an arc that bulges by less is a straight


@dataclass(frozen=True)
class Arc:
    """Places are complex: east + i north. A straight has no curvature, and a left curve a positive one."""

    start: complex
    end: complex
    curvature: float
    last: int  # the index of the place at its end

    @property
    def turn(self) -> float:
        return float(2 * np.arcsin(self.curvature * abs(self.end - self.start) / 2))

    @property
    def length(self) -> float:
        return self.turn / self.curvature if self.curvature else abs(self.end - self.start)

    @property
    def directions(self) -> tuple[float, float]:
        """At its start and its end, in radians counterclockwise from east."""
        chord = float(np.angle(self.end - self.start))
        return chord - self.turn / 2, chord + self.turn / 2

    @property
    def centre(self) -> complex:
        return self.start + 1j * np.exp(1j * self.directions[0]) / self.curvature


def _fitted(places: np.ndarray, tolerance: float) -> tuple[float, np.ndarray]:
    """The curvature of the best arc from the first place to the last, and how far each lies from it."""
    chord = abs(places[-1] - places[0])
    local = (places - places[0]) * chord / (places[-1] - places[0])
    # On a circle through both ends, a place's offset from the chord is this over the centre's offset.
    bulge = (np.abs(local) ** 2 - chord * local.real) / 2
    bend = float(bulge @ local.imag / (bulge @ bulge)) if len(places) > 2 else 0.0
    bend *= abs(bend) * chord**2 / 8 > _STRAIGHT_SHARE * tolerance
    return bend / float(np.hypot(1, bend * chord / 2)), np.abs(local.imag - bend * bulge)


def arcs_through(places: np.ndarray, tolerance: float) -> list[Arc]:
    """End to end through some of the complex places, and within ``tolerance`` of all."""
    arcs, waiting = [], [(0, len(places) - 1)]
    while waiting:
        first, last = waiting.pop()
        own = places[first : last + 1]
        if np.abs(np.diff(own)).sum() < _MOST_BOW * abs(own[-1] - own[0]):
            curvature, off = _fitted(own, tolerance)
            if off.max() <= tolerance:
                arcs.append(Arc(complex(own[0]), complex(own[-1]), curvature, last))
                continue
        if last - first > 1:
            waiting += [((first + last) // 2, last), (first, (first + last) // 2)]
    return arcs
