"""Text tables as instruments and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from rail_det.errors import RailDetError, one_line
from rail_det.formats.files import replacing

TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".tab", ".dat", ".asc", ".pos", ".log", ".trj", ".xyz", "")
_MOST_BYTES, _MOST_BYTES_THINNED = 128 << 20, 8 << 30
_ROWS_THINNED = 400_000
_LONGEST_LINE = 1 << 16
_PREAMBLE = 300  # lines in which the header must come
_BLANKS = " "
_SEPARATORS = (",", ";", "\t", "|", _BLANKS)
_UNITS = re.compile(r"\s*(\([^)]*\)|\[[^\]]*\])")
_DATE_BLANK = re.compile(r"(?<=[-/.]\d\d) +(?=\d\d?:\d\d)")
_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NOT_A_VALUE = {
    "sd",
    "std",
    "stdev",
    "sigma",
    "rms",
    "err",
    "error",
    "accuracy",
    "acc",
    "vel",
    "velocity",
    "speed",
}

ALIASES = {
    "x": ("x", "easting", "east", "e", "xcoord", "xcoordinate", "rechtswert"),
    "y": ("y", "northing", "north", "n", "ycoord", "ycoordinate", "hochwert"),
    "latitude": ("latitude", "lat", "breedtegraad", "breitengrad"),
    "longitude": ("longitude", "lon", "long", "lng", "lengtegraad", "längengrad"),
}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _UNITS.sub("", name)).casefold())


def find_column(names: Iterable[str], aliases: Iterable[str]) -> str | None:
    """The column that is called by one of the aliases or, failing that, has one as a word."""
    words = {name: _words(name) for name in names}
    wanted = ["".join(_words(alias)) for alias in aliases]
    exact = (name for alias in wanted for name, own in words.items() if "".join(own) == alias)
    partial = (
        name
        for alias in wanted
        for name, own in words.items()
        if alias in own and alias not in "ent" and len(own) <= 3 and not _NOT_A_VALUE.intersection(own)
    )
    return next(exact, None) or next(partial, None)


def _split(line: str, separator: str) -> list[str]:
    if separator == _BLANKS:
        line = " ".join(_DATE_BLANK.sub("T", line).split())
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
    ]


def _headers(line: str) -> Iterable[tuple[str, list[str]]]:
    line = line.strip("\r\n").lstrip("#%/")
    for separator in _SEPARATORS[:-1]:
        yield separator, _split(line, separator)
    yield _BLANKS, _split(_UNITS.sub("", line), _BLANKS)
    yield _BLANKS, re.split(r"\s{2,}", line.strip())


def _is_data(line: str) -> bool:
    return len(re.findall(r"(?<![^\W\d])\d+(?![^\W\d])", line)) > 1


def _fits(row: str, separator: str, width: int) -> bool:
    cells = _split(row, separator)
    return len(cells) >= width and not any(cells[width:])


def _layout(lines: list[str], suffices: Callable[[list[str]], bool]) -> tuple[int, list[str], str] | None:
    """The header's line, its names and the rows' separator, which in POSPac's exports is not the header's."""
    found: tuple[int, list[str], str, bool] | None = None
    for number, line in enumerate(lines[:_PREAMBLE]):
        if found and found[3] and _is_data(line):
            break
        # A title may name the columns too, so the last such line before the values is the header.
        for own, names in _headers(line):
            if len(names) > 1 and suffices(names) and not (found and found[0] == number and found[3]):
                rows = [row for row in lines[number + 1 : number + 12] if _is_data(row)]
                fitting = [
                    one
                    for one in (own, _BLANKS)
                    if 2 * sum(_fits(row, one, len(names)) for row in rows) > len(rows)
                ]
                if fitting or not (found and (found[0] == number or found[3])):
                    found = number, names, [*fitting, own][0], bool(fitting)
    return found[:3] if found else None


def read_table(
    path: Path,
    suffices: Callable[[list[str]], bool],
    needs: str,
    wanted: Callable[[list[str]], Iterable[str | None]] | None = None,
    thins: bool = False,
) -> pd.DataFrame:
    """A table's cells as text, indexed by line number. A long one that ``thins`` gives evenly spread rows."""
    size, limit = path.stat().st_size, _MOST_BYTES_THINNED if thins else _MOST_BYTES
    if size > limit:
        raise RailDetError(f"{path} is larger than the limit of {limit >> 20:,} MiB. Thin or split it.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _PREAMBLE + 12))
        if not "".join(lines).strip():
            raise RailDetError(f"{path} is empty.")
        if "\0" in lines[0]:
            raise RailDetError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
        try:
            layout = _layout([line.replace("\0", "") for line in lines], suffices)
            if layout is None:
                raise RailDetError(f"{path} has no header row with {needs}.")
            number, names, separator = layout
            columns = {names.index(name): name for name in (wanted(names) if wanted else names) if name}
            file.seek(0)
            stride = 1 + thins * (size // max(map(len, lines[number:][-9:])) // _ROWS_THINNED)
            rows: Iterable[str] = islice(
                iter(lambda: file.readline(_LONGEST_LINE), ""), number + 1, None, stride
            )
            if separator == _BLANKS:
                rows = (" ".join((_DATE_BLANK.sub("T", row) if ":" in row else row).split()) for row in rows)
            reader = csv.reader(rows, delimiter=separator, skipinitialspace=separator != "\t")
            index, cells = [], []
            for row in reader:
                line = number + 2 + (reader.line_num - 1) * stride
                if "".join(row[len(names) :]).strip() and re.match(r"[-+\d]", row[0]):
                    raise RailDetError(f"{path}, line {line}, has more values than the header has names.")
                index.append(line)
                cells.append(tuple(row[n].strip() if n < len(row) else "" for n in columns))
        except csv.Error as error:
            raise RailDetError(f"{path} is not a table ({one_line(error)}).") from error
    return pd.DataFrame(cells, index, list(columns.values()), dtype=str)


def numbers(cells: pd.Series) -> np.ndarray:
    """Numbers with either decimal mark, grouped or not; NaN for what is none."""
    sample = cells.iloc[:: max(1, len(cells) // 500)]
    if sample.str.contains(r"[,\s'’−°]|\..*\.").any():
        cells = cells.str.replace(r"[\s'’°]", "", regex=True).str.replace("−", "-")
        point_is_decimal = cells.str.contains(r",.*\.|,.*,").any()
        comma_is_decimal = not point_is_decimal and cells.str.contains(r",|\..*\.").any()
        if comma_is_decimal and not cells.str.fullmatch(r"[^.,]*\.(\d{1,2}|\d{4,})").any():
            cells = cells.str.replace(".", "")
        cells = cells.str.replace(",", "" if point_is_decimal else ".")
    return pd.to_numeric(cells, errors="coerce").to_numpy(float)


def coordinates(table: pd.DataFrame, columns: tuple[str, str], path: Path) -> np.ndarray:
    """Two columns of numbers. Rows of units, titles or blanks give NaN; a mangled number is an error."""
    xy = np.column_stack([numbers(table[name]) for name in columns])
    for name, values in zip(columns, xy.T, strict=True):
        unread = table[name][np.isnan(values)]
        if len(mangled := unread[unread.str.match(r"[-+]?\d")]):
            raise RailDetError(
                f"{path}, line {mangled.index[0]}: {name} is {mangled.iloc[0]!r}, which is not a decimal number."
            )
    return xy


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write CSV in which a spreadsheet can take no text for a formula."""
    safe = table.copy()
    for name in safe.select_dtypes(["object", "string"]):
        safe[name] = safe[name].map(
            lambda cell: f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
        )
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, lineterminator="\r\n")
