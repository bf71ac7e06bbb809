"""A designed alignment, as LandXML and IFC both describe it: elements end to end, with their stations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError
from rail_det.formats.crs import units

_VERTEX_M = 1.0  # between the vertices of a curve
_SUBSTEPS = 8  # of the integration between two vertices
_LONGEST_CURVE_M = 100_000.0
_WIDEST_JOINT_M = 0.5
_EQUATION_M = 1e-4  # over which the chainage jumps
_SAME_UNIT = 1e-5  # files say "foot" for the US survey foot too
# How far a transition's curvature has changed at each share of its length, by the start of its name.
# Others, such as the cubic parabola and the Viennese bend, lie within centimetres of the clothoid.
_TRANSITIONS: dict[tuple[str, ...], Callable[[np.ndarray], np.ndarray]] = {
    ("bloss",): lambda t: 3 * t**2 - 2 * t**3,
    ("cosine", "sinehalf"): lambda t: (1 - np.cos(np.pi * t)) / 2,
    ("sin",): lambda t: t - np.sin(2 * np.pi * t) / (2 * np.pi),
    ("helmert", "biquadratic"): lambda t: np.where(t < 0.5, 2 * t**2, 1 - 2 * (1 - t) ** 2),
}


@dataclass(frozen=True)
class Element:
    places: np.ndarray  # complex, east + i north, in metres, evenly spaced along it
    length: float


def element_from_origin(length: float, curvatures: tuple[float, float], kind: str = "") -> np.ndarray:
    """The places along a straight, an arc or a transition that starts at 0 towards the east. Left curves are positive."""
    if not any(curvatures):
        return np.array([0, length], complex)
    if not 0 < length < _LONGEST_CURVE_M:
        raise ValueError(f"a curve is {length:g} m long")
    count = _SUBSTEPS * int(np.ceil(length / _VERTEX_M))
    t, step = (np.arange(count) + 0.5) / count, length / count
    share = next((law(t) for names, law in _TRANSITIONS.items() if kind.lower().startswith(names)), t)
    turns = (curvatures[0] + np.diff(curvatures) * share) * step
    return np.append(0, np.cumsum(step * np.exp(1j * (np.cumsum(turns) - turns / 2))))[::_SUBSTEPS]


@dataclass(frozen=True)
class Design:
    """Lengths are metres."""

    name: str
    elements: Sequence[Element]
    start: float  # the station of its first place
    equations: Sequence[
        tuple[float, float]
    ]  # a station counted on from the start, and the chainage ahead of it
    crs: CRS | None
    unit: float  # of the file's coordinates, in metres

    def course(self, crs: CRS) -> tuple[np.ndarray, np.ndarray]:
        """Its vertices, shaped (n, 2) in the units of ``crs``, and their stations."""
        places, stations = [self.elements[0].places[:1]], [np.array([self.start])]
        for element in self.elements:
            if (gap := abs(element.places[0] - places[-1][-1])) > _WIDEST_JOINT_M:
                raise RailDetError(
                    f"the alignment {self.name} has a gap of {gap:,.1f} m at station {stations[-1][-1]:.0f}."
                )
            places.append(element.places[1:])
            stations.append(stations[-1][-1] + np.linspace(0, element.length, len(element.places))[1:])
        unit = self.unit if abs(self.unit / units(crs)[0] - 1) < _SAME_UNIT else units(crs)[0]
        return np.concatenate(places).view(float).reshape(-1, 2) / unit, np.concatenate(stations)

    @property
    def ties(self) -> np.ndarray:
        """Rows of station and chainage, just before and at each equation."""
        rows, ahead = [], 0.0
        for station, chainage in sorted(self.equations):
            rows += [(station - _EQUATION_M, station - _EQUATION_M + ahead), (station, chainage)]
            ahead = chainage - station
        return np.reshape(rows, (-1, 2))
