"""The columns and layers that people add to a register's GeoPackage. They stay when it is written again.

Values are copied as SQLite holds them, so each column keeps its type. A reviewed register inherits from its original,
and a new survey from the one before. What a file inherited follows its source until someone changes it in that file.
"""

import logging
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from rail_det.formats import geopackage
from rail_det.formats.assets import table_of
from rail_det.formats.files import digest
from rail_det.formats.geopackage import quoted
from rail_det.formats.styles import STYLES
from rail_det.formats.vectors import copy_layer

ASSET_LAYERS = ("assets", "doubtful", "absent")
DERIVED_LAYERS = (
    "absent",
    "footprints",
    "tracks",
    "wires",
    "exceedances",
    "centre_lines",
    "corridor",
    "observed",
    "not_covered",
    "decisions",
)
METADATA, PICTURES = "rail_det", "rail_det_pictures"
_OUR_LAYERS = {*ASSET_LAYERS, *DERIVED_LAYERS, METADATA, PICTURES}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Column:
    declared_type: str
    values: dict[str, Any]  # by asset id, for every asset of the file


@dataclass(frozen=True)
class Layer:
    name: str  # in its file
    checksum: str
    copyable: bool  # a raster is not, and stays only in its own file


@dataclass(frozen=True)
class Inherited:
    """Checksums of what a file took from another."""

    layers: dict[str, str] = field(default_factory=dict)
    cells: dict[str, dict[str, str]] = field(default_factory=dict)  # by column and asset id


@dataclass(frozen=True)
class Additions:
    """By the names under which they are kept. Those differ from the file's where rail-det needs the name."""

    path: Path
    columns: dict[str, Column]
    layers: dict[str, Layer]
    inherited: Inherited


def _free_name(name: str, taken: set[str]) -> str:
    """SQLite takes no notice of case."""
    names = (f"{name}_edited{n if n > 1 else ''}" for n in count(1))
    return next(one for one in names if one.lower() not in {other.lower() for other in taken})


def read_additions(
    path: Path,
    written_columns: Sequence[str],
    written_layers: Mapping[str, str],
    ids: Mapping[str, Mapping[int, str]],
    inherited: Inherited,
) -> Additions:
    """``written_layers`` are the derived layers' checksums, and ``ids`` gives the point layers' ids by row number."""
    ours = {name.lower() for name in table_of([])} | {"fid", "geom"}
    with geopackage.reading(path) as database:
        kinds, columns, layers = geopackage.layers(database), dict[str, Column](), dict[str, Layer]()
        if (
            "absent" in written_layers
            and "absent" in kinds
            and "id" in geopackage.columns(database, "absent")
        ):
            ids = {**ids, "absent": dict(database.execute("SELECT rowid, id FROM absent"))}
        every_id = dict.fromkeys(asset for own in ids.values() for asset in own.values())
        extra: dict[str, list[str]] = {}
        for layer, by_row in ids.items():
            declared = geopackage.columns(database, layer)
            extra[layer] = [name for name in declared if name not in written_columns]
            for name in extra[layer]:
                kept_as = _free_name(name, set(declared)) if name.lower() in ours else name
                kept_as = next((other for other in columns if other.lower() == kept_as.lower()), kept_as)
                column = columns.setdefault(kept_as, Column(declared[name], dict(every_id)))
                cells = database.execute(f"SELECT rowid, {quoted(name)} FROM {quoted(layer)}")
                column.values.update({by_row[row]: value for row, value in cells if row in by_row})
        for name, kind in kinds.items():
            if name in ("assets", "doubtful", METADATA, PICTURES):
                continue
            checksum = geopackage.layer_checksum(database, name, extra.get(name, ()))
            if checksum != written_layers.get(name):
                kept_as = _free_name(name, set(kinds)) if name.lower() in _OUR_LAYERS else name
                layers[kept_as] = Layer(name, checksum, kind in ("features", "attributes"))
    return Additions(path, columns, layers, inherited)


def start_file(draft: Path, own: Additions | None, sources: Sequence[Additions]) -> dict[str, str]:
    """Begin a GeoPackage with the users' layers, and return the checksums of those that it inherits."""
    layers, inherited = dict(own.layers) if own else {}, dict(own.inherited.layers) if own else {}
    if own is not None and layers:
        geopackage.copy(own.path, draft)
        with geopackage.editing(draft) as database:
            for name in geopackage.layers(database):
                if name.lower() in _OUR_LAYERS or (name == STYLES and name not in layers):
                    geopackage.drop_layer(database, name)
            database.commit()
            database.execute("VACUUM")  # or the dropped rows would stay in the file's free pages
        for name, layer in layers.items():
            if name != layer.name:
                _log.warning(
                    "The layer %s of %s holds your own work, and is kept as %s.", layer.name, own.path, name
                )
                copy_layer(own.path, layer.name, draft, name)
    inherited = {
        name: one for name, one in inherited.items() if name in layers and layers[name].checksum == one
    }
    settled = {name.lower() for name in layers if name not in inherited}
    for source in sources:
        for name, layer in source.layers.items():
            if layer.copyable and name.lower() not in settled:
                settled.add(name.lower())
                copy_layer(source.path, layer.name, draft, name)
                with geopackage.reading(draft) as database:
                    inherited[name] = geopackage.layer_checksum(database, name)
    return inherited


def _by_todays_id(values: Mapping[str, Any], id_today: Callable[[str], str]) -> dict[str, Any]:
    """Where two ids have become one, a value beats a blank."""
    ordered = sorted(values.items(), key=lambda item: item[1] is not None)
    return {id_today(asset): value for asset, value in ordered}


def merged_columns(
    own: Additions | None, sources: Sequence[Additions], id_today: Callable[[str], str], ours: set[str]
) -> tuple[dict[str, Column], dict[str, dict[str, str]]]:
    """The users' columns for a file, and the checksums of the cells that it inherits. They give way to ``ours``."""

    def kept_as(name: str) -> str:
        return _free_name(name, ours) if name.lower() in ours else name

    columns = {
        kept_as(name): Column(column.declared_type, _by_todays_id(column.values, id_today))
        for name, column in (own.columns if own else {}).items()
    }
    earlier = own.inherited.cells if own else {}
    cells = {
        kept_as(name): _by_todays_id(one, id_today)
        for name, one in earlier.items()
        if kept_as(name) in columns
    }
    blank = digest(None)
    for source in reversed(sources):  # so that the first has the last word
        for name, theirs in source.columns.items():
            name = next((other for other in columns if other.lower() == kept_as(name).lower()), kept_as(name))
            values = columns.setdefault(name, Column(theirs.declared_type, {})).values
            taken = cells.setdefault(name, {})
            for asset, value in _by_todays_id(theirs.values, id_today).items():
                if digest(values.get(asset)) == taken.get(asset, blank):
                    values[asset], taken[asset] = value, digest(value)
    return columns, {
        name: {asset: one for asset, one in own.items() if one != blank} for name, own in cells.items()
    }


def add_columns(database: sqlite3.Connection, layer: str, columns: Mapping[str, Column]) -> None:
    rows = database.execute(f"SELECT rowid, id FROM {quoted(layer)}").fetchall()
    for name, column in columns.items():
        # A declared type is text from the user's file, so it is quoted like a name.
        database.execute(
            f"ALTER TABLE {quoted(layer)} ADD COLUMN {quoted(name)} {quoted(column.declared_type)}"
        )
        database.executemany(
            f"UPDATE {quoted(layer)} SET {quoted(name)} = ? WHERE rowid = ?",
            [(column.values.get(asset), row) for row, asset in rows],
        )
