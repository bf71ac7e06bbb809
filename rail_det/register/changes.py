"""What differs between a register's assets and a reference's. All is in metres in the register's metric frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rail_det.formats.assets import feet
from rail_det.formats.register import Register
from rail_det.geometry.pairing import PAIRING_DISTANCE_M, in_rounds, near_pairs
from rail_det.register.ids import SAME_PLACE_M
from rail_det.register.shift import FARTHEST_SHIFT_M, plain_shift, same_class_pairs, shared_vectors
from rail_det.register.sight import OUTSIDE, unseen

STATUSES = ("matched", "moved", "class_differs", "new", "missing", "not_observed")
COLUMNS = [
    *(
        "id",
        "reference_id",
        "status",
        "class",
        "x",
        "y",
        "chainage",
        "offset",
        "distance",
        "tolerance",
        "note",
    ),
    *("reference_x", "reference_y", "dx", "dy", "dz", "lean_change", "visit"),
    *("z", "reference_z", "reference_class", "line", "height_change", "owner_id"),
]
_TEXT = ("id", "reference_id", "note", "reference_class", "owner_id")
_DIGITS = dict.fromkeys(("chainage", "offset", "distance", "tolerance", "dx", "dy", "dz"), 3) | {
    "lean_change": 1,
    "height_change": 2,
}
_LEAST_SETTLEMENT_M = 0.1  # grass and ballast change the ground at a foot by less
_BESIDE_THE_LINE_M = 100.0  # a place that lies further off gets no chainage


@dataclass(frozen=True)
class Pairs:
    ours: np.ndarray  # positions in the two tables
    theirs: np.ndarray
    shift: (
        np.ndarray
    )  # ours minus theirs in x, y and z, as most share it; z is NaN if no pair has both heights


def pair_up(assets: pd.DataFrame, reference: pd.DataFrame) -> Pairs:
    """One to one, without the common shift. Both tables have ``radius_95``."""
    plan = plain_shift(shared_vectors(assets, reference, FARTHEST_SHIFT_M))
    i, j, apart = near_pairs(feet(assets)[:, :2], feet(reference)[:, :2] + plan, PAIRING_DISTANCE_M)
    same = assets["class"].to_numpy()[i] == reference["class"].to_numpy()[j]
    allowed = assets["radius_95"].to_numpy(float)[i] + reference["radius_95"].to_numpy(float)[j]
    # What stands where it should is paired first, so that a gap in a row of cabinets does not shift the row.
    rounds = same & (apart <= allowed), same, apart <= np.fmax(allowed, SAME_PLACE_M)
    paired = in_rounds(*((i, j, apart, offered) for offered in rounds))
    ours, theirs = np.array(list(paired), int), np.array(list(paired.values()), int)
    rises = feet(assets)[ours, 2] - feet(reference)[theirs, 2]
    rises = rises[np.isfinite(rises), None]
    return Pairs(ours, theirs, np.append(plan, plain_shift(rises) if len(rises) else np.nan))


def _lean(table: pd.DataFrame) -> pd.Series:
    return table["lean"].astype(float) * np.exp(1j * np.radians(table["lean_bearing"].astype(float)))


def with_note(notes: pd.Series, where: np.ndarray | pd.Series, text: str | pd.Series) -> pd.Series:
    return notes.mask(where, (notes + "; " + text).str.removeprefix("; "))


def _paired(ours: pd.DataFrame, theirs: pd.DataFrame, shift: np.ndarray) -> pd.DataFrame:
    """The two tables have a row for each pair."""
    dx, dy, dz = (feet(ours) - feet(theirs) - shift).T
    same, distance = ours["class"] == theirs["class"], np.hypot(dx, dy)
    tolerance, lean = ours["radius_95"] + theirs["radius_95"], np.abs(_lean(ours) - _lean(theirs)).where(same)
    # Only a height with a bound was measured. An owner's may be a nominal one.
    growth = (ours["height"] - theirs["height"]).where(
        same & (ours["height_95"] + theirs["height_95"]).notna()
    )
    findings = (
        (~same, "the reference has a " + theirs["class"].str.replace("_", " ")),
        (
            np.abs(dz) > np.maximum(ours["z_95"] + theirs["z_95"], _LEAST_SETTLEMENT_M),
            [f"the foot is {abs(one):.2f} m {'higher' if one > 0 else 'lower'}" for one in dz],
        ),
        (
            growth.abs() > ours["height_95"] + theirs["height_95"],
            [f"{abs(one):.2f} m {'taller' if one > 0 else 'shorter'}" for one in growth],
        ),
        (
            lean > ours["lean_95"] + theirs["lean_95"].fillna(ours["lean_95"]),
            [f"the lean changed by {one:.0f} mm/m" for one in lean],
        ),
    )
    notes = pd.Series("", ours.index, object)
    for found, words in findings:
        notes = with_note(notes, found, pd.Series(words, ours.index, object))
    status = np.select([~same, distance > tolerance], ["class_differs", "moved"], "matched")
    return ours.assign(
        **{f"reference_{name}": theirs[name] for name in ("id", "class", "x", "y", "z")},
        **{"status": status, "distance": distance, "tolerance": tolerance, "dx": dx, "dy": dy, "dz": dz},
        **{"lean_change": lean, "height_change": growth, "note": notes},
        visit=(status != "matched") | (notes != ""),
    )


def _not_found(register: Register, theirs: pd.DataFrame, shift: np.ndarray) -> pd.DataFrame:
    """Each stands where the register should have had it."""
    x, y, z = (feet(theirs) + shift).T
    table, xy = theirs.reindex(columns=["class", "owner_id"]).assign(x=x, y=y, z=z), np.column_stack([x, y])
    notes, along = unseen(register, xy), register.linear_reference.locate(xy)
    undecided = register.doubtful[register.doubtful["review"] != "rejected"]
    notes[same_class_pairs(table, undecided)[0]] = "only a doubtful candidate: review it"
    line, chainage, offset = np.where(
        (notes != OUTSIDE) | (along.distance < _BESIDE_THE_LINE_M),
        [along.line + 1, along.chainage, along.offset],
        np.nan,
    )
    return table.assign(
        **{f"reference_{name}": theirs[name] for name in ("id", "class", "x", "y", "z")},
        **{"line": line, "chainage": chainage, "offset": offset, "note": notes, "visit": notes != OUTSIDE},
        status=np.where(notes == "", "missing", "not_observed"),
    )


def changes(register: Register, reference: pd.DataFrame, pairs: Pairs, classes: set[str]) -> pd.DataFrame:
    """One row for each pair, each unpaired row of the reference, and each new asset of the ``classes``."""
    assets = register.assets
    ours, theirs = (
        table.iloc[rows].reset_index(drop=True)
        for table, rows in ((assets, pairs.ours), (reference, pairs.theirs))
    )
    new = assets.drop(index=assets.index[pairs.ours])
    parts = (
        _paired(ours, theirs, pairs.shift),
        new[new["class"].isin(classes)].assign(status="new", visit=True),
        _not_found(register, reference.drop(index=reference.index[pairs.theirs]), pairs.shift),
    )
    table = pd.DataFrame([row for part in parts for row in part.to_dict("records")]).reindex(columns=COLUMNS)
    kinds = dict.fromkeys(COLUMNS, float) | dict.fromkeys((*_TEXT, "status", "class"), object)
    table = table.astype(kinds | {"line": "Int64", "visit": bool})
    table = table.assign(**{name: table[name].where(table[name].notna(), "") for name in _TEXT})
    return (
        table.round(_DIGITS).sort_values(["line", "chainage", "offset"], kind="stable").reset_index(drop=True)
    )
