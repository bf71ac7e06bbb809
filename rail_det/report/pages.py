"""The register's and the comparison's pages: single files that work offline."""

import hashlib
import json
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.classes import CLASSES
from rail_det.formats import previews
from rail_det.formats.crs import horizontal
from rail_det.formats.register import Register, in_scan_crs
from rail_det.formats.review import ADDED_RADIUS
from rail_det.report.colours import COLOURS, STATUS_COLOURS

_POINTS_IN_A_PAGE = 2_500_000  # shared among the assets, so that a long line's page still opens quickly
_FEWEST_POINTS = 60


def _spoken(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _table(rows: pd.DataFrame, xy: np.ndarray, origin: np.ndarray) -> dict[str, Any]:
    east, north = (xy - origin).round(2).T
    return json.loads(rows.assign(east=east, north=north).to_json(orient="split", index=False))


def _picture(piece: dict[str, Any], origin: np.ndarray) -> dict[str, Any]:
    """A piece's plan, with the canvas matrix from its pixels to the page's metres."""
    matrix = np.array(piece["map_from_piece"])
    corner = matrix[:2, :2] @ piece["window"][:2] + matrix[:2, 3] - origin
    return {
        "plan": piece["plan"],
        "matrix": [*(matrix[:2, :2].T.ravel() * previews.PIXEL).round(6), *corner.round(2)],
    }


def _render(
    template: str, register: Register, origin: np.ndarray, data: dict[str, Any], **values: Any
) -> str:
    def lines(shapes: Any) -> list:
        return [(shapely.get_coordinates(shape) - origin).round(1).tolist() for shape in shapes]

    data |= {
        "origin": origin.tolist(),
        "routes": [(route[:, :3] - [*origin, 0]).round(1).tolist() for route in register.routes],
        "corridor": lines(shapely.get_rings(shapely.simplify(register.corridor, 0.2))),
        "gaps": lines(register.gaps["line"]),
        "pieces": [_picture(piece, origin) for piece in register.pieces],
        "halfWidth": register.record["settings"]["half_width"],
        "singular": {name: _spoken(name) for name in CLASSES},
        "colours": values["colours"],
        "names": values["names"],
    }
    scans = register.record["scans"]
    survey = scans[0]["name"] + (f" and {len(scans) - 1} more" if len(scans) > 1 else "")
    # Only the pages are templates of data; what they include is the package's own script and style.
    pages = jinja2.Environment(loader=jinja2.PackageLoader("rail_det.report", "page"), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    gaps = register.gaps[["start", "end"]].to_numpy().tolist()
    return pages.get_template(template).render(
        data=data, record=register.record, survey=survey, gaps=gaps, **values
    )


def _origin(register: Register) -> np.ndarray:
    """Canvases work in float32, so places on a page are counted from near the line."""
    return register.routes[0][len(register.routes[0]) // 2, :2].round()


def register_page(register: Register) -> str:
    origin = _origin(register)
    rows = pd.concat([register.assets.assign(doubt=""), register.doubtful], ignore_index=True)
    letters = 8 * max(
        _FEWEST_POINTS, _POINTS_IN_A_PAGE // max(1, len(rows))
    )  # of base64, for six bytes a point
    shown = in_scan_crs(rows, register.frame).drop(columns=["width", "heading", "box_dx", "box_dy", "box_dz"])
    shown["preview"] = [register.previews.get(name, "")[:letters] for name in rows["id"]]
    shown["reach"] = [
        previews.middle_along(text) if name == "tension_rod" else 0
        for name, text in zip(rows["class"], shown["preview"], strict=True)
    ]
    data = {
        "assets": _table(shown, rows[["x", "y"]].to_numpy(), origin),
        "key": hashlib.sha256(
            rows[["id", "class", "review"]].to_csv().encode() + origin.tobytes()
        ).hexdigest()[:16],
        "digits": 8 if horizontal(CRS(register.frame.crs)).is_geographic else 3,
        "addedRadius": ADDED_RADIUS,
    }
    totals = {name: int((register.assets["class"] == name).sum()) for name in CLASSES}
    names = {name: f"{_spoken(name)}s" for name in CLASSES}
    return _render("register.html", register, origin, data, totals=totals, names=names, colours=COLOURS)


def changes_page(register: Register, changes: pd.DataFrame, about: dict[str, Any]) -> str:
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
    )
