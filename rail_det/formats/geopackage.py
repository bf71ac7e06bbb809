"""A GeoPackage as the SQLite database that it is, for what GDAL cannot do without changing the data."""

import errno
import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rail_det.errors import RailDetError, one_line

_CHECKED_ROWS = 256  # at a time


def quoted(name: str) -> str:
    """The name of a table or column, fit to stand in SQL."""
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        # Not read-only, as only a connection that may write clears away the journal when it closes.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise RailDetError(f"{path} cannot be read ({one_line(error)}).") from error


@contextmanager
def editing(path: Path) -> Iterator[sqlite3.Connection]:
    """For drafts only: nothing waits for the disk."""
    try:
        with closing(sqlite3.connect(path)) as database:
            # The triggers of a spatial index name these. They run only when a shape changes, and none does here.
            for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
                database.create_function(name, 1, lambda _: None)
            database.execute("PRAGMA synchronous = OFF")
            yield database
            database.commit()
    except sqlite3.Error as error:
        cause = f"it could not be written; the disk may be full ({one_line(error)[:40]})"
        raise OSError(errno.EIO, cause, str(path)) from error


def layers(database: sqlite3.Connection) -> dict[str, str]:
    """Each layer's kind, such as ``features``, ``attributes`` or ``tiles``. A plain table counts as attributes."""
    tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
    kinds = dict(database.execute("SELECT table_name, data_type FROM gpkg_contents"))
    return {
        name: kinds.get(name, "attributes")
        for (name,) in database.execute(tables).fetchall()
        if name in kinds or not name.startswith(("gpkg_", "gpkgext_", "rtree_", "sqlite_"))
    }


def columns(database: sqlite3.Connection, layer: str) -> dict[str, str]:
    """The declared type of each attribute, without the row number and the geometry."""
    query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
    geometry = {name for (name,) in database.execute(query, [layer])}
    described = database.execute("SELECT name, type, pk FROM pragma_table_info(?)", [layer])
    return {name: kind for name, kind, key in described if not key and name not in geometry}


def layer_checksum(database: sqlite3.Connection, layer: str, without: Iterable[str] = ()) -> str:
    described = database.execute("SELECT name FROM pragma_table_info(?)", [layer])
    names = [name for (name,) in described if name not in without]
    sha256 = hashlib.sha256(ascii(names).encode())
    cursor = database.execute(f"SELECT {', '.join(map(quoted, names))} FROM {quoted(layer)}")
    while rows := cursor.fetchmany(_CHECKED_ROWS):
        sha256.update(json.dumps(rows, default=sha256.update).encode())  # blobs go in as they are
    return sha256.hexdigest()


def checksum(path: Path) -> str:
    with reading(path) as database:
        each = [(layer, layer_checksum(database, layer)) for layer in layers(database)]
    return hashlib.sha256(ascii(each).encode()).hexdigest()


def write_texts(database: sqlite3.Connection, table: str, rows: list[tuple[str, str, str]]) -> None:
    """Add a layer of ``kind``, ``key`` and ``value``."""
    columns = "fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, kind TEXT, key TEXT, value TEXT"
    database.execute(f"CREATE TABLE {quoted(table)} ({columns})")
    database.executemany(f"INSERT INTO {quoted(table)} (kind, key, value) VALUES (?, ?, ?)", rows)
    list_as_attributes(database, table)


def list_as_attributes(database: sqlite3.Connection, table: str) -> None:
    database.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) VALUES (?, 'attributes', ?, 0)",
        [table, table],
    )


def drop_layer(database: sqlite3.Connection, layer: str) -> None:
    """Delete a layer, its spatial index, and what the GeoPackage's own tables say about it."""
    query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
    for table in (*(f"rtree_{layer}_{name}" for (name,) in database.execute(query, [layer])), layer):
        database.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
    for (table,) in database.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'gpkg%'"
    ).fetchall():
        if database.execute(
            "SELECT 1 FROM pragma_table_info(?) WHERE name = 'table_name'", [table]
        ).fetchone():
            database.execute(f"DELETE FROM {quoted(table)} WHERE table_name = ?", [layer])


def copy(source: Path, target: Path) -> None:
    """All that was saved, also what is still in the journal of a program that has the file open."""
    with reading(source) as original, editing(target) as duplicate:
        original.backup(duplicate)
        duplicate.execute("PRAGMA journal_mode = DELETE")


def check_closed(path: Path) -> None:
    """A journal beside a GeoPackage would be applied to the file that replaces it, and ruin that."""
    journals = [path.with_name(f"{path.name}-{kind}") for kind in ("wal", "journal")]
    if path.suffix.lower() != ".gpkg" or not path.exists() or not any(map(Path.exists, journals)):
        return
    with reading(path) as database:  # this clears away the journal of a program that crashed
        layers(database)
    if any(map(Path.exists, journals)):
        raise RailDetError(f"{path} is open in another program. Save your edits there, and close it.")
