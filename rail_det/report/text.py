"""Tables for a terminal, which are also Markdown."""

import pandas as pd


def markdown(table: pd.DataFrame, digits: int = 1) -> str:
    def cell(value: object) -> str:
        return "–" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    rows = [list(map(str, table.columns)), *([cell(value) for value in row] for row in table.itertuples(index=False))]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width if n == 0 else "-" * (width - 1) + ":" for n, width in enumerate(widths)])
    return "\n".join(
        "| " + " | ".join(text.rjust(width) if n else text.ljust(width) for n, (text, width) in enumerate(zip(row, widths, strict=True))) + " |"
        for row in rows
    )
