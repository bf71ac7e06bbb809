"""Put the merged detections, the coverage and the pictures together as a register."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from rail_det.catalogue import Catalogue
from rail_det.detect.coverage import corridor_and_gaps
from rail_det.detect.types import Detection, Gap, PieceResult
from rail_det.formats.assets import ALONG_THE_LINE, BOX_OFFSETS, Row, located, register_id, split, table_of
from rail_det.formats.pictures import Pictures
from rail_det.formats.register import Identity, Register
from rail_det.formats.schedule import scheduled
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.polyline import Polyline
from rail_det.prepare.plan import Plan
from rail_det.register.ids import new_id

_ROUTE_STEP_M = 10.0  # between the vertices of a stored route
_DIGITS = (
    dict.fromkeys(["score", "radius_95", "z_95", *BOX_OFFSETS], 3)
    | dict.fromkeys(["length", "width", "height", "height_95"], 2)
    | dict.fromkeys(["lean", "lean_95"], 1)
)


def _row(one: Detection) -> Row:
    plain = ("score", "radius_95", "z_95", "height_95", "points", "runs", "method", "doubt")
    row = {
        **{name: getattr(one, name) for name in plain},
        **dict(zip("xyz", one.foot, strict=True)),
        **dict(zip(BOX_OFFSETS, np.subtract(one.box[:3], one.foot), strict=True)),
        **dict(zip(("length", "width", "height"), one.box[3:6], strict=True)),
        "class": one.asset_class,
        "heading": 90 - np.degrees(one.box[6]),
        "review": "",
    }
    if one.lean and one.lean_95:
        east, north = one.lean
        bearing = round(np.degrees(np.arctan2(east, north))) % 360
        row |= {"lean": 1000 * np.hypot(east, north), "lean_bearing": bearing, "lean_95": 1000 * one.lean_95}
    return row | dict.fromkeys(one.guessed)


def _table(detections: list[Detection], catalogue: Catalogue, reference: LinearReference) -> pd.DataFrame:
    """In order along the line, with new ids. The index is each row's place among the detections."""
    table = table_of(map(_row, detections))
    table = table.round(_DIGITS).assign(heading=(table["heading"].round(1) % 180).round(1))
    table, taken = located(table, reference).sort_values(ALONG_THE_LINE), set[str]()
    return table.assign(
        id=[new_id(catalogue[name], x, y, taken) for name, x, y in table[["class", "x", "y"]].to_numpy()]
    )


def _gaps(gaps: list[Gap], reference: LinearReference) -> pd.DataFrame:
    ends = np.reshape([np.sort(reference.locate(gap.xy[[0, -1]]).chainage) for gap in gaps], (-1, 2)).round(1)
    return pd.DataFrame(
        {
            "start": ends[:, 0],
            "end": ends[:, 1],
            "length": np.array([Polyline(gap.xy).length for gap in gaps], float).round(1),
            "reason": pd.Series([gap.reason for gap in gaps], dtype=object),
            "line": pd.Series([shapely.LineString(gap.xy) for gap in gaps], dtype=object),
        }
    )


def assemble(
    detections: list[Detection],
    results: list[PieceResult],
    plan: Plan,
    tracks: pd.DataFrame,
    wires: pd.DataFrame,
    left_out: list[Gap],
    reference: LinearReference,
    catalogue: Catalogue,
    record: dict[str, Any],
) -> Register:
    table = _table(detections, catalogue, reference)
    corridor, bare = corridor_and_gaps(results, plan)
    gaps, length = _gaps(bare + left_out, reference), sum(route.length for route in plan.routes)
    covered = length - gaps["length"][: len(bare)].sum()
    courses = [route.at(route.steps(_ROUTE_STEP_M)) for route in plan.routes]
    return Register(
        *split(scheduled(table, tracks, wires, catalogue)),
        absent=table_of([]),
        catalogue=catalogue,
        identity=Identity(register_id(record)),
        linear_reference=reference,
        routes=[np.column_stack([xy, *reference.locate(xy)[1:3]]).round(3) for xy in courses],
        tracks=tracks,
        wires=wires,
        corridor=corridor,
        observed=shapely.get_parts(
            shapely.from_wkb([result.observed for result in results if result.observed])
        ),
        gaps=gaps,
        pictures=Pictures(
            {asset: detections[n].preview for n, asset in table["id"].items()},
            [result.picture for result in results if result.picture],
        ),
        record=record | {"route_m": round(length, 1), "covered_m": round(covered, 1)},
    )
