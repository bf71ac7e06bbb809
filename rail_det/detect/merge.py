"""Join the pieces' results into one register."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely

from rail_det.classes import CLASSES
from rail_det.encoding.looks import SAME_ASSET
from rail_det.formats.register import Register, typed
from rail_det.geometry.polyline import Polyline
from rail_det.locate.rules import mast_of_rod
from rail_det.prepare.recipes import Recipe
from rail_det.prepare.routes import Plan

Chainage = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
_ONE_PLACE = 0.4  # two feet this near are one thing, whatever their classes
_BLOCK = 0.5  # how far a rod's box reaches behind the middle of its anchor block
_SHORTEST_GAP = 5.0
_DIGITS = {
    "score": 3,
    "chainage": 3,
    "offset": 3,
    "radius_95": 3,
    "length": 2,
    "width": 2,
    "height": 2,
    "heading": 1,
    "box_dx": 3,
    "box_dy": 3,
    "box_dz": 3,
}


def one_per_asset(rows: pd.DataFrame) -> pd.DataFrame:
    """Where pieces lap, keep the row that is sure, and then the one seen furthest from its piece's end."""
    rows = rows.assign(unsure=rows["doubt"] != "").sort_values(
        ["unsure", "inset", "score"], ascending=[True, False, False], kind="stable"
    )
    places, labels = shapely.points(rows[["x", "y"]].to_numpy()), rows["class"].map(CLASSES.index).to_numpy()
    better, worse = shapely.STRtree(places).query(places, "dwithin", SAME_ASSET.max())
    limit = np.where(labels[better] == labels[worse], SAME_ASSET[labels[better]] - 0.1, _ONE_PLACE)
    same = (better < worse) & (shapely.distance(places[better], places[worse]) < limit)
    kept = np.ones(len(rows), bool)
    for first, second in sorted(zip(better[same], worse[same], strict=True)):
        kept[second] &= not kept[first]
    return rows[kept]


def identify(rows: pd.DataFrame, taken: frozenset[str] = frozenset()) -> list[str]:
    """Ids made from class and place, so that one asset more or less renames no other."""
    ids, used = [], set(taken)
    for name, x, y in zip(rows["class"], rows["x"], rows["y"], strict=True):
        code = hashlib.sha256(f"{name} {x:.0f} {y:.0f}".encode()).hexdigest()
        while (new := f"{name.split('_')[-1][0].upper()}-{code[:7].upper()}") in used:
            code = hashlib.sha256(code.encode()).hexdigest()
        used.add(new)
        ids.append(new)
    return ids


def _tie_rods(rows: pd.DataFrame) -> pd.DataFrame:
    """Stretch each rod's box from its anchor to its mast. A rod without a mast is doubtful."""
    rods, masts = (
        rows[rows["class"] == "tension_rod"],
        rows[(rows["class"] == "mast") & (rows["doubt"] == "")],
    )
    anchors, feet = rods[["x", "y"]].to_numpy(), masts[["x", "y"]].to_numpy()
    chosen = mast_of_rod(anchors, 2 * rods[["box_x", "box_y"]].to_numpy() - anchors, feet)
    tied = chosen >= 0
    rows.loc[rods.index[~tied & (rods["doubt"] == "")], "doubt"] = "ends on no mast"
    span = feet[chosen[tied]] - anchors[tied]
    length = np.hypot(*span.T)
    centre = anchors[tied] + span * (1 - _BLOCK / length[:, None]) / 2
    box = np.column_stack([centre, length + _BLOCK, np.arctan2(span[:, 1], span[:, 0])])
    rows.loc[rods.index[tied], ["box_x", "box_y", "length", "yaw"]] = box
    return rows


def _rows(results: list[dict[str, Any]], plan: Plan, recipe: Recipe, chainage: Chainage) -> pd.DataFrame:
    rows = pd.DataFrame([asset for result in results for asset in result["assets"]])
    if rows.empty:
        return typed(rows, "doubt", "preview")
    if recipe.overlap:
        rows = one_per_asset(rows)
    if recipe.second_look:
        rows = _tie_rods(rows.reset_index(drop=True))
        # Beyond the ends things are half scanned, and half a mast looks like a signal.
        beyond = (rows["doubt"] == "") & ~plan.passes(rows[["x", "y"]].to_numpy())
        rows.loc[beyond, "doubt"] = "beyond the end of the trajectory"
    xy = rows[["x", "y"]].to_numpy()
    stations, offsets = chainage(xy)
    rows = rows.assign(
        chainage=stations, offset=offsets, heading=(90 - np.degrees(rows["yaw"])).round(1) % 180, review=""
    )
    rows = rows.assign(**{f"box_d{axis}": rows[f"box_{axis}"] - rows[axis] for axis in "xyz"})
    rows = rows[plan.holds(xy)].round(_DIGITS).sort_values(["chainage", "offset"])
    return typed(rows.assign(id=identify(rows)), "doubt", "preview")


def _coverage(results: list[dict[str, Any]], plan: Plan) -> tuple[np.ndarray, list[np.ndarray]]:
    """The polygons of the corridor that was covered, and the lines of the stretches that were not."""
    stretches: list[list[list[float]]] = [[] for _ in plan.routes]
    for piece, result in zip(plan.pieces, results, strict=True):
        own = stretches[piece.route]
        for start, end in result["covered"]:
            if own and start - own[-1][1] < _SHORTEST_GAP:
                own[-1][1] = end
            else:
                own.append([start, end])
    bands, gaps = [], []
    for route, own in zip(plan.routes, stretches, strict=True):
        lines = [shapely.LineString(route.between(*ends)).simplify(0.05) for ends in own]
        bands += [line.buffer(plan.half_width + 10, cap_style="flat") for line in lines]
        bare = np.array([route.start, *np.ravel(own), route.end]).reshape(-1, 2)
        gaps += [route.between(start, end) for start, end in bare if end - start >= _SHORTEST_GAP]
    parts = shapely.get_parts(shapely.union_all(bands).intersection(plan.area()))
    return parts[shapely.area(parts) > 1], gaps


def assemble(
    results: list[dict[str, Any]], plan: Plan, recipe: Recipe, chainage: Chainage, record: dict[str, Any]
) -> Register:
    rows = _rows(results, plan, recipe, chainage)
    corridor, bare = _coverage(results, plan)
    ends = np.array([np.sort(chainage(line[[0, -1]])[0]) for line in bare]).reshape(-1, 2).round(1)
    lengths = np.array([Polyline(line).length for line in bare], float).round(1)
    gaps = pd.DataFrame(
        {
            "start": ends[:, 0],
            "end": ends[:, 1],
            "length": lengths,
            "line": pd.Series(map(shapely.LineString, bare), dtype=object),
        }
    )
    courses = [route.at(route.steps(10)) for route in plan.routes]
    observed = shapely.get_parts(
        shapely.from_wkb([result["observed"] for result in results if "observed" in result])
    )
    length = sum(route.length for route in plan.routes)
    return Register(
        assets=typed(rows[rows["doubt"] == ""]),
        doubtful=typed(rows[rows["doubt"] != ""], "doubt"),
        previews=dict(zip(rows["id"], rows["preview"], strict=True)),
        routes=[np.column_stack([xy, *chainage(xy)]).round(3) for xy in courses],
        corridor=corridor,
        observed=observed,
        gaps=gaps,
        pieces=[result["preview"] for result in results if "preview" in result],
        record=record | {"route_m": round(length, 1), "covered_m": round(length - lengths.sum(), 1)},
    )
