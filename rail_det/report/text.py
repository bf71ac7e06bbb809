"""Text for a terminal or a page. The tables are also Markdown."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rail_det.formats.files import replacing
from rail_det.overhead.limits import Limits

_LEAST_SPOKEN_M = 0.0005


def track_sentence(tracks: pd.DataFrame) -> str:
    count, lines = tracks["track"].nunique(), tracks["line"].nunique()
    if not count:
        return "No track was measured."
    return (
        f"{count} track{'s' * (count > 1)}{f' on {lines} lines' * (lines > 1)}, {len(tracks) / 1000:.2f} km in all, "
        f"of which {tracks['measured'].mean():.0%} was measured. "
        f"The median gauge is {1000 * tracks['gauge'].median():,.0f} mm."
    )


def wire_sentence(wires: pd.DataFrame, tracks: pd.DataFrame) -> str:
    """Empty where there is no track to have a wire."""
    if wires.empty:
        return "No contact wire was found." * (not tracks.empty)
    return (
        f"A contact wire was found over {len(wires) / len(tracks):.0%} of the track, {wires['height'].min():.2f} to "
        f"{wires['height'].max():.2f} m high, with a stagger of up to {wires['stagger'].abs().max():.2f} m."
    )


def limits_sentence(limits: Limits, count: int) -> str:
    """``count`` is the number of exceedances."""
    named = (
        ("wire height at least", limits.least_height, "m"),
        ("wire height at most", limits.most_height, "m"),
        ("stagger", limits.stagger, "m"),
        ("gradient", limits.gradient, "mm/m"),
        ("lean", limits.lean, "mm/m"),
    )
    if not (given := [f"{name} {value:g} {unit}" for name, value, unit in named if value is not None]):
        return "No limits are set."
    passed = "1 measurement passes" if count == 1 else f"{count} measurements pass"
    return f"Limits: {', '.join(given)}. {passed} them by more than the uncertainty."


def search_sentence(record: Mapping[str, Any]) -> str:
    """Release 0.1.0 did not record the share."""
    share = record.get("searched_share")
    return "" if share is None else f"{share:.0%} of the scan's points lie in the corridor that was searched."


def runs_sentence(record: Mapping[str, Any]) -> str:
    """Empty for a survey of one run."""
    if not (apart := record.get("runs_apart")):
        return ""
    sentence = f"The runs lie up to {100 * apart['plan']:.0f} cm apart in plan and {100 * apart['height']:.0f} cm in height."
    return sentence + " They were moved together, and radius_95 allows for that." * apart["removed"]


def pose_sentence(
    record: Mapping[str, Any], advice: str = " Give the survey's own with --pose-accuracy."
) -> str:
    """What a register's radii take the survey's own error to be, and on whose word."""
    size = f"{100 * record['settings']['pose_accuracy']:.3g} cm"
    return {
        "log": f"radius_95 uses the log's own standard deviations for the pose accuracy (median {size}).",
        "option": f"radius_95 uses the pose accuracy that was given ({size}).",
        "default": f"radius_95 assumes the default pose accuracy of {size}.{advice}",
    }.get(record["settings"].get("pose_accuracy_from"), f"radius_95 assumes a pose accuracy of {size}.")


def shift_sentence(shift: Sequence[float | None], other: str = "the reference") -> str:
    """Empty where there is none. ``shift`` is the register minus the other, in metres east, north and up."""
    ways = (("west", "east"), ("south", "north"), ("lower", "higher"))
    parts = [
        f"{100 * abs(one):.1f} cm {words[one > 0]}" if abs(one) < 1 else f"{abs(one):.2f} m {words[one > 0]}"
        for one, words in zip(shift, ways, strict=True)
        if one is not None and abs(one) >= _LEAST_SPOKEN_M
    ]
    return f"Common shift: against {other}, the register lies {', '.join(parts)}." * bool(parts)


def movement_sentence(record: Mapping[str, Any]) -> str:
    """Empty unless a comparison was with an earlier survey that has tracks."""
    count, length = record["movements"], record["compared_track_m"]
    found = (
        f"{count} stretch{'es' * (count > 1)} changed"
        if count
        else "none changed by more than the surveys' accuracy"
    )
    return f"{length / 1000:.2f} km of track and its wire were compared: {found}." * bool(count or length)


def held_sentence(name: str, figures: Mapping[str, Any]) -> str:
    """Whether a stated bound held at the control points."""
    if (held := figures[name])["held"] is None:
        return f"{name} was not checked."
    verdict = "held" if held["held"] else "did not hold"
    return (
        f"{name} {verdict}: {held['within']} of {held['of']} residuals lie within it, where 95 in 100 should."
    )


def markdown(table: pd.DataFrame, digits: int = 1) -> str:
    def cell(value: object) -> str:
        return "–" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    rows = [
        list(map(str, table.columns)),
        *([cell(value) for value in row] for row in table.itertuples(index=False)),
    ]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width if n == 0 else "-" * (width - 1) + ":" for n, width in enumerate(widths)])
    return "\n".join(
        "| "
        + " | ".join(
            text.rjust(width) if n else text.ljust(width)
            for n, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        + " |"
        for row in rows
    )


def publish_tables(
    path: Path, tables: dict[str, pd.DataFrame], simulated: bool | None, digits: int = 1
) -> None:
    """Print titled tables and keep them in a file. If ``simulated`` is None, the titles say what data they are from."""
    kind = (
        "Simulated surveys: these figures say nothing about scores on real track."
        if simulated
        else "A real survey."
    )
    text = (
        "\n\n".join(
            [
                *[kind] * (simulated is not None),
                *(f"## {title}\n\n{markdown(table, digits)}" for title, table in tables.items()),
            ]
        )
        + "\n"
    )
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    print(text)
