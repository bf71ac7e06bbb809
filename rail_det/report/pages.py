"""The register's and the comparison's pages."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from rail_det.formats import pictures
from rail_det.formats.assets import BOX_OFFSETS, POINTED_RADIUS_M, table_of
from rail_det.formats.register import Register, in_scan_crs
from rail_det.formats.review import REVIEW, frame_key
from rail_det.overhead.limits import Limits, exceedances
from rail_det.register.applying import ids_today, in_force
from rail_det.register.changes import Provenance
from rail_det.report.overhead import mast_sections, wire_diagrams
from rail_det.report.rendering import digits_of, origin_of, page_table, render
from rail_det.report.text import (
    limits_sentence,
    pose_sentence,
    runs_sentence,
    wire_sentence,
)

_POINTS_IN_A_PAGE = 2_500_000  # shared among the assets, so that a long line's page still opens quickly
_FEWEST_POINTS = 60
_LETTERS_A_POINT = 8  # of base64, for its six bytes
STATUS_COLOURS = {
    "missing": "#c62828",
    "new": "#0072b2",
    "moved": "#e69f00",
    "not_observed": "#6b7785",
    "matched": "#7fb89a",
}


def _spoken(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _review_data(register: Register) -> dict[str, Any]:
    """What the page needs to save decisions, and to tell those that are already on record."""
    decisions = register.reviewed.decisions if register.reviewed else []
    id_today, frame = ids_today(register, decisions), register.frame
    former = [*register.identity.aliases, *(one.known_as for one in decisions if one.known_as)]
    return {
        "stamp": REVIEW.stamp,
        "register": register.identity.id,
        "registers": sorted(register.identity.ids),
        "frame": frame_key(frame),
        "frames": {frame_key(frame): asdict(frame)},
        "recorded": [one.id for one in decisions],
        "aliases": [[asset, id_today(asset)] for asset in former],
        "addedRadius": POINTED_RADIUS_M,
    }


def register_page(register: Register) -> str:
    origin, catalogue, passed = origin_of(register), register.catalogue, exceedances(register)
    rows = table_of(register.rows.values())
    letters = _LETTERS_A_POINT * max(_FEWEST_POINTS, _POINTS_IN_A_PAGE // max(1, len(rows)))
    shown = in_scan_crs(rows, register.frame).drop(columns=["width", "heading", *BOX_OFFSETS])
    shown["section"] = mast_sections(register, rows)
    shown["preview"] = [register.pictures.points.get(asset, "")[:letters] for asset in rows["id"]]
    shown["reach"] = [
        pictures.middle_along(text) if catalogue[name].tied_to else 0
        for name, text in zip(rows["class"], shown["preview"], strict=True)
    ]
    decided = in_force(register, register.reviewed.decisions if register.reviewed else [])
    last = [decided[asset][-1] if asset in decided else None for asset in rows["id"]]
    for name in ("time", "reviewer", "note"):
        shown[name] = [getattr(one, name, "") for one in last]
    data = {
        "assets": page_table(shown, rows[["x", "y"]].to_numpy(), origin),
        "review": _review_data(register),
        "wires": wire_diagrams(register),
        "limits": Limits.of(register).given,
        "exceedances": page_table(passed, passed[["x", "y"]].to_numpy(), origin),
        "classes": [
            {
                "name": entry.name,
                "prefix": entry.id_prefix,
                "height": entry.typical_size_m[2],
                "viewRadius": entry.view_radius_m,
                "stay": entry.tied_to is not None,
                "mast": entry.foot_fit == "shaft",
            }
            for entry in catalogue
        ],
        "digits": digits_of(register),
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


def changes_page(register: Register, changes: pd.DataFrame, about: Provenance) -> str:
    origin = origin_of(register)
    data = {"changes": page_table(changes, changes[["x", "y"]].to_numpy(float), origin)}
    totals = {status: int((changes["status"] == status).sum()) for status in STATUS_COLOURS}
    names = {status: _spoken(status) for status in STATUS_COLOURS}
    return render(
        "changes.html",
        register,
        origin,
        data,
        totals=totals,
        names=names,
        colours=STATUS_COLOURS,
        about=about,
        warnings=[*about.remarks, *register.record.get("warnings", [])],
    )
