"""The table of contact wires: a row for each metre at which one was found, in order along each track."""

import pandas as pd

WIRE_COLUMNS = {"line": int, "track": int} | dict.fromkeys(
    ("chainage", "x", "y", "z", "height", "stagger", "height_95", "stagger_95"), float
)


def typed_wires(table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Just the table's own columns, with their types even when there is no row."""
    return pd.DataFrame(table, columns=list(WIRE_COLUMNS)).astype(WIRE_COLUMNS).reset_index(drop=True)
