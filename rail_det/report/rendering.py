"""What every page has: a plan of the line, in one file that works offline."""

import json
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.formats import pictures
from rail_det.formats.crs import horizontal
from rail_det.formats.register import Register
from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.report.text import (
    search_sentence,
    track_sentence,
)

_CORRIDOR_SIMPLIFIED_M, _TRACK_SIMPLIFIED_M = 0.2, 0.02


def page_table(rows: pd.DataFrame, xy: np.ndarray, origin: np.ndarray) -> dict[str, Any]:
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


def render(template: str, register: Register, origin: np.ndarray, data: dict[str, Any], **values: Any) -> str:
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
        "gaps": lines(
            shapely.simplify(
                np.asarray(values.get("red_lines", register.gaps["line"])), _CORRIDOR_SIMPLIFIED_M
            )
        ),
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


def origin_of(register: Register) -> np.ndarray:
    """Canvases work in float32, so places on a page are counted from near the line."""
    return register.routes[0][len(register.routes[0]) // 2, :2].round()


def digits_of(register: Register) -> int:
    """Of a coordinate, for a millimetre."""
    return 8 if horizontal(CRS(register.frame.crs)).is_geographic else 3
