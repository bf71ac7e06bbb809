"""The register: what ``detect`` writes, and what review, export and comparison read."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
from pyproj import CRS

from rail_det.catalogue import Catalogue
from rail_det.errors import RailDetError
from rail_det.formats import geopackage, register_v1
from rail_det.formats.additions import METADATA, PICTURES, Additions, Inherited, read_additions
from rail_det.formats.assets import (
    SCHEDULED,
    Row,
    added_row,
    feet,
    rows_of,
    split,
    table_of,
    typed,
    with_feet,
)
from rail_det.formats.crs import MetricFrame
from rail_det.formats.edits import difference, read_rows
from rail_det.formats.files import read_json
from rail_det.formats.pictures import Pictures, PiecePicture
from rail_det.formats.review import Decision, review_from_json
from rail_det.formats.scans import Survey, open_survey
from rail_det.formats.schedule import scheduled
from rail_det.formats.tracks import typed_tracks
from rail_det.formats.transaction import recover
from rail_det.formats.vectors import gdal_errors, read_layers
from rail_det.formats.versions import Content, Format
from rail_det.formats.wires import typed_wires
from rail_det.geometry.chainage import LinearReference

GEOPACKAGE, CSV, REPORT, RECORD = "assets.gpkg", "assets.csv", "report.html", "run.json"
REVIEWED, DECISION_RECORD = "reviewed", "decision_record.json"
NOT_SCANNED = "not scanned"  # one reason for a gap
REGISTER = Format("register", 2, {1: register_v1.migrate})


@dataclass(frozen=True)
class Identity:
    """Which register this is. It stays the same over new runs and new surveys of the line."""

    id: str
    former_ids: Sequence[str] = ()  # of the registers that were merged into it
    aliases: Mapping[str, str] = field(
        default_factory=dict
    )  # from an id that an asset had in those, to its own

    @property
    def ids(self) -> set[str]:
        return {self.id, *self.former_ids}


@dataclass(frozen=True)
class Reviewed:
    """What a reviewed register was made from."""

    original: "Register"
    decisions: list[Decision]
    unapplied: Mapping[str, str]  # by the decision's id: why it has no effect here


@dataclass
class Register:
    """All in the metric frame; the files are in the scan's CRS."""

    assets: pd.DataFrame
    doubtful: pd.DataFrame  # the same columns and ``doubt``: candidates for review, which are not assets
    absent: pd.DataFrame  # like those: what earlier runs found and this one did not, which keeps its id
    catalogue: Catalogue
    identity: Identity
    linear_reference: LinearReference
    routes: list[np.ndarray]  # each (n, 4): x, y, chainage and offset
    tracks: pd.DataFrame  # a row for each metre; none where no rails were found
    wires: pd.DataFrame  # a row for each metre of contact wire
    corridor: np.ndarray  # polygons
    observed: np.ndarray  # polygons
    gaps: pd.DataFrame  # start, end, length, reason and line (its shape) of each stretch that was not covered
    pictures: Pictures
    record: dict[str, Any]
    reviewed: Reviewed | None = None

    @property
    def frame(self) -> MetricFrame:
        return MetricFrame(**self.record["frame"])

    def chainage(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chainage and offset of places, shaped (n, 2)."""
        found = self.linear_reference.locate(xy)
        return found.chainage, found.offset

    @property
    def rows(self) -> dict[str, Row]:
        """The assets and the doubtful candidates, by id."""
        return {row["id"]: row for table in (self.assets, self.doubtful) for row in rows_of(table)}

    def with_rows(self, rows: Sequence[Row]) -> "Register":
        """A mast's span and wire follow the new rows, unless a person has set them."""
        before, table = self.rows, table_of(rows)
        table = scheduled(table, self.tracks, self.wires, self.catalogue)
        for n, row in enumerate(rows):
            for name in SCHEDULED:
                if row.get(name) != before.get(row["id"], {}).get(name):
                    table.loc[n, name] = row[name]
        assets, doubtful = split(table)
        return replace(self, assets=assets, doubtful=doubtful)

    @property
    def classes_in_use(self) -> Catalogue:
        """Those that the model looked for, and those that a reviewer gave."""
        used = {*self.record["model"]["classes"], *self.assets["class"]}
        return self.catalogue.select(name for name in self.catalogue.names if name in used)


@dataclass(frozen=True)
class RegisterFile:
    """A register's GeoPackage: what rail-det wrote, and what people have done to it since."""

    path: Path
    version: int  # in which it was written
    writing: str  # tells this writing of the file from any other
    written: Register
    rows: dict[str, Row]  # the assets and the doubtful candidates as they are now
    additions: Additions

    def edited(self) -> Register:
        register, before, rows = self.written, self.written.rows, []
        if before == self.rows:
            return register
        for asset, row in self.rows.items():
            if asset not in before:
                z = row["z"] or register.pictures.ground_at(np.array([[row["x"], row["y"]]]))[0]
                before[asset] = added_row(
                    asset, row["class"], (row["x"], row["y"], z), register.linear_reference
                )
                row = before[asset] | {name: value for name, value in row.items() if value not in (None, "")}
            rows.append(difference(before[asset], row).applied_to(before[asset], register.linear_reference))
        return register.with_rows(rows)


def in_scan_crs(table: pd.DataFrame, frame: MetricFrame) -> pd.DataFrame:
    return with_feet(table, frame.to_scan(feet(table)), CRS(frame.crs))


def register_file(path: Path) -> Path:
    path = Path(path) / GEOPACKAGE if Path(path).is_dir() else Path(path)
    # A command may have been killed while it replaced these files, which it does from the folder above for a review.
    recover(path.parent)
    if path.parent.resolve().name == REVIEWED:
        recover(path.parent.resolve().parent)
    if not path.is_file():
        raise RailDetError(f"{path} does not exist. Give the folder that rail-det detect wrote.")
    return path


def is_register(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg":
        return False
    with gdal_errors(path):
        return METADATA in pyogrio.list_layers(path)[:, 0]


def _stored(path: Path) -> Content:
    """The metadata and the pictures, as the file's own version has them."""
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    with geopackage.reading(path) as database:
        for table in {METADATA, PICTURES} & set(geopackage.layers(database)):
            for kind, key, value in database.execute(f"SELECT kind, key, value FROM {table} ORDER BY rowid"):
                parts[kind][key] = value
    content = {key: json.loads(value) for key, value in parts["run"].items()}
    pieces = [json.loads(piece) for piece in parts["piece"].values()]
    return content | content.pop("format", {}) | {"path": path, "points": parts["points"], "pieces": pieces}


def _tables(stored: Content) -> dict[str, pd.DataFrame]:
    tables = {
        name: pd.DataFrame(stored[name], columns=stored["columns"])
        for name in ("assets", "doubtful", "absent")
    }
    return {
        name: typed(table) if name == "assets" else typed(table, "doubt") for name, table in tables.items()
    }


def _by_metre(layer: pd.DataFrame | None, frame: MetricFrame) -> pd.DataFrame | None:
    """A layer of tracks or wires, in the metric frame."""
    if layer is None:
        return None
    table = pd.DataFrame(layer).dropna(subset=["line", "track", "x", "y", "z"])
    return table.assign(**dict(zip("xyz", frame.to_metres(feet(table)).T, strict=True)))


def _register(stored: Content, layers: Mapping[str, Any], path: Path) -> Register:
    frame = MetricFrame(**stored["record"]["frame"])
    corridor, observed, lines = (
        frame.shapes_to_metres(layers[name].geometry.to_numpy())
        for name in ("corridor", "observed", "not_covered")
    )
    gaps = pd.DataFrame(layers["not_covered"])[["start", "end", "length"]]
    gaps["reason"] = (
        layers["not_covered"]["reason"] if "tracks" in layers else NOT_SCANNED
    )  # version 1 had no other
    register = Register(
        **_tables(stored["rows"]),
        catalogue=Catalogue.from_json(stored["catalogue"]),
        identity=Identity(**stored["identity"]),
        linear_reference=LinearReference.from_json(stored["linear_reference"]),
        routes=[np.array(route) for route in stored["routes"]],
        tracks=typed_tracks(_by_metre(layers.get("tracks"), frame)),
        wires=typed_wires(_by_metre(layers.get("wires"), frame)),
        corridor=corridor,
        observed=observed,
        gaps=gaps.reset_index(drop=True).assign(line=lines),
        pictures=Pictures(stored["points"], [PiecePicture(**piece) for piece in stored["pieces"]]),
        record=stored["record"],
    )
    if (reviewed := stored.get("reviewed")) is None:
        return register
    record = {key: value for key, value in register.record.items() if key != "review"}
    original = replace(register, **_tables(reviewed["rows"]), record=record)
    decisions = review_from_json(reviewed["decisions"], path).decisions
    return replace(register, reviewed=Reviewed(original, decisions, reviewed["unapplied"]))


def open_register(path: Path) -> RegisterFile:
    path = register_file(path)
    if not is_register(path):
        raise RailDetError(f"{path} is not a rail-det register.")
    try:
        as_written = _stored(path)
        stored = REGISTER.open(as_written, path)
        names = [
            "assets",
            "doubtful",
            "corridor",
            "observed",
            "not_covered",
            *({"tracks", "wires"} & set(stored["layers"])),
        ]
        layers = read_layers(path, names, fid_as_index=True)
        register = _register(stored, layers, path)
    except (KeyError, TypeError, ValueError) as error:
        raise RailDetError(
            f"{path} is damaged: a part that rail-det needs was changed or removed ({error})."
        ) from error
    columns, before = stored["rows"]["columns"], register.rows
    now = {
        name: read_rows(
            layers[name],
            columns,
            before,
            register.frame,
            register.catalogue,
            path,
            f"{stored['writing']} {name}",
        )
        for name in ("assets", "doubtful")
    }
    rows = [row for layer in now.values() for row in layer.values()]
    if twice := [asset for asset, count in Counter(row["id"] for row in rows).items() if count > 1]:
        raise RailDetError(
            f"{path} has the id {twice[0]} twice. In the GIS, clear the id of the one that is new."
        )
    ids = {name: {number: row["id"] for number, row in layer.items()} for name, layer in now.items()}
    additions = read_additions(path, columns, stored["layers"], ids, Inherited(**stored["inherited"]))
    return RegisterFile(
        path,
        int(as_written["version"]),
        stored["writing"],
        register,
        {row["id"]: row for row in rows},
        additions,
    )


def read_register(path: Path) -> Register:
    """Read a register's folder or GeoPackage, with the edits that were made to it in a GIS."""
    return open_register(path).edited()


def scan_paths(folder: Path) -> list[Path]:
    """Where a register's scans were. Only ``run.json`` says, as the other files go to other people."""
    record = read_json(folder / RECORD) if (folder / RECORD).exists() else {}
    return [Path(path) for path in record.get("scan_paths", [])] if REGISTER.holds(record) else []


def surveyed(folder: Path, register: Register, scans: Sequence[Path] = ()) -> Survey:
    """The survey that a register was made from: where it was then, or at ``scans``."""
    paths = scans or scan_paths(folder)
    if not paths or not all(Path(path).exists() for path in paths):
        raise RailDetError(
            f"The scan of {folder}, {register.record['scans'][0]['name']}, is needed and was not found. "
            "Give it with --scan."
        )
    survey = open_survey(paths, register.frame.crs)
    if sum(scan.count for scan in survey.scans) != sum(scan["points"] for scan in register.record["scans"]):
        raise RailDetError(
            f"{survey.name} is not the scan that {folder} was made from: it has another number of points."
        )
    return replace(survey, frame=register.frame)
