"""``rail-det link``: give a register's assets the owner's ids and attributes, as decisions."""

import logging
from pathlib import Path

from rail_det.formats.references import Fields
from rail_det.formats.review import Decision
from rail_det.register.applying import apply_decisions
from rail_det.register.bringing import Asked
from rail_det.register.history import History
from rail_det.register.linking import Links, links
from rail_det.report.publishing import publish_review, review_destination

_log = logging.getLogger(__name__)


def link(
    folder: Path,
    reference: str | Path,
    out: Path | None = None,
    crs: str | None = None,
    source_crs: str | None = None,
    fields: Fields | None = None,
    reference_accuracy: float | None = None,
    grids: Path | None = None,
) -> Links:
    """Bring the reviewed register up to date. That is ``reviewed`` inside the original's folder, or ``out``."""
    asked = Asked(reference, crs, source_crs, fields or Fields(), reference_accuracy, grids)
    made: list[Links] = []

    def decide(history: History) -> list[Decision]:
        made.append(links(apply_decisions(history.detected, history.decisions), asked))
        return made[0].decisions

    publish_review(*review_destination(Path(folder), out), decide)
    for remark in made[0].provenance.remarks:
        _log.warning("%s", remark)
    return made[0]
