import json
from dataclasses import replace

import ifcopenshell
import laspy
import numpy as np

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.detect.models import load_model
from rail_det.formats.model import SHIPPED
from rail_det.formats.register import read_register
from rail_det.report.locational import locational_error
from tests.processes import rail_det
from tests.support import SMALL, beside, ids_of, model_with, table_in, write_review


def test_a_catalogue_comes_back_from_json():
    assert Catalogue.from_json(json.loads(json.dumps(CATALOGUE.to_json()))) == CATALOGUE


def test_a_class_that_a_reviewer_makes_lasts_and_reaches_the_page_and_the_exports(tmp_path, refused):
    line = tmp_path / "line"
    rail_det("detect", *SMALL, "--out", line)
    signal, file = ids_of(line, "signal")[0], tmp_path / "review.json"
    changed = "accept", signal, {"class": "lamp_post"}
    added = "add", "", {"class": "lamp_post", "place": beside(line, signal, 0, -8)}
    assert "does not have" in refused("review", line, "--decisions", write_review(file, line, changed))
    odd = write_review(file, line, ("add", "", added[2] | {"class": "=1+1"}))
    assert "cannot name a class" in refused("review", line, "--decisions", odd)
    rail_det("review", line, "--decisions", write_review(file, line, changed, added))
    rail_det("detect", *SMALL, "--previous", line, "--out", line := tmp_path / "next")
    assert [asset[0] for asset in ids_of(line / "reviewed", "lamp_post")] == ["S", "L"]
    assert locational_error([line / "reviewed"], line / "reviewed/assets.csv")["lamp_post"]["objects"] == 2
    assert "Lamp posts" in (line / "reviewed/report.html").read_text()
    for suffix in ("dxf", "ifc", "laz"):
        rail_det("export", line / "reviewed", "--to", tmp_path / f"a.{suffix}")
    assert len(ifcopenshell.open(tmp_path / "a.ifc").by_type("IfcBuildingElementProxy")) == 2
    assert "lamp_post" in (tmp_path / "a.dxf").read_text() and 5 in np.unique(
        laspy.read(tmp_path / "a.laz").label
    )


def test_a_model_brings_its_own_classes(tmp_path):
    own = Catalogue(
        tuple(replace(one, name="sign", id_prefix="B") if one.name == "signal" else one for one in CATALOGUE)
    )
    model = model_with(tmp_path / "a.onnx", catalogue=own, thresholds=dict.fromkeys(own.names, 0.5))
    rail_det("detect", *SMALL, "--model", model, "--out", tmp_path)
    assert [asset[0] for asset in ids_of(tmp_path, "sign")] == ["B"] * 3 and "signal" not in set(
        table_in(tmp_path)["class"]
    )
    assert read_register(tmp_path).classes_in_use == own


def test_the_shipped_model_has_todays_catalogue():
    assert load_model(SHIPPED, "").info.catalogue == CATALOGUE
