import sqlite3
from contextlib import closing

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from rail_det.cli import main
from rail_det.exports.export import export
from rail_det.formats import geopackage
from rail_det.formats.register import read_register
from tests.processes import rail_det
from tests.support import SMALL, UTM, beside, ids_of, in_a_gis, review, table_in

ODD = 'état "x"; --'


def layer(folder, name="assets"):
    return geopandas.read_file(folder / "assets.gpkg", layer=name)


def add_layer(folder, name, text):
    table = geopandas.GeoDataFrame({"text": [text]}, geometry=[shapely.Point(712_000, 5_792_000)], crs=UTM)
    table.to_file(folder / "assets.gpkg", layer=name)


def sql(folder, *statements):
    with geopackage.editing(folder / "assets.gpkg") as database:
        return [database.execute(statement).fetchall() for statement in statements][-1]


@pytest.mark.parametrize("edited", ["", "reviewed"])
def test_a_users_layer_and_columns_are_kept(line, tmp_path, edited):
    masts = ids_of(line)
    review(line, ("accept", masts[1]))
    add_layer(line / edited, ODD, "mine")
    with in_a_gis(line / edited) as table:
        table[ODD] = "of " + table.index
    sql(
        line / edited,
        "ALTER TABLE assets ADD COLUMN visited DATE",
        "UPDATE assets SET visited = '2026-05-01' WHERE fid = 3",
    )
    review(line, ("reject", masts[0]))
    rail_det("detect", *SMALL, "--half-width", 5, "--out", line)  # the first mast is absent for a while
    rail_det("detect", *SMALL, "--out", line)
    rail_det("detect", *SMALL, "--previous", line, "--out", tmp_path / "next")
    for folder in {line / edited, line / "reviewed", tmp_path / "next/reviewed"}:
        rows = pd.concat([layer(folder), layer(folder, "doubtful")]).set_index("id").loc[table.index]
        assert rows[ODD].tolist() == table[ODD].tolist() and layer(folder, ODD)["text"].tolist() == ["mine"]
        assert rows["visited"].dropna().to_dict() == {masts[0]: pd.Timestamp("2026-05-01")}
        with geopackage.reading(folder / "assets.gpkg") as database:
            assert geopackage.columns(database, "assets")["visited"] == "DATE"


def test_the_reviewed_register_follows_the_original_until_it_is_edited_itself(line):
    masts = ids_of(line)
    for text in ("first", "second"):
        for name in ("followed", "own"):
            add_layer(line, name, text)
        with in_a_gis(line) as table:
            table["remark"] = text
        review(line, ("accept", masts[0]))
        if text == "first":
            add_layer(line / "reviewed", "own", "changed here")
            with in_a_gis(line / "reviewed") as table:
                table.loc[masts[:2], "remark"] = ["changed here", None]
    review(line, ("accept", masts[1]))
    assert layer(line / "reviewed").set_index("id").loc[masts[:3], "remark"].fillna("").tolist() == [
        "changed here",
        "",
        "second",
    ]
    assert [layer(line / "reviewed", name)["text"][0] for name in ("followed", "own")] == [
        "second",
        "changed here",
    ]


def test_an_edited_corridor_and_a_layer_with_one_of_our_names_are_set_aside(line, capfd):
    layer(line, "corridor").assign(owner="us").to_file(line / "assets.gpkg", layer="corridor")
    add_layer(line, "decisions", "mine")
    for _ in range(2):
        assert main(["detect", *map(str, SMALL), "--out", str(line)]) == 0
    review(line, ("accept", ids_of(line)[0]))
    assert "kept as corridor_edited" in capfd.readouterr().err and "owner" not in layer(line, "corridor")
    for folder in (line, line / "reviewed"):
        assert (
            layer(folder, "corridor_edited")["owner"][0],
            layer(folder, "decisions_edited")["text"][0],
        ) == ("us", "mine")
    assert not [name for name, _ in pyogrio.list_layers(line / "assets.gpkg") if name.endswith("2")]


@pytest.mark.parametrize("edited", ["", "reviewed"])
def test_edits_to_rows_are_read_and_become_decisions(line, tmp_path, edited):
    masts, before = ids_of(line), table_in(line)
    review(line, ("accept", masts[0]))
    along = (before.loc[masts[2], ["x", "y", "z"]] - before.loc[masts[1], ["x", "y", "z"]]).astype(
        float
    ) / 48.77
    with in_a_gis(line / edited) as table:
        table.loc[masts[0], "geometry"] = shapely.affinity.translate(table.geometry[masts[0]], *10 * along)
        table.loc[masts[1], "class"], table.loc[masts[2], "height"] = "signal", 7.77
        table.drop(index=masts[3], inplace=True)
        table.loc["", ["class", "geometry"]] = "relay_cabinet", shapely.Point(*beside(line, masts[4]), 0)
        table.set_crs(UTM, inplace=True, allow_override=True)
    export(line / edited, tmp_path / "copy/assets.csv")
    review(line, ("accept", masts[5]))
    review(line, ("accept", masts[6]))
    rail_det("detect", *SMALL, "--out", line)
    for found in (table_in(tmp_path / "copy"), table_in(line / "reviewed")):
        assert found.loc[masts[0], "chainage"] == pytest.approx(
            before.loc[masts[0], "chainage"] + 10, abs=0.1
        )
        assert found.loc[masts[1], "class"] == "signal" and pd.isna(found.loc[masts[1], "height"])
        assert found.loc[masts[2], "height"] == 7.77 and masts[3] not in found.index
        ((_, drawn),) = found[found["review"] == "added"].iterrows()
        assert (
            drawn["z"] == pytest.approx(before.loc[masts[4], "z"], abs=0.5) and 130 < drawn["chainage"] < 140
        )
    assert len(read_register(line / "reviewed").reviewed.decisions) == 3 + 5
    pd.testing.assert_frame_equal(table_in(line), before)


def test_an_edit_to_the_original_counts_once_and_can_be_taken_back(line):
    mast, other = ids_of(line)[:2]
    sql(line, f"UPDATE assets SET class = 'signal' WHERE id = '{mast}'")
    review(line, ("accept", mast, {"class": "relay_cabinet"}))
    sql(line, f"UPDATE assets SET review = 'rejected' WHERE id = '{other}'")
    review(line)
    assert table_in(line / "reviewed").loc[mast, "class"] == "relay_cabinet" and other not in ids_of(
        line / "reviewed"
    )
    sql(line, f"UPDATE assets SET class = 'mast' WHERE id = '{mast}'")
    review(line)
    assert mast in ids_of(line / "reviewed")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("UPDATE assets SET class = 'lamp post' WHERE fid = 2", "the class 'lamp post'"),
        ("UPDATE assets SET id = 'A' WHERE fid < 3", "the id A twice"),
        ("UPDATE assets SET geom = NULL WHERE fid = 2", "a point"),
        ("DELETE FROM rail_det WHERE key = 'rows'", "damaged"),
    ],
)
def test_an_edit_that_makes_no_sense_is_a_plain_error_and_stays(line, tmp_path, refused, edit, cause):
    sql(line, edit)
    before = (line / "assets.gpkg").read_bytes()
    assert cause in refused("export", line, "--to", tmp_path / "a.ifc")
    assert cause in refused("detect", *SMALL, "--out", line)
    assert (line / "assets.gpkg").read_bytes() == before


def test_a_register_that_a_gis_has_open_is_not_replaced(line, refused):
    with closing(sqlite3.connect(line / "assets.gpkg")) as gis:
        gis.execute("PRAGMA journal_mode = WAL")
        gis.execute("SELECT * FROM assets").fetchall()
        assert "open in another program" in refused("detect", *SMALL, "--out", line)
    assert rail_det("detect", *SMALL, "--out", line)


def test_a_style_that_a_user_saved_stays_and_goes_on_to_the_reviewed_register(line):
    with closing(sqlite3.connect(line / "assets.gpkg")) as database, database:
        database.execute("UPDATE layer_styles SET styleQML = '<qgis/>' WHERE f_table_name = 'assets'")
    review(line, ("accept", ids_of(line)[0]))
    assert main(["limits", str(line), "--lean", "10"]) == 0
    for folder in (line, line / "reviewed"):
        styles = pyogrio.read_dataframe(folder / "assets.gpkg", layer="layer_styles").set_index(
            "f_table_name"
        )
        assert (
            styles.index.is_unique
            and styles.loc["assets", "styleQML"] == "<qgis/>"
            and "tracks" in styles.index
        )
