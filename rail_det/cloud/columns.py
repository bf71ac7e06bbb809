"""What the store can keep for each point, beside its place and its run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rail_det.formats.scans import Scan


class ColumnSource(Protocol):
    """Turns a scan's attributes into named columns."""

    @property
    def dtypes(self) -> Mapping[str, str]:
        """The name and the NumPy type of each column."""

    @property
    def own_classes(self) -> Collection[int]:
        """Values of the LAS classification that mean something else than noise to this source."""

    def attributes_in(self, scan: Scan) -> list[str]:
        """The attributes to decode, as this file spells them."""

    def columns(self, scan: Scan, attributes: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        """The columns of ``count`` points."""


@dataclass(frozen=True)
class Attribute:
    """One attribute as it is. Points of a file that lacks it get 0."""

    name: str
    dtype: str
    own_classes: Collection[int] = ()

    @property
    def dtypes(self) -> Mapping[str, str]:
        return {self.name: self.dtype}

    def attributes_in(self, scan: Scan) -> list[str]:
        return [own] if (own := scan.field(self.name)) else []

    def columns(self, scan: Scan, attributes: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        own = scan.field(self.name)
        return {self.name: np.nan_to_num(attributes[own]) if own else np.zeros(count)}


INTENSITY = Attribute("intensity", "u2")
