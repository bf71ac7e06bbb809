"""The pages of a register, a comparison and a clearance check: single files that work offline."""

import json
from dataclasses import asdict
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.clearance.sections import view_of
from rail_det.clearance.survey import TRAIN, Clearance
from rail_det.formats import pictures
from rail_det.formats.assets import BOX_OFFSETS, POINTED_RADIUS_M, rows_of, table_of
from rail_det.formats.crs import horizontal
from rail_det.formats.register import Register, in_scan_crs
from rail_det.formats.review import REVIEW, frame_key
from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.geometry.profile import Profile
from rail_det.overhead.limits import Limits, exceedances
from rail_det.register.applying import ids_today, in_force
from rail_det.register.changes import Provenance
from rail_det.report.overhead import mast_sections, wire_diagrams
from rail_det.report.text import (
    limits_sentence,
    pose_sentence,
    runs_sentence,
    search_sentence,
    track_sentence,
    wire_sentence,
)
from rail_det.track.seeds import HEAD_WIDTH_M

_POINTS_IN_A_PAGE = 2_500_000  # shared among the assets, so that a long line's page still opens quickly
_FEWEST_POINTS = 60
_LETTERS_A_POINT = 8  # of base64, for its six bytes
_CORRIDOR_SIMPLIFIED_M, _TRACK_SIMPLIFIED_M = 0.2, 0.02
STATUS_COLOURS = {
    "missing": "#c62828",
    "new": "#0072b2",
    "moved": "#e69f00",
    "not_observed": "#6b7785",
    "matched": "#7fb89a",
}


def _spoken(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _table(rows: pd.DataFrame, xy: np.ndarray, origin: np.ndarray) -> dict[str, Any]:
    east, north = (xy - origin).round(2).T
    return json.loads(rows.assign(east=east, north=north).to_json(orient="split", index=False))


def _picture(piece: pictures.PiecePicture, origin: np.ndarray) -> dict[str, Any]:
    """A piece's plan, with the canvas matrix from its pixels to the page's metres."""
    matrix = np.array(piece.map_from_piece)
    corner = matrix[:2, :2] @ piece.window[:2] + matrix[:2, 3] - origin
    return {
        "plan": piece.plan,
        "matrix": [*(matrix[:2, :2].T.ravel() * pictures.PIXEL_M).round(6), *corner.round(2)],
    }


def _tracks(register: Register, origin: np.ndarray) -> list[dict[str, Any]]:
    """Each stretch of a track that was measured, or that was not."""
    stretches = []
    for number, rows in register.tracks.groupby("track"):
        xy, gauge = rows[["x", "y"]].to_numpy() - origin, round(rows["gauge"].median(), 3)
        for measured in (True, False):
            for first, last in runs_of(rows["measured"].to_numpy() == measured):
                if len(own := xy[max(first - 1, 0) : last]) > 1:
                    line = Polyline(own).simplified(_TRACK_SIMPLIFIED_M).xy.round(2).tolist()
                    stretches.append({"track": number, "measured": measured, "gauge": gauge, "line": line})
    return stretches


def _render(
    template: str, register: Register, origin: np.ndarray, data: dict[str, Any], **values: Any
) -> str:
    def lines(shapes: Any) -> list:
        return [(shapely.get_coordinates(shape) - origin).round(1).tolist() for shape in shapes]

    data |= {
        "origin": origin.tolist(),
        "routes": [
            json.loads(pd.DataFrame(route[:, :3] - [*origin, 0]).round(1).to_json(orient="values"))
            for route in register.routes
        ],
        "corridor": lines(shapely.get_rings(shapely.simplify(register.corridor, _CORRIDOR_SIMPLIFIED_M))),
        "tracks": _tracks(register, origin),
        "gaps": lines(values.get("red_lines", register.gaps["line"])),
        "pieces": [_picture(piece, origin) for piece in register.pictures.pieces],
        "halfWidth": register.record["settings"]["half_width"],
        "singular": {entry.name: entry.title for entry in register.catalogue},
        "colours": values["colours"],
        "names": values["names"],
    }
    scans = register.record["scans"]
    survey = scans[0]["name"] + (f" and {len(scans) - 1} more" if len(scans) > 1 else "")
    # Only the pages are templates of data; what they include is the package's own script and style.
    pages = jinja2.Environment(loader=jinja2.PackageLoader("rail_det.report", "page"), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    gaps = register.gaps[["start", "end", "length", "reason"]].to_numpy().tolist()
    return pages.get_template(template).render(
        data=data,
        record=register.record,
        survey=survey,
        gaps=gaps,
        tracks=track_sentence(register.tracks),
        searched=search_sentence(register.record),
        **values,
    )


def _origin(register: Register) -> np.ndarray:
    """Canvases work in float32, so places on a page are counted from near the line."""
    return register.routes[0][len(register.routes[0]) // 2, :2].round()


def _digits(register: Register) -> int:
    """Of a coordinate, for a millimetre."""
    return 8 if horizontal(CRS(register.frame.crs)).is_geographic else 3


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
    origin, catalogue, passed = _origin(register), register.catalogue, exceedances(register)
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
        "assets": _table(shown, rows[["x", "y"]].to_numpy(), origin),
        "review": _review_data(register),
        "wires": wire_diagrams(register.wires),
        "limits": Limits.of(register).given,
        "exceedances": _table(passed, passed[["x", "y"]].to_numpy(), origin),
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
        "digits": _digits(register),
    }
    return _render(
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


def clearance_page(register: Register, found: Clearance, profile: Profile, about: dict[str, Any]) -> str:
    origin, trains = _origin(register), found.unchecked[found.unchecked["reason"] == TRAIN]
    intrusions = found.intrusions.assign(number=np.arange(len(found.intrusions)) + 1)
    shown = in_scan_crs(intrusions, register.frame)
    data = {
        "intrusions": _table(shown.drop(columns="picture"), intrusions[["x", "y"]].to_numpy(), origin),
    }
    return _render(
        "clearance.html",
        register,
        origin,
        data,
        red_lines=shapely.simplify(found.unchecked["shape"].to_numpy(), _CORRIDOR_SIMPLIFIED_M),
        totals={"intrusion": len(intrusions), TRAIN: len(trains)},
        names={"intrusion": "Intrusions", TRAIN: "Trains"},
        colours={"intrusion": STATUS_COLOURS["missing"], TRAIN: STATUS_COLOURS["not_observed"]},
        about=about,
        intrusions=rows_of(shown),
        unchecked=rows_of(found.unchecked),
        checked=rows_of(found.tracks),
        view=view_of(profile),
        spacing=register.tracks["gauge"].median() + HEAD_WIDTH_M,
        digits=_digits(register),
        warnings=register.record.get("warnings", []),
    )


def changes_page(register: Register, changes: pd.DataFrame, about: Provenance) -> str:
    origin = _origin(register)
    data = {"changes": _table(changes, changes[["x", "y"]].to_numpy(float), origin)}
    totals = {status: int((changes["status"] == status).sum()) for status in STATUS_COLOURS}
    names = {status: _spoken(status) for status in STATUS_COLOURS}
    return _render(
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
