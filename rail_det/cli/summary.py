"""What a command says about the register that it wrote."""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rail_det.formats.register import Register

_MOST_IDS = 5  # that a message lists
_log = logging.getLogger(__name__)


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def some_of(ids: list[str]) -> str:
    return ", ".join(ids[:_MOST_IDS]) + f" and {len(ids) - _MOST_IDS} more" * (len(ids) > _MOST_IDS)


def _print_decisions(review: dict[str, Any], folder: Path) -> None:
    print(f"{counted(review['decisions'], 'decision')} on record, applied in {folder}.")
    by_reason: dict[str, dict[str, None]] = {}
    for one in review["unapplied"]:
        by_reason.setdefault(one["reason"], {})[one["asset"]] = None
    for reason, assets in by_reason.items():
        print(f"Kept, but without effect as {reason}: {some_of(list(assets))}.")


def print_limits(register: "Register", out: Path) -> None:
    from rail_det.overhead.limits import Limits, exceedances
    from rail_det.report.text import limits_sentence

    count = len(exceedances(register))
    print(limits_sentence(Limits.of(register), count) + f" See {out / 'exceedances.csv'}." * (count > 0))


def summarise(register: "Register", out: Path) -> None:
    from rail_det.formats.files import read_json
    from rail_det.formats.register import GEOPACKAGE, RECORD, REPORT, REVIEWED
    from rail_det.report.text import (
        pose_sentence,
        runs_sentence,
        search_sentence,
        track_sentence,
        wire_sentence,
    )

    counts, record = Counter(register.assets["class"]), register.record
    assets = ", ".join(counted(counts[entry.name], entry.title.lower()) for entry in register.classes_in_use)
    undecided = (register.doubtful["review"] == "").sum()
    print(f"{assets} along {record['covered_m'] / 1000:.2f} km; {undecided} more to review.")
    for reason, metres in register.gaps.groupby("reason")["length"].sum().items():
        print(f"{metres:.0f} m was not covered: {reason}.")
    if register.reviewed is None:
        about = (
            track_sentence(register.tracks),
            wire_sentence(register.wires, register.tracks),
            search_sentence(record),
            runs_sentence(record),
            pose_sentence(record),
        )
        print(*filter(None, about), sep="\n")
    if record.get("limits"):
        print_limits(register, out)
    for warning in record.get("warnings", []):
        _log.warning("%s", warning)
    if register.reviewed is None and (out / REVIEWED / GEOPACKAGE).exists():
        out = out / REVIEWED
        record = read_json(out / RECORD)
    if "review" in record:
        _print_decisions(record["review"], out)
    print(f"Open {out / REPORT}")
