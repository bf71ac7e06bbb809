"""Each measured track as an alignment, as LandXML and IFC describe one. All is in metres on the target's grid."""

from dataclasses import dataclass

import numpy as np
import shapely

from rail_det.exports.handover import Handover
from rail_det.formats.assets import feet
from rail_det.geometry.arcs import Arc, arcs_through

TOLERANCE_M = 0.005  # between the alignment and the measured centre line, in plan and in height
_JUMP_M = 0.5  # by which chainage must leave its even rise, from one row to the next, to be an equation


@dataclass(frozen=True)
class AsBuilt:
    track: int
    arcs: list[Arc]
    profile: np.ndarray  # rows of distance along it and height, with an even grade between each two
    start: float  # the chainage of its first place
    equations: list[tuple[float, float]]  # a distance along it, and the chainage from there on

    @property
    def name(self) -> str:
        return f"Track {self.track}"


def _stationing(chainage: np.ndarray, along: np.ndarray) -> tuple[float, list[tuple[float, float]]]:
    known = np.flatnonzero(np.isfinite(chainage))
    if not len(known):
        return 0.0, []
    uneven = np.abs(np.diff(chainage) - np.diff(along)) > _JUMP_M
    settles = np.flatnonzero(uneven[:-1] & ~uneven[1:]) + 1
    return chainage[known[0]] - along[known[0]], [(along[row], chainage[row]) for row in settles]


def as_built(handover: Handover) -> list[AsBuilt]:
    alignments = []
    for number, rows in handover.register.tracks.groupby("track"):
        x, y, z = handover.in_metres(feet(rows)).T
        if arcs := arcs_through(x + 1j * y, TOLERANCE_M):
            ends = np.cumsum([0, *(arc.length for arc in arcs)])
            along = np.interp(np.arange(len(rows)), [0, *(arc.last for arc in arcs)], ends)
            profile = shapely.get_coordinates(shapely.linestrings(along, z).simplify(TOLERANCE_M))
            alignments.append(
                AsBuilt(int(number), arcs, profile, *_stationing(rows["chainage"].to_numpy(), along))
            )
    return alignments
