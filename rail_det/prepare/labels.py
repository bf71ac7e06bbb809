"""Labelled points to objects: boxes and feet."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial import cKDTree

from rail_det.catalogue import CATALOGUE, AssetClass, Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.scans import Scan
from rail_det.geometry.frames import turned

BACKGROUND = -1
_APART_M = 15.0  # points with one id and a wider gap are two objects, as ids restart in each section
_MOST_RUN = 2047
_FILE_SHIFT = 32  # an object's number holds its file above its uid
_ANCHOR_HEIGHT_M = 0.5  # a stay's points below this are its anchor block
_SHAFT_SHARES = (0.25, 0.55)  # of an object's height, between which its shaft is usually bare


@dataclass(frozen=True)
class LabelFields:
    """Where a survey keeps its labels. It gives the store the columns ``label``, ``object`` and ``run``."""

    label: str = "label"
    uid: str = "uid"
    run: str | None = None  # by default "run", if the files have it; else they are one run
    # The label of each class, by name or in the catalogue's order. By default the catalogue's own.
    numbers: Mapping[str, int] | Sequence[int] | None = None

    @property
    def by_class(self) -> dict[str, int]:
        if self.numbers is None:
            return {entry.name: entry.point_label for entry in CATALOGUE}
        if isinstance(self.numbers, Mapping):
            return {CATALOGUE[name].name: number for name, number in self.numbers.items()}
        return dict(zip(CATALOGUE.names, self.numbers, strict=False))

    @property
    def dtypes(self) -> Mapping[str, str]:
        return {"label": "i1", "object": "i8", "run": "u2"}

    @property
    def own_classes(self) -> Collection[int]:
        return self.by_class.values() if self.label.casefold() == "classification" else ()

    def attributes_in(self, scan: Scan) -> list[str]:
        """The label's, the uid's and perhaps the run's attribute, as this file spells them."""
        for option, name in (("label", self.label), ("uid", self.uid), ("run", self.run)):
            if name is not None and scan.field(name) is None:
                raise RailDetError(
                    f"{scan.path} has no attribute {name!r}; choose --{option}-field from {', '.join(scan.fields[3:])}."
                )
        return [own for name in (self.label, self.uid, self.run or "run") if (own := scan.field(name))]

    def columns(self, scan: Scan, attributes: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        """Labels are positions in ``CATALOGUE``. NaN is unlabelled."""
        number, uid, *run = (
            np.rint(np.nan_to_num(attributes[name].astype(float), nan=-1)).astype(np.int64)
            for name in self.attributes_in(scan)
        )
        if run and not 0 <= run[0].min(initial=0) <= run[0].max(initial=0) <= _MOST_RUN:
            raise RailDetError(f"{scan.path} has points whose run is missing or not from 0 to {_MOST_RUN}.")
        labels = np.full(count, BACKGROUND)
        for name, own in self.by_class.items():
            labels[number == own] = CATALOGUE.label_of(name)
        file = zlib.crc32(str(scan.path).encode(errors="surrogateescape")) & 0xFFFF
        return {
            "label": labels,
            "object": file << _FILE_SHIFT | uid & 0xFFFFFFFF,
            "run": run[0] if run else np.ones(count),
        }


def objects_in(
    xyz: np.ndarray, labels: np.ndarray, numbers: np.ndarray, catalogue: Catalogue
) -> list[tuple[int, np.ndarray]]:
    """The label and points of each object among one run's labelled points.

    ``xyz`` is (n, 3) with x along the track. ``labels`` and ``numbers`` are the columns ``label`` and ``object``.
    """
    order = np.lexsort((xyz[:, 0], numbers, labels))
    xyz, labels, numbers = xyz[order], labels[order], numbers[order]
    starts = np.flatnonzero(
        (np.diff(labels, prepend=BACKGROUND) != 0)
        | (np.diff(numbers, prepend=-1) != 0)
        | (np.diff(xyz[:, 0], prepend=0) > _APART_M)
    )
    parts, labels, files = np.split(xyz, starts[1:]), labels[starts], numbers[starts] >> _FILE_SHIFT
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
        (int(labels[n]), np.vstack([parts[k] for k in np.flatnonzero(owner == n)])) for n in np.unique(owner)
    ]


def foot_of(asset_class: AssetClass, xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Roughly where an object stands, from its points, shaped (n, 3), and its box in the same frame."""
    above = xyz[:, 2] - box[2]
    if asset_class.foot_fit == "footprint":
        return box[:3].copy()
    if asset_class.foot_fit == "anchor block":
        low = turned(xyz[above < _ANCHOR_HEIGHT_M, :2] - box[:2], -box[6])
        if not len(low):
            return box[:3].copy()
        return np.array([*box[:2] + turned((low.min(axis=0) + low.max(axis=0)) / 2, box[6]), box[2]])
    shaft = xyz[(above > _SHAFT_SHARES[0] * box[5]) & (above < _SHAFT_SHARES[1] * box[5])]
    return np.array([*np.median(shaft[:, :2], axis=0), box[2]]) if len(shaft) else box[:3].copy()
