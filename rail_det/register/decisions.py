"""Add decisions to a register's record. Nothing on record is ever changed or removed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd

from rail_det.errors import RailDetError
from rail_det.formats.assets import Row
from rail_det.formats.edits import difference
from rail_det.formats.files import digest
from rail_det.formats.register import Register, RegisterFile
from rail_det.formats.review import Decision, Review, timestamp, with_new_classes
from rail_det.register.applying import apply_decisions, ids_today, in_own_frame
from rail_det.register.frames import is_near
from rail_det.register.ids import SAME_PLACE_M, new_id

_VERDICTS = {
    "accepted": "accept",
    "rejected": "reject",
}  # as a GIS user may type them into the column ``review``


def with_times(record: Sequence[Decision], decisions: Iterable[Decision], time: datetime) -> list[Decision]:
    """Date the decisions that have no time. They come after all that is on record, whatever the clocks said."""
    latest = max((one.time for one in record), default="")
    if timestamp(time) <= latest:
        time = pd.Timestamp(latest).to_pydatetime() + timedelta(milliseconds=1)
    return [one if one.time else replace(one, time=timestamp(time)) for one in decisions]


def added_to(record: list[Decision], incoming: Sequence[Decision], register: Register) -> list[Decision]:
    """The record, and after it those of one file's decisions that it lacks.

    A decision on an asset that the register does not know goes to the asset in its place. So two reviewers who add
    one missed asset add it once.
    """
    on_record = {one.id for one in record}
    new = [
        replace(one, frame=one.frame or register.frame)
        for one in {one.id: one for one in incoming if one.id not in on_record}.values()
    ]
    if not new:
        return record
    current = apply_decisions(register, record)
    rows, id_today = current.rows, ids_today(register, record)
    taken = {
        *rows,
        *current.absent["id"],
        *register.identity.aliases,
        *(one.asset for one in record if one.action == "add"),
    }
    verdicts = {id_today(one.asset): one.action for one in sorted(new, key=lambda one: one.time)}
    listed, places = (
        list(rows.values()),
        np.array([(row["x"], row["y"]) for row in rows.values()]).reshape(-1, 2),
    )
    earlier_adds = {(one.asset_class, one.place) for one in record if one.action == "add"}

    def is_meant(row: Row, decision: Decision) -> bool:
        """A reviewer who rejects a row and adds an asset beside it means two things."""
        rejected = verdicts.get(row["id"], _VERDICTS.get(row["review"])) == "reject"
        return decision.action != "add" or (row["class"] == decision.asset_class and not rejected)

    def asset_at(decision: Decision, place: tuple[float, ...]) -> str | None:
        apart = np.hypot(*(places - place[:2]).T)
        near = sorted(np.flatnonzero(apart < SAME_PLACE_M), key=apart.__getitem__)
        return next((listed[n]["id"] for n in near if is_meant(listed[n], decision)), None)

    catalogue, resolved = with_new_classes(current.catalogue, new), dict[str, str]()
    for n, (one, local) in enumerate(zip(new, in_own_frame(register, new), strict=True)):
        asset = resolved.get(one.asset) or id_today(one.asset)
        if not one.asset and (one.asset_class, one.place) in earlier_adds:
            continue  # pages of release 0.1.0 saved each addition again in every file
        if asset not in taken and local.place is not None:
            asset = asset_at(one, local.place) or asset
            if one.action == "add":
                asset = asset or new_id(
                    catalogue[str(one.asset_class)], local.place[0], local.place[1], taken
                )
                taken.add(asset)
        if one.asset:
            resolved[one.asset] = asset
        new[n] = one if asset == id_today(one.asset) else replace(one, asset=asset, known_as=one.asset)
    return [*record, *(one for one in new if one.asset)]


def check_belongs(review: Review, record: list[Decision], register: Register, path: Path, home: Path) -> None:
    """Refuse the review of another register, or one that names a class that this register lacks."""
    if review.register is not None and review.register not in register.identity.ids:
        raise RailDetError(
            f"{path} is the review of another register than {home}. If that is an earlier survey of this line, "
            "apply the review there, and detect with --previous."
        )
    catalogue = with_new_classes(register.catalogue, [*record, *review.decisions])
    for one in review.decisions:
        if one.asset_class is not None and one.asset_class not in catalogue:
            raise RailDetError(f"{path} names the class {one.asset_class!r}, which {home} does not have.")
    if (
        review.register is None
        and review.decisions
        and review.decisions[0].id not in {one.id for one in record}
    ):
        # A file that does not name its register must at least know one of its assets, or add one on its line.
        named, id_today = (
            [one.asset for one in review.decisions if one.action != "add"],
            ids_today(register, record),
        )
        known = {*register.rows, *register.absent["id"], *(id_today(one.asset) for one in record)}
        added = [one.place[:2] for one in review.decisions if one.action == "add" and one.place]
        if named and not known.intersection(map(id_today, named)):
            raise RailDetError(f"{path} is the review of another register: {home} has no asset {named[0]!r}.")
        if not named and not is_near(register, np.array(added)):
            raise RailDetError(
                f"{path} is the review of another register: all that it adds is far from {home}."
            )


def _as_last_seen(file: RegisterFile, earlier: list[Decision]) -> dict[str, Row | None]:
    """The file's rows when its edits were last recorded. None is a row that had been deleted."""
    written = file.written.rows
    seen: dict[str, Row | None] = dict(written)
    for one in earlier:
        asset = one.known_as or one.asset
        row = seen.get(asset) or written.get(asset) or {"id": asset, "z": None}
        row = row | dict(
            zip("xyz", one.foot or (one.place if one.action == "add" else None) or (), strict=False)
        )
        row |= {"class": one.asset_class or row["class"], **one.values}
        seen[asset] = None if one.action == "reject" and "review" not in one.values else row
    return seen


def gis_edits(file: RegisterFile, record: list[Decision]) -> list[Decision]:
    """The edits in a GeoPackage that are not yet on record, as decisions."""
    earlier = [one for one in record if one.edited_in == file.writing]
    counts: dict[str, int] = defaultdict(int)
    for one in earlier:
        counts[one.known_as or one.asset] += 1
    seen, written, decisions = _as_last_seen(file, earlier), file.written.rows, []
    for asset in dict.fromkeys([*seen, *file.rows]):
        before, after = seen.get(asset), file.rows.get(asset)
        base = Decision(
            digest(file.writing, asset, counts[asset]),
            asset,
            "edit",
            frame=file.written.frame,
            note=f"edited in {file.path.name}",
            edited_in=file.writing,
        )
        if after is None:
            decisions += (
                [] if before is None else [replace(base, action="reject", place=(before["x"], before["y"]))]
            )
        elif before is None and asset not in written:
            place = tuple(after[axis] for axis in "xyz" if after[axis] is not None)
            values = difference(dict.fromkeys(("class", "x", "y", "z")), after).values
            decisions.append(
                replace(base, action="add", asset_class=after["class"], place=place, values=values)
            )
        else:
            old = before or written[asset]
            change = difference(old, after)
            action = _VERDICTS.get(change.values.get("review", ""), "edit" if before else "accept")
            if change or before is None:
                decisions.append(replace(base, action=action, place=(old["x"], old["y"]), **vars(change)))
    saved = datetime.fromtimestamp(file.path.stat().st_mtime, timezone.utc)
    # Whoever edited a reviewed register saw its decisions, so the edit is later than those.
    return with_times(file.written.reviewed.decisions if file.written.reviewed else earlier, decisions, saved)
