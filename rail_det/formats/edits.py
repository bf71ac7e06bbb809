"""Read the edits that were made to a register's rows in a GIS."""

from collections.abc import Mapping
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.catalogue import Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.assets import LOCATED, SCHEDULED, Change, Row, kind_of, rows_of
from rail_det.formats.crs import MetricFrame, same_plan
from rail_det.formats.files import digest

_MOVED_M = 0.001  # files round a foot by less than this


def _apart(first: list[float], second: list[float]) -> bool:
    return any(abs(a - b) > _MOVED_M for a, b in zip(first, second, strict=True))


def _numbers(layer: pd.DataFrame, name: str, path: Path) -> pd.Series:
    numbers = pd.to_numeric(layer[name], errors="coerce").astype(float)
    if len(wrong := layer[name][layer[name].notna() & ~np.isfinite(numbers)]):
        raise RailDetError(
            f"{path} has {wrong.iloc[0]!r} as a {name}, which is not a number. Mend it in the GIS."
        )
    return numbers


def read_rows(
    layer: geopandas.GeoDataFrame,
    columns: list[str],
    written: Mapping[str, Row],
    frame: MetricFrame,
    catalogue: Catalogue,
    path: Path,
    writing: str,
) -> dict[int, Row]:
    """A point layer's rows as they are now, by row number, in the metric frame. One that was drawn gets an id.

    ``columns`` are those that rail-det wrote, and ``writing`` tells this writing of the file from any other.
    """
    points = layer.geometry.to_numpy()
    if (
        not {"id", "class"} <= set(layer)
        or ((shapely.get_type_id(points) != 0) | shapely.is_empty(points)).any()
    ):
        raise RailDetError(
            f"{path} was edited, and its assets no longer each have a point, an id and a class."
        )
    table = pd.DataFrame(
        {
            name: layer[name].fillna("").astype(str)
            if kind_of(name) is object
            else _numbers(layer, name, path)
            for name in columns
            if name in layer and kind_of(name)
        }
    )
    if layer.crs is not None and not same_plan(layer.crs, CRS(frame.crs)):
        raise RailDetError(
            f"{path} was edited, and its assets are now in {layer.crs.name}. Export them instead."
        )
    drawn = frame.to_metres(shapely.get_coordinates(points, include_z=True)).tolist()
    typed_in = frame.to_metres(table.reindex(columns=["x", "y", "z"]).to_numpy(float)).tolist()
    rows = {}
    for number, row, point, cells in zip(layer.index, rows_of(table), drawn, typed_in, strict=True):
        if row["class"] not in catalogue:
            raise RailDetError(
                f"{path} gives {row['id'] or 'a new point'} the class {row['class']!r}, which does not exist. "
                f"Change it in the GIS to one of {', '.join(catalogue.names)}."
            )
        row["id"] = row["id"] or f"{catalogue[row['class']].id_prefix}-{digest(writing, number)[:7].upper()}"
        # A GIS gives a point the height 0, or none, if it is drawn or moved in plan.
        point[2] = point[2] or np.nan
        if (before := written.get(row["id"])) is not None:
            was = [before[axis] for axis in "xyz"]
            # The point counts. Where that was left alone, so does a coordinate typed into its column.
            point = point if _apart(point, was) else cells
            point = [now if _apart([now], [old]) else old for now, old in zip(point, was, strict=True)]
        else:  # a point that was copied from another brings that one's chainage and span
            row |= dict.fromkeys((*LOCATED, *SCHEDULED))
        foot = {axis: None if np.isnan(value) else value for axis, value in zip("xyz", point, strict=True)}
        rows[number] = (before or {}) | row | foot
    return rows


def difference(before: Row, after: Row) -> Change:
    """What turns one row into the other. Chainage, offset and track follow a foot that moved, whatever was typed."""
    foot = (
        tuple(after[axis] for axis in "xyz")
        if after["z"] not in (None, before["z"])
        else (after["x"], after["y"])
    )
    moved = foot != (before["x"], before["y"])
    derived = {"id", "class", "x", "y", "z", *(LOCATED if moved else ())}
    values = {
        name: value
        for name, value in after.items()
        if name not in derived and value != before.get(name) and {value, before.get(name)} != {None, ""}
    }
    return Change(
        after["class"] if after["class"] != before["class"] else None, foot if moved else None, values
    )
