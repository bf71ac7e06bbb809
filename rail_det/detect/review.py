"""``rail-det review``: add a reviewer's decisions to those made so far. What the detector found stays as it is."""

from dataclasses import replace
from pathlib import Path

from rail_det.formats.register import Register
from rail_det.formats.review import Decision, read_review
from rail_det.register.decisions import check_belongs
from rail_det.register.history import History
from rail_det.report.publishing import publish_review, review_destination


def apply_review(
    folder: Path, decisions: Path, out: Path | None = None, reviewer: str = "", note: str = ""
) -> Register:
    """Bring the reviewed register up to date, and return it.

    That is ``reviewed`` inside the original's folder, or ``out``. ``reviewer`` and ``note`` go on each decision that
    has none of its own.
    """
    file, destination = review_destination(Path(folder), out)
    review = read_review(Path(decisions))

    def signed(history: History) -> list[Decision]:
        check_belongs(review, history.decisions, history.detected, Path(decisions), file.parent)
        return [
            replace(one, reviewer=one.reviewer or reviewer, note=one.note or note) for one in review.decisions
        ]

    return publish_review(file, destination, signed)
