"""The table of assets: its columns, and what becomes of a row that a person changes.

In memory a table is in metres in the register's metric frame. What was not measured is empty.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.formats.crs import horizontal
from rail_det.formats.files import digest
from rail_det.geometry.chainage import LinearReference

COLUMNS: dict[str, Any] = {
    **{"id": object, "class": object},
    **dict.fromkeys(
        ("x", "y", "z", "score", "chainage", "offset", "radius_95", "length", "width", "height", "heading"),
        float,
    ),
    **{"points": "Int64", "runs": "Int64", "method": object, "review": object},
    **{"line": "Int64", "track": "Int64", "track_distance": float, "z_95": float},
    **dict.fromkeys(
        ("lean", "lean_bearing", "span", "wire_height", "stagger", "height_95", "lean_95"), float
    ),
    "owner_id": object,
}
OWNER = "owner_"  # starts the name of the owner's id and of each of its attributes, which are all text
LOCATED = ("line", "chainage", "offset", "track", "track_distance")  # what follows from the foot
SCHEDULED = ("span", "wire_height", "stagger")  # what follows from it, the wires and the other masts
ALONG_THE_LINE = ["line", "chainage", "offset"]
# In the GeoPackage only: the box's centre and bottom from the foot, in metres.
BOX_OFFSETS = ["box_dx", "box_dy", "box_dz"]
_ALL = COLUMNS | dict.fromkeys(BOX_OFFSETS, float)
_MEASURED_AS_ITS_CLASS = (
    *("length", "width", "height", "heading", "points", "z_95", *BOX_OFFSETS),
    *("height_95", "lean", "lean_bearing", "lean_95"),
)
POINTED_RADIUS_M = 0.5  # of a foot that a person pointed at in a plan of 0.25 m pixels
BY_REVIEWER = "reviewer"  # its method

Row = dict[str, Any]  # by column, with ``doubt``; None is empty


def register_id(record: Mapping[str, Any]) -> str:
    """The id of a register that has no predecessor. It is the same for the same scan."""
    return digest(sorted((scan["points"], scan["bytes"]) for scan in record["scans"]))


def owners(names: Iterable[str]) -> list[str]:
    """Those of these columns that hold the owner's id or attributes."""
    return [name for name in names if name.startswith(OWNER)]


def kind_of(name: str) -> Any:
    """A column's type, or None if no register has such a column."""
    return object if name == "doubt" or name.startswith(OWNER) else _ALL.get(name)


def published(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of ``assets.csv`` and of the exports."""
    return table[list(dict.fromkeys([*COLUMNS, *owners(table)]))]


def typed(rows: pd.DataFrame, *more: str) -> pd.DataFrame:
    """Just the register's columns, with their types even when there is no row."""
    kinds = COLUMNS | dict.fromkeys(owners(rows), object) | _ALL | dict.fromkeys(more, object)
    rows = rows.reindex(columns=list(kinds)).reset_index(drop=True)
    rows = rows.astype({name: kind for name, kind in kinds.items() if rows[name].dtype != kind})
    for name in owners(rows):
        rows[name] = rows[name].where(rows[name].notna(), "")
    return rows


def rows_of(table: pd.DataFrame) -> list[Row]:
    cells = table.to_numpy(object)
    cells = np.where(pd.isna(cells), np.array(None), cells)
    return [{"doubt": ""} | dict(zip(table.columns, row, strict=True)) for row in cells.tolist()]


def table_of(rows: Iterable[Row]) -> pd.DataFrame:
    """With the column ``doubt``."""
    return typed(pd.DataFrame(list(rows)), "doubt")


def split(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The assets and the doubtful candidates, each in order along the line."""
    table = table.sort_values(ALONG_THE_LINE)
    return typed(table[table["doubt"] == ""]), typed(table[table["doubt"] != ""], "doubt")


def feet(table: pd.DataFrame) -> np.ndarray:
    """Shaped (n, 3)."""
    return table[["x", "y", "z"]].to_numpy(float)


def boxes(table: pd.DataFrame) -> np.ndarray:
    """Shaped (n, 7), and NaN where nothing was measured. ``heading`` is in degrees clockwise from grid north."""
    sizes = table[["length", "width", "height"]].to_numpy(float)
    yaw = np.radians(90 - table["heading"].to_numpy(float))
    return np.column_stack([feet(table) + table[BOX_OFFSETS].to_numpy(float), sizes, yaw])


def with_feet(table: pd.DataFrame, xyz: np.ndarray, crs: CRS) -> pd.DataFrame:
    """The table with these feet, rounded to a tenth of a millimetre or so."""
    digits = 9 if horizontal(crs).is_geographic else 4
    return table.assign(x=xyz[:, 0].round(digits), y=xyz[:, 1].round(digits), z=xyz[:, 2].round(4))


def located(table: pd.DataFrame, reference: LinearReference) -> pd.DataFrame:
    """The table with what follows from its feet. Lines are numbered from 1."""
    found = reference.locate(feet(table)[:, :2])
    found = found._replace(line=found.line + 1)
    along = {name: pd.array(getattr(found, name).round(3), COLUMNS[name]) for name in LOCATED}
    return table.assign(**along)


def _placed(foot: tuple[float, ...], reference: LinearReference) -> Row:
    place = dict(zip("xyz", foot, strict=False))
    along = rows_of(located(pd.DataFrame([place], columns=list("xyz")), reference))[0]
    return (
        place
        | {name: along[name] for name in LOCATED}
        | {"radius_95": POINTED_RADIUS_M, "z_95": None, "method": BY_REVIEWER}
    )


def added_row(asset: str, asset_class: str, foot: tuple[float, ...], reference: LinearReference) -> Row:
    given = {"id": asset, "class": asset_class, "score": 1.0, "review": "added", "doubt": ""}
    return dict.fromkeys(_ALL) | given | _placed(foot, reference)


@dataclass(frozen=True)
class Change:
    """What a person set on an asset."""

    asset_class: str | None = None
    foot: tuple[float, ...] | None = None  # x and y, and z if that was set too
    values: Mapping[str, Any] = field(default_factory=dict)  # of other columns

    def __bool__(self) -> bool:
        return bool(self.asset_class or self.foot or self.values)

    def applied_to(self, row: Row, reference: LinearReference) -> Row:
        """What was measured for another class, or at another place, does not hold any more."""
        if self.asset_class not in (None, row["class"]):
            radius = max(row["radius_95"] or 0, POINTED_RADIUS_M)
            row = row | dict.fromkeys(_MEASURED_AS_ITS_CLASS)
            row |= {"class": self.asset_class, "radius_95": radius, "method": BY_REVIEWER}
        if self.foot is not None:
            row = row | _placed(self.foot, reference)
        return row | dict(self.values)
