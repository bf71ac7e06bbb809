"""Asset ids: made once from class and place, and then carried from run to run by matching."""

import hashlib

import numpy as np
import pandas as pd

from rail_det.catalogue import AssetClass
from rail_det.formats.assets import BY_REVIEWER, boxes, feet
from rail_det.geometry.pairing import PAIRING_DISTANCE_M, in_rounds, near_pairs
from rail_det.register.shift import plain_shift, shared_vectors

SAME_PLACE_M = 0.5  # two feet this near are one thing, whatever they were taken for
_WIDEST_RADII_M = 1.2  # two wide radii do not stretch that beyond this
_POINTED_M = 1.0  # how far from an added asset the detector may later find it
_SAME_BOX_M = 1.5  # between the centres of two boxes


def new_id(asset_class: AssetClass, x: float, y: float, taken: set[str]) -> str:
    """An id that is not ``taken``, to which it is added. One asset more or less changes no other's."""
    code = hashlib.sha256(f"{asset_class.name} {x:.0f} {y:.0f}".encode()).hexdigest()
    while (asset := f"{asset_class.id_prefix}-{code[:7].upper()}") in taken:
        code = hashlib.sha256(code.encode()).hexdigest()
    taken.add(asset)
    return asset


def match(found: pd.DataFrame, known: pd.DataFrame) -> dict[int, int]:
    """For each found row that is a known asset, the position of that. Both tables are in one metric frame.

    What stands where it stood is matched first, so that a gap in a row of cabinets does not shift the row. Only then
    may a listed asset have moved. A doubtful or rejected one may not, or a new asset could inherit its rejection.
    """
    now, before = feet(found)[:, :2], feet(known)[:, :2]

    def same_class(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return found["class"].to_numpy()[i] == known["class"].to_numpy()[j]

    shift = plain_shift(shared_vectors(found, known, PAIRING_DISTANCE_M))
    i, j, apart = near_pairs(now, before + shift, PAIRING_DISTANCE_M)
    radii = np.nan_to_num(found["radius_95"].to_numpy(float)[i] + known["radius_95"].to_numpy(float)[j])
    added = (known["method"] == BY_REVIEWER).to_numpy()[j]
    still = apart <= np.where(added, _POINTED_M, radii.clip(SAME_PLACE_M, _WIDEST_RADII_M))
    listed = (found["doubt"] == "").to_numpy()[i] & (known["doubt"] == "").to_numpy()[j] & ~added
    # The paper's recipe places a rod at its box's centre, metres from its foot.
    centres = [
        np.where(np.isfinite(own := boxes(table)[:, :2]), own, feet(table)[:, :2]) for table in (found, known)
    ]
    box_i, box_j, box_apart = near_pairs(centres[0], centres[1] + shift, _SAME_BOX_M)
    off_centre = (
        np.hypot(*(centres[0] - now).T)[box_i] + np.hypot(*(centres[1] - before).T)[box_j] > _SAME_BOX_M
    )
    return in_rounds(
        (i, j, apart, same_class(i, j) & still),
        (i, j, apart, apart <= SAME_PLACE_M),
        (i, j, apart, same_class(i, j) & listed),
        (box_i, box_j, box_apart, same_class(box_i, box_j) & off_centre),
    )
