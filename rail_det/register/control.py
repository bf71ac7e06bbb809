"""Check a register against surveyed control points. Lengths are metres, and residuals are register minus control."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from rail_det.errors import RailDetError
from rail_det.formats.assets import feet
from rail_det.formats.references import HEIGHT_NAMES
from rail_det.formats.register import Register
from rail_det.geometry.pairing import PAIRING_DISTANCE_M
from rail_det.register.bringing import Asked, Provenance, bring
from rail_det.register.changes import pair_up
from rail_det.register.sight import unseen

_TOLERABLE_ROUTE_M = 0.02  # between two CRSs, unless the control points are said to be worse
_HEIGHT_NAMES = (
    *HEIGHT_NAMES,
    "height",
    "h",
    "hoogte",
    "höhe",
)  # in an owner's table these are a mast's size
_BEYOND_SHARE = 0.05  # of the residuals, that may lie beyond a 95 % bound
_CHANCE = 0.05  # the bounds did not hold if so many beyond them would be rarer than this
FEWEST_POINTS = 20  # with fewer, bounds that are somewhat too narrow pass too
_BLUNDER_MEDIANS = 5.0  # a residual so many medians from the others does not count towards the shift
_OTHER_DATUM_M = 2.0


@dataclass(frozen=True)
class Held:
    """How a stated bound fared."""

    within: int
    of: int
    held: bool | None  # None without any point

    @staticmethod
    def counted(within: pd.Series) -> "Held":
        count, inside = int(within.count()), int(within.sum())
        as_bad = special.bdtrc(count - inside - 1, count, _BEYOND_SHARE)
        return Held(inside, count, bool(as_bad > _CHANCE) if count else None)


@dataclass(frozen=True)
class Figures:
    """None is what could not be checked."""

    points: int
    shift: list[float | None]  # x, y and z
    rmse_xy: float
    rmse_z: float | None
    rmse_xy_without_shift: float
    rmse_z_without_shift: float | None
    radius_95: Held
    z_95: Held


@dataclass(frozen=True)
class Control:
    """In the register's metric frame."""

    figures: Figures
    residuals: pd.DataFrame  # a row for each control point that has an asset, at the control point
    not_found: pd.DataFrame  # id, class, x, y, z and note of the others
    provenance: Provenance


def _mean(vectors: np.ndarray) -> np.ndarray:
    off = np.linalg.norm(vectors - np.median(vectors, axis=0), axis=1)
    return vectors[off <= _BLUNDER_MEDIANS * np.median(off)].mean(axis=0)


def _rms(vectors: np.ndarray) -> float:
    return round(float(np.sqrt((vectors**2).sum(axis=1).mean())), 4)


def _figures(residuals: pd.DataFrame) -> Figures:
    plan, heights = residuals[["dx", "dy"]].to_numpy(), residuals[["dz"]].dropna().to_numpy()
    rise = float(_mean(heights)[0].round(4)) if len(heights) else None
    return Figures(
        len(plan),
        [*_mean(plan).round(4).tolist(), rise],
        _rms(plan),
        None if rise is None else _rms(heights),
        _rms(plan - _mean(plan)),
        None if rise is None else _rms(heights - rise),
        Held.counted(residuals["within_radius_95"]),
        Held.counted(residuals["within_z_95"]),
    )


def _within(errors: np.ndarray, bounds: pd.Series) -> pd.Series:
    return (np.abs(errors) <= bounds).astype("boolean").mask(np.isnan(errors) | bounds.isna())


def check(register: Register, asked: Asked) -> Control:
    """The control points are taken to be exact, unless ``asked`` gives their accuracy."""
    asked = replace(
        asked, accuracy=asked.accuracy or 0.0, fields=replace(asked.fields, height_names=_HEIGHT_NAMES)
    )
    other = bring(register, asked, _TOLERABLE_ROUTE_M)
    pairs = pair_up(register.assets, other.table)
    same = register.assets["class"].to_numpy()[pairs.ours] == other.table["class"].to_numpy()[pairs.theirs]
    if not same.any():
        raise RailDetError(
            f"No point of {other.read.name} is within {PAIRING_DISTANCE_M:g} m of an asset of its class. "
            "Check its CRS and its classes."
        )
    ours, theirs = (
        table.iloc[rows[same]].reset_index(drop=True)
        for table, rows in ((register.assets, pairs.ours), (other.table, pairs.theirs))
    )
    dx, dy, dz = (feet(ours) - feet(theirs)).round(4).T
    distance = np.hypot(dx, dy).round(4)
    residuals = theirs[["id", "class", "x", "y", "z"]].assign(
        **{
            "asset": ours["id"],
            "owner_id": ours["owner_id"],
            "line": ours["line"],
            "chainage": ours["chainage"],
        },
        **{
            "dx": dx,
            "dy": dy,
            "dz": dz,
            "distance": distance,
            "radius_95": ours["radius_95"],
            "z_95": ours["z_95"],
        },
        within_radius_95=_within(distance, np.hypot(ours["radius_95"], theirs["radius_95"])),
        within_z_95=_within(dz, np.hypot(ours["z_95"], theirs["z_95"])),
    )

    alone = other.table.drop(index=pairs.theirs[same])[["id", "class", "x", "y", "z"]]
    notes = pd.Series(unseen(register, feet(alone)[:, :2] + pairs.shift[:2]), alone.index, object)
    notes[notes == ""] = "no asset of its class stands there"
    figures, remarks = _figures(residuals), list(other.provenance.remarks)
    if abs(figures.shift[2] or 0) > _OTHER_DATUM_M:
        remarks.append(
            "The heights differ as two height systems do. If they are two, name them with --crs and --source-crs."
        )
    return Control(
        figures,
        residuals.sort_values(["line", "chainage"], kind="stable").reset_index(drop=True),
        alone.assign(note=notes).reset_index(drop=True),
        replace(other.provenance, remarks=remarks),
    )
