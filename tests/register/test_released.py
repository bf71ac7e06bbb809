"""What release 0.1.0 stored opens whole."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely

from rail_det.catalogue import CATALOGUE
from rail_det.detect.models import open_onnx
from rail_det.detect.review import apply_review
from rail_det.exports.export import export
from rail_det.formats.dataset import read_dataset, read_points
from rail_det.formats.register import in_scan_crs, read_register
from tests.processes import rail_det
from tests.support import RELEASED, SMALL, command, ids_of, in_a_gis, review, table_in

CLASSES = ("mast", "tension_rod", "signal", "relay_cabinet")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(RELEASED / "register", tmp_path / "old", copy_function=shutil.copy)


@pytest.mark.parametrize("name", ["", "reviewed"])
def test_a_register_opens_whole_and_is_not_changed_by_reading(old, name):
    register, expected = read_register(old / name), table_in(old / name)
    found = in_scan_crs(register.assets, register.frame).set_index("id")[list(expected)]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_index_type=False)
    assert len(register.doubtful) == (2 if name else 1) and len(register.pictures.points) == 14
    assert register.catalogue.names == CLASSES and len(register.corridor) and len(register.observed)
    along = np.column_stack(register.chainage(expected[["x", "y"]].to_numpy()))
    assert along == pytest.approx(expected[["chainage", "offset"]].to_numpy(), abs=0.03)
    assert (old / name / "assets.gpkg").read_bytes() == (
        RELEASED / "register" / name / "assets.gpkg"
    ).read_bytes()


def decided(folder):
    return table_in(folder)[["class", "review"]].sort_index()


def test_a_review_file_gives_what_it_gave_then(old):
    shutil.rmtree(old / "reviewed")
    apply_review(old, RELEASED / "review.json")
    pd.testing.assert_frame_equal(decided(old / "reviewed"), decided(RELEASED / "register/reviewed"))


@pytest.mark.parametrize("alone", [False, True])
def test_the_decisions_of_a_reviewed_register_go_on(old, tmp_path, alone):
    expected, last = decided(old / "reviewed"), ids_of(old)[-1]
    folder = shutil.move(old / "reviewed", tmp_path / "handed over") if alone else old
    assert len(apply_review(folder, RELEASED / "review.json").reviewed.decisions) == 4
    review(folder, ("reject", last))
    rail_det("detect", *SMALL, "--previous", folder, "--out", tmp_path / "next")
    for result in (folder if alone else old / "reviewed", tmp_path / "next/reviewed"):
        pd.testing.assert_frame_equal(decided(result), expected.drop(index=last))


def test_a_later_file_from_the_old_page_repeats_its_additions_without_doubling_them(old, tmp_path):
    content, last = json.loads((RELEASED / "review.json").read_text()), ids_of(old)[-1]
    content["decisions"][last] = {"verdict": "reject", "class": "mast"}
    (tmp_path / "more.json").write_text(json.dumps(content))
    apply_review(old, tmp_path / "more.json")
    pd.testing.assert_frame_equal(
        decided(old / "reviewed"), decided(RELEASED / "register/reviewed").drop(index=last)
    )


def test_edits_that_a_gis_made_to_an_old_register_are_kept(old):
    masts = ids_of(old / "reviewed")
    with in_a_gis(old / "reviewed") as table:
        table["remark"] = "mine"
        table.loc[masts[-1], "geometry"] = shapely.affinity.translate(table.geometry[masts[-1]], 0.3)
        table.loc[masts[-2], "class"] = "signal"
        table.drop(index=masts[-3], inplace=True)
    rail_det("detect", *SMALL, "--out", old)
    found, before = table_in(old / "reviewed"), table_in(RELEASED / "register/reviewed")
    assert found.loc[masts[-1], "x"] == pytest.approx(before.loc[masts[-1], "x"] + 0.3, abs=1e-3)
    assert found.loc[masts[-2], "class"] == "signal" and set(before.index) ^ set(found.index) == {masts[-3]}
    with in_a_gis(old / "reviewed") as table:
        assert set(table["remark"]) == {"mine"}


def test_an_edited_table_of_an_old_register_is_not_overwritten(old, refused):
    (old / "assets.csv").write_text((old / "assets.csv").read_text().replace("web", "checked"))
    assert "assets.csv differs" in refused("detect", *SMALL, "--out", old)


def test_an_old_export_is_replaced(old, tmp_path):
    folder = shutil.copytree(RELEASED / "export", tmp_path / "export", copy_function=shutil.copy)
    assert export(old / "reviewed", folder / "assets.dxf")["assets"] == 13


def test_a_dataset():
    dataset, stored = (
        read_dataset(RELEASED / "dataset"),
        json.loads((RELEASED / "dataset/infos.json").read_text()),
    )
    assert (dataset.catalogue.names, dataset.recipe) == (CLASSES, "paper")
    assert dataset.pieces == [piece | {"tracks": []} for piece in stored["pieces"]]
    assert (dataset.run_points, dataset.trips, dataset.frame.crs) == (
        stored["run_points"],
        stored["trips"],
        stored["frame"]["crs"],
    )
    dataset_type = pytest.importorskip("rail_det.plugin.dataset", exc_type=ModuleNotFoundError).RailDataset
    piece = dataset_type(str(RELEASED / "dataset"), metainfo={"classes": ["signal", "mast"]})[0]
    assert (
        sorted(one["label"] for one in piece["instances"]) == [0, 0, 1, 1]
        and len(read_points(piece["path"])) > 1000
    )


def test_a_model_detects_and_can_be_fine_tuned():
    info = open_onnx(RELEASED / "model.onnx").info
    assert (info.catalogue, info.recipe) == (CATALOGUE.select(CLASSES), "default")
    assert list(info.thresholds.values()) == [0.5, 0.5, 0.55, 0.65]
    networks = pytest.importorskip("rail_det.network.export", exc_type=ModuleNotFoundError)
    assert networks.load_detector(RELEASED / "model.onnx").catalogue.names == CLASSES


def test_a_partition(tmp_path):
    folder = shutil.copytree(RELEASED / "partition", tmp_path / "pieces")
    command("pdal", "pipeline", "partition.json", f"--readers.las.filename={SMALL[0]}", cwd=folder)
    assert "8 pipelines" in command("rail-det", "pipelines", folder)
