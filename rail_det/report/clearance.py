"""``rail-det clearance``: what stands in a profile along a register's tracks, as tables and a page."""

from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

import shapely

from rail_det.clearance.survey import TRAIN, Clearance, sweep_tracks
from rail_det.cloud.agreement import compare_runs, in_agreement
from rail_det.cloud.store import Store
from rail_det.errors import RailDetError
from rail_det.formats.assets import feet
from rail_det.formats.outputs import OutputSet
from rail_det.formats.profiles import read_profile
from rail_det.formats.register import Register, in_scan_crs, read_register, register_file, surveyed
from rail_det.formats.styles import style_file
from rail_det.formats.tables import write_csv
from rail_det.formats.vectors import write_layer
from rail_det.formats.versions import Format
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import working_in
from rail_det.report.clearance_page import clearance_page

PAGE = "clearance.html"
_INTRUSIONS, _UNCHECKED, _LAYERS = "intrusions", "unchecked", "clearance.gpkg"
_RECORD, _FORMAT = "clearance.json", Format("clearance", 1)


def _write_tables(found: Clearance, register: Register, drafts: Path) -> None:
    frame = register.frame
    intrusions = in_scan_crs(found.intrusions.drop(columns="picture"), frame)
    unchecked = found.unchecked.drop(columns=["shape", "picture"])
    for name, table, shapes, kind in (
        (_INTRUSIONS, intrusions, shapely.points(feet(intrusions)), "Point Z"),
        (_UNCHECKED, unchecked, frame.shapes_to_scan(found.unchecked["shape"].to_numpy()), "LineString"),
    ):
        write_csv(drafts / f"{name}.csv", table)
        write_layer(drafts / _LAYERS, name, table, shapes, kind, frame.crs)
    style_file(drafts / _LAYERS, register.catalogue)


def clearance(
    folder: Path,
    profile: Path,
    out: Path,
    scans: Sequence[Path] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Clearance:
    """Write ``intrusions.csv``, ``unchecked.csv``, a GeoPackage, a page and a record to ``out``."""
    outline, register, out = read_profile(Path(profile)), read_register(folder), Path(out)
    if not register.tracks["measured"].any():
        raise RailDetError(
            f"{folder} has no measured track to sweep the profile along. If release 0.1.0 made it, detect again."
        )
    survey = surveyed(register_file(folder).parent, register, scans)
    outputs = OutputSet(out, _RECORD, _FORMAT, (f"{_INTRUSIONS}.csv", f"{_UNCHECKED}.csv", _LAYERS, PAGE))
    outputs.check()
    with working_in(out) as work:
        with start_workers(workers, scheduler, progress) as pool:
            store = Store.fill(survey, work, pool)
            if (register.record.get("runs_apart") or {}).get("removed"):  # as when the tracks were measured
                store = in_agreement(store, compare_runs(store, pool), work, pool)
            found = sweep_tracks(register, outline, store, pool)
        record = {
            "made": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "register": register.identity.id,
            "simulated": register.record["simulated"],
            "profile": {"name": Path(profile).name, "corners": outline.corners.tolist()},
            "intrusions": len(found.intrusions),
            "trains": int((found.unchecked["reason"] == TRAIN).sum()),
            "checked_m": int(found.tracks["checked"].sum()),
            "unchecked_m": int(found.unchecked["length"].sum()),
        }
        with outputs.writing(record) as drafts:
            _write_tables(found, register, drafts)
            (drafts / PAGE).write_text(clearance_page(register, found, outline, record), encoding="utf-8")
    return found
