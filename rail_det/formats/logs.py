"""Trajectory logs and drawn lines: text tables, NMEA, SBET and any vector format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.errors import RailDetError
from rail_det.formats.cells import coordinates, numbers, times
from rail_det.formats.gps_time import WEEK_S
from rail_det.formats.nmea import is_nmea, read_nmea
from rail_det.formats.tables import (
    ALIASES,
    DEVIATION_WORDS,
    TEXT_SUFFIXES,
    TIME_ALIASES,
    find_column,
    read_table,
    words_of,
)

_DEVIATIONS = {
    "sd_east": ("east", "easting", "e", "x", "lon", "long", "longitude"),
    "sd_north": ("north", "northing", "n", "y", "lat", "latitude"),
    "sd_horizontal": ("horizontal", "horiz", "hor", "h", "2d", "xy"),
}
_COLUMNS = ALIASES | {
    "time": TIME_ALIASES,
    "date": ("date", "datum"),
    "odometer": ("odometer", "odo", "distance", "dist"),
    **dict.fromkeys(_DEVIATIONS, ()),
}
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048, "deg": np.nan, "°": np.nan}
_NMEA_SUFFIXES = (".nmea", ".nma", ".nme", ".gps")
_SBET_ROWS = 500_000  # 200 records a second are far more than a route needs
_SBET_FIELDS = 17  # doubles: time, latitude and longitude in radians, and more
_WGS84 = "EPSG:4326"


@dataclass(frozen=True)
class Log:
    xy: np.ndarray  # (n, 2), in its own CRS
    crs: CRS | None  # None stands for the scan's
    time: np.ndarray | None = None  # in any unit
    odometer: np.ndarray | None = None
    drawn: bool = False  # a designed line, which needs no cleaning
    sigma: np.ndarray | None = None  # its own standard deviation per axis, in metres; NaN where it gives none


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
    elif path.is_file() and path.suffix.lower() in (*TEXT_SUFFIXES, *_NMEA_SUFFIXES) and is_nmea(path):
        rows = read_nmea(path)
        logs = [Log(rows[:, 1:3], crs or CRS(_WGS84), rows[:, 0], sigma=rows[:, 3])]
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
    records = np.array(
        records[np.unique(np.r_[0 : len(records) : 1 + len(records) // _SBET_ROWS, len(records) - 1]), :3]
    )
    if not (np.abs(records[:, 1:]) <= 2 * np.pi).all():
        raise RailDetError(f"{path} is not an SBET file: its positions are not in radians.")
    return Log(np.degrees(records[:, [2, 1]]), crs or CRS(_WGS84), np.unwrap(records[:, 0], period=WEEK_S))


def _deviation_column(names: list[str], axes: tuple[str, ...]) -> str | None:
    """The standard deviation of a position, as in ``EAST SD``, ``SDEast``, ``sde`` or ``lon_rms``."""
    spellings = {text for word in DEVIATION_WORDS for axis in axes for text in (word + axis, axis + word)}
    joined = {
        name: re.sub("position|pos|(?<=rms)error|(mm|cm|ft|m)$(?<!rms)", "", "".join(words_of(name)))
        for name in names
    }
    return next((name for name, text in joined.items() if text in spellings), None)


def _in_metres(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column of lengths, whose unit may be in its name or in the row under it."""
    values = numbers(table[name])
    text = " ".join([name, *table[name][:3][np.isnan(values[:3])]]).casefold()
    unit = next((word for word in reversed(re.findall(r"[a-z]+|°", text)) if word in _METRES), "m")
    return np.where(values > 0, values * _METRES[unit], np.nan)  # receivers write 0 for what they do not know


def _sigma(table: pd.DataFrame, found: Mapping[str, str | None]) -> np.ndarray | None:
    east, north, horizontal = (found[name] for name in _DEVIATIONS)
    if east and north:
        return np.hypot(_in_metres(table, east), _in_metres(table, north)) / np.sqrt(2)
    # "SD H" is as often the height's, so the short name counts only as "hAcc" or "HRMS".
    if horizontal and words_of(horizontal)[-1] != "h" and "".join(words_of(horizontal)) not in ("sdh", "hsd"):
        return _in_metres(table, horizontal) / np.sqrt(2)
    return None


def _read_text(path: Path, crs: CRS | None, on_site_grid: bool, renamed: Mapping[str, str]) -> Log:
    if unknown := set(renamed) - set(_COLUMNS):
        raise RailDetError(f"--log-columns: {min(unknown)} is not one of {', '.join(_COLUMNS)}.")
    aliases = _COLUMNS | {ours: (theirs,) for ours, theirs in renamed.items()}
    pairs = [("longitude", "latitude"), ("x", "y")]
    if on_site_grid or "x" in renamed or (crs is not None and not crs.is_geographic):
        pairs.reverse()

    def named(names: list[str]) -> dict[str, str | None]:
        """The file's names for ours. Of the two pairs of coordinates, only the one to use is there."""
        found = {ours: find_column(names, theirs) for ours, theirs in aliases.items()}
        found |= {ours: found[ours] or _deviation_column(names, axes) for ours, axes in _DEVIATIONS.items()}
        pair = next(((a, b) for a, b in pairs if found[a] and found[b] and found[a] != found[b]), ())
        return {ours: found[ours] for ours in (*pair, *(ours for ours in _COLUMNS if ours not in ALIASES))}

    def suffices(names: list[str]) -> bool:
        return not set(ALIASES).isdisjoint(named(names))

    needs = "latitude and longitude, or x and y. Name or number the columns, as in --log-columns latitude=2,longitude=3"
    numbered = bool(renamed) and all(theirs.isdecimal() for theirs in renamed.values())
    table = read_table(
        path, None if numbered else suffices, needs, lambda names: named(names).values(), thins=True
    )
    if not suffices(list(table)):
        raise RailDetError(f"{path} does not have the columns that --log-columns gives for its positions.")
    found = named(list(table))
    first, second = (str(name) for name in list(found.values())[:2])
    xy, sigma = coordinates(table, (first, second), path, "latitude" in found), _sigma(table, found)
    if "latitude" in found:
        crs = crs or CRS(_WGS84)
        xy[(xy == 0).all(axis=1)] = np.nan  # what receivers write while they have no fix
    placed = np.isfinite(xy).all(axis=1)
    table = table[placed]
    clock = [table[name] for name in dict.fromkeys([found["date"], found["time"]]) if name]
    odometer = numbers(table[found["odometer"]]) if found["odometer"] else None
    time = times(clock) if clock and len(table) else None
    return Log(xy[placed], crs, time, odometer, sigma=None if sigma is None else sigma[placed])


def _read_vector(path: Path, crs: CRS | None) -> list[Log]:
    from rail_det.formats.vectors import read_layers

    lines, points = [], []
    layers = read_layers(path)
    # GDAL gives a GPX track both as a line and as points. Only the points have the times.
    for layer in [layers["track_points"]] if len(layers.get("track_points", ())) else layers.values():
        own = crs or layer.crs
        # GDAL calls all GeoJSON WGS 84, also what was plainly saved in the scan's grid.
        if crs is None and own is not None and own.is_geographic and np.abs(layer.total_bounds).max() > 360:
            own = None
        parts = shapely.get_parts(shapely.force_2d(layer.geometry.to_numpy()))
        kinds = shapely.get_type_id(parts)
        if len(found := parts[kinds == shapely.GeometryType.LINESTRING]):
            lines += [Log(xy, own, drawn=True) for xy in _joined(found)]
        elif len(found := parts[kinds == shapely.GeometryType.POINT]):
            clock = find_column(map(str, layer), TIME_ALIASES) if len(found) == len(layer) else None
            time = times([layer[clock].astype(str).fillna("")]) if clock else None
            points.append(Log(shapely.get_coordinates(found), own, time))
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
