"""Write a register's four files, all or none."""

import tempfile
from pathlib import Path

from rail_det.errors import RailDetError
from rail_det.formats.files import read_json, write_json
from rail_det.formats.register import (
    COLUMNS,
    CSV,
    GEOPACKAGE,
    RECORD,
    REPORT,
    STAMP,
    Register,
    in_scan_crs,
    write_geopackage,
)
from rail_det.formats.tables import write_csv
from rail_det.report.pages import register_page

_FILES = (RECORD, GEOPACKAGE, CSV, REPORT)


def check_destination(out: Path, reviewed: bool) -> None:
    """A run replaces only what a run of its own kind wrote."""
    present = [out / name for name in _FILES if (out / name).exists()]
    if not present:
        return
    earlier = read_json(out / RECORD) if (out / RECORD).exists() else {}
    if not isinstance(earlier, dict) or earlier.get("format") != STAMP["format"]:
        raise RailDetError(
            f"{present[0]} was not written by rail-det and would be overwritten. Choose another --out."
        )
    if ("review" in earlier) != reviewed:
        kind = "an original" if reviewed else "a reviewed"
        raise RailDetError(f"{out} holds {kind} register, which would be overwritten. Choose another --out.")


def publish(register: Register, out: Path, scans: list[Path]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rail-det-", dir=out) as name:
        draft = Path(name)
        write_json(
            draft / RECORD, STAMP | register.record | {"scan_paths": [str(path.resolve()) for path in scans]}
        )
        write_geopackage(register, draft / GEOPACKAGE)
        write_csv(draft / CSV, in_scan_crs(register.assets, register.frame)[list(COLUMNS)])
        (draft / REPORT).write_text(register_page(register), encoding="utf-8")
        for file in _FILES:
            (draft / file).replace(out / file)
