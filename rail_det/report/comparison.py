"""``rail-det compare``: a register against a reference, as a table and a page."""

import logging
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from rail_det.errors import RailDetError
from rail_det.formats.http import is_url
from rail_det.formats.outputs import OutputSet
from rail_det.formats.references import Fields
from rail_det.formats.register import in_scan_crs, read_register
from rail_det.formats.reprojection import use_grids
from rail_det.formats.tables import write_csv
from rail_det.formats.versions import Format
from rail_det.geometry.pairing import PAIRING_DISTANCE_M
from rail_det.register.comparison import compare_with
from rail_det.report.pages import changes_page

_TABLE, _PAGE, _RECORD, _FORMAT = "changes.csv", "changes.html", "changes.json", Format("comparison", 1)
_log = logging.getLogger(__name__)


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
    """Write ``changes.csv``, ``changes.html`` and ``changes.json`` to ``out``, and return the table."""
    if reference_accuracy is not None and not 0 <= reference_accuracy <= PAIRING_DISTANCE_M:
        raise RailDetError(f"--reference-accuracy must be from 0 to {PAIRING_DISTANCE_M:g} m.")
    register, out = read_register(folder), Path(out)
    if not is_url(reference) and Path(reference).resolve() == (out / _TABLE).resolve():
        raise RailDetError(f"{reference} would be overwritten. Choose another --out.")
    outputs = OutputSet(out, _RECORD, _FORMAT, (_TABLE, _PAGE))
    outputs.check()
    use_grids(grids)
    metric, provenance = compare_with(
        register, reference, crs, source_crs, fields or Fields(), reference_accuracy
    )
    for remark in provenance.remarks:
        _log.warning("%s", remark)
    table = in_scan_crs(metric.assign(z=0.0), register.frame).drop(columns="z")
    with outputs.writing(asdict(provenance)) as drafts:
        (drafts / _PAGE).write_text(changes_page(register, metric, provenance), encoding="utf-8")
        write_csv(drafts / _TABLE, table)
    return table
