"""The page of a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from rail_det.formats.assets import feet
from rail_det.formats.pictures import PiecePicture
from rail_det.formats.register import Register, in_scan_crs
from rail_det.formats.styles import STATUS_COLOURS
from rail_det.register.comparison import Comparison, Earlier
from rail_det.report.rendering import (
    on_the_page,
    origin_of,
    page_table,
    previews,
    render,
    route_directions,
    sketch_table,
)
from rail_det.report.text import movement_sentence, shift_sentence

_NAMES = {status: status.replace("_", " ").capitalize() for status in STATUS_COLOURS}
_MOVEMENT = "movement"
_SIMPLIFIED_M = 0.3  # of the outline of the ground that was seen
_AXIS_M = 30.0  # over which a piece's frame is carried into another survey's


def _pieces_at(pieces: Sequence[PiecePicture], xy: np.ndarray) -> list[PiecePicture]:
    """Those that may show one of the places."""
    if not len(pieces) or not len(xy):
        return []
    middles = np.array([piece.map_from_piece for piece in pieces])[:, :2, 3]
    reach = [np.abs(piece.window).max() * np.sqrt(2) for piece in pieces]
    return [piece for piece, near in zip(pieces, cKDTree(xy).query(middles)[0] < reach, strict=True) if near]


def _carried(
    pieces: Sequence[PiecePicture], convert: Callable[[np.ndarray], np.ndarray]
) -> list[PiecePicture]:
    matrices = np.array([piece.map_from_piece for piece in pieces]).reshape(-1, 4, 4)
    corners = matrices[:, None, :3, 3] + _AXIS_M * np.pad(
        matrices[:, :3, :3].transpose(0, 2, 1), ((0, 0), (0, 1), (0, 0))
    )
    moved = convert(corners.reshape(-1, 3)).reshape(corners.shape)
    moved = np.where(np.isnan(moved), corners, moved)  # heights that could not be converted
    matrices[:, :3, :3], matrices[:, :3, 3] = (
        (moved[:, :3] - moved[:, 3:]).transpose(0, 2, 1) / _AXIS_M,
        moved[:, 3],
    )
    return [
        replace(piece, map_from_piece=matrix) for piece, matrix in zip(pieces, matrices.tolist(), strict=True)
    ]


def _before(earlier: Earlier, ids: pd.Series, count: int) -> dict[str, list]:
    """The earlier survey's points of each of its assets, and the direction of their x in the later one's frame."""
    xyz = np.nan_to_num(feet(earlier.register.assets.set_index("id").reindex(ids)))
    known, ahead = np.flatnonzero(xyz.any(axis=1)), np.zeros((len(ids), 3))
    ahead[known, :2] = route_directions(earlier.register, xyz[known, :2])
    ahead[known] = earlier.brought_here(xyz[known] + ahead[known]) - earlier.brought_here(xyz[known])
    return {
        "previewBefore": previews(earlier.register, list(ids), count),
        "aheadBefore": ahead[:, :2].round(4).tolist(),
    }


def _asset_rows(
    register: Register, found: Comparison, table: pd.DataFrame, origin: np.ndarray
) -> pd.DataFrame:
    metric, count = found.changes, len(table) * (1 + bool(found.earlier))
    was = metric[["reference_x", "reference_y", "reference_z"]].to_numpy(float) + found.shift - [*origin, 0]
    return table.assign(
        **on_the_page(metric, origin),
        was=[None if np.isnan(one[0]) else one for one in was.round(3).tolist()],
        preview=previews(register, list(metric["id"]), count),
        ahead=route_directions(register, feet(metric)[:, :2]).round(4).tolist(),
        **(_before(found.earlier, metric["reference_id"], count) if found.earlier else {}),
    )


def _movement_rows(register: Register, stretches: pd.DataFrame, origin: np.ndarray) -> pd.DataFrame:
    lines = shapely.simplify(stretches["shape"].to_numpy(), _SIMPLIFIED_M)
    return in_scan_crs(stretches, register.frame).assign(
        **on_the_page(stretches, origin),
        shape=[(shapely.get_coordinates(line) - origin).round(2).tolist() for line in lines],
        course=[np.round(course, 3).tolist() for course in stretches["course"]],
    )


def changes_page(register: Register, found: Comparison, table: pd.DataFrame, about: dict[str, Any]) -> str:
    """``table`` has the changes in the scan's CRS."""
    origin, changes, earlier = origin_of(register), found.changes, found.earlier
    absent, new = (feet(changes[changes[name] == ""])[:, :2] for name in ("id", "reference_id"))
    before = (
        _pieces_at(_carried(earlier.register.pictures.pieces, earlier.brought_here), new) if earlier else []
    )
    seen = shapely.get_rings(shapely.orient_polygons(shapely.simplify(register.observed, _SIMPLIFIED_M)))
    data = {
        "changes": page_table(_asset_rows(register, found, table, origin)),
        "movements": page_table(_movement_rows(register, found.movements.stretches, origin)),
        "sketches": sketch_table(_pieces_at(register.pictures.pieces, absent), origin),
        "sketchesBefore": sketch_table(before, origin) if earlier else None,
        "seen": [(shapely.get_coordinates(ring) - origin).round(1).tolist() for ring in seen],
    }
    kinds = changes["status"].mask((changes["status"] == "matched") & changes["visit"], "changed")
    totals = {kind: int((kinds == kind).sum()) for kind in _NAMES} | {_MOVEMENT: about["movements"]}
    names = _NAMES | ({_MOVEMENT: "Track and wire"} if about["movements"] else {})
    return render(
        "changes.html",
        register,
        origin,
        data,
        totals=totals,
        names=names,
        colours=STATUS_COLOURS | {_MOVEMENT: "#00838f"},
        about=about,
        moved=movement_sentence(about),
        warnings=[
            *filter(None, [shift_sentence(about["shift"])]),
            *about["remarks"],
            *register.record.get("warnings", []),
        ],
    )
