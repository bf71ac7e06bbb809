"""Write a register's GeoPackage."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from rail_det.formats import geopackage
from rail_det.formats.additions import (
    ASSET_LAYERS,
    DERIVED_LAYERS,
    METADATA,
    PICTURES,
    Additions,
    Inherited,
    add_columns,
    merged_columns,
    start_file,
)
from rail_det.formats.assets import boxes, feet, rows_of
from rail_det.formats.register import REGISTER, Register, Reviewed, in_scan_crs
from rail_det.formats.review import review_to_json
from rail_det.formats.styles import STYLES, add_styles
from rail_det.formats.tracks import centre_lines
from rail_det.formats.vectors import write_layer
from rail_det.formats.versions import Content
from rail_det.geometry.boxes import footprints


def measured_footprints(assets: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The id and class of each asset that has a box, and the box's outline in the metric frame."""
    own = boxes(assets)
    measured = np.isfinite(own[:, [0, 1, 3, 4, 6]]).all(axis=1)
    return assets.loc[measured, ["id", "class"]].reset_index(drop=True), footprints(own[measured])


def decisions_table(reviewed: Reviewed) -> pd.DataFrame:
    """The record of decisions, for people to read."""
    rows = [
        (
            *(
                one.id,
                one.time,
                one.asset,
                one.action,
                one.asset_class or "",
                one.undoes,
                one.reviewer,
                one.note,
            ),
            json.dumps({**dict(zip("xyz", one.foot or (), strict=False)), **one.values}).removeprefix("{}"),
            reviewed.unapplied.get(one.id, ""),
        )
        for one in reviewed.decisions
    ]
    columns = [
        "decision",
        "time",
        "asset",
        "action",
        "class",
        "undoes",
        "reviewer",
        "note",
        "values",
        "unapplied",
    ]
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _rows(register: Register) -> Content:
    columns = list(register.doubtful)
    return {"columns": columns} | {
        name: [[row.get(column) for column in columns] for row in rows_of(getattr(register, name))]
        for name in ASSET_LAYERS
    }


def _metadata(register: Register, layers: dict[str, str], inherited: Inherited) -> Content:
    """With a copy of the rows, against which edits in a GIS show."""
    reviewed = register.reviewed
    return {
        "format": REGISTER.stamp,
        "writing": datetime.now(timezone.utc).isoformat(),
        "record": register.record,
        "identity": asdict(register.identity),
        "catalogue": register.catalogue.to_json(),
        "linear_reference": register.linear_reference.to_json(),
        "routes": [route.tolist() for route in register.routes],
        "rows": _rows(register),
        "reviewed": reviewed
        and {
            "rows": _rows(reviewed.original),
            "decisions": review_to_json(register.identity.id, reviewed.decisions),
            "unapplied": reviewed.unapplied,
        },
        "layers": layers,
        "inherited": vars(inherited),
    }


def _write_layers(register: Register, tables: dict[str, pd.DataFrame], path: Path) -> list[str]:
    """The layers that people look at. Returns their names."""
    frame = register.frame
    names = [name for name in ASSET_LAYERS if name != "absent" or len(register.absent)]
    for name, table in (
        {name: in_scan_crs(getattr(register, name), frame) for name in names} | tables
    ).items():
        write_layer(path, name, table, shapely.points(feet(table)), "Point Z", frame.crs)
    shapes: dict[str, tuple[Any, Any, str]] = {
        "footprints": (*measured_footprints(register.assets), "Polygon"),
        "centre_lines": (*centre_lines(register.tracks), "LineString Z"),
        "corridor": ({}, register.corridor, "Polygon"),
        "observed": ({}, register.observed, "Polygon"),
        "not_covered": (register.gaps.drop(columns="line"), register.gaps["line"], "LineString"),
    }
    for name, (columns, geometry, kind) in shapes.items():
        write_layer(path, name, columns, frame.shapes_to_scan(np.asarray(geometry, object)), kind, frame.crs)
    if register.reviewed is not None:
        write_layer(path, "decisions", decisions_table(register.reviewed), None, None, None)
    return [*names, *tables, *shapes, *(["decisions"] if register.reviewed else [])]


def write_geopackage(
    register: Register,
    tables: dict[str, pd.DataFrame],
    path: Path,
    own: Additions | None = None,
    sources: Sequence[Additions] = (),
    id_today: Callable[[str], str] = str,
) -> None:
    """``tables`` are its further layers of points, in the scan's CRS.

    ``own`` are the additions of the file that this one replaces, and ``sources`` those that it inherits.
    """
    inherited_layers = start_file(path, own, sources)
    columns, inherited_cells = merged_columns(own, sources, id_today, set(register.assets))
    written = _write_layers(register, tables, path)
    with geopackage.editing(path) as database:
        checksums = {
            name: geopackage.layer_checksum(database, name) for name in DERIVED_LAYERS if name in written
        }
        if add_styles(database, written, register.catalogue):
            checksums[STYLES] = geopackage.layer_checksum(database, STYLES)
        for name in ASSET_LAYERS:
            if columns and name in written:
                add_columns(database, name, columns)
        metadata = _metadata(register, checksums, Inherited(inherited_layers, inherited_cells))
        geopackage.write_texts(
            database, METADATA, [("run", key, json.dumps(one)) for key, one in metadata.items()]
        )
        pieces = [
            ("piece", str(n), json.dumps(vars(piece))) for n, piece in enumerate(register.pictures.pieces)
        ]
        geopackage.write_texts(
            database, PICTURES, [*(("points", *one) for one in register.pictures.points.items()), *pieces]
        )
