import json
import shutil

import geopandas
import ifcopenshell
import numpy as np
import pandas as pd
import pytest

from rail_det.cli import main
from rail_det.detect.review import apply_review
from rail_det.exports.export import export
from rail_det.formats.register import read_register
from rail_det.report.comparison import compare
from tests.processes import rail_det
from tests.support import SMALL, beside, ids_of, review, table_in, write_review


def record_of(folder):
    return geopandas.read_file(folder / "assets.gpkg", layer="decisions")


def test_rounds_add_up_and_the_original_stays(line):
    masts, before = ids_of(line), (line / "assets.gpkg").read_bytes()
    review(line, ("reject", masts[0]), options=["--reviewer", "Åsa", "--note", "=from the cab video"])
    review(line, ("accept", masts[1], {"class": "signal", "reviewer": "Bo"}), options=["--reviewer", "Åsa"])
    table, record = table_in(line / "reviewed"), record_of(line / "reviewed")
    assert masts[0] not in table.index and table.loc[masts[1], "review"] == "class changed"
    assert record["reviewer"].tolist() == ["Åsa", "Bo"] and record["note"][0] == "=from the cab video"
    assert pd.to_datetime(record["time"]).is_monotonic_increasing
    assert (line / "assets.gpkg").read_bytes() == before


@pytest.mark.parametrize("again", ["", "reviewed"])
def test_a_review_applied_twice_changes_nothing(line, again):
    masts = ids_of(line)
    added = ("add", "", {"class": "mast", "place": beside(line, masts[3])})
    file = review(line, ("accept", masts[0], {"class": "signal"}), ("reject", masts[1]), added)
    review(line, ("accept", masts[1]))
    once, record = table_in(line / "reviewed"), (line / "decision_record.json").read_bytes()
    apply_review(line / again, file)
    pd.testing.assert_frame_equal(table_in(line / "reviewed"), once)
    assert (line / "decision_record.json").read_bytes() == record and not (
        line / "reviewed/reviewed"
    ).exists()
    assert once["review"].value_counts()[["added", "class changed", "accepted"]].tolist() == [1, 1, 1]


def test_the_later_decision_wins_in_whichever_order_they_arrive(line):
    mast = ids_of(line)[0]
    review(line, ("accept", mast, {"time": "2026-05-02T09:00:00+02:00"}))
    review(line, ("reject", mast, {"time": "2026-05-02T06:59:00Z"}))
    assert table_in(line / "reviewed").loc[mast, "review"] == "accepted"
    assert record_of(line / "reviewed")["action"].tolist() == ["accept", "reject"]


def test_an_undo_takes_back_one_decision_and_leaves_the_one_before(line):
    mast = ids_of(line)[0]
    review(line, ("reject", mast))
    review(
        line,
        ("accept", mast, {"id": "slip"}),
        ("add", "M-NEW", {"id": "new", "class": "mast", "place": beside(line, mast)}),
    )
    review(line, ("undo", mast, {"undoes": "slip"}), ("undo", "M-NEW", {"undoes": "new"}))
    assert set(table_in(line).index) ^ set(table_in(line / "reviewed").index) == {mast}


def test_two_reviewers_who_add_one_missed_asset_add_it_once(line):
    mast = ids_of(line)[3]
    review(line, ("add", "M-ONE", {"class": "mast", "place": beside(line, mast)}))
    review(line, ("add", "M-TWO", {"class": "mast", "place": beside(line, mast, 3.2)}))
    assert set(table_in(line / "reviewed").index) - set(table_in(line).index) == {"M-ONE"}
    review(line, ("reject", "M-TWO"))
    assert "M-ONE" not in table_in(line / "reviewed").index


def test_an_asset_added_beside_a_rejected_one_is_another(line):
    mast = ids_of(line)[3]
    review(line, ("reject", mast), ("add", "M-NEW", {"class": "mast", "place": beside(line, mast, 0.3, 0)}))
    assert set(table_in(line).index) ^ set(table_in(line / "reviewed").index) == {mast, "M-NEW"}


def test_what_was_not_measured_is_empty_in_every_export(line, tmp_path):
    masts = ids_of(line)
    added = ("add", "M-NEW", {"class": "mast", "place": beside(line, masts[3])})
    review(line, ("accept", masts[0], {"class": "relay_cabinet"}), added)
    rows = table_in(line / "reviewed").loc[[masts[0], "M-NEW"]]
    assert rows[["length", "width", "height", "heading", "points"]].isna().all(axis=None)
    assert rows["radius_95"].tolist() == [0.5, 0.5] and rows["z"].between(49, 50).all()
    for suffix in ("gpkg", "geojson", "csv", "dxf", "ifc", "laz"):
        export(line / "reviewed", tmp_path / f"a.{suffix}", None if suffix == "geojson" else "EPSG:32632")
    for suffix in ("gpkg", "geojson"):
        exported = geopandas.read_file(tmp_path / f"a.{suffix}", layer=0).set_index("id")
        assert np.isnan(exported.loc["M-NEW", ["height", "heading"]].astype(float)).all()
    assert len(geopandas.read_file(tmp_path / "a.gpkg", layer="footprints")) == len(exported) - 2
    solids = ifcopenshell.open(tmp_path / "a.ifc").by_type("IfcExtrudedAreaSolid")
    assert sorted(solid.Depth for solid in solids)[:2] == [0.1, 0.1]
    changes = compare(line / "reviewed", line, tmp_path / "changes").query("status != 'matched'")
    assert dict(changes[["id", "status"]].values) == {masts[0]: "class_differs", "M-NEW": "new"}


def test_a_class_that_is_changed_back_has_its_measurements_again(line):
    mast = ids_of(line)[0]
    review(line, ("accept", mast, {"class": "signal"}))
    review(line, ("accept", mast, {"class": "mast"}))
    assert (
        table_in(line / "reviewed").loc[mast].drop("review").equals(table_in(line).loc[mast].drop("review"))
    )


def test_a_decision_that_cannot_be_applied_is_reported_and_stops_no_other(line, capsys):
    mast = ids_of(line)[0]
    far = ("add", "M-FAR", {"class": "mast", "place": beside(line, mast, 90, 0)})
    review(line, ("reject", mast), ("accept", "M-GONE"), far)
    assert set(table_in(line).index) ^ set(table_in(line / "reviewed").index) == {mast}
    for text in (capsys.readouterr().out, (line / "reviewed/report.html").read_text()):
        assert "M-GONE" in text and "outside the covered corridor" in text


@pytest.mark.parametrize("lost", ["reviewed", "decision_record.json", "assets.gpkg"])
def test_decisions_survive_the_loss_of_any_one_file(line, lost):
    masts = ids_of(line)
    review(line, ("reject", masts[0]))
    shutil.move(line / lost, line.parent)
    rail_det("detect", *SMALL, "--out", line)
    assert set(table_in(line).index) ^ set(table_in(line / "reviewed").index) == {masts[0]}


def test_another_folder_gathers_its_own_rounds_and_leaves_the_first_alone(line, tmp_path):
    masts, out = ids_of(line), tmp_path / "mine"
    review(line, ("reject", masts[0]))
    before = (line / "decision_record.json").read_bytes()
    for mast in masts[1:3]:
        review(line, ("reject", mast), options=["--out", out])
    review(out, ("reject", masts[3]))
    assert ids_of(out) == masts[4:] and (line / "decision_record.json").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"register": "0123"}, "another register"),
        ({"version": 9}, "Upgrade"),
        ({"decisions": [{"asset": "a", "action": "rejected"}]}, "no verdict 'rejected'"),
        ({"decisions": [{"asset": "a", "action": "accept", "class": "tree"}]}, "class 'tree'"),
        ({"decisions": [{"action": "add", "class": "mast", "place": [1, float("nan")]}]}, "not a position"),
        ({"decisions": [{"asset": "a", "action": "accept", "time": "soon"}]}, "damaged"),
        ({"decisions": [{"asset": "a", "action": "edit", "values": {"height": "tall"}}]}, "damaged"),
        ({"decisions": {"a": 1}}, "damaged"),
    ],
)
def test_a_bad_review_is_refused_and_changes_nothing(line, tmp_path, refused, change, cause):
    file = write_review(tmp_path / "review.json", line)
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    assert cause in refused("review", line, "--decisions", file)
    assert sorted(path.name for path in line.iterdir()) == [
        "assets.csv",
        "assets.gpkg",
        "exceedances.csv",
        "report.html",
        "run.json",
        "tracks.csv",
        "wires.csv",
    ]


def test_verbose_logs_each_step_and_is_off_by_default(line, capsys):
    for options in ([], ["--verbose"]):
        assert main(["detect", *map(str, SMALL), "--out", str(line), *options]) == 0
        assert ("assets keep their ids, 0 are new" in capsys.readouterr().err) == bool(options)
    assert read_register(line).absent.empty
