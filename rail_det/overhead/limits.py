"""The limits that a user sets on the overhead line, and what passes them by more than its uncertainty."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.errors import RailDetError
from rail_det.formats.assets import Row, rows_of
from rail_det.formats.register import Register
from rail_det.formats.schedule import is_mast, supports_of
from rail_det.geometry.polyline import runs_of

COLUMNS = (
    {"line": "Int64", "track": "Int64"}
    | dict.fromkeys(("chainage", "x", "y", "z"), float)
    | {"quantity": object}
    | dict.fromkeys(("value", "limit", "uncertainty", "start", "end"), float)
    | {"mast": object}
)
# What a limit may be, which catches one in the wrong unit.
_SENSIBLE = {
    "least_height": ("--wire-height", 3.0, 9.0, "m"),
    "most_height": ("--wire-height", 3.0, 9.0, "m"),
    "stagger": ("--stagger", 0.01, 1.0, "m"),
    "gradient": ("--gradient", 0.1, 100.0, "mm/m"),
    "lean": ("--lean", 1.0, 200.0, "mm/m"),
}
_BROKEN_M = 2.0  # in plan, between two rows of a wire
# Between two supports; a shorter base joins the next, and a longer one is divided.
_GRADIENT_BASES_M = 15, 80
_MAST_REACH_M = 30.0
_PLACE = ["line", "track", "chainage", "x", "y", "z"]


@dataclass(frozen=True)
class Limits:
    """None is no limit."""

    least_height: float | None = None  # of the contact wire, in metres
    most_height: float | None = None
    stagger: float | None = None  # in metres either way
    gradient: float | None = None  # of the wire against the track, in mm/m either way
    lean: float | None = None  # of a mast, in mm/m

    def __post_init__(self) -> None:
        for name, (option, least, most, unit) in _SENSIBLE.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise RailDetError(f"{option} is in {unit}, and must be from {least:g} to {most:g}.")
        if self.least_height and self.most_height and self.least_height >= self.most_height:
            raise RailDetError("--wire-height takes the least height first, and then the greatest.")

    @staticmethod
    def of(register: Register) -> "Limits":
        return Limits(**register.record.get("limits", {}))

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}


def _passing(wire: pd.DataFrame, quantity: str, limit: float, way: int) -> Iterator[Row]:
    """Each run of rows above a limit, or under it if ``way`` is -1, at the row that most surely is."""
    beyond, uncertainty = way * (wire[quantity].to_numpy() - limit), wire[f"{quantity}_95"].to_numpy()
    for first, last in runs_of(beyond > 0):
        if (beyond[first:last] > uncertainty[first:last]).any():
            worst = first + int(np.argmax(np.where(beyond > uncertainty, beyond, 0)[first:last]))
            found = {
                "quantity": quantity,
                "value": wire[quantity].iloc[worst],
                "uncertainty": uncertainty[worst],
            }
            yield _stretch(wire, first, last - 1, worst) | found | {"limit": limit}


def _stretch(wire: pd.DataFrame, first: int, last: int, at: int) -> Row:
    start, end = np.sort(wire["chainage"].to_numpy()[[first, last]])
    return {name: wire[name].iloc[at] for name in _PLACE} | {"start": start, "end": end}


def _steep(wire: pd.DataFrame, masts: np.ndarray, limit: float) -> Iterator[Row]:
    """Gradients are from support to support, so the sag of a span is none."""
    (shortest, longest), knots = _GRADIENT_BASES_M, [0]
    rows = cKDTree(wire[["x", "y"]], balanced_tree=False).query(masts, distance_upper_bound=_MAST_REACH_M)[1]
    for row in np.unique([*rows[rows < len(wire)], len(wire) - 1]):
        if row - knots[-1] >= shortest:
            knots += np.linspace(knots[-1], row, 2 + (row - knots[-1]) // longest).astype(int).tolist()[1:]
    height, bound = wire["height"].to_numpy(), wire["height_95"].to_numpy()
    for first, last in pairwise(knots):
        gradient, uncertainty = (
            np.array([height[last] - height[first], np.hypot(*bound[[first, last]])]) * 1000 / (last - first)
        )
        if abs(gradient) - uncertainty > limit:
            found = {
                "value": round(gradient, 1),
                "limit": np.copysign(limit, gradient),
                "uncertainty": round(uncertainty, 1),
            }
            yield _stretch(wire, first, last, (first + last) // 2) | found | {"quantity": "gradient"}


def _unbroken(wires: pd.DataFrame) -> Iterator[pd.DataFrame]:
    broken = np.hypot(wires["x"].diff(), wires["y"].diff()) > _BROKEN_M
    return (wire for _, wire in wires.groupby(broken.cumsum()))


def exceedances(register: Register) -> pd.DataFrame:
    """In the metric frame. ``mast`` is the one that leans, or the wire's nearest support."""
    limits, rows = Limits.of(register), list[Row]()
    masts = register.assets[is_mast(register.assets, register.catalogue)]
    bounds = [("height", limits.least_height, -1), ("height", limits.most_height, 1)]
    bounds += [("stagger", limits.stagger and way * limits.stagger, way) for way in (-1, 1)]
    for number, wires in register.wires.groupby("track") if limits.given else ():
        supports, found = supports_of(number, masts, register.tracks), list[Row]()
        feet = supports[["x", "y"]].to_numpy(float)
        for wire in _unbroken(wires):
            found += [
                row
                for quantity, limit, way in bounds
                if limit
                for row in _passing(wire, quantity, limit, way)
            ]
            found += _steep(wire, feet, limits.gradient) if limits.gradient else []
        nearest = cKDTree(feet).query(np.reshape([(row["x"], row["y"]) for row in found], (-1, 2)))[1]
        ids = np.append(supports["id"].to_numpy(object), "")
        rows += [row | {"mast": mast} for row, mast in zip(found, ids[nearest], strict=True)]
    for mast in rows_of(masts[masts["lean"] - masts["lean_95"].fillna(0) > (limits.lean or np.inf)]):
        lean = {
            "quantity": "lean",
            "value": mast["lean"],
            "limit": limits.lean,
            "uncertainty": mast["lean_95"],
        }
        rows.append({name: mast[name] for name in _PLACE} | lean | {"mast": mast["id"]})
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    return table.sort_values(["line", "track", "chainage"], kind="stable").reset_index(drop=True)
