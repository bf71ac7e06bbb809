"""All that a folder holds of a register: what the detector found, every decision, and the users' additions."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rail_det.errors import RailDetError
from rail_det.formats.register import (
    DECISION_RECORD,
    GEOPACKAGE,
    REVIEWED,
    Register,
    RegisterFile,
    open_register,
    read_register,
    register_file,
)
from rail_det.formats.review import Decision, read_review
from rail_det.register.applying import ids_today
from rail_det.register.decisions import added_to, gis_edits

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class History:
    detected: Register
    decisions: list[Decision]
    original: RegisterFile | None = None  # none for a reviewed register that stands alone
    reviewed: RegisterFile | None = None

    @property
    def id_today(self) -> Callable[[str], str]:
        return ids_today(self.detected, self.decisions)

    def with_file(self, file: RegisterFile) -> "History":
        """With the decisions that a GeoPackage stores, and then the edits that were made to it."""
        if not file.written.identity.ids & self.detected.identity.ids:
            raise RailDetError(
                f"{file.path.parent} is the review of another register. Move it away, or write elsewhere. "
                "If it is of this line, then give it to detect as --previous."
            )
        stored = file.written.reviewed.decisions if file.written.reviewed else []
        decisions = added_to(self.decisions, stored, self.detected)
        return replace(self, decisions=added_to(decisions, gis_edits(file, decisions), self.detected))


def home_of(path: Path) -> Path:
    """The GeoPackage that a register's history starts from: for ``DIR/reviewed`` that of ``DIR``."""
    file = register_file(path)
    folder = file.parent if file.parent.name == REVIEWED else file.parent.resolve()
    while folder.name == REVIEWED and file.name == GEOPACKAGE and (folder.parent / GEOPACKAGE).is_file():
        above = folder.parent / GEOPACKAGE
        if not open_register(above).written.identity.ids & open_register(file).written.identity.ids:
            break
        file, folder = above, folder.parent
    return file


def read_history(file: Path) -> History:
    """The history of the register in this GeoPackage, with the record and the reviewed register beside it."""
    opened = open_register(file)
    if opened.written.reviewed is None:
        history = History(opened.written, recorded_in(file.parent, opened.written), original=opened)
    else:
        history = History(
            opened.written.reviewed.original, opened.written.reviewed.decisions, reviewed=opened
        )
    # Release 0.1.0 wrote a further folder for each round that was applied to a reviewed register.
    folder = file.parent / REVIEWED
    while (folder / GEOPACKAGE).is_file():
        reviewed = open_register(folder)
        if reviewed.written.reviewed is None:
            raise RailDetError(
                f"{folder} holds an original register, which would be overwritten. Move it away."
            )
        history = replace(history.with_file(reviewed), reviewed=history.reviewed or reviewed)
        folder = folder / REVIEWED
    return history.with_file(opened)


def read_for_delivery(folder: Path) -> Register:
    """As ``read_register``, with a warning if this is not the register that holds the decisions."""
    register, reviewed = read_register(folder), register_file(folder).parent / REVIEWED
    if register.reviewed is None and (reviewed / GEOPACKAGE).is_file():
        _log.warning(
            "%s is what the detector found. The decisions and the owner's ids are in %s.", folder, reviewed
        )
    return register


def recorded_in(folder: Path, register: Register) -> list[Decision]:
    if not (path := folder / DECISION_RECORD).exists():
        return []
    record = read_review(path)
    if record.register not in register.identity.ids:
        raise RailDetError(
            f"{path} holds the decisions about another register. Move it away, or write elsewhere."
        )
    return record.decisions
