"""The migration of a register from version 1, which kept no copy of its rows and no record of its classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from rail_det.catalogue import CATALOGUE
from rail_det.formats import geopackage
from rail_det.formats.assets import BY_REVIEWER, Row, register_id, rows_of
from rail_det.formats.crs import MetricFrame
from rail_det.formats.files import digest
from rail_det.formats.review import REVIEW, review_from_json, review_to_json
from rail_det.formats.vectors import read_layers
from rail_det.formats.versions import Content
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.polyline import Polyline

_CLASSES = {
    "M": "mast",
    "R": "tension_rod",
    "S": "signal",
    "C": "relay_cabinet",
}  # by their ids' first letter
_TEXT = ["id", "class", "method", "review", "doubt"]
_CSV_COLUMNS = [
    *("id", "class", "x", "y", "z", "score", "chainage", "offset", "radius_95"),
    *("length", "width", "height", "heading", "points", "runs", "method", "review"),
]
_COLUMNS = [*_CSV_COLUMNS, "box_dx", "box_dy", "box_dz", "doubt"]
_DERIVED = {
    "footprints": ("id", "class"),
    "corridor": (),
    "observed": (),
    "not_covered": ("start", "end", "length"),
}
_SAME_PLACE_M = 0.02  # between an addition and the row that was made of it
_LEAST_STEP_M = 0.01  # of chainage between two vertices


def _as_written(path: Path, frame: MetricFrame) -> list[Row]:
    """The rows before any edit in a GIS, as far as the file shows them.

    Moving a point leaves its x, y and z columns as they were. The footprints keep each asset's class, and the ids of
    assets that were deleted or drawn later.
    """
    layers = read_layers(path, ["assets", "doubtful", "footprints"])
    footprints = layers["footprints"].drop_duplicates("id").set_index("id")
    listed = layers["assets"][layers["assets"]["id"].isin(footprints.index)]
    doubtful = layers["doubtful"].dropna(subset=["id", "x"])
    rows = [
        row | {name: row[name] or "" for name in _TEXT}
        for layer in (listed, doubtful)
        for row in rows_of(pd.DataFrame(layer).reindex(columns=_COLUMNS))
    ]
    for asset in footprints.index.difference([row["id"] for row in rows]):
        x, y = shapely.get_coordinates(footprints.geometry[asset].centroid)[0]
        rows.append(
            dict.fromkeys(_COLUMNS) | dict.fromkeys(_TEXT, "") | {"id": asset, "x": x, "y": y, "z": 0.0}
        )
    for row in rows:
        row["class"] = footprints["class"].get(row["id"], _CLASSES.get(row["id"][0], row["class"]))
        row.update(
            zip(
                "xyz",
                frame.to_metres(np.array([[row[axis] for axis in "xyz"]], float))[0].tolist(),
                strict=True,
            )
        )
    return rows


def _tables(rows: list[Row]) -> Content:
    def table(doubtful: bool) -> list[list]:
        return [[row[name] for name in _COLUMNS] for row in rows if bool(row["doubt"]) == doubtful]

    return {"columns": _COLUMNS, "assets": table(False), "doubtful": table(True), "absent": []}


def _linear_reference(routes: list[list[list[float]]]) -> Content:
    """Version 1 stored each route with its chainage and its offset, which lead back to the line that was counted on."""
    lines = []
    for route in map(np.array, routes):
        route = route if route[-1, 2] >= route[0, 2] else route[::-1]
        course = Polyline(route[:, :2])
        left = course.direction(course.locate(route[:, :2])[0])[:, ::-1] * [-1, 1]
        rising = (
            route[:, 2] > np.maximum.accumulate(np.concatenate([[-np.inf], route[:-1, 2]])) + _LEAST_STEP_M
        )
        if rising.sum() > 1:
            lines.append(Polyline((route[:, :2] - route[:, 3:] * left)[rising], route[rising, 2]))
    return LinearReference.along(lines).to_json()


def _reviewed(record: Content, rows: list[Row], frame: MetricFrame, path: Path) -> Content:
    """The rounds of review as decisions, with the ids that their files would give them, and the rows without them."""
    places = {row["id"]: (row["x"], row["y"]) for row in rows}
    added = [row["id"] for row in rows if row["method"] == BY_REVIEWER]
    decisions = {}
    for one in record["review"]:
        verdicts = {asset: {"verdict": "accept", "class": name} for asset, name in one["accepted"].items()}
        verdicts |= {asset: {"verdict": "reject"} for asset in one["rejected"]}
        marks = [{"class": name, "x": x, "y": y} for name, x, y in one["added"]]
        file = REVIEW.stamp | {"version": 1, "decisions": verdicts, "added": marks}
        for decision in review_from_json(file, path).decisions:
            place = decision.place or places.get(decision.asset)
            made = (
                asset
                for asset in added
                if np.hypot(*np.subtract(places[asset], place or np.inf)) < _SAME_PLACE_M
            )
            asset = decision.asset or next(made, "")
            decisions[decision.id] = replace(decision, asset=asset, place=place, frame=frame)
    detected = [
        row
        | {"class": _CLASSES.get(row["id"][0], row["class"]), "review": ""}
        | ({"doubt": ""} if row["review"] else {})
        for row in rows
        if row["id"] not in added
    ]
    stored = review_to_json(register_id(record), decisions.values())
    return {"rows": _tables(detected), "decisions": stored, "unapplied": {}}


def migrate(stored: Content) -> Content:
    path, record = stored["path"], stored["record"]
    frame = MetricFrame(**record["frame"])
    rows = _as_written(path, frame)
    with geopackage.reading(path) as database:
        layers = {
            name: geopackage.layer_checksum(
                database, name, set(geopackage.columns(database, name)) - set(own)
            )
            for name, own in _DERIVED.items()
        }
    today = {"surveyed": None, "model": record["model"] | {"classes": list(_CLASSES.values())}}
    migrated = stored | {
        "record": record | today,
        "rows": _tables(rows),
        "catalogue": CATALOGUE.select(_CLASSES.values()).to_json(),
        "identity": {"id": register_id(record)},
        "linear_reference": _linear_reference(stored["routes"]),
        "writing": digest(record),
        "layers": layers,
        "inherited": {},
    }
    if "review" in record:
        migrated["reviewed"] = _reviewed(record, rows, frame, path)
        migrated["record"]["review"] = {
            "decisions": len(migrated["reviewed"]["decisions"]["decisions"]),
            "unapplied": [],
        }
    return migrated


def csv_is_as_written(path: Path, assets: pd.DataFrame) -> bool:
    """Whether ``assets.csv`` still says what the GeoPackage was written with. ``assets`` is in the scan's CRS."""
    try:
        table = pd.read_csv(path, keep_default_na=False)
    except ValueError:
        return False
    if list(table) != _CSV_COLUMNS or sorted(map(str, table["id"])) != sorted(assets["id"]):
        return False
    whole = assets.dropna(subset="score").set_index("id")[
        _CSV_COLUMNS[1:]
    ]  # of a deleted row only the id is known
    return bool(
        (table.set_index("id").loc[whole.index].astype(object) == whole.astype(object)).all(axis=None)
    )
