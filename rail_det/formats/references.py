"""Positions to compare with: a register, a CSV table, any vector file or a feature service."""

import logging
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.cells import coordinates, numbers
from rail_det.formats.crs import horizontal
from rail_det.formats.http import is_url, shown
from rail_det.formats.register import CSV, GEOPACKAGE, Register, in_scan_crs, is_register, read_register
from rail_det.formats.services import Bounds, fetch_features
from rail_det.formats.tables import ALIASES, TEXT_SUFFIXES, find_column, read_table, words_of
from rail_det.formats.vectors import read_layers

_IDS = ("id", "puic", "objectid", "gml_id", "fid")
HEIGHT_NAMES = ("z", "elevation", "elev", "level", "altitude", "zcoord", "zcoordinate")
_NO_HEIGHT_M = 9000  # a height beyond it, such as -9999, stands for none
# Of a register, or of a table that was made from one.
MEASURED = ("z_95", "height", "height_95", "lean", "lean_bearing", "lean_95")
_TYPO_LIKENESS = 0.8  # from which an unknown class counts as a misspelling of a known one
_MOST_EXAMPLES = 6  # in a message
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fields:
    """How a reference names things."""

    id_field: str | None = None
    class_field: str = "class"
    classes: Mapping[str, str] = field(default_factory=dict)  # from its values to our classes
    only_class: str | None = None  # of a layer that holds one class
    layer: str | None = None
    height_names: tuple[str, ...] = HEIGHT_NAMES  # of the column that holds the foot's height

    def covered(self, catalogue: Catalogue) -> set[str]:
        """The classes that the reference speaks of."""
        named = [self.only_class] if self.only_class else sorted(set(self.classes.values()))
        return set(catalogue.select(named).names if named else catalogue.names)


@dataclass(frozen=True)
class Reference:
    name: str
    table: pd.DataFrame  # id, class, x, y, z and MEASURED, and a register's radius_95 and owner_id
    crs: CRS | None
    others: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame({"class": [], "x": [], "y": []})
    )  # left out
    register: Register | None = None
    # For each row: its own id, which may be blank, and then its other fields. All are text.
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)

    def remarks(self) -> list[str]:
        """What the reader of a comparison must know about this reference."""
        twice = self.table["id"][self.table["id"].duplicated()].unique()
        left_out = [f"{name!r} ({count})" for name, count in self.others["class"].value_counts().items()]
        remarks = [f"The reference has these ids more than once: {_examples(list(twice))}."] * bool(
            len(twice)
        )
        return remarks + [
            f"These classes of the reference were left out: {_examples(left_out)}. "
            "If one is ours, its assets show as new: map it with --classes."
        ] * bool(left_out)


def _examples(texts: list[str]) -> str:
    more = f" and {len(texts) - _MOST_EXAMPLES} more" if len(texts) > _MOST_EXAMPLES else ""
    return ", ".join(texts[:_MOST_EXAMPLES]) + more


def plain(value: object) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", _text(value)).casefold()).strip("_")


def _text(value: object) -> str:
    """A cell as text. GDAL gives whole numbers as floats once a column has a blank."""
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _column(table: pd.DataFrame, wanted: str, option: str, name: str) -> pd.Series:
    found = next((own for own in [wanted, *table] if own in table and plain(own) == plain(wanted)), None)
    if found is None:
        raise RailDetError(f"{name} has no field {wanted!r}; choose {option} from {', '.join(table)}.")
    return table[found]


def _numbers_in(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """From the first of these columns that the table has."""
    found = (own for name in names for own in table if "".join(words_of(own)) == name.replace("_", ""))
    column = next(found, None)
    values = np.full(len(table), np.nan) if column is None else numbers(table[column].map(_text).astype(str))
    return np.where(np.abs(values) < _NO_HEIGHT_M, values, np.nan)


def _standard(
    table: pd.DataFrame, xyz: np.ndarray, fields: Fields, name: str, crs: CRS | None, names: set[str]
) -> Reference:
    """``table`` is without the columns that gave x and y. Where ``xyz`` has no height, a column may."""
    if fields.only_class:
        values = classes = pd.Series(fields.only_class, table.index)
    else:
        known = {plain(theirs): ours for theirs, ours in fields.classes.items()} or {
            plain(ours): ours for ours in names
        }
        values = _column(table, fields.class_field, "--class-field, or give --class,", name)
        classes = values.map(plain).map(known)
        unknown = sorted(set(values[classes.isna()].map(_text)))
        # Other kinds of asset are left out, but a blank or a typo may be one of ours.
        doubtful = [
            value
            for value in unknown
            if not value or get_close_matches(plain(value), known, cutoff=_TYPO_LIKENESS)
        ]
        if doubtful := unknown if classes.isna().all() else [] if fields.classes else doubtful:
            examples = _examples(list(map(repr, doubtful)))
            raise RailDetError(
                f"{name} has the unknown classes {examples}. List those to compare with --classes."
            )
    id_field = fields.id_field or next(
        (own for wanted in _IDS for own in table if plain(own) == wanted), None
    )
    column = _column(table, id_field, "--id-field", name) if id_field else pd.Series("", table.index)
    ids = column.map(_text)
    attributes = pd.concat([ids, table.drop(columns=[column.name] if id_field else []).map(_text)], axis=1)
    ids = ids.mask(ids == "", [f"row {n + 1}" for n in range(len(ids))])
    x, y, z = xyz.T
    z = np.where(np.isnan(z), _numbers_in(table, fields.height_names), z)
    z = np.where(np.nan_to_num(z).any(), z, np.nan)  # a flat layer is often saved with zeros
    measured = {own: _numbers_in(table, [own]) for own in MEASURED}
    rows = pd.DataFrame({"id": ids, "class": classes, "x": x, "y": y, "z": z, **measured})[classes.notna()]
    if len(unplaced := rows[~np.isfinite(rows[["x", "y"]]).all(axis=1)]):
        raise RailDetError(f"{name}: {unplaced['id'].iloc[0]!r} has no position.")
    others = pd.DataFrame({"class": values.map(_text), "x": x, "y": y})[classes.isna()]
    rows = rows.drop_duplicates(["id", "class", "x", "y"])  # a row that comes twice is one asset
    return Reference(
        name,
        rows.reset_index(drop=True),
        crs,
        others.reset_index(drop=True),
        attributes=attributes.loc[rows.index].reset_index(drop=True),
    )


def _from_layer(
    layer: geopandas.GeoDataFrame, fields: Fields, name: str, given: CRS | None, names: set[str]
) -> Reference:
    centres = shapely.centroid(layer.geometry.to_numpy())
    centres[shapely.is_empty(centres)] = None
    xy, crs = np.column_stack([shapely.get_x(centres), shapely.get_y(centres)]), layer.crs
    # GDAL calls all GeoJSON WGS 84, so there the file's word does not stand against its numbers or the user's.
    assumed = crs is not None and horizontal(crs).to_epsg() == 4326
    if assumed and ((np.abs(xy) > 360).any() or (given is not None and horizontal(given).is_geographic)):
        crs = None
    corners, feature = shapely.get_coordinates(layer.geometry.to_numpy(), include_z=True, return_index=True)
    z = pd.Series(corners[:, 2]).groupby(feature).min().reindex(range(len(layer))).replace(0, np.nan)
    table = pd.DataFrame(layer.drop(columns=layer.geometry.name)).reset_index(drop=True)
    return _standard(table, np.column_stack([xy, z]), fields, name, given if crs is None else crs, names)


def _facing(
    reference: Reference, layer: pd.DataFrame, bounds_in: Callable[[CRS], Bounds | None]
) -> Reference:
    """GML that names its CRS as "EPSG:4258" may put either axis first. The order that reaches the survey is right."""
    crs = reference.crs
    if (
        "gml_id" not in layer
        or crs is None
        or crs.axis_info[0].direction != "north"
        or not (bounds := bounds_in(crs))
    ):
        return reference
    xy = reference.table[["x", "y"]].to_numpy(float)
    as_read, swapped = (shapely.contains_xy(shapely.box(*bounds), *axes).any() for axes in (xy.T, xy.T[::-1]))
    if as_read or not swapped:
        return reference
    _log.info("%s puts north before east", reference.name)
    table, others = (own.assign(x=own["y"], y=own["x"]) for own in (reference.table, reference.others))
    return replace(reference, table=table, others=others)


def _from_table(path: Path, fields: Fields, given: CRS | None, classes: set[str]) -> Reference:
    def pair(names: list[str]) -> tuple[str, str, bool] | None:
        for first, second in (("x", "y"), ("longitude", "latitude")):
            if (
                (x := find_column(names, ALIASES[first]))
                and (y := find_column(names, ALIASES[second]))
                and x != y
            ):
                return x, y, first != "x"
        return None

    table = read_table(path, lambda names: pair(names) is not None, "x and y")
    x, y, in_degrees = pair(list(table)) or ("", "", False)
    table = table[(table != "").any(axis=1)]
    xy = coordinates(table, (x, y), path, in_degrees)
    # A row of units or totals has neither a position nor a class.
    real = (
        np.isfinite(xy).any(axis=1)
        | table.map(plain).isin([*map(plain, [*classes, *fields.classes])]).any(axis=1).to_numpy()
    )
    xyz, crs = (
        np.column_stack([xy, np.full(len(xy), np.nan)]),
        given or (CRS("EPSG:4326") if in_degrees else None),
    )
    return _standard(table[real].drop(columns=[x, y]), xyz[real], fields, str(path), crs, classes)


def read_reference(
    source: str | Path,
    fields: Fields | None = None,
    crs: CRS | None = None,
    bounds_in: Callable[[CRS], Bounds | None] = lambda crs: None,
    catalogue: Catalogue = CATALOGUE,
) -> Reference:
    """``crs`` is for a source that has none. ``bounds_in`` says, in a service's CRS, which part of it is wanted."""
    fields = fields or Fields()
    covered = fields.covered(catalogue)
    if is_url(source):
        features = fetch_features(str(source), fields.layer, bounds_in)
        if features is None:
            columns = ["id", "class", "x", "y", "z", *MEASURED]
            return Reference(shown(str(source)), pd.DataFrame({name: [] for name in columns}), None)
        return _facing(_from_layer(features, fields, shown(str(source)), crs, covered), features, bounds_in)
    path = Path(source)
    if not path.exists():
        raise RailDetError(f"{path} does not exist.")
    if (path / GEOPACKAGE).is_file() or (path.is_file() and is_register(path)):
        register = read_register(path)
        table = in_scan_crs(register.assets, register.frame)
        table = table[table["class"].isin(covered)].reset_index(drop=True)
        return Reference(
            str(path),
            table[["id", "class", "x", "y", "z", "radius_95", "owner_id", *MEASURED]],
            CRS(register.frame.crs),
            register=register,
            attributes=table[["id"]],
        )
    if path.is_file() and path.suffix.lower() in TEXT_SUFFIXES:
        beside = path.with_name(GEOPACKAGE)
        if path.name == CSV and beside.is_file() and is_register(beside):
            crs = CRS(read_register(beside).frame.crs)
        return _from_table(path, fields, crs, covered)
    layers = read_layers(path, [fields.layer] if fields.layer else None)
    if len(layers) != 1 and "assets" not in layers:
        raise RailDetError(
            f"{path}: choose --layer from {', '.join(layers)}." if layers else f"{path} holds no features."
        )
    layer = layers["assets"] if "assets" in layers else next(iter(layers.values()))
    return _facing(_from_layer(layer, fields, str(path), crs, covered), layer, bounds_in)
