import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import ifcopenshell
import laspy
import numpy as np

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.detect.models import load_model
from rail_det.formats.dataset import read_dataset
from rail_det.formats.model import SHIPPED
from rail_det.formats.register import read_register
from tests.processes import rail_det
from tests.support import ROOT, SMALL, beside, ids_of, model_with, table_in, write_review

FIFTH = """
CATALOGUE = CATALOGUE.extended(Catalogue((AssetClass("lamp_post", "L", 5, "#123456", (0.4, 0.4, 6.0)),)))
"""
TRAIN = """
import sys, numpy, torch
from pathlib import Path
from rail_det.formats.dataset import Objects, read_dataset, read_points
from rail_det.encoding.trackside import Trackside
from rail_det.network.augment import LabelledPiece
from rail_det.network.detector import Detector
dataset = read_dataset(Path("data"))
piece, detector = dataset.pieces[0], Detector(dataset.catalogue)
trackside = Trackside.of_stored(piece["tracks"], numpy.array(piece["map_from_piece"]))
labelled = LabelledPiece(read_points("data/" + piece["points"]), Objects.of(piece["instances"]), trackside)
sum(detector.losses([labelled]).values()).backward()
assert detector.verifier.head[-1].weight.grad.shape[0] == 1 + 5 + 2
"""


def test_a_catalogue_comes_back_from_json():
    assert Catalogue.from_json(json.loads(json.dumps(CATALOGUE.to_json()))) == CATALOGUE


def test_a_fifth_class_needs_only_its_entry(tmp_path):
    package = shutil.copytree(
        ROOT / "rail_det", tmp_path / "changed/rail_det", ignore=shutil.ignore_patterns("__pycache__")
    )
    with (package / "catalogue.py").open("a") as file:
        file.write(FIFTH)

    def changed(*args):
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        subprocess.run([str(arg) for arg in args], cwd=tmp_path, env=environment, check=True)

    line = tmp_path / "line"
    changed("rail-det", "detect", *SMALL, "--out", line)
    signal = ids_of(line, "signal")[0]
    decisions = (
        ("accept", signal, {"class": "lamp_post"}),
        ("add", "", {"class": "lamp_post", "place": beside(line, signal, 0, -8)}),
    )
    # The register stores its classes, so from here the unchanged program serves.
    rail_det("review", line, "--decisions", write_review(tmp_path / "review.json", line, *decisions))
    assert [asset[0] for asset in ids_of(line / "reviewed", "lamp_post")] == ["S", "L"]
    assert "Lamp posts" in (line / "reviewed/report.html").read_text()
    for suffix in ("dxf", "ifc", "laz"):
        rail_det("export", line / "reviewed", "--to", tmp_path / f"a.{suffix}")
    assert len(ifcopenshell.open(tmp_path / "a.ifc").by_type("IfcBuildingElementProxy")) == 2
    assert "lamp_post" in (tmp_path / "a.dxf").read_text() and 5 in np.unique(
        laspy.read(tmp_path / "a.laz").label
    )
    changed("rail-det", "prepare", tmp_path / "a.laz", *SMALL[1:], "--out", "data")
    dataset = read_dataset(tmp_path / "data")
    assert "lamp_post" in {dataset.catalogue.names[one["label"]] for one in dataset.pieces[0]["instances"]}
    if find_spec("torch"):
        changed(sys.executable, "-c", TRAIN)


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
