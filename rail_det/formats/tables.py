"""Text tables as instruments and spreadsheets save them: find the header and the separator, and read the cells."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from rail_det.errors import RailDetError, one_line
from rail_det.formats.cells import numbers
from rail_det.formats.files import replacing
from rail_det.formats.text import open_text

TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".tab", ".dat", ".asc", ".pos", ".log", ".trj", ".xyz", "")
_MOST_BYTES, MOST_BYTES_THINNED = 128 << 20, 8 << 30
ROWS_THINNED = 400_000
_LONGEST_LINE = 1 << 16
_PREAMBLE_LINES = 300  # in which the header must come
_SAMPLE_LINES = 12  # after a header, which must fit it
_FOOTER_ROWS = 6
_FEWEST_SUMMED, _SUM_TOLERANCE = 3, 1e-4  # rows; and as a share, since a spreadsheet rounds what it shows
_BLANKS = " "
_SEPARATORS = (",", ";", "\t", "|")
_UNITS = re.compile(r"\s*(\([^)]*\)|\[[^\]]*\])")
_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_SUMMARY = re.compile(
    r"(grand |sub|eind)?tota+le?s?|(gesamt)?summe|gesamt|sum|som|average|mean|gemiddelde?|mittelwert|count|min|max",
    re.IGNORECASE,
)
# How a value that holds blanks goes on after its first word: a time after its date or week, and an angle's parts.
_TIME_FORMS = (r"\S+", r"\S+ \d\d?:\d\d\S*", r"\S+ \d\d?:\d\d\S* [AP]M", r"\d{4} \d{1,6}\.\d+")
_ANGLE_FORMS = (
    r"\S+",
    r"\S+ [NSEW]",
    r"\S+ [0-5]?\d['′]? [0-6]?\d[.,]\S+",
    r"\S+ \S+ \S+ [NSEW]",
    r"\S+ [0-5]?\d[.,]\S+",
)
DEVIATION_WORDS = {"sd", "std", "stdev", "stddev", "sdev", "sigma", "rms", "err", "error", "accuracy", "acc"}
_NOT_A_VALUE = {*DEVIATION_WORDS, "vel", "velocity", "speed"}

ALIASES = {
    "x": ("x", "easting", "east", "e", "xcoord", "xcoordinate", "rechtswert"),
    "y": ("y", "northing", "north", "n", "ycoord", "ycoordinate", "hochwert"),
    "latitude": ("latitude", "lat", "breedtegraad", "breitengrad"),
    "longitude": ("longitude", "lon", "long", "lng", "lengtegraad", "längengrad"),
}
TIME_ALIASES = (
    "time",
    "timestamp",
    "datetime",
    "gpstime",
    "utc",
    "gpst",
    "t",
    "seconds",
    "sow",
    "tow",
    "tijd",
    "zeit",
)


def words_of(name: str) -> list[str]:
    """Of a column's name, without its unit."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", _UNITS.sub("", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def find_column(names: Iterable[str], aliases: Iterable[str]) -> str | None:
    """The column that is called by one of the aliases or, failing that, has one as a word."""
    words = {name: words_of(name) for name in names}
    wanted = ["".join(words_of(alias)) for alias in aliases]
    exact = (name for alias in wanted for name, own in words.items() if "".join(own) == alias)
    partial = (
        name
        for alias in wanted
        for name, own in words.items()
        if alias in own and alias not in "ent" and len(own) <= 3 and not _NOT_A_VALUE.intersection(own)
    )
    return next(exact, None) or next(partial, None)


@dataclass(frozen=True)
class _Layout:
    first_line: int  # of the rows, from 0
    names: list[str]
    separator: str  # of the rows, which in POSPac's exports is not the header's
    row: re.Pattern[str] | None = None  # where blanks part the values and also stand inside some

    def cells(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row, after the number of its last line."""
        if self.separator == _BLANKS:
            lines = (" ".join(line.split()) for line in lines)
        if self.row is not None:
            for number, line in enumerate(lines, 1):
                yield number, list(found.groups()) if (found := self.row.fullmatch(line)) else line.split()
            return
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.separator != "\t")
        for row in reader:
            yield reader.line_num, row

    def fits(self, rows: Sequence[str]) -> bool:
        width = len(self.names)
        split = [next(self.cells([row.strip("\r\n")]), (0, []))[1] for row in rows]
        return 2 * sum(len(cells) >= width and not "".join(cells[width:]).strip() for cells in split) > len(
            rows
        )


def _is_data(line: str) -> bool:
    return len(re.findall(r"(?<![^\W\d])\d+(?![^\W\d])", line)) > 1


def _headers(line: str) -> Iterable[tuple[str, list[str]]]:
    """The ways to read a line as a header. One with measurements in it belongs to a preamble."""
    if len(re.findall(r"\d\.\d", line)) > 1:
        return
    line = line.strip("\r\n").lstrip("#%/")
    for separator in _SEPARATORS:
        yield separator, [name.strip() for _, row in _Layout(0, [], separator).cells([line]) for name in row]
    yield _BLANKS, _UNITS.sub(lambda unit: "".join(unit[0].split()), line).split()
    yield _BLANKS, re.split(r"\s{2,}", line.strip())


def _layouts(first_line: int, names: list[str], separator: str) -> Iterator[_Layout]:
    yield _Layout(first_line, names, separator)
    yield _Layout(first_line, names, _BLANKS)
    clock = find_column(names, TIME_ALIASES)
    angles = {find_column(names, ALIASES[axis]) for axis in ("latitude", "longitude")}
    for angle, time in product(_ANGLE_FORMS, _TIME_FORMS):
        forms = (angle if name in angles else time if name == clock else r"\S+" for name in names)
        yield _Layout(first_line, names, _BLANKS, re.compile(" ".join(f"({form})" for form in forms)))


def _under_header(lines: list[str], suffices: Callable[[list[str]], bool]) -> _Layout | None:
    """A title may name the columns too, so the last such line before the values is the header."""
    fitting, fallback = None, None
    for number, line in enumerate(lines[:_PREAMBLE_LINES]):
        if fitting is not None and _is_data(line):
            break
        rows = [row for row in lines[number + 1 : number + _SAMPLE_LINES] if _is_data(row)]
        readings = [(own, names) for own, names in _headers(line) if len(names) > 1 and suffices(names)]
        if readings:
            layouts = (layout for own, names in readings for layout in _layouts(number + 1, names, own))
            fitting = next((layout for layout in layouts if layout.fits(rows)), fitting)
            fallback = _Layout(number + 1, readings[0][1], readings[0][0])
    return fitting or fallback


def _numbered(lines: list[str]) -> _Layout | None:
    """The columns by their numbers, from 1. The rows start at the first line that is like those at the end."""
    rows = [line.strip("\r\n") for line in lines if _is_data(line)][-_SAMPLE_LINES:]
    for separator in (
        *_SEPARATORS[1:],
        *(
            (",", _BLANKS)
            if all(re.search(r"\d\.\d|, ", row) or " " not in row.strip() for row in rows)
            else (_BLANKS,)
        ),
    ):
        widths = [len(cells) for _, cells in _Layout(0, [], separator).cells(rows)]
        if widths and (width := int(np.median(widths))) > 1:
            layout = _Layout(0, [str(n + 1) for n in range(width)], separator)
            first = next((n for n, line in enumerate(lines) if _is_data(line) and layout.fits([line])), 0)
            return _Layout(first, layout.names, separator)
    return None


def _is_summary(cells: Sequence[str]) -> bool:
    return any(_SUMMARY.fullmatch(cell.strip(" :")) for cell in cells)


def _without_totals(table: pd.DataFrame, labelled: set[int]) -> pd.DataFrame:
    """Drop the last rows if they say that they sum up the others, or are the sum of two columns."""
    filled = table.index[(table != "").any(axis=1)]
    if not labelled.intersection(filled[:-_FOOTER_ROWS]):  # else the word is an ordinary value
        table = table.drop(
            index=[line for line in filled[-_FOOTER_ROWS:] if line in labelled and line != filled[0]]
        )
    if len(filled) > _FEWEST_SUMMED and filled[-1] in table.index:
        values = np.column_stack([numbers(table[name]) for name in table])
        last = values[table.index == filled[-1]][0]
        sums = np.isclose(np.nansum(values[table.index < filled[-1]], axis=0), last, rtol=_SUM_TOLERANCE) & (
            last != 0
        )
        if sums.sum() > 1:
            return table.drop(index=filled[-1])
    return table


def _lines(file: TextIO) -> Iterator[str]:
    return iter(lambda: file.readline(_LONGEST_LINE).replace("\0", " "), "")


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise RailDetError(f"{path} is larger than the limit of {limit >> 20:,} MiB. Thin or split it.")


def read_table(
    path: Path,
    suffices: Callable[[list[str]], bool] | None,
    needs: str,
    wanted: Callable[[list[str]], Iterable[str | None]] | None = None,
    thins: bool = False,
    totals: bool = True,
) -> pd.DataFrame:
    """A table's cells as text, indexed by line number. A long one that ``thins`` gives evenly spread rows.

    ``suffices`` says whether some names are those of the header. Without it the columns are numbered.
    ``totals`` is whether a last row may sum up the others, and is then dropped.
    """
    check_size(path, MOST_BYTES_THINNED if thins else _MOST_BYTES)
    with open_text(path) as file:
        lines = list(islice(_lines(file), _PREAMBLE_LINES + _SAMPLE_LINES))
        if not "".join(lines).strip():
            raise RailDetError(f"{path} is empty.")
        try:
            layout = _numbered(lines) if suffices is None else _under_header(lines, suffices)
            if layout is None:
                raise RailDetError(f"{path} has no header row with {needs}.")
            names = layout.names
            columns = {names.index(name): name for name in (wanted(names) if wanted else names) if name}
            file.seek(0)
            stride = 1 + thins * (
                path.stat().st_size // max(map(len, lines[-_SAMPLE_LINES:])) // ROWS_THINNED
            )
            index, cells, labelled = [], [], set()
            for number, row in layout.cells(islice(_lines(file), layout.first_line, None, stride)):
                index.append(line := layout.first_line + 1 + (number - 1) * stride)
                if _is_summary(row[:2]):
                    labelled.add(line)
                elif "".join(row[len(names) :]).strip() and re.match(r"[-+\d]", row[0]):
                    raise RailDetError(f"{path}, line {line}, has more values than the header has names.")
                cells.append(tuple(row[n].strip() if n < len(row) else "" for n in columns))
        except (csv.Error, UnicodeError) as error:
            raise RailDetError(f"{path} is not a table ({one_line(error)}).") from error
    table = pd.DataFrame(cells, index, list(columns.values()), dtype=str)
    return _without_totals(table, labelled) if totals else table


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write CSV in which a spreadsheet can take no text for a formula."""
    safe = table.copy()
    for name in safe.select_dtypes(["object", "string"]):
        safe[name] = safe[name].map(
            lambda cell: f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
        )
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, lineterminator="\r\n")
