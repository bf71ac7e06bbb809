"""What every page has: a plan of the line, in one file that works offline."""

import base64
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.catalogue import AssetClass
from rail_det.formats import pictures, sketches
from rail_det.formats.assets import feet
from rail_det.formats.crs import horizontal
from rail_det.formats.register import Register
from rail_det.formats.tracks import seen_and_unseen
from rail_det.geometry.polyline import Polyline, Polylines
from rail_det.report.text import (
    search_sentence,
    track_sentence,
)

_CORRIDOR_SIMPLIFIED_M, _TRACK_SIMPLIFIED_M = 0.2, 0.02
_POINTS_IN_A_PAGE = 2_500_000  # shared among the assets, so that a long line's page still opens quickly
_FEWEST_POINTS, _LETTERS_A_POINT = 60, 8  # of one asset; and of base64, for a point's six bytes
_SKETCH_LETTERS = 24 << 20  # for all the pieces in a page


def page_table(rows: pd.DataFrame) -> dict[str, Any]:
    return json.loads(rows.to_json(orient="split", index=False))


def on_the_page(rows: pd.DataFrame, origin: np.ndarray) -> dict[str, np.ndarray]:
    """The columns ``east``, ``north`` and ``up``, for rows in the metric frame."""
    return dict(zip(("east", "north", "up"), (feet(rows) - [*origin, 0]).round(3).T, strict=True))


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
    return [
        {
            "track": number,
            "measured": measured,
            "gauge": round(rows["gauge"].median(), 3),
            "line": Polyline(xyz[:, :2] - origin).simplified(_TRACK_SIMPLIFIED_M).xy.round(2).tolist(),
        }
        for number, rows in register.tracks.groupby("track")
        for measured, xyz in seen_and_unseen(rows)
    ]


def previews(register: Register, ids: Sequence[str], count: int) -> list[str]:
    """The points of these assets, each cut to its share in a page of ``count``."""
    letters = _LETTERS_A_POINT * max(_FEWEST_POINTS, _POINTS_IN_A_PAGE // max(1, count))
    return [register.pictures.points.get(asset, "")[:letters] for asset in ids]


def route_directions(register: Register, xy: np.ndarray) -> np.ndarray:
    """The unit vectors, shaped (n, 2), along which the x of a preview at each place runs."""
    return Polylines([Polyline(route[:, :2]) for route in register.routes]).nearest(xy).ahead


def sketch_table(pieces: Sequence[pictures.PiecePicture], origin: np.ndarray) -> list[dict[str, Any]]:
    """Each piece's sketch, with the matrix from its voxels to the page's metres, and where it lies."""
    share, table = _SKETCH_LETTERS / max(1, sum(len(piece.sketch) for piece in pieces)), []
    for piece in (piece for piece in pieces if piece.sketch):
        matrix, (left, bottom, right, top) = np.array(piece.map_from_piece)[:3], piece.window
        corner = matrix @ [*(np.array([left, bottom, sketches.LOWEST_M]) + sketches.VOXEL_M / 2), 1] - [
            *origin,
            0,
        ]
        table.append(
            {
                "keys": piece.sketch if share >= 1 else sketches.lighter(piece.sketch, share),
                "matrix": np.column_stack(
                    [(matrix[:, :3] * sketches.VOXEL_M).round(7), corner.round(3)]
                ).tolist(),
                "middle": (matrix[:2] @ [(left + right) / 2, (bottom + top) / 2, 0, 1] - origin)
                .round(1)
                .tolist(),
                "reach": [round((right - left) / 2, 1), round((top - bottom) / 2, 1)],
            }
        )
    return table


def _modules() -> dict[str, str]:
    """An import map that holds the scripts themselves, so that the page is one file."""
    return {
        f"page/{file.name}": f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
        for file in resources.files("rail_det.report").joinpath("page").iterdir()
        if file.name.endswith(".js")
    }


def filled_in(template: str, register: Register, **values: Any) -> str:
    # Only the pages are templates of data; what they include is the package's own script and style.
    pages = jinja2.Environment(loader=jinja2.PackageLoader("rail_det.report", "page"), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    scans = register.record["scans"]
    return pages.get_template(template).render(
        record=register.record,
        survey=scans[0]["name"] + (f" and {len(scans) - 1} more" if len(scans) > 1 else ""),
        gaps=register.gaps[["start", "end", "length", "reason"]].to_numpy().tolist(),
        tracks=track_sentence(register.tracks),
        searched=search_sentence(register.record),
        **values,
    )


def render(template: str, register: Register, origin: np.ndarray, data: dict[str, Any], **values: Any) -> str:
    def lines(shapes: Any) -> list:
        return [(shapely.get_coordinates(shape) - origin).round(1).tolist() for shape in shapes]

    data |= {
        "origin": origin.tolist(),
        "routes": [
            json.loads(pd.DataFrame(route - [*origin, 0, 0]).round(2).to_json(orient="values"))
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
        "classes": {entry.name: page_class(entry) for entry in register.catalogue},
        "colours": values["colours"],
        "names": values["names"],
        "digits": digits_of(register),
    }
    return filled_in(template, register, data=data, modules={"imports": _modules()}, **values)


def page_class(entry: AssetClass) -> dict[str, Any]:
    return {
        "title": entry.title,
        "prefix": entry.id_prefix,
        "height": entry.typical_size_m[2],
        "viewRadius": entry.view_radius_m,
        "stay": entry.tied_to is not None,
        "mast": entry.foot_fit == "shaft",
    }


def origin_of(register: Register) -> np.ndarray:
    """Canvases work in float32, so places on a page are counted from near the line."""
    return register.routes[0][len(register.routes[0]) // 2, :2].round()


def digits_of(register: Register) -> int:
    """Of a coordinate, for a millimetre."""
    return 8 if horizontal(CRS(register.frame.crs)).is_geographic else 3
