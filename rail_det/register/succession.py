"""A new run takes over the ids and the decisions of earlier ones."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rail_det.formats.assets import Row, feet, located, owners, rows_of, table_of
from rail_det.formats.pictures import Pictures
from rail_det.formats.register import Identity, Register
from rail_det.formats.review import with_new_classes
from rail_det.register.applying import REJECTED, apply_decisions
from rail_det.register.frames import into_frame, is_near
from rail_det.register.history import History
from rail_det.register.ids import match, new_id

_ABSENT = "not found by a later run"
_log = logging.getLogger(__name__)


def is_same_line(register: Register, earlier: History) -> bool:
    course = np.vstack(earlier.detected.routes)[:, :2]
    return is_near(register, into_frame(register, course, earlier.detected.frame))


def _known_assets(register: Register, earlier: History) -> pd.DataFrame:
    """All that had an id, in the new frame: as it was last detected or, if it never was, as it was added."""
    reviewed = apply_decisions(earlier.detected, earlier.decisions)
    decided = reviewed.rows
    absent = [*rows_of(reviewed.absent), *rows_of(earlier.detected.absent)]
    known = {row["id"]: row | {"doubt": row["doubt"] or _ABSENT} for row in absent} | decided
    for asset, row in earlier.detected.rows.items():
        known[asset] = row | {"doubt": decided[asset]["doubt"]}
    table = table_of(known.values())
    table = table.drop(columns=owners(table))  # the decisions give those
    x, y = into_frame(register, feet(table)[:, :2], earlier.detected.frame).T
    return table.assign(x=x, y=y)


def succeed(register: Register, earlier: Sequence[History]) -> History:
    """The new register with the earlier ids. Where the earlier registers disagree, the first gives the id."""
    if not earlier:
        return History(register, [])
    found = table_of(register.rows.values())
    ids: dict[int, str] = {}
    absent: list[Row] = []
    aliases = {old: new for history in earlier for old, new in history.detected.identity.aliases.items()}
    taken = set(aliases)
    for history in earlier:
        known = _known_assets(register, history)
        # What an earlier register of this list has, and the new run lacks, may be in this one under another id.
        offered = table_of([*rows_of(found.assign(id=[ids.get(n, "") for n in range(len(found))])), *absent])
        offered = offered[~offered["id"].isin({aliases.get(asset, asset) for asset in known["id"]})]
        known = known[~known["id"].isin(taken)].reset_index(drop=True)
        matched = {int(offered.index[n]): k for n, k in match(offered, known).items()}
        for n, k in matched.items():
            if offered["id"][n]:
                aliases[known["id"][k]] = offered["id"][n]
            else:
                ids[n] = known["id"][k]
        absent += rows_of(known.drop(index=list(matched.values())))
        taken |= set(known["id"])
    _log.info(
        "%d assets keep their ids, %d are new, and %d were not found again",
        len(ids),
        len(found) - len(ids),
        len(absent),
    )
    rows, renamed = rows_of(found), {}
    for n, row in enumerate(rows):
        asset = ids.get(n) or new_id(register.catalogue[row["class"]], row["x"], row["y"], taken)
        renamed[row["id"]], row["id"] = asset, asset

    catalogue, first = register.catalogue, earlier[0].detected.identity.id
    for history in earlier:
        catalogue = with_new_classes(catalogue.extended(history.detected.catalogue), history.decisions)
    # An added asset that no run has found is in the record of decisions, and needs no place here.
    absent = [
        row | {"review": "", "doubt": _ABSENT if row["doubt"] in ("", REJECTED) else row["doubt"]}
        for row in absent
        if row["review"] not in ("added", "rejected")
    ]
    limits = (history.detected.record.get("limits") for history in reversed(earlier))
    successor = replace(
        register.with_rows(rows),
        absent=located(table_of(absent), register.linear_reference),
        catalogue=catalogue,
        record=register.record | {"limits": next(filter(None, limits), {})},
        identity=Identity(
            first,
            sorted({one for history in earlier for one in history.detected.identity.ids} - {first}),
            {old: aliases.get(new, new) for old, new in aliases.items()},
        ),
        pictures=Pictures(
            {renamed[old]: one for old, one in register.pictures.points.items()}, register.pictures.pieces
        ),
    )
    decisions = {one.id: one for history in reversed(earlier) for one in history.decisions}
    return History(successor, list(decisions.values()))
