"""Nothing overwrites a file that rail-det did not write, or one that was edited since."""

import json
import sqlite3
from contextlib import closing

import pytest

from rail_det.cli import main, scoring
from tests.processes import rail_det
from tests.support import RELEASED, SMALL

REGISTER = RELEASED / "register"
COMMANDS = {
    **{
        f"a.{suffix}": lambda out, suffix=suffix: [
            "export",
            REGISTER,
            "--to",
            out / f"a.{suffix}",
            "--scan",
            SMALL[0],
        ]
        for suffix in ("gpkg", "csv", "laz", "geojson", "dxf", "ifc")
    },
    "a.csv.crs.json": lambda out: ["export", REGISTER, "--to", out / "a.csv"],
    **dict.fromkeys(
        ["changes.csv", "changes.html", "changes.json"],
        lambda out: ["compare", REGISTER, "--reference", REGISTER / "reviewed", "--out", out],
    ),
    **dict.fromkeys(
        ["partition.json", "cutters.gpkg", "pieces.json"], lambda out: ["partition", *SMALL, "--out", out]
    ),
    **dict.fromkeys(
        ["scan.laz", "trajectory.csv", "truth.csv", "simulation.json"],
        lambda out: ["simulate", "--length", 50, "--density", 0.02, "--out", out],
    ),
    **dict.fromkeys(["assets.csv", "report.html", "run.json"], lambda out: ["detect", *SMALL, "--out", out]),
    **dict.fromkeys(
        ["assets.csv ", "report.html "],
        lambda out: ["review", REGISTER, "--decisions", RELEASED / "review.json", "--out", out],
    ),
    "infos.json": lambda out: ["prepare", *SMALL, "--out", out],
}


def edit(path):
    if path.suffix == ".gpkg":
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE mine (note TEXT)")
    elif path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"note": "mine"}))
    else:
        path.write_bytes(path.read_bytes() + b"mine")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_only_its_own_unchanged_files(tmp_path, refused, name):
    args, path = COMMANDS[name](tmp_path), tmp_path / name.strip()
    path.write_text("mine")
    assert f"{path} was not written by rail-det" in refused(*args)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    path.unlink()
    assert rail_det(*args) and rail_det(*args)
    edit(path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}
    assert f"{path} was changed" in refused(*args)
    assert {file: file.read_bytes() for file in before} == before


def test_a_geopackage_that_a_gis_only_opened_is_replaced(tmp_path):
    rail_det(*COMMANDS["a.gpkg"](tmp_path))
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert rail_det(*COMMANDS["a.gpkg"](tmp_path), "--crs", "EPSG:32632")


def test_the_drafts_of_a_killed_export_go_with_the_next_command(tmp_path):
    assert not rail_det(*COMMANDS["a.dxf"](tmp_path), kill_at=1) and list(tmp_path.iterdir())
    rail_det(*COMMANDS["a.csv"](tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.csv.crs.json"]


def test_the_error_tool_keeps_a_users_file(tmp_path):
    args = [str(REGISTER), "--reference", str(REGISTER), "--json", str(tmp_path / "a.json")]
    assert main(args, scoring) == main(args, scoring) == 0
    (tmp_path / "a.json").write_text("mine")
    assert main(args, scoring) == 1 and (tmp_path / "a.json").read_text() == "mine"
