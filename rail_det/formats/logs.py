"""Trajectory logs and drawn lines: text tables, SBET and any vector format."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.errors import RailDetError
from rail_det.formats.gps_time import WEEK_S
from rail_det.formats.tables import ALIASES, TEXT_SUFFIXES, coordinates, find_column, numbers, read_table

_COLUMNS = ALIASES | {
    "time": (
        "time",
        "timestamp",
        "datetime",
        "gpstime",
        "utc",
        "gpst",
        "t",
        "seconds",
        "sow",
        "tow",
        "tijd",
        "zeit",
    ),
    "date": ("date", "datum"),
    "odometer": ("odometer", "odo", "distance", "dist"),
}
_SBET_FIELDS = 17  # doubles: time, latitude and longitude in radians, and more
_WGS84 = "EPSG:4326"
_DAY_S = 86_400


@dataclass(frozen=True)
class Log:
    xy: np.ndarray
    crs: CRS | None  # None stands for the scan's
    time: np.ndarray | None = None  # in any unit
    odometer: np.ndarray | None = None
    drawn: bool = False  # a designed line, which needs no cleaning


def read_logs(
    path: Path, crs: CRS | None, on_site_grid: bool, columns: Mapping[str, str] | None = None
) -> list[Log]:
    """One log, or one for each line in a vector file. ``columns`` maps our names to the file's."""
    if not path.exists():
        raise RailDetError(f"{path} does not exist.")
    if path.is_file() and not path.stat().st_size:
        raise RailDetError(f"{path} is empty.")
    if path.suffix.lower() in (".sbet", ".out"):
        logs = [_read_sbet(path, crs)]
    elif path.is_file() and path.suffix.lower() in TEXT_SUFFIXES:
        logs = [_read_text(path, crs, on_site_grid, columns or {})]
    else:
        logs = _read_vector(path, crs)
    if not any(len(log.xy) > 1 for log in logs):
        raise RailDetError(f"{path} is empty: it holds fewer than two positions.")
    return logs


def _read_sbet(path: Path, crs: CRS | None) -> Log:
    if path.stat().st_size % (8 * _SBET_FIELDS):
        raise RailDetError(
            f"{path} is truncated or not an SBET file: its size is no multiple of {8 * _SBET_FIELDS} bytes."
        )
    records = np.memmap(path, "<f8", "r").reshape(-1, _SBET_FIELDS)
    # 200 records a second are far more than a route needs.
    records = np.array(
        records[np.unique(np.r_[0 : len(records) : 1 + len(records) // 500_000, len(records) - 1]), :3]
    )
    if not (np.abs(records[:, 1:]) <= 2 * np.pi).all():
        raise RailDetError(f"{path} is not an SBET file: its positions are not in radians.")
    return Log(np.degrees(records[:, [2, 1]]), crs or CRS(_WGS84), np.unwrap(records[:, 0], period=WEEK_S))


def _read_text(path: Path, crs: CRS | None, on_site_grid: bool, renamed: Mapping[str, str]) -> Log:
    if unknown := set(renamed) - set(_COLUMNS):
        raise RailDetError(f"--log-columns: {min(unknown)} is not one of {', '.join(_COLUMNS)}.")
    aliases = _COLUMNS | {ours: (theirs,) for ours, theirs in renamed.items()}
    pairs = [("longitude", "latitude"), ("x", "y")]
    if on_site_grid or "x" in renamed or (crs is not None and not crs.is_geographic):
        pairs.reverse()

    def named(names: list[str]) -> dict[str, str | None]:
        found = {ours: find_column(names, theirs) for ours, theirs in aliases.items()}
        pair = next(
            (
                pair
                for pair in pairs
                if found[pair[0]] and found[pair[1]] and found[pair[0]] != found[pair[1]]
            ),
            (),
        )
        return {ours: found[ours] for ours in (*pair, "time", "date", "odometer")}

    needs = "latitude and longitude, or x and y; name other columns with --log-columns"
    table = read_table(
        path, lambda names: len(named(names)) == 5, needs, lambda names: named(names).values(), thins=True
    )
    found = named(list(table))
    first, second = (str(name) for name in list(found.values())[:2])
    xy = coordinates(table, (first, second), path)
    if "latitude" in found:
        crs = crs or CRS(_WGS84)
        xy[(xy == 0).all(axis=1)] = np.nan  # what receivers write while they have no fix
    placed = np.isfinite(xy).all(axis=1)
    table = table[placed]
    clock = [table[name] for name in dict.fromkeys([found["date"], found["time"]]) if name]
    odometer = numbers(table[found["odometer"]]) if found["odometer"] else None
    return Log(xy[placed], crs, _times(clock) if clock and len(table) else None, odometer)


def _times(columns: list[pd.Series]) -> np.ndarray | None:
    """Times only order the rows and show gaps, so ones that cannot be read are done without."""
    values = numbers(columns[-1])
    if np.isfinite(values).mean() > 0.9 and not columns[-1].iloc[0].count(" "):
        wraps = next(
            (
                period
                for period in (_DAY_S, WEEK_S)
                if 0 <= np.nanmin(values) < 100 and period - 100 < np.nanmax(values) < period
            ),
            None,
        )
        return np.unwrap(values, period=wraps) if wraps and np.isfinite(values).all() else values
    text = columns[0] if len(columns) == 1 else columns[0] + " " + columns[1]
    text = text.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
    # Day or month first? The reading under which the log is shortest is the right one.
    readings = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")]
    if readings[0].isna().mean() > 0.1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about names of time zones, which shift all rows alike
            readings = [
                pd.to_datetime(text, format="mixed", dayfirst=first, utc=True, errors="coerce")
                for first in (True, False)
            ]
    seconds = [
        (dates - dates.min()).dt.total_seconds().to_numpy()
        for dates in readings
        if dates.notna().mean() > 0.9
    ]
    if not seconds:
        return None
    best = min(seconds, key=np.nanmax)
    return (
        np.unwrap(best, period=_DAY_S)
        if np.isfinite(best).all() and best.max() < _DAY_S and len(text.iloc[0]) < 16
        else best
    )


def _read_vector(path: Path, crs: CRS | None) -> list[Log]:
    from rail_det.formats.vectors import read_layers

    lines, points = [], []
    for layer in read_layers(path).values():
        own = crs or layer.crs
        # GDAL calls all GeoJSON WGS 84, also what was plainly saved in the scan's grid.
        if crs is None and own is not None and own.is_geographic and np.abs(layer.total_bounds).max() > 360:
            own = None
        parts = shapely.get_parts(shapely.force_2d(layer.geometry.to_numpy()))
        kinds = shapely.get_type_id(parts)
        if len(found := parts[kinds == shapely.GeometryType.LINESTRING]):
            lines += [Log(xy, own, drawn=True) for xy in _joined(found)]
        elif len(found := parts[kinds == shapely.GeometryType.POINT]):
            points.append(Log(shapely.get_coordinates(found), own))
    return lines or points


def _joined(lines: np.ndarray) -> list[np.ndarray]:
    """Lines joined end to end, longest first, each running the way that most of it was drawn."""
    joined = []
    starts = {tuple(shapely.get_coordinates(line)[:2].ravel()): line.length for line in lines}
    for line in sorted(
        shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines))), key=lambda line: -line.length
    ):
        xy = shapely.get_coordinates(line)
        forward, backward = (
            sum(starts.get(tuple(step), 0) for step in np.hstack([way[:-1], way[1:]]))
            for way in (xy, xy[::-1])
        )
        joined.append(xy if forward >= backward else xy[::-1])
    return joined
