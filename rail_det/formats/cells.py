"""The values in a table's cells: numbers, angles and times, as people and instruments write them."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from rail_det.errors import RailDetError
from rail_det.formats.gps_time import WEEK_S

DAY_S = 86_400
_SAMPLE_CELLS = 500
_READABLE_SHARE = 0.9  # of a clock's cells; with fewer it is not used
_ROLLOVER_S = 100  # a clock that comes this near both 0 and a day or a week starts again there
# Degrees, perhaps with minutes and seconds and a hemisphere. The decimals belong to the last part.
_ANGLE = (
    r"^(?P<before>[NSEW])?\s*(?P<sign>[-+−])?(?P<degrees>\d{1,3})"
    r"(?:[°ºd:\s]+(?P<minutes>[0-5]?\d)(?:['′’:\s]+(?P<seconds>[0-6]?\d))?)?"
    r"(?P<decimals>[.,]\d*)?[°º'′’\"″”\s]*(?P<after>[NSEW])?$"
)


def numbers(cells: pd.Series) -> np.ndarray:
    """Numbers with either decimal mark, grouped or not; NaN for what is none."""
    sample = cells.iloc[:: max(1, len(cells) // _SAMPLE_CELLS)]
    if sample.str.contains(r"[,\s'’−°]|\..*\.").any():
        cells = cells.str.replace(r"[\s'’°]", "", regex=True).str.replace("−", "-")
        point_is_decimal = cells.str.contains(r",.*\.|,.*,").any()
        comma_is_decimal = not point_is_decimal and cells.str.contains(r",|\..*\.").any()
        if comma_is_decimal and not cells.str.fullmatch(r"[^.,]*\.(\d{1,2}|\d{4,})").any():
            cells = cells.str.replace(".", "")
        cells = cells.str.replace(",", "" if point_is_decimal else ".")
    return pd.to_numeric(cells, errors="coerce").to_numpy(float)


def degrees(cells: pd.Series) -> np.ndarray:
    """Latitudes or longitudes, in decimal degrees or in degrees, minutes and seconds; NaN for what is none."""
    if (
        not cells.iloc[:: max(1, len(cells) // _SAMPLE_CELLS)]
        .str.contains(r"\d[°ºd:\s]+\d|\d[^A-Za-z]*[NSEW]$|^[NSEW]\s*\d")
        .any()
    ):
        return numbers(cells)
    parts = cells.str.extract(_ANGLE)
    whole = parts[["degrees", "minutes", "seconds"]].astype(float)
    decimals = pd.to_numeric("0" + parts["decimals"].fillna("").str.replace(",", "."))
    size = whole["degrees"] + whole["minutes"].fillna(0) / 60 + whole["seconds"].fillna(0) / 3600
    size += decimals / 60.0 ** (whole.notna().sum(axis=1) - 1)
    negative = parts["sign"].isin(["-", "−"]) | parts[["before", "after"]].isin(["S", "W"]).any(axis=1)
    return size.mask(negative, -size).to_numpy(float)


def coordinates(
    table: pd.DataFrame, columns: tuple[str, str], path: Path, angles: bool = False
) -> np.ndarray:
    """Two columns as (n, 2). Rows of units, titles or blanks give NaN; a mangled number is an error."""
    xy = np.column_stack([(degrees if angles else numbers)(table[name]) for name in columns])
    for name, values in zip(columns, xy.T, strict=True):
        unread = table[name][np.isnan(values)]
        if len(mangled := unread[unread.str.match(r"[-+]?\d")]):
            raise RailDetError(
                f"{path}, line {mangled.index[0]}: {name} is {mangled.iloc[0]!r}, "
                f"which is not {'an angle in degrees' if angles else 'a decimal number'}."
            )
    return xy


def _unwrapped(seconds: np.ndarray) -> np.ndarray:
    for period in (DAY_S, WEEK_S):
        if 0 <= seconds.min() < _ROLLOVER_S and period - _ROLLOVER_S < seconds.max() < period:
            return np.unwrap(seconds, period=period)
    return seconds


def times(columns: list[pd.Series]) -> np.ndarray | None:
    """A time, perhaps after a date, in any unit. It only orders rows and shows gaps, so None will do."""
    clock = columns[-1]
    if clock.str.fullmatch(r"\d{4} \d{1,6}(\.\d*)?").all():  # the GPS week and its seconds
        week, seconds = clock.str.split(expand=True).astype(float).to_numpy().T
        return week * WEEK_S + seconds
    values = numbers(clock)
    if np.isfinite(values).mean() > _READABLE_SHARE and " " not in clock.iloc[0]:
        return _unwrapped(values)
    text = clock if len(columns) == 1 else columns[0] + " " + clock
    text = text.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
    readings = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")]
    if readings[0].notna().mean() < _READABLE_SHARE:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about names of time zones, which shift all rows alike
            readings = [
                pd.to_datetime(text, format="mixed", dayfirst=first, utc=True, errors="coerce")
                for first in (True, False)
            ]
    read = [
        (one - one.min()).dt.total_seconds().to_numpy()
        for one in readings
        if one.notna().mean() > _READABLE_SHARE
    ]
    if not read:
        return None
    best = min(read, key=np.nanmax)  # day or month first? The reading under which the log is shortest
    has_date = len(text.iloc[0]) > len("00:00:00.000000")
    return (
        best
        if has_date or not np.isfinite(best).all() or best.max() >= DAY_S
        else np.unwrap(best, period=DAY_S)
    )
