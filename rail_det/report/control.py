"""``rail-det control``: a register against surveyed points, as a table, a record and a quality statement."""

import json
import logging
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import shapely

from rail_det.formats.assets import feet
from rail_det.formats.outputs import OutputSet
from rail_det.formats.references import Fields
from rail_det.formats.register import in_scan_crs
from rail_det.formats.styles import style_file
from rail_det.formats.tables import write_csv
from rail_det.formats.vectors import write_layer
from rail_det.formats.versions import Format
from rail_det.register.bringing import Asked
from rail_det.register.control import check
from rail_det.register.history import read_for_delivery
from rail_det.report.statement import quality_statement

PAGE = "control.html"
_TABLE, _LAYERS, _RECORD, _FORMAT = "control.csv", "control.gpkg", "control.json", Format("control", 1)
_log = logging.getLogger(__name__)


def control(
    folder: Path,
    points: str | Path,
    out: Path,
    crs: str | None = None,
    source_crs: str | None = None,
    fields: Fields | None = None,
    reference_accuracy: float | None = None,
    grids: Path | None = None,
) -> dict[str, Any]:
    """Write ``control.json``, the residuals' table and layer, and the statement to ``out``. Returns the JSON's content."""
    asked = Asked(points, crs, source_crs, fields or Fields(), reference_accuracy, grids)
    register, outputs = (
        read_for_delivery(folder),
        OutputSet(Path(out), _RECORD, _FORMAT, (_TABLE, _LAYERS, PAGE)),
    )
    outputs.check_spares(points)
    outputs.check()
    found = check(register, asked)
    for remark in found.provenance.remarks:
        _log.warning("%s", remark)
    residuals, not_found = (
        in_scan_crs(table, register.frame) for table in (found.residuals, found.not_found)
    )
    record = {
        "made": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "register": register.identity.id,
        **asdict(found.figures),
        **asdict(found.provenance),
        "reference_accuracy_m": reference_accuracy or 0.0,
        **{key: register.record.get(key) for key in ("simulated", "covered_m", "route_m", "runs_apart")},
        "residuals": json.loads(residuals.to_json(orient="records")),
        "not_found": json.loads(not_found.to_json(orient="records")),
    }
    with outputs.writing(record) as drafts:
        write_csv(drafts / _TABLE, residuals)
        places = shapely.points(feet(residuals)[:, :2])
        write_layer(drafts / _LAYERS, "control", residuals, places, "Point", register.frame.crs)
        style_file(drafts / _LAYERS, register.catalogue)
        (drafts / PAGE).write_text(quality_statement(register, found, record), encoding="utf-8")
    return record
