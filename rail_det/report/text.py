"""Tables for a terminal, which are also Markdown."""

from pathlib import Path

import pandas as pd

from rail_det.formats.files import replacing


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


def publish_tables(path: Path, tables: dict[str, pd.DataFrame], simulated: bool, digits: int = 1) -> None:
    """Print titled tables and keep them in a file, saying what kind of data they come from."""
    kind = (
        "Simulated surveys: these figures say nothing about scores on real track."
        if simulated
        else "A real survey."
    )
    text = (
        "\n\n".join([kind, *(f"## {title}\n\n{markdown(table, digits)}" for title, table in tables.items())])
        + "\n"
    )
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    print(text)
