import json
from xml.etree import ElementTree

import ezdxf
import geopandas
import ifcopenshell
import ifcopenshell.util.element
import laspy
import pandas as pd
import pytest

from rail_det.cli import main
from rail_det.exports.export import export
from rail_det.formats.references import Fields
from rail_det.formats.register import read_register
from rail_det.report.linking import link
from tests.processes import rail_det
from tests.support import SMALL, UTM, beside, ids_of, in_a_gis, review, table_in

REMARK = '=Süd <b> & "co"'


def owners_table(line, **more):
    """Each asset under the id 00n, half a metre to the east as from another datum."""
    table = table_in(line).reset_index()[["id", "class", "x", "y"]]
    return table.assign(id=[f"{n:03d}" for n in range(len(table))], x=table["x"] + 0.5, **more)


def linked(line, table, **options):
    table.to_csv(line.parent / "owner.csv", index=False)
    return link(line, line.parent / "owner.csv", crs=UTM, **options)


def owned(folder, name="owner_id"):
    return read_register(folder).assets.set_index("id")[name]


def test_every_export_carries_the_ids_and_attributes(line, tmp_path):
    made = linked(line, owners_table(line, **{"Height (m)": "07", "remark": f"{REMARK}\n", "Remark": "two"}))
    assert made.linked == 13 and made.shift[:2] == pytest.approx([-0.5, 0], abs=1e-3) and not made.in_doubt
    assert (table_in(line / "reviewed")["review"] == "").all() and (owned(line) == "").all()
    for suffix in ("gpkg", "geojson", "csv", "dxf", "ifc", "xml", "laz"):
        export(line / "reviewed", tmp_path / f"a.{suffix}")
    asset = table_in(line).index[2]
    (element,) = (
        one for one in ifcopenshell.open(tmp_path / "a.ifc").by_type("IfcElement") if one.Name == asset
    )
    properties = ElementTree.parse(tmp_path / "a.xml").iterfind(f".//{{*}}Feature[@name='{asset}']/*")
    rows = [
        *(geopandas.read_file(tmp_path / name, layer=0).iloc[2] for name in ("a.gpkg", "a.geojson")),
        pd.read_csv(tmp_path / "a.csv", dtype=str).iloc[2].str.removeprefix("'"),
        {
            one.dxf.tag.lower(): one.dxf.text
            for one in ezdxf.readfile(tmp_path / "a.dxf").modelspace().query("INSERT")[2].attribs
        },
        ifcopenshell.util.element.get_pset(element, "RailDet_Owner"),
        {one.get("label"): one.get("value") for one in properties},
        json.loads(laspy.read(tmp_path / "a.laz").evlrs[0].record_data)["assets"][2],
    ]
    wanted = {"owner_id": "002", "owner_height_m": "07", "owner_remark": REMARK, "owner_remark_2": "two"}
    assert [{name: row[name] for name in wanted} for row in rows] == [wanted] * 7


def test_links_last_through_reviews_and_new_runs_and_linking_twice_changes_nothing(line):
    masts, table = ids_of(line), owners_table(line, built="1987")
    review(
        line,
        ("reject", masts[0]),
        ("add", "M-NEW", {"class": "mast", "place": (place := beside(line, masts[1]))}),
    )
    table.loc[len(table)] = "new", "mast", place[0] + 0.5, place[1], ""
    assert linked(line, table).linked == 13 and not linked(line, table).decisions
    before = owned(line / "reviewed")
    assert before["M-NEW"] == "new" and masts[0] not in before
    review(line, ("accept", masts[2], {"class": "signal"}))
    rail_det("detect", *SMALL, "--previous", line, "--out", line.parent / "next")
    assert owned(line.parent / "next/reviewed").equals(before)
    assert owned(line.parent / "next/reviewed", "owner_built")[masts[2]] == "1987"


def test_a_later_link_replaces_an_assets_own_and_leaves_other_layers(line, capsys):
    table = owners_table(line, colour="red")
    linked(line, table)
    masts, ids = table[table["class"] == "mast"].drop(columns="colour"), ids_of(line)
    again = masts[1:].assign(
        id=[masts["id"].iloc[0], *masts["id"][2:]], x=masts["x"][1:] + [1, *[0] * (len(masts) - 2)]
    )
    again.to_csv(line.parent / "owner.csv", index=False)
    assert (
        main(
            [
                "link",
                str(line),
                "--reference",
                str(line.parent / "owner.csv"),
                "--crs",
                UTM,
                "--class",
                "mast",
            ]
        )
        == 0
    )
    assert f"class differs: {ids[1]}." in capsys.readouterr().out
    now, colours = owned(line / "reviewed"), owned(line / "reviewed", "owner_colour")
    assert now[ids[:2]].tolist() == ["", masts["id"].iloc[0]] and (now.drop(ids[0]) != "").all()
    assert set(colours[ids]) == {""} and set(colours.drop(ids)) == {"red"}


def test_a_users_column_of_the_same_name_is_kept_and_an_id_can_be_mended_in_a_gis(line):
    with in_a_gis(line) as table:
        table["owner_built"] = "mine"
    linked(line, owners_table(line, built="1987"))
    with in_a_gis(line / "reviewed") as table:
        table.loc[ids_of(line)[0], "owner_id"] = "mended"
    review(line, ("accept", ids_of(line)[1]))
    layer = geopandas.read_file(line / "reviewed/assets.gpkg", layer="assets").set_index("id")
    assert set(layer["owner_built"]) == {"1987"} and set(layer["owner_built_edited"]) == {"mine"}
    assert layer.loc[ids_of(line)[0], "owner_id"] == "mended" and "owner_built_edited2" not in layer


def test_a_reference_without_ids_is_refused_and_nothing_changes(line, refused):
    owners_table(line).rename(columns={"id": "number"}).to_csv(line.parent / "owner.csv", index=False)
    assert "--id-field from number" in refused(
        "link", line, "--reference", line.parent / "owner.csv", "--crs", UTM
    )
    assert not (line / "reviewed").exists()
    assert link(line, line.parent / "owner.csv", crs=UTM, fields=Fields("number")).linked == 13
