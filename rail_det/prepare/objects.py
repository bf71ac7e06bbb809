"""Labelled points to objects: their feet, and whether their boxes can be right."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from rail_det.catalogue import AssetClass, Catalogue, FootFit
from rail_det.geometry.frames import turned
from rail_det.prepare.clustering import clustered
from rail_det.prepare.labels import BACKGROUND, FILE_SHIFT

_APART_M = 15.0  # points with one id and a wider gap are two objects, as ids restart in each section
_ANCHOR_HEIGHT_M = 0.5  # a stay's points below this are its anchor block
_SHAFT_SHARES = (0.25, 0.55)  # of an object's height, between which its shaft is usually bare
_BASE_SHARES, _BASE_TOP_M = (0.12, 0.4), 1.5  # and between which it shows what it stands on


class Sizes(NamedTuple):
    longest_m: float  # in plan
    lowest_m: float
    tallest_m: float


_PLAUSIBLE: dict[FootFit | None, Sizes] = {
    "shaft": Sizes(7.5, 2.5, 25),
    "post": Sizes(7.5, 0.2, 25),
    "footprint": Sizes(4.5, 0.3, 5),
    "anchor block": Sizes(20, 0.1, 15),
    None: Sizes(12, 0.1, 40),  # pieces overlap by no more
}


class LabelledObject(NamedTuple):
    label: int
    xyz: np.ndarray
    has_id: bool  # otherwise it was told from its neighbours by place


def _by_id(
    xyz: np.ndarray, labels: np.ndarray, numbers: np.ndarray, catalogue: Catalogue
) -> list[LabelledObject]:
    order = np.lexsort((xyz[:, 0], numbers, labels))
    xyz, labels, numbers = xyz[order], labels[order], numbers[order]
    starts = np.flatnonzero(
        (np.diff(labels, prepend=BACKGROUND) != 0)
        | (np.diff(numbers, prepend=-1) != 0)
        | (np.diff(xyz[:, 0], prepend=0) > _APART_M)
    )
    parts, labels, files = np.split(xyz, starts[1:]), labels[starts], numbers[starts] >> FILE_SHIFT
    # An object on the edge between two labelling sections has an id in each.
    owner, classes = np.arange(len(starts)), catalogue.of_labels(labels)
    for a, b in combinations(range(len(starts)), 2):
        if (
            labels[a] == labels[b]
            and files[a] != files[b]
            and cKDTree(parts[a]).query(parts[b])[0].min() < classes[a].joined_within_m
        ):
            owner[owner == owner[b]] = owner[a]
    return [
        LabelledObject(int(labels[n]), np.vstack([parts[k] for k in np.flatnonzero(owner == n)]), True)
        for n in np.unique(owner)
    ]


def objects_in(
    xyz: np.ndarray, labels: np.ndarray, numbers: np.ndarray, catalogue: Catalogue
) -> list[LabelledObject]:
    """The objects among one run's labelled points.

    ``xyz`` is (n, 3) with x along the track, ``labels`` are positions in the catalogue, and ``numbers`` is the
    column ``object``.
    """
    has_id = numbers != 0
    return _by_id(xyz[has_id], labels[has_id], numbers[has_id], catalogue) + [
        LabelledObject(label, own, False)
        for label in np.unique(labels[~has_id]).tolist()
        for own in clustered(xyz[~has_id & (labels == label)], catalogue.classes[label])
    ]


def is_plausible(asset_class: AssetClass, box: np.ndarray) -> bool:
    sizes = _PLAUSIBLE[asset_class.foot_fit]
    return bool(box[3] <= sizes.longest_m and sizes.lowest_m <= box[5] <= sizes.tallest_m)


def base_of(xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    """An object's points a little above the ground: its post, its legs or its walls."""
    low, high = np.multiply(_BASE_SHARES, min(box[5], _BASE_TOP_M / _BASE_SHARES[1]))
    above = xyz[:, 2] - box[2]
    return xyz[(above >= low) & (above <= high)]


def foot_of(asset_class: AssetClass, xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Roughly where an object stands, from its points, shaped (n, 3), and its box in the same frame."""
    above, fit = xyz[:, 2] - box[2], asset_class.foot_fit
    if fit == "footprint":
        return box[:3].copy()
    if fit in ("anchor block", None):
        low = base_of(xyz, box) if fit is None else xyz[above < _ANCHOR_HEIGHT_M]
        if not len(low := turned(low[:, :2] - box[:2], -box[6])):
            return box[:3].copy()
        return np.array([*box[:2] + turned((low.min(axis=0) + low.max(axis=0)) / 2, box[6]), box[2]])
    shaft = xyz[(above > _SHAFT_SHARES[0] * box[5]) & (above < _SHAFT_SHARES[1] * box[5])]
    return np.array([*np.median(shaft[:, :2], axis=0), box[2]]) if len(shaft) else box[:3].copy()
