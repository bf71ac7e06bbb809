"""``rail-det compare``: a register against a reference, as tables, layers and a page."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from rail_det.formats.assets import feet
from rail_det.formats.outputs import OutputSet
from rail_det.formats.references import Fields
from rail_det.formats.register import Register, in_scan_crs
from rail_det.formats.styles import style_file
from rail_det.formats.tables import write_csv
from rail_det.formats.vectors import write_layer
from rail_det.formats.versions import Format
from rail_det.register.bringing import Asked
from rail_det.register.comparison import Comparison, compare_with
from rail_det.register.history import read_for_delivery
from rail_det.report.changes_page import changes_page

PAGE, RECORD = "changes.html", "changes.json"
_CHANGES, _MOVEMENTS, _LAYERS, _FORMAT = "changes", "movements", "changes.gpkg", Format("comparison", 1)
_REFERENCE = ["reference_x", "reference_y", "reference_z"]
_log = logging.getLogger(__name__)


def _in_scan_crs(changes: pd.DataFrame, register: Register) -> pd.DataFrame:
    known = changes.loc[changes["reference_x"].notna(), _REFERENCE]
    theirs = in_scan_crs(known.set_axis(list("xyz"), axis=1), register.frame)
    table = in_scan_crs(changes, register.frame)
    table[_REFERENCE] = theirs.reindex(table.index).to_numpy(float)
    return table


def _write_tables(found: Comparison, table: pd.DataFrame, register: Register, drafts: Path) -> None:
    frame, layers, moved = register.frame, drafts / _LAYERS, table[table["status"] == "moved"]
    write_csv(drafts / f"{_CHANGES}.csv", table)
    write_layer(layers, _CHANGES, table, shapely.points(feet(table)[:, :2]), "Point", frame.crs)
    ends = moved[[*_REFERENCE[:2], "x", "y"]].to_numpy(float).reshape(-1, 2, 2)
    moves = moved[["id", "reference_id", "distance"]]
    write_layer(layers, "moves", moves, shapely.linestrings(ends), "LineString", frame.crs)
    stretches = in_scan_crs(found.movements.stretches, frame)
    shapes, stretches = stretches["shape"].to_numpy(), stretches.drop(columns=["shape", "course"])
    write_csv(drafts / f"{_MOVEMENTS}.csv", stretches)
    write_layer(layers, _MOVEMENTS, stretches, frame.shapes_to_scan(shapes), "LineString Z", frame.crs)
    style_file(layers, register.catalogue)


def compare(
    folder: Path,
    reference: str | Path,
    out: Path,
    crs: str | None = None,
    source_crs: str | None = None,
    fields: Fields | None = None,
    reference_accuracy: float | None = None,
    grids: Path | None = None,
) -> pd.DataFrame:
    """Write ``changes.csv``, ``movements.csv``, their GeoPackage, a page and a record to ``out``, and return the changes."""
    asked = Asked(reference, crs, source_crs, fields or Fields(), reference_accuracy, grids)
    register = read_for_delivery(folder)
    outputs = OutputSet(Path(out), RECORD, _FORMAT, (f"{_CHANGES}.csv", f"{_MOVEMENTS}.csv", _LAYERS, PAGE))
    outputs.check_spares(reference)
    outputs.check()
    found = compare_with(register, asked)
    for remark in found.provenance.remarks:
        _log.warning("%s", remark)
    table = _in_scan_crs(found.changes, register)
    record = asdict(found.provenance) | {
        "shift": [None if np.isnan(one) else round(one, 4) + 0.0 for one in found.shift.tolist()],
        "compared_track_m": found.movements.compared_m,
        "movements": len(found.movements.stretches),
        "visits": int(table["visit"].sum()) + len(found.movements.stretches),
    }
    with outputs.writing(record) as drafts:
        _write_tables(found, table, register, drafts)
        (drafts / PAGE).write_text(changes_page(register, found, table, record), encoding="utf-8")
    return table
