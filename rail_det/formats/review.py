"""A review file: decisions about one register. The page saves one, and a register's record of decisions is one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pandas as pd

from rail_det.catalogue import Catalogue, class_name
from rail_det.errors import RailDetError
from rail_det.formats.assets import kind_of
from rail_det.formats.crs import MetricFrame
from rail_det.formats.files import digest, read_json
from rail_det.formats.versions import Content, Format

ACTIONS = ("accept", "reject", "add", "edit", "link", "undo")
_MOST_BYTES = 256 << 20
_FARTHEST_M = 1e9  # from the map's origin


@dataclass(frozen=True)
class Decision:
    id: str  # the same decision read twice counts once
    asset: str  # empty for an addition that has no id yet
    action: str
    time: str = ""  # UTC, as ``timestamp`` writes it; empty if nobody recorded it
    asset_class: str | None = None
    place: tuple[float, ...] | None = None  # x and y of the asset as the reviewer saw it or pointed at it
    foot: tuple[float, ...] | None = None  # x, y and perhaps z to which it was moved
    frame: MetricFrame | None = None  # of those two; None is the register's
    values: Mapping[str, Any] = field(default_factory=dict)  # set in other columns
    undoes: str = ""  # the id of the decision that an undo takes back
    reviewer: str = ""
    note: str = ""
    known_as: str = ""  # the id that its file gave the asset, where that turned out to have another
    edited_in: str = ""  # for an edit made in a GIS: which writing of which GeoPackage
    new_class: bool = False  # the reviewer made the class, so it is no slip that the register lacks it


@dataclass(frozen=True)
class Review:
    register: str | None  # its id; a file of version 1 does not say
    decisions: list[Decision]


def with_new_classes(catalogue: Catalogue, decisions: Iterable[Decision]) -> Catalogue:
    """A register's classes, and those that reviewers made or added an asset of."""
    names = [
        one.asset_class for one in decisions if one.asset_class and (one.new_class or one.action == "add")
    ]
    return catalogue.with_names(name for name in names if name in catalogue or class_name(name) == name)


def timestamp(time: datetime) -> str:
    """As a browser writes it. Such text sorts in order of time."""
    return time.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _from_version_1(review: Content) -> Content:
    """Version 1 had one verdict for each asset and a list of additions, without ids or times."""
    decisions = [
        {
            "asset": asset,
            "action": one["verdict"],
            "class": one["class"] if one["verdict"] == "accept" else None,
        }
        for asset, one in sorted(review["decisions"].items())
    ]
    decisions += [
        {"asset": "", "action": "add", "class": one["class"], "place": [float(one["x"]), float(one["y"])]}
        for one in review["added"]
    ]
    return {"register": None, "decisions": decisions}


REVIEW = Format("review", 2, {1: _from_version_1})


def frame_key(frame: MetricFrame) -> str:
    return digest(asdict(frame))


def _text(stored: Content, key: str) -> str:
    if not isinstance(text := stored.get(key) or "", str):
        raise ValueError(f"{key} is not text")
    text.encode()  # JSON can hold half a character, which no other file can
    return text


def _position(stored: Content, key: str) -> tuple[float, ...] | None:
    if stored.get(key) is None:
        return None
    position = tuple(map(float, stored[key]))
    if len(position) not in (2, 3) or not all(abs(value) < _FARTHEST_M for value in position):
        raise ValueError(f"{key} is not a position")
    return position


def _values(stored: Content) -> dict[str, Any]:
    values = dict(stored.get("values") or {})
    for name, value in values.items():
        if kind_of(name) is None or name != name.lower() or name in ("id", "class", "x", "y", "z"):
            raise ValueError(f"{name!r} is not a column that can be set")
        if kind_of(name) is object:
            values[name] = _text(values, name)
        elif value is not None and not math.isfinite(value):
            raise ValueError(f"{name} is not a number")
        elif value is not None and kind_of(name) == "Int64":
            values[name] = round(value)
    return values


def _decision(stored: Content, fallback_id: str, frames: Mapping[str, MetricFrame]) -> Decision:
    time = _text(stored, "time")
    decision = Decision(
        id=_text(stored, "id") or fallback_id,
        action=stored["action"],
        time=time and timestamp(pd.Timestamp(time).to_pydatetime(warn=False)),
        asset_class=_text(stored, "class") or None,
        place=_position(stored, "place"),
        foot=_position(stored, "foot"),
        frame=frames[stored["frame"]] if stored.get("frame") else None,
        values=_values(stored) if stored.get("values") else {},
        new_class=stored.get("new_class") is True,
        **{
            key: _text(stored, key)
            for key in ("asset", "undoes", "reviewer", "note", "known_as", "edited_in")
        },
    )
    if decision.action not in ACTIONS:
        raise ValueError(f"there is no verdict {decision.action!r}")
    if decision.action == "add" and (decision.place is None or decision.asset_class is None):
        raise ValueError("an added asset has no class or no position")
    if decision.action != "add" and not decision.asset:
        raise ValueError("a decision names no asset")
    return decision


def review_from_json(content: Any, path: Path) -> Review:
    try:
        stored = REVIEW.open(content, path)
        frames = {key: MetricFrame(**frame) for key, frame in stored.get("frames", {}).items()}
        # Decisions without ids are told apart by their file, so that applying that twice changes nothing.
        file = digest(stored["decisions"])
        decisions = [_decision(one, f"{file}-{n}", frames) for n, one in enumerate(stored["decisions"])]
        return Review(_text(stored, "register") or None, decisions)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise RailDetError(f"{path} is a damaged review: {cause}.") from error


def read_review(path: Path) -> Review:
    if path.stat().st_size > _MOST_BYTES:
        raise RailDetError(f"{path} is larger than the limit of {_MOST_BYTES >> 20} MiB for a review.")
    return review_from_json(read_json(path), path)


def review_to_json(register: str, decisions: Iterable[Decision]) -> Content:
    keys: dict[MetricFrame, str] = {}
    stored = []
    for decision in decisions:
        if decision.frame is not None and decision.frame not in keys:
            keys[decision.frame] = frame_key(decision.frame)
        own = vars(decision) | {"frame": decision.frame and keys[decision.frame]}
        stored.append(
            {"class" if key == "asset_class" else key: value for key, value in own.items() if value}
        )
    frames = {key: asdict(frame) for frame, key in keys.items()}
    return REVIEW.stamp | {"register": register, "frames": frames, "decisions": stored}
