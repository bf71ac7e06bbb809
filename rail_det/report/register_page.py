"""The register's page, in which it is reviewed."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from rail_det.formats import pictures
from rail_det.formats.assets import BOX_OFFSETS, POINTED_RADIUS_M, Row, feet, rows_of, table_of
from rail_det.formats.register import Register, in_scan_crs
from rail_det.formats.review import REVIEW, Decision, frame_key
from rail_det.overhead.limits import Limits, exceedances
from rail_det.register.applying import BEYOND_CORRIDOR_M, ids_today, in_force
from rail_det.register.ids import SAME_PLACE_M
from rail_det.report.overhead import mast_sections, wire_diagrams
from rail_det.report.rendering import (
    on_the_page,
    origin_of,
    page_class,
    page_table,
    previews,
    render,
    route_directions,
    sketch_table,
)
from rail_det.report.text import limits_sentence, pose_sentence, runs_sentence, wire_sentence


def _review_data(register: Register) -> dict[str, Any]:
    """What the page needs to save decisions, and to tell those that are already on record."""
    decisions = register.reviewed.decisions if register.reviewed else []
    id_today, frame = ids_today(register, decisions), register.frame
    former = [*register.identity.aliases, *(one.known_as for one in decisions if one.known_as)]
    applied = in_force(register, decisions).values()
    lapsed = register.reviewed.unapplied if register.reviewed else {}
    unnamed = register.catalogue.upcoming()
    return {
        "stamp": REVIEW.stamp,
        "register": register.identity.id,
        "registers": sorted(register.identity.ids),
        "frame": frame_key(frame),
        "frames": {frame_key(frame): asdict(frame)},
        "recorded": [one.id for one in decisions],
        "inForce": [
            _shown(one) for own in applied for one in own if one.action != "link" and one.id not in lapsed
        ],
        "aliases": [[asset, id_today(asset)] for asset in former],
        "addedRadius": POINTED_RADIUS_M,
        "samePlace": SAME_PLACE_M,
        "beyondCorridor": BEYOND_CORRIDOR_M,
        "newClass": {"entry": page_class(unnamed[0]), "colours": [entry.colour for entry in unnamed]},
    }


def _shown(decision: Decision) -> dict[str, Any]:
    """As a review file has it, with the names of any columns that it set."""
    keys = ("id", "asset", "action", "time", "foot", "reviewer", "note")
    own = {key: getattr(decision, key) for key in keys} | {
        "class": decision.asset_class,
        "set": list(decision.values),
    }
    return {key: value for key, value in own.items() if value}


def _shown_rows(register: Register, rows: pd.DataFrame, origin: np.ndarray) -> pd.DataFrame:
    shown = in_scan_crs(rows, register.frame).drop(columns=["width", "heading", *BOX_OFFSETS])
    return shown.assign(**on_the_page(rows, origin))


def _as_detected(register: Register, shown: pd.DataFrame, origin: np.ndarray) -> list[Row | None]:
    """For each row, the cells in which the detector's differed. The page shows those when a decision is cleared."""
    if register.reviewed is None:
        return [None] * len(shown)
    found = _shown_rows(register, table_of(register.reviewed.original.rows.values()), origin)
    by_id = {row["id"]: row for row in rows_of(found.drop(columns="owner_id"))}
    return [
        {name: value for name, value in by_id.get(row["id"], {}).items() if value != row[name]} or None
        for row in rows_of(shown)
    ]


def register_page(register: Register) -> str:
    origin, catalogue, passed = origin_of(register), register.catalogue, exceedances(register)
    rows = table_of(register.rows.values())
    shown = _shown_rows(register, rows, origin)
    shown["found"] = _as_detected(register, shown, origin)
    shown["section"] = mast_sections(register, rows)
    shown["preview"] = previews(register, list(rows["id"]), len(rows))
    shown["ahead"] = route_directions(register, feet(rows)[:, :2]).round(4).tolist()
    shown["reach"] = [
        pictures.middle_along(text) if catalogue[name].tied_to else 0
        for name, text in zip(rows["class"], shown["preview"], strict=True)
    ]
    data = {
        "assets": page_table(shown),
        "sketches": sketch_table(register.pictures.pieces, origin),
        "review": _review_data(register),
        "wires": wire_diagrams(register),
        "limits": Limits.of(register).given,
        "exceedances": page_table(passed),
    }
    return render(
        "register.html",
        register,
        origin,
        data,
        warnings=register.record.get("warnings", []),
        pose=f"{pose_sentence(register.record)} {runs_sentence(register.record)}",
        wires=wire_sentence(register.wires, register.tracks),
        limits=limits_sentence(Limits.of(register), len(passed)),
        totals={name: int((register.assets["class"] == name).sum()) for name in catalogue.names},
        names={entry.name: f"{entry.title}s" for entry in catalogue},
        colours={entry.name: entry.colour for entry in catalogue},
    )
