"""The decisions that give a register's assets the owner's ids and attributes."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from rail_det.errors import RailDetError
from rail_det.formats.assets import OWNER, Row, feet, owners, rows_of
from rail_det.formats.references import plain
from rail_det.formats.register import Register
from rail_det.formats.review import Decision
from rail_det.register.bringing import Asked, Provenance, bring
from rail_det.register.changes import pair_up

_MOST_ATTRIBUTES, _LONGEST_NAME, _LONGEST_TEXT = 200, 60, 2000  # the last is what a DXF attribute holds
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]+")  # DXF and XML cannot hold them
_ID = f"{OWNER}id"


@dataclass(frozen=True)
class Links:
    decisions: list[Decision]  # only for the assets on which something changes
    linked: int  # assets that are paired with a row that has an id
    in_doubt: list[str]  # the ids of those that have moved, or whose class differs
    unlinked: int  # assets of the reference's classes that are left without an owner's id
    shift: np.ndarray
    provenance: Provenance


def _column_names(fields: Sequence[str]) -> list[str]:
    """For the reference's id and its other fields: names that suit a database, and differ from each other."""
    names = [_ID]
    for field in fields[1:]:
        stem = (OWNER + (plain(field) or "field"))[:_LONGEST_NAME].lower()
        names.append(next(name for n in count(1) if (name := f"{stem}_{n}" if n > 1 else stem) not in names))
    return names


def _owned(row: Row) -> dict[str, str]:
    return {name: row[name] for name in owners(row) if row[name]}


def links(register: Register, asked: Asked) -> Links:
    """``register`` is the reviewed one, so that added assets are linked and rejected ones are not."""
    other = bring(register, asked)
    attributes, name = other.read.attributes, other.read.name
    if len(attributes) and (attributes.iloc[:, 0] == "").all():
        raise RailDetError(
            f"{name} has no field of ids. Choose --id-field from {', '.join(attributes.columns[1:])}."
        )
    if attributes.shape[1] > _MOST_ATTRIBUTES:
        raise RailDetError(f"{name} has more than the limit of {_MOST_ATTRIBUTES} fields.")
    pairs, assets, cells = (
        pair_up(register.assets, other.table),
        rows_of(register.assets),
        attributes.to_numpy(),
    )
    names, wanted, in_doubt = _column_names(list(attributes)), dict[str, dict[str, str]](), []
    apart = np.hypot(
        *(feet(register.assets)[pairs.ours] - feet(other.table)[pairs.theirs] - pairs.shift)[:, :2].T
    )
    classes, radii = other.table["class"].to_numpy(), other.table["radius_95"].to_numpy(float)
    for ours, theirs, distance in zip(pairs.ours, pairs.theirs, apart, strict=True):
        asset, texts = assets[ours], [_UNPRINTABLE.sub(" ", text).strip() for text in cells[theirs]]
        if max(map(len, texts)) > _LONGEST_TEXT:
            raise RailDetError(
                f"{name}: a field of {texts[0][:40]!r} is longer than the limit of {_LONGEST_TEXT} letters."
            )
        if texts[0]:
            wanted[asset["id"]] = _owned(dict(zip(names, texts, strict=True)))
            if asset["class"] != classes[theirs] or distance > (asset["radius_95"] or 0) + radii[theirs]:
                in_doubt.append(asset["id"])

    # An id that has gone to another asset leaves the one that had it.
    rows, linked = register.rows, len(wanted)
    given = {(values[_ID], rows[asset]["class"]) for asset, values in wanted.items()}
    wanted = {asset: {} for asset, row in rows.items() if (row[_ID], row["class"]) in given} | wanted
    decisions = [
        Decision(
            uuid.uuid4().hex[:16],
            asset,
            "link",
            place=(rows[asset]["x"], rows[asset]["y"]),
            values=values,
            note=f"from {other.provenance.reference}",
        )
        for asset, values in wanted.items()
        if values != _owned(rows[asset])
    ]
    unlinked = sum(row["class"] in other.classes and not wanted.get(row["id"], row[_ID]) for row in assets)
    return Links(decisions, linked, in_doubt, unlinked, pairs.shift, other.provenance)
