"""What every writer is given: a register in the CRS to write."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from rail_det.errors import RailDetError
from rail_det.formats.assets import feet, published, with_feet
from rail_det.formats.crs import axes_of, compass_from, horizontal, units
from rail_det.formats.register import Register
from rail_det.formats.reprojection import Reprojection


@dataclass(frozen=True)
class Handover:
    register: Register
    reprojection: Reprojection
    record: dict[str, Any]

    def convert(self, points: np.ndarray) -> np.ndarray:
        """From the register's metric frame."""
        return self.reprojection(self.register.frame.to_scan(points))

    def in_metres(self, points: np.ndarray) -> np.ndarray:
        """As ``convert``, but in metres whatever units the target has."""
        plan, height = units(self.reprojection.target)
        return self.convert(points) * [plan, plan, height]

    def shapes(self, shapes: np.ndarray, height: float) -> np.ndarray:
        """``height`` stands in for that of flat shapes."""
        if shapely.has_z(shapes).any():
            return shapely.transform(shapes, self.convert, include_z=True)
        return shapely.transform(
            shapes, lambda xy: self.convert(np.column_stack([xy, np.full(len(xy), height)]))[:, :2]
        )

    def _ahead(self, column: str) -> np.ndarray:
        """A metre along a bearing of each asset, shaped (n, 2) in the target's x and y. NaN where it has none."""
        table = self.register.assets
        bearing = np.radians(table[column].to_numpy())
        step = np.nan_to_num(np.column_stack([np.sin(bearing), np.cos(bearing), 0 * bearing]))
        ahead = (self.convert(feet(table) + step) - self.convert(feet(table)))[:, :2]
        return np.where(np.isnan(bearing)[:, None], np.nan, ahead)

    def yaws(self, column: str = "heading") -> np.ndarray:
        """The register's bearings as a drawing needs them: radians from the target's x towards its y, or else 0."""
        x, y = self._ahead(column).T
        return np.nan_to_num(np.arctan2(y, x))

    def assets(self) -> pd.DataFrame:
        """The register's columns: feet and bearings converted, and radii grown by the conversion's accuracy."""
        table, target = self.register.assets, self.reprojection.target
        xyz = self.convert(feet(table))
        if self.reprojection.transformer is not None:
            table = table.assign(radius_95=np.hypot(table["radius_95"], self.reprojection.accuracy).round(3))
            for name, turn in (("heading", 180), ("lean_bearing", 360)):
                east, north = (self._ahead(name) @ compass_from(axes_of(target))).T
                east = east * np.cos(np.radians(xyz[:, 1])) if horizontal(target).is_geographic else east
                table[name] = np.degrees(np.arctan2(east, north)).round(1) % turn
        return published(with_feet(table, xyz, target))

    def require_a_grid(self, kind: str) -> None:
        if horizontal(self.reprojection.target).is_geographic:
            raise RailDetError(
                f"{kind} needs a map grid, and {self.reprojection.target.name} is in degrees. Choose one with --crs."
            )
