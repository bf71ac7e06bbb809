"""What differs between a register and a reference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from rail_det.formats.register import Register
from rail_det.geometry.pairing import PAIRING_DISTANCE_M, choose, near_pairs

_SEEN_AROUND_M = 0.35  # this much ground must have been seen all round a place


@dataclass(frozen=True)
class Provenance:
    """What a register was compared with, and how that came into its frame."""

    reference: str
    features: int
    other_classes: int
    crs: str
    stated_source_crs: str | None
    operation: str
    operation_accuracy_m: float
    remarks: list[str]


def _xy(table: pd.DataFrame) -> np.ndarray:
    return table[["x", "y"]].to_numpy(float)


def unseen(register: Register, xy: np.ndarray) -> np.ndarray:
    """Why a survey could not have seen an asset at each place, shaped (n, 2), or an empty string if it could."""
    around = xy[:, None] + _SEEN_AROUND_M * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])

    def within(areas: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.isin(
            np.arange(len(places)), shapely.STRtree(areas).query(shapely.points(places), "intersects")[0]
        )

    seen = within(register.observed, around.reshape(-1, 2)).reshape(-1, 5).all(axis=1)
    return np.where(
        within(register.corridor, xy),
        np.where(seen, "", "hidden from the scanner"),
        "outside the covered corridor",
    ).astype(object)


def _same_class_pairs(first: pd.DataFrame, second: pd.DataFrame) -> tuple[np.ndarray, ...]:
    i, j, distances = near_pairs(_xy(first), _xy(second), PAIRING_DISTANCE_M)
    same = first["class"].to_numpy()[i] == second["class"].to_numpy()[j]
    return i[same], j[same], distances[same]


def changes(register: Register, assets: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """One row for each pair, new asset and unpaired reference. Both tables are metric and have ``radius_95``."""
    i, j, distances = _same_class_pairs(assets, reference)
    allowed = assets["radius_95"].to_numpy()[i] + reference["radius_95"].to_numpy()[j]
    # What stands where it should is paired first, so that a gap in a row of cabinets does not shift the row.
    still = np.flatnonzero(distances <= allowed)
    still = still[choose(i[still], j[still], distances[still])]
    rest = np.flatnonzero(~np.isin(i, i[still]) & ~np.isin(j, j[still]))
    pairs = np.concatenate([still, rest[choose(i[rest], j[rest], distances[rest])]])

    found = (
        assets[["id", "class", "x", "y", "chainage", "offset"]]
        .assign(reference_id="", status="new", distance=np.nan, tolerance=np.nan, note="")
        .reset_index(drop=True)
    )
    found.loc[i[pairs], "reference_id"] = reference["id"].to_numpy()[j[pairs]]
    found.loc[i[pairs], "status"] = np.where(distances[pairs] <= allowed[pairs], "matched", "moved")
    found.loc[i[pairs], ["distance", "tolerance"]] = np.column_stack([distances[pairs], allowed[pairs]])

    absent = reference[~np.isin(np.arange(len(reference)), j[pairs])]
    notes = unseen(register, _xy(absent))
    undecided = register.doubtful[register.doubtful["review"] != "rejected"]
    notes[_same_class_pairs(absent, undecided)[0]] = "only a doubtful candidate: review it"
    chainage, offset = np.where(
        notes == "outside the covered corridor", np.nan, register.chainage(_xy(absent))
    )
    absent = absent[["class", "x", "y"]].assign(
        id="",
        reference_id=absent["id"],
        status=np.where(notes == "", "missing", "not_observed"),
        chainage=chainage,
        offset=offset,
        note=notes,
    )
    columns = [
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
    ]
    table = pd.concat([part for part in (found, absent) if len(part)] or [found], ignore_index=True).reindex(
        columns=columns
    )
    return (
        table.sort_values("chainage", kind="stable")
        .round(dict.fromkeys(columns[6:10], 3))
        .reset_index(drop=True)
    )
