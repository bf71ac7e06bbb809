"""Where a labelled survey keeps its labels, and which class each value means."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rail_det.catalogue import CATALOGUE, Catalogue, class_name
from rail_det.errors import RailDetError
from rail_det.formats.scans import Scan

BACKGROUND = -1  # in place of a class's position
UNLABELLED = -1  # in place of a label that is NaN
NO_UID = "none"  # as the name of the ids' field, for a survey whose ids mean nothing
FILE_SHIFT = 32  # an object's number holds its file above its uid
_MOST_RUN = 2047
_MOST_LABEL = 2**31 - 1


@dataclass(frozen=True)
class LabelFields:
    """It gives the store the columns ``label``, ``object`` and ``run``. An ``object`` of 0 is a point without an id."""

    label: str = "label"
    uid: str | None = None  # by default "uid", if the files have it; else objects are told apart by place
    run: str | None = None  # by default "run", if the files have it; else they are one run
    # The label or labels of each class, by name or in the catalogue's order. By default the catalogue's own.
    numbers: Mapping[str, int | Sequence[int]] | Sequence[int] | None = None

    @property
    def by_value(self) -> dict[int, str]:
        """The class of each label that has one."""
        if self.numbers is None:
            return {entry.point_label: entry.name for entry in CATALOGUE}
        named = (
            self.numbers
            if isinstance(self.numbers, Mapping)
            else dict(zip(CATALOGUE.names, self.numbers, strict=False))
        )
        classes: dict[int, str] = {}
        for text, values in named.items():
            for value in np.atleast_1d(values).tolist():
                if not 0 <= value <= _MOST_LABEL:
                    raise RailDetError(f"The label of {text} must be from 0 to {_MOST_LABEL:,}.")
                if classes.setdefault(value, class_name(text)) != class_name(text):
                    raise RailDetError(f"The label {value} is given to both {classes[value]} and {text}.")
        return classes

    @property
    def catalogue(self) -> Catalogue:
        """The classes that are labelled, with the built-in ones first."""
        names = self.by_value.values()
        every = CATALOGUE.with_names(names)
        return every.select(name for name in every.names if name in names)

    def positions(self, values: np.ndarray) -> np.ndarray:
        """The column ``label`` as positions in ``catalogue``, or ``BACKGROUND``."""
        catalogue, positions = self.catalogue, np.full(len(values), BACKGROUND, np.int8)
        for value, name in self.by_value.items():
            positions[values == value] = catalogue.label_of(name)
        return positions

    @property
    def dtypes(self) -> Mapping[str, str]:
        return {"label": "i4", "object": "i8", "run": "u2"}

    @property
    def own_classes(self) -> Collection[int]:
        return self.by_value.keys() if self.label.casefold() == "classification" else ()

    def _spelled(self, scan: Scan) -> dict[str, str]:
        """The attributes that the file has, as it spells them. The labels' own attribute tells no objects apart."""
        names: dict[str, str] = {}
        for role, given in (("label", self.label), ("uid", self.uid), ("run", self.run)):
            if (role, given) == ("uid", NO_UID):
                continue
            own = scan.field(given or role)
            if own is None and given is not None:
                raise RailDetError(
                    f"{scan.path} has no attribute {given!r}; choose --{role}-field from {', '.join(scan.fields[3:])}."
                )
            if own is not None and (role, own) != ("uid", names.get("label")):
                names[role] = own
        return names

    def attributes_in(self, scan: Scan) -> list[str]:
        return list(self._spelled(scan).values())

    def columns(self, scan: Scan, attributes: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        given = {
            role: np.rint(np.nan_to_num(attributes[name].astype(float), nan=UNLABELLED)).astype(np.int64)
            for role, name in self._spelled(scan).items()
        }
        run, uid = given.get("run", np.ones(count)), given.get("uid", np.zeros(count, np.int64))
        if not 0 <= run.min(initial=0) <= run.max(initial=0) <= _MOST_RUN:
            raise RailDetError(f"{scan.path} has points whose run is missing or not from 0 to {_MOST_RUN}.")
        file = zlib.crc32(str(scan.path).encode(errors="surrogateescape")) & 0xFFFF
        return {
            "label": given["label"].clip(UNLABELLED, _MOST_LABEL),
            "object": np.where(uid > 0, file << FILE_SHIFT | uid & 0xFFFFFFFF, 0),
            "run": run,
        }
