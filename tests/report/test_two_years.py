"""What the commands of docs/surveying.md give, and the pages of the delivery."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest

from rail_det.report.comparison import compare
from rail_det.report.control import control
from rail_det.simulate import next_year
from tests.report.browsing import (
    HOSTILE,
    choose,
    downloaded,
    in_both,
    listed,
    plan_view,
    points_shown,
    printed,
    sheets_of_paper,
    visit,
)
from tests.support import UTM, table_in


def test_the_second_delivery_has_the_first_years_ids_and_the_owners(years):
    first, second = (
        geopandas.read_file(years / f"delivery{n}/line.gpkg", layer="assets").set_index("id") for n in (1, 2)
    )
    kept = first.index.intersection(second.index)
    assert (
        len(kept) == len(first) - 1
        and (first["owner_id"] != "").mean() > 0.9
        and (second["review"] == "accepted").sum() == 2
    )
    assert first.loc[kept, ["owner_id", "owner_built"]].equals(second.loc[kept, ["owner_id", "owner_built"]])
    first = first[first["owner_id"] != ""]
    assert first["owner_id"].str[:3].tolist() == first["class"].str[:3].str.upper().tolist()


def test_control_passes_the_first_survey_and_names_the_seconds_shift(years):
    first, second = (json.loads((years / f"delivery{n}/control/control.json").read_text()) for n in (1, 2))
    assert first["rmse_xy"] < 0.04 and first["radius_95"]["held"] and not second["radius_95"]["held"]
    assert second["shift"] == pytest.approx(next_year.SHIFT_M, abs=0.025)


def test_compare_finds_what_the_year_did_and_nothing_else(years):
    folder = years / "delivery2/changes"
    assert json.loads((folder / "changes.json").read_text())["shift"] == pytest.approx(
        next_year.SHIFT_M, abs=0.03
    )
    visits = pd.read_csv(folder / "changes.csv").query("visit").set_index("class")
    assert (
        visits["status"].to_dict() == {"relay_cabinet": "missing", "signal": "moved", "mast": "matched"}
        and len(visits) == 3
    )
    assert visits.loc["signal", ["dx", "dy"]].tolist() == pytest.approx(next_year.MOVE_M[:2], abs=0.08)
    assert visits.loc["mast", "lean_change"] == pytest.approx(1000 * np.linalg.norm(next_year.LEAN), abs=5)
    moved = pd.read_csv(folder / "movements.csv")
    assert len(moved) == 3 and dict(zip(moved["quantity"], moved["change"], strict=True)) == pytest.approx(
        {"slew": next_year.SLEW_M, "stagger": -next_year.SLEW_M, "wire_height": -next_year.SAG_M}, abs=0.04
    )
    layers = {
        name: geopandas.read_file(folder / "changes.gpkg", layer=name)
        for name in ("changes", "moves", "movements")
    }
    assert layers["changes"]["visit"].sum() == 3 and len(layers["moves"]) == 1
    assert layers["movements"].length.tolist() == pytest.approx(moved["length"].tolist(), abs=0.1)


@in_both
def test_the_list_for_the_site_prints_and_downloads_whole(page, years, tmp_path):
    rows = listed(visit(page, years / "delivery2/changes/changes.html"))
    assert sorted(rows["Change"]) == ["Changed", "Missing", "Moved", *["Track and wire"] * 3]
    assert (rows[["Chainage (m)", "x", "y"]] != "").all(axis=None) and printed(
        page
    ) == rows.to_numpy().tolist()
    file = downloaded(page, tmp_path / "a.csv", page.locator("#download").click)
    assert pd.read_csv(file, dtype=str, keep_default_na=False).equals(rows)


def test_choosing_a_change_zooms_to_it_and_shows_its_evidence(page, years):
    whole = plan_view(visit(page, years / "delivery2/changes/changes.html"))
    choose(page, "Moved")
    assert plan_view(page)[0] > 10 * whole[0] and min(points_shown(page)) > 200
    assert "north-east" in page.locator("#facts").text_content()
    choose(page, "Missing")
    assert min(points_shown(page)) > 20
    choose(page, "mm left")
    assert page.locator("#course .course").count() == 1


def test_a_references_text_stays_text_in_the_pages_and_the_statement_is_one_sheet(page, years, tmp_path):
    folder, assets = years / "year1/reviewed", table_in(years / "year1/reviewed").reset_index()
    odd = assets[:2].assign(id=[HOSTILE, "=1+1"])
    odd.to_csv(tmp_path / "odd.csv", index=False)
    compare(folder, tmp_path / "odd.csv", tmp_path, UTM)
    visit(page, tmp_path / "changes.html").select_option("#filter", "matched")
    assert listed(page)["Reference id"].tolist() == [HOSTILE, "=1+1"]
    assert pd.read_csv(tmp_path / "changes.csv")["reference_id"].dropna().tolist() == [HOSTILE, "'=1+1"]

    # All that can lengthen the statement: many points, some far off, ids twice, other classes and another datum.
    others = pd.concat([odd.assign(x=odd["x"] + 8)] * 1 + [odd.assign(**{"class": "lamp post"})])
    points = pd.concat([odd, assets[2:], others])
    points.assign(z=points["z"] + 43).to_csv(tmp_path / "odd.csv", index=False)
    found = control(folder, tmp_path / "odd.csv", tmp_path, UTM)
    text = visit(page, tmp_path / "control.html").locator("main").text_content()
    assert (
        len(found["remarks"]) == 3
        and HOSTILE in text
        and "Agreement of the runs" in text
        and "km was covered" in text
    )
    assert (
        sheets_of_paper(page) == sheets_of_paper(visit(page, years / "delivery2/control/control.html")) == 1
    )
