"""Write a register's files, with its record of decisions and its reviewed copy: all of them, or none."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from rail_det.errors import RailDetError
from rail_det.formats import geopackage, register_v1
from rail_det.formats.assets import published
from rail_det.formats.outputs import OutputSet
from rail_det.formats.register import (
    CSV,
    DECISION_RECORD,
    GEOPACKAGE,
    RECORD,
    REGISTER,
    REPORT,
    REVIEWED,
    Register,
    RegisterFile,
    in_scan_crs,
    is_register,
    open_register,
    scan_paths,
)
from rail_det.formats.register_writer import write_geopackage
from rail_det.formats.review import REVIEW, Decision, review_to_json
from rail_det.formats.tables import write_csv
from rail_det.formats.transaction import recover, replacing_together
from rail_det.overhead.limits import Limits, exceedances
from rail_det.register.applying import apply_decisions
from rail_det.register.decisions import added_to, with_times
from rail_det.register.history import History, home_of, read_history, recorded_in
from rail_det.register.succession import is_same_line, succeed
from rail_det.report.register_page import register_page

_TABLES = ("tracks", "wires", "exceedances")  # each is a layer, and a CSV file beside the assets'
_log = logging.getLogger(__name__)


def _files(folder: Path) -> OutputSet:
    """The GeoPackage is not among them: people may edit it, and their edits are carried over."""
    return OutputSet(folder, RECORD, REGISTER, (CSV, *(f"{name}.csv" for name in _TABLES), REPORT))


def _record_file(folder: Path) -> OutputSet:
    return OutputSet(folder, DECISION_RECORD, REVIEW)


def _check_folder(folder: Path, reviewed: bool) -> None:
    """A register replaces only one of its own kind."""
    files, file = _files(folder), folder / GEOPACKAGE
    if file.exists() and not is_register(file):
        raise RailDetError(f"{file} was not written by rail-det, and would be overwritten. Write elsewhere.")
    record = files.read_record()
    if record is not None and ("review" in record) != reviewed:
        kind = "an original" if reviewed else "a reviewed"
        raise RailDetError(
            f"{folder} holds {kind} register, which would be overwritten. Choose another --out."
        )
    if record is not None and record.get("version") == 1 and file.exists():
        # Release 0.1.0 kept no checksums, but its table can be checked against its GeoPackage.
        written = open_register(file).written
        if (folder / CSV).exists() and not register_v1.csv_is_as_written(
            folder / CSV, in_scan_crs(written.assets, written.frame)
        ):
            raise RailDetError(
                f"{folder / CSV} differs from {GEOPACKAGE}, so one was edited, and it would be overwritten. "
                "Move it away, or write elsewhere."
            )
        for path in (folder / f"{name}.csv" for name in _TABLES):
            if path.exists():
                raise RailDetError(
                    f"{path} was not written by rail-det, and would be overwritten. Move it away, or write elsewhere."
                )
        files = replace(files, names=(REPORT,))
    files.check()
    geopackage.check_closed(file)


def check_destination(out: Path) -> None:
    """Refuse early what ``publish_detected`` would refuse for the files that are there."""
    recover(out)
    _check_folder(out, reviewed=False)
    if (out / REVIEWED / GEOPACKAGE).exists() or (out / DECISION_RECORD).exists():
        _check_folder(out / REVIEWED, reviewed=True)
        _record_file(out).check()


def _write(
    register: Register,
    history: History,
    drafts: Path,
    folder: Path,
    scans: Sequence[Path],
    own: RegisterFile | None,
    sources: Sequence[RegisterFile | None],
) -> None:
    """Draft one register's files. It keeps the users' additions to ``own``, and inherits those of ``sources``."""
    drafts.mkdir(exist_ok=True)
    inherited = [source.additions for source in sources if source is not None]
    tables = {
        name: in_scan_crs(table, register.frame)
        for name, table in zip(_TABLES, (register.tracks, register.wires, exceedances(register)), strict=True)
    }
    write_geopackage(
        register, tables, drafts / GEOPACKAGE, own.additions if own else None, inherited, history.id_today
    )
    write_csv(drafts / CSV, published(in_scan_crs(register.assets, register.frame)))
    for name, table in tables.items():
        write_csv(drafts / f"{name}.csv", table)
    (drafts / REPORT).write_text(register_page(register), encoding="utf-8")
    places = {"register": register.identity.id, "scan_paths": [str(path.resolve()) for path in scans]}
    _files(folder).seal(drafts, register.record | places)
    _check_folder(folder, reviewed=register.reviewed is not None)


def _write_reviewed(
    history: History, drafts: Path, home: Path, scans: Sequence[Path], sources: Sequence[RegisterFile | None]
) -> Register:
    reviewed = apply_decisions(history.detected, history.decisions)
    _write(reviewed, history, drafts / REVIEWED, home / REVIEWED, scans, history.reviewed, sources)
    _record_file(home).seal(drafts, review_to_json(history.detected.identity.id, history.decisions), indent=1)
    _record_file(home).check()
    return reviewed


def _write_both(
    history: History, drafts: Path, home: Path, scans: Sequence[Path], before: History
) -> Register:
    """Draft the original and, if there is to be one, the reviewed register. Returns the last."""
    register = history.detected
    _write(register, history, drafts, home, scans, history.original, [before.original])
    if history.decisions or history.reviewed or before.reviewed:
        register = _write_reviewed(
            history, drafts, home, scans, [history.original, before.reviewed, before.original]
        )
    if history.original is not None and history.original.rows != history.original.written.rows:
        _log.warning("The edits in %s are now decisions, and show in %s.", home / GEOPACKAGE, home / REVIEWED)
    return register


def _history_in(out: Path, register: Register) -> History | None:
    """What is left of an earlier run in the folder that a new one writes to."""
    if (out / GEOPACKAGE).exists():
        history = read_history(out / GEOPACKAGE)
        if history.original is None:
            raise RailDetError(
                f"{out} holds a reviewed register, which would be overwritten. Choose another --out."
            )
    elif (out / REVIEWED / GEOPACKAGE).exists():
        history = read_history(out / REVIEWED / GEOPACKAGE)
        history = replace(
            history,
            decisions=added_to(history.decisions, recorded_in(out, history.detected), history.detected),
        )
    else:
        decisions = recorded_in(out, register)
        return History(register, decisions) if decisions else None
    if is_same_line(register, history):
        return history
    if history.decisions or any(
        file and file.additions.columns for file in (history.original, history.reviewed)
    ):
        raise RailDetError(
            f"{out} holds the register of another line, with work done on it. Choose another --out."
        )
    return replace(history, detected=register)


def publish_detected(
    register: Register, out: Path, scans: Sequence[Path], previous: History | None
) -> Register:
    """Write a new run's register, with the ids and decisions of the one in ``out`` and of ``previous``."""
    if previous is not None and not is_same_line(register, previous):
        raise RailDetError("--previous is the register of another line: it is nowhere near this survey.")
    with replacing_together(out, RECORD) as drafts:
        own = _history_in(out, register)
        history = succeed(register, [one for one in (previous, own) if one is not None])
        if own is not None:
            history = replace(history, original=own.original, reviewed=own.reviewed)
        _write_both(history, drafts, out, scans, previous or History(register, []))
    return history.detected


def set_limits(folder: Path, limits: Limits, clear: bool = False) -> Register:
    """Check a register against these limits and, unless ``clear``, those that it has. Its reviewed copy follows.

    Returns the reviewed register if there is one.
    """
    file = home_of(Path(folder))
    with replacing_together(home := file.parent, RECORD) as drafts:
        history = read_history(file)
        if history.original is None or file.name != GEOPACKAGE:
            raise RailDetError(
                f"{folder} is a copy of a register. Give the folder that rail-det detect wrote."
            )
        _check_folder(home, reviewed=False)
        limits = limits if clear else replace(Limits.of(history.detected), **limits.given)
        detected = replace(history.detected, record=history.detected.record | {"limits": limits.given})
        return _write_both(
            replace(history, detected=detected), drafts, home, scan_paths(home), History(detected, [])
        )


def review_destination(folder: Path, out: Path | None) -> tuple[Path, Path]:
    """The GeoPackage that a review's history starts from, and the folder of the reviewed register."""
    file = home_of(folder)
    if out is not None:
        return file, Path(out)
    stands_alone = file.name == GEOPACKAGE and open_register(file).written.reviewed is not None
    return file, file.parent if stands_alone else file.parent / REVIEWED


def publish_review(file: Path, out: Path, decide: Callable[[History], Sequence[Decision]]) -> Register:
    """Add decisions to the history of ``file``, and write the reviewed register to ``out``.

    ``decide`` gets that history, which no other command can change meanwhile, and returns the new decisions.
    """
    home = file.parent
    at_home = out.resolve() == (home / REVIEWED).resolve()
    with replacing_together(home if at_home else out, RECORD) as drafts:
        history = read_history(file)
        if out.resolve() == home.resolve() and history.original is not None:
            raise RailDetError(
                f"--out {out} is the register under review, which would be lost. Choose another folder."
            )
        _check_folder(out, reviewed=True)
        sources = [history.reviewed, history.original]
        if (out / GEOPACKAGE).exists():
            own = open_register(out)
            if own.written.reviewed is None:
                raise RailDetError(
                    f"{out} holds an original register, which would be overwritten. Choose another --out."
                )
            history = replace(history.with_file(own), reviewed=own)
            sources = [one for one in sources if one is not None and not one.path.samefile(own.path)]
        else:
            history = replace(history, reviewed=None)
        dated = with_times(history.decisions, decide(history), datetime.now(timezone.utc))
        history = replace(history, decisions=added_to(history.decisions, dated, history.detected))
        if at_home:
            return _write_reviewed(history, drafts, home, scan_paths(home), sources)
        reviewed = apply_decisions(history.detected, history.decisions)
        _write(reviewed, history, drafts, out, scan_paths(home), history.reviewed, sources)
        return reviewed
