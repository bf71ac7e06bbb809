"""What the detector found and a record of decisions give the reviewed register."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from rail_det.formats.assets import OWNER, Change, Row, added_row, owners, rows_of, table_of
from rail_det.formats.register import Register, Reviewed
from rail_det.formats.review import Decision, with_new_classes
from rail_det.register.frames import into_frame
from rail_det.register.ids import SAME_PLACE_M

REJECTED = "rejected in review"
BEYOND_CORRIDOR_M = 5.0  # how far outside the corridor an asset may be added
_SAME_DATUM_M = 5.0  # a height from another CRS that is further from the detector's is on another datum


def ids_today(register: Register, decisions: Sequence[Decision]) -> Callable[[str], str]:
    """A function from any id that an asset has had to the one that it has now."""
    renamed = register.identity.aliases
    merged = {one.known_as: one.asset for one in decisions if one.known_as}

    def id_today(asset: str) -> str:
        asset = merged.get(asset, asset)
        return renamed.get(asset, asset)

    return id_today


def in_own_frame(register: Register, decisions: Sequence[Decision]) -> list[Decision]:
    """The decisions with their x and y in the register's frame. ``frame`` still says where they came from."""
    converted = list(decisions)
    for frame in {one.frame for one in decisions if one.frame} - {register.frame}:
        own = [(n, one) for n, one in enumerate(decisions) if one.frame == frame]
        positions = [at for _, one in own for at in (one.place, one.foot) if at]
        xy = into_frame(register, np.array([at[:2] for at in positions]), frame).tolist()
        moved = {at: (*to, *at[2:]) for at, to in zip(positions, xy, strict=True)}
        for n, one in own:
            converted[n] = replace(one, place=moved.get(one.place or ()), foot=moved.get(one.foot or ()))
    return converted


def _undone(decisions: Sequence[Decision]) -> set[str]:
    """The ids of those that were taken back. An undo can be taken back too."""
    undone = set[str]()
    for one in sorted(decisions, key=lambda one: one.time)[::-1]:
        if one.undoes and one.id not in undone:
            undone.add(one.undoes)
    return undone


def in_force(register: Register, decisions: Sequence[Decision]) -> dict[str, list[Decision]]:
    """Each asset's decisions that were not undone, earliest first, in the register's frame."""
    undone, id_today = _undone(decisions), ids_today(register, decisions)
    by_asset = defaultdict(list)
    for one in sorted(in_own_frame(register, decisions), key=lambda one: one.time):
        if one.action != "undo" and one.id not in undone:
            by_asset[id_today(one.asset)].append(one)
    return by_asset


def _with_height(
    position: tuple[float, ...], decision: Decision, z: float, register: Register
) -> tuple[float, ...]:
    given = len(position) > 2 and (decision.frame == register.frame or abs(position[2] - z) < _SAME_DATUM_M)
    return position if given else (*position[:2], z)


def _added(asset: str, decision: Decision, register: Register) -> Row:
    place = decision.place or ()
    ground = float(register.pictures.ground_at(np.array([place[:2]]))[0])
    foot = _with_height(place, decision, ground, register)
    return added_row(asset, str(decision.asset_class), foot, register.linear_reference)


def _decided(found: Row, decisions: list[Decision], register: Register, unapplied: dict[str, str]) -> Row:
    """One asset's row after its decisions. Where they disagree, the later one wins."""
    verdict, name, foot, values = "", found["class"], None, dict[str, object]()
    for one in decisions:
        if one.action == "link":  # no verdict, and it replaces all that an earlier link gave
            values = {key: value for key, value in values.items() if not key.startswith(OWNER)} | dict(
                one.values
            )
            continue
        if one.action != "edit" or one.asset_class is not None:
            verdict = "reject" if one.action == "reject" else "accept"
            values = {key: value for key, value in values.items() if key not in ("review", "doubt")}
        if one.action != "reject" and one.asset_class not in (None, name):
            name, values = one.asset_class, {key: values[key] for key in owners(values)}
        if one.foot is not None:
            x, y, z = foot or (found["x"], found["y"], found["z"])
            if min(np.hypot(x - at[0], y - at[1]) for at in (one.foot, one.place or (x, y))) < SAME_PLACE_M:
                foot = _with_height(one.foot, one, z, register)
            else:
                unapplied[one.id] = "the asset has moved since its foot was placed"
        values |= {key: value for key, value in one.values.items() if (key, value) != ("review", "")}
    if foot == (found["x"], found["y"], found["z"]):
        foot = None  # it was moved back
    if verdict == "reject":
        values |= {"review": "rejected", "doubt": REJECTED}
    elif verdict == "accept":
        added = any(one.action == "add" for one in decisions)
        review = "added" if added else "accepted" if name == found["class"] else "class changed"
        values = {"review": review, "doubt": ""} | values
    return Change(name, foot, values).applied_to(found, register.linear_reference)


def apply_decisions(register: Register, decisions: Sequence[Decision]) -> Register:
    """The reviewed register. A decision whose asset is not there is reported, and stops no other."""
    rows, absent = register.rows, {row["id"]: row for row in rows_of(register.absent)}
    corridor, unapplied = shapely.multipolygons(register.corridor), dict[str, str]()
    shapely.prepare(corridor)
    for asset, own in in_force(register, decisions).items():
        adds = [one for one in own if one.action == "add"]
        found, reason = rows.get(asset), "this run did not find the asset"
        if found is None and adds:
            found, reason = _added(asset, adds[0], register), "the asset is outside the covered corridor"
            absent.pop(asset, None)
            if not shapely.dwithin(corridor, shapely.Point(found["x"], found["y"]), BEYOND_CORRIDOR_M):
                absent[asset], found = found, None
        if found is None:
            unapplied |= dict.fromkeys((one.id for one in own), reason)
        else:
            rows[asset] = _decided(found, own, register, unapplied)
    summary = {
        "decisions": len(decisions),
        "unapplied": [
            {"asset": one.asset, "action": one.action, "reason": unapplied[one.id]}
            for one in decisions
            if one.id in unapplied
        ],
    }
    return replace(
        register.with_rows(list(rows.values())),
        catalogue=with_new_classes(register.catalogue, decisions),
        absent=table_of(absent.values()),
        record=register.record | {"review": summary},
        reviewed=Reviewed(register, list(decisions), unapplied),
    )
