"""Labelled points to objects: boxes and feet."""

import zlib
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rail_det.classes import CABINET, CLASSES, ROD
from rail_det.errors import RailDetError
from rail_det.formats.scans import Scan
from rail_det.geometry.frames import turned

_APART = (
    15.0  # points with one id and a wider gap between them are two objects, as ids restart in each section
)
_RUN_SHIFT, _CLASS_SHIFT, _FILE_SHIFT = 52, 48, 32


@dataclass(frozen=True)
class LabelFields:
    """Where a survey keeps its labels. ``numbers`` are the labels of the classes, in their order."""

    label: str = "label"
    uid: str = "uid"
    run: str | None = None  # by default "run", if the files have it; else they are one run
    numbers: tuple[int, ...] = (1, 2, 3, 4)

    def names_in(self, scan: Scan) -> list[str]:
        """The label's, the uid's and perhaps the run's attribute, as this file spells them."""
        for option, name in (("label", self.label), ("uid", self.uid), ("run", self.run)):
            if name is not None and scan.field(name) is None:
                raise RailDetError(
                    f"{scan.path} has no attribute {name!r}; choose --{option}-field from {', '.join(scan.fields[3:])}."
                )
        return [own for name in (self.label, self.uid, self.run or "run") if (own := scan.field(name))]

    def tags(self, scan: Scan, attributes: dict[str, np.ndarray]) -> np.ndarray:
        """One integer for each point, holding its run, class, file and uid. NaN is unlabelled."""
        label, uid, *run = (
            np.rint(np.nan_to_num(attributes[name].astype(float), nan=-1)).astype(np.int64)
            for name in self.names_in(scan)
        )
        if run and not 0 <= run[0].min(initial=0) <= run[0].max(initial=0) < 2048:
            raise RailDetError(f"{scan.path} has points whose run is missing or not from 0 to 2047.")
        kind = np.select([label == number for number in self.numbers], range(1, len(CLASSES) + 1), 0)
        file = zlib.crc32(str(scan.path).encode(errors="surrogateescape")) & 0xFFFF
        own = np.where(kind > 0, kind << _CLASS_SHIFT | file << _FILE_SHIFT | uid & 0xFFFFFFFF, 0)
        return own | (run[0] if run else 1) << _RUN_SHIFT


def runs_in(tags: np.ndarray) -> np.ndarray:
    return tags >> _RUN_SHIFT


def classes_in(tags: np.ndarray) -> np.ndarray:
    """Each point's class, or -1."""
    return (tags >> _CLASS_SHIFT & 15) - 1


def objects_in(xyz: np.ndarray, tags: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The class and points of each object among one run's labelled points, which lie along x."""
    from scipy.spatial import cKDTree

    order = np.lexsort((xyz[:, 0], tags))
    xyz, tags = xyz[order], tags[order]
    starts = np.flatnonzero((np.diff(tags, prepend=-1) != 0) | (np.diff(xyz[:, 0], prepend=0) > _APART))
    parts, labels, files = np.split(xyz, starts[1:]), classes_in(tags[starts]), tags[starts] >> _FILE_SHIFT
    # An object on the edge between two labelling sections has an id in each.
    owner = np.arange(len(starts))
    for a, b in combinations(range(len(starts)), 2):
        touching = 0.06 if labels[a] == CABINET else 0.5
        if (
            labels[a] == labels[b]
            and files[a] != files[b]
            and cKDTree(parts[a]).query(parts[b])[0].min() < touching
        ):
            owner[owner == owner[b]] = owner[a]
    return [
        (int(labels[n]), np.vstack([parts[k] for k in np.flatnonzero(owner == n)])) for n in np.unique(owner)
    ]


def foot_of(label: int, xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Roughly where an object stands, from its points and box."""
    above = xyz[:, 2] - box[2]
    if label == CABINET:
        return box[:3].copy()
    if label == ROD:
        low = turned(xyz[above < 0.5, :2] - box[:2], -box[6])
        if not len(low):
            return box[:3].copy()
        return np.array([*box[:2] + turned((low.min(axis=0) + low.max(axis=0)) / 2, box[6]), box[2]])
    shaft = xyz[(above > 0.25 * box[5]) & (above < 0.55 * box[5])]
    return np.array([*np.median(shaft[:, :2], axis=0), box[2]]) if len(shaft) else box[:3].copy()
