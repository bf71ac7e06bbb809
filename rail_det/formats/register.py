"""The register: what ``detect`` writes, and what review, export and comparison read."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyproj import CRS

from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame, horizontal
from rail_det.formats.files import check_stamp, read_json, stamp
from rail_det.formats.scans import Survey, open_survey
from rail_det.formats.vectors import gdal_errors, read_layers, write_layer
from rail_det.geometry.boxes import footprints
from rail_det.geometry.polyline import Polyline

GEOPACKAGE, CSV, REPORT, RECORD = "assets.gpkg", "assets.csv", "report.html", "run.json"
STAMP = stamp("register", 1)
COLUMNS = {
    **{"id": object, "class": object},
    **dict.fromkeys(
        ("x", "y", "z", "score", "chainage", "offset", "radius_95", "length", "width", "height", "heading"),
        float,
    ),
    **{"points": int, "runs": int, "method": object, "review": object},
}
# In the GeoPackage only: the box's centre and bottom from the foot, in metres.
BOX_OFFSETS = ["box_dx", "box_dy", "box_dz"]
_ALL = COLUMNS | dict.fromkeys(BOX_OFFSETS, float)


@dataclass
class Register:
    """All in the metric frame; the files are in the scan's CRS."""

    assets: pd.DataFrame
    doubtful: pd.DataFrame  # the same columns and ``doubt``: candidates for review, which are not assets
    previews: dict[str, str]  # each row's points, by id
    routes: list[np.ndarray]  # rows of x, y, chainage and offset
    corridor: np.ndarray  # polygons
    observed: np.ndarray  # polygons
    gaps: pd.DataFrame  # start, end, length and line of each stretch that was not covered
    pieces: list[dict[str, Any]]  # each piece's frame, picture from above and ground
    record: dict[str, Any]

    @property
    def frame(self) -> MetricFrame:
        return MetricFrame(**self.record["frame"])

    def chainage(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chainage and offset of other places, counted as the assets' are."""
        found = []
        for route in self.routes:
            route = route if route[-1, 2] >= route[0, 2] else route[::-1]
            line = Polyline(route[:, :2])
            station, offset, distance = line.locate(xy)
            beyond = station - np.clip(station, line.start, line.end)
            found.append(
                [
                    np.interp(station, line.stations, route[:, 2]) + beyond,
                    np.interp(station, line.stations, route[:, 3]) + offset,
                    distance,
                ]
            )
        chainage, offset, _ = np.array(found)[np.array(found)[:, 2].argmin(axis=0), :, np.arange(len(xy))].T
        return chainage, offset


def typed(rows: pd.DataFrame, *more: str) -> pd.DataFrame:
    """Just the register's columns, with their types even when there is no row."""
    kinds = _ALL | dict.fromkeys(more, object)
    return rows.reindex(columns=list(kinds)).astype(kinds).reset_index(drop=True)


def feet(table: pd.DataFrame) -> np.ndarray:
    return table[["x", "y", "z"]].to_numpy(float)


def boxes(table: pd.DataFrame) -> np.ndarray:
    """``heading`` is the long side's bearing, in degrees clockwise from grid north."""
    sizes = table[["length", "width", "height"]].to_numpy(float)
    return np.column_stack(
        [
            feet(table) + table[BOX_OFFSETS].to_numpy(float),
            sizes,
            np.radians(90 - table["heading"].to_numpy(float)),
        ]
    )


def with_feet(table: pd.DataFrame, xyz: np.ndarray, crs: CRS) -> pd.DataFrame:
    """The table with these feet, rounded to a tenth of a millimetre or so."""
    digits = 9 if horizontal(crs).is_geographic else 4
    return table.assign(x=xyz[:, 0].round(digits), y=xyz[:, 1].round(digits), z=xyz[:, 2].round(4))


def in_scan_crs(table: pd.DataFrame, frame: MetricFrame) -> pd.DataFrame:
    return with_feet(table, frame.to_scan(feet(table)), CRS(frame.crs))


def write_geopackage(register: Register, path: Path) -> None:
    frame = register.frame

    def shapes(name: str, table: Any, geometry: Any, kind: str) -> None:
        write_layer(path, name, table, frame.shapes_to_scan(np.asarray(geometry, object)), kind, frame.crs)

    for name, table in (("assets", register.assets), ("doubtful", register.doubtful)):
        table = in_scan_crs(table, frame)
        write_layer(path, name, table, shapely.points(feet(table)), "Point Z", frame.crs)
    shapes("footprints", register.assets[["id", "class"]], footprints(boxes(register.assets)), "Polygon")
    shapes("corridor", {}, register.corridor, "Polygon")
    shapes("observed", {}, register.observed, "Polygon")
    shapes("not_covered", register.gaps.drop(columns="line"), register.gaps["line"], "LineString")
    parts = {
        "format": STAMP,
        "record": register.record,
        "routes": [route.tolist() for route in register.routes],
    }
    rows = [
        *(("run", key, json.dumps(value)) for key, value in parts.items()),
        *(("points", *item) for item in register.previews.items()),
    ]
    rows += [("piece", str(n), json.dumps(piece)) for n, piece in enumerate(register.pieces)]
    write_layer(path, "rail_det", pd.DataFrame(rows, columns=["kind", "key", "value"]), None, None, None)


def register_file(path: Path) -> Path:
    path = Path(path) / GEOPACKAGE if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise RailDetError(f"{path} does not exist. Give the folder that rail-det detect wrote.")
    return path


def is_register(path: Path) -> bool:
    with gdal_errors(path):
        return path.suffix.lower() == ".gpkg" and "rail_det" in pyogrio.list_layers(path)[:, 0]


def read_register(path: Path) -> Register:
    """Read a register's folder or GeoPackage. The feet are the points' geometry, also if a GIS moved them."""
    path = register_file(path)
    if not is_register(path):
        raise RailDetError(f"{path} is not a rail-det register.")
    stored: dict[str, dict[str, str]] = defaultdict(dict)
    for kind, key, value in read_layers(path, ["rail_det"])["rail_det"].itertuples(index=False):
        stored[kind][key] = value
    check_stamp(json.loads(stored["run"].get("format", "{}")), STAMP, path)
    layers = read_layers(path, ["assets", "doubtful", "corridor", "observed", "not_covered"])
    record = json.loads(stored["run"]["record"])
    frame = MetricFrame(**record["frame"])

    def rows(name: str, *more: str) -> pd.DataFrame:
        layer = layers[name]
        xyz = frame.to_metres(shapely.get_coordinates(layer.geometry.to_numpy(), include_z=True))
        if (
            len(xyz) != len(layer)
            or layer[["id", "class", "points", "runs"]].isna().any(axis=None)
            or not layer["id"].is_unique
        ):
            raise RailDetError(
                f"{path} was edited, and its {name} no longer each have a point, their columns and an id of their own."
            )
        return typed(pd.DataFrame(layer).assign(x=xyz[:, 0], y=xyz[:, 1], z=xyz[:, 2]), *more)

    corridor, observed, lines = (
        frame.shapes_to_metres(layers[name].geometry.to_numpy())
        for name in ("corridor", "observed", "not_covered")
    )
    return Register(
        rows("assets"),
        rows("doubtful", "doubt"),
        stored["points"],
        [np.array(route) for route in json.loads(stored["run"]["routes"])],
        corridor,
        observed,
        pd.DataFrame(layers["not_covered"].drop(columns="geometry")).assign(line=lines),
        [json.loads(piece) for piece in stored["piece"].values()],
        record,
    )


def scan_paths(folder: Path) -> list[Path]:
    """Where a register's scans were. Only ``run.json`` says, as the other files go to other people."""
    return (
        [Path(path) for path in read_json(folder / RECORD).get("scan_paths", [])]
        if (folder / RECORD).exists()
        else []
    )


def surveyed(folder: Path, register: Register, scans: Sequence[Path] = ()) -> Survey:
    """The survey that a register was made from: where it was then, or at ``scans``."""
    paths = scans or scan_paths(folder)
    if not paths or not all(Path(path).exists() for path in paths):
        raise RailDetError(
            f"The scan of {folder}, {register.record['scans'][0]['name']}, is needed and was not found. "
            "Give it with --scan."
        )
    survey = open_survey(paths, register.frame.crs)
    if sum(scan.count for scan in survey.scans) != sum(scan["points"] for scan in register.record["scans"]):
        raise RailDetError(
            f"{survey.name} is not the scan that {folder} was made from: it has another number of points."
        )
    return replace(survey, frame=register.frame)
