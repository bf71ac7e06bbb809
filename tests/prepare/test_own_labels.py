"""Labels as public data sets have them: any classes, in any field, and without ids."""

import numpy as np
import pandas as pd
import pytest

from rail_det.catalogue import CATALOGUE
from rail_det.cli import main
from rail_det.evaluation.paper_tables import labelled_objects
from rail_det.formats.dataset import read_dataset
from rail_det.geometry.pairing import pair
from tests.support import FURNITURE, write_las


def prepared(scan, survey, out, *options):
    assert (
        main([*map(str, ("prepare", scan, "--trajectory", survey.trajectory, "--out", out, *options))]) == 0
    )
    return read_dataset(out)


@pytest.mark.parametrize("ids", [(), ("--uid-field", "classification")])
def test_classes_without_ids_give_the_true_objects(furnished, classified, tmp_path, capsys, ids):
    dataset = prepared(classified, furnished, tmp_path, *FURNITURE, *ids)
    assert dataset.catalogue.names == ("mast", "lamp_post", "sign")
    objects, truth = labelled_objects(dataset), pd.read_csv(furnished.truth)
    for name in dataset.catalogue.names:
        found, true = (table[table["class"] == name] for table in (objects, truth))
        hits = pair(found[["x", "y"]].to_numpy(), true[["x", "y"]].to_numpy(), 0.5)[1]
        clear = np.flatnonzero(true.eval("in_survey and points > 50 and abs(offset) < 14"))
        assert len(clear) > 1 and set(clear) <= set(hits) and len(hits) == len(found)
    lamp, lamps = (
        dataset.catalogue["lamp_post"],
        truth.query("`class` == 'lamp_post' and in_survey")["height"],
    )
    assert lamp.foot_fit == "post" and lamps.min() - 0.5 < lamp.typical_size_m[2] < lamps.max() + 0.5
    said = capsys.readouterr()
    assert "lamp_post" in said.out and "not in --labels, and count as background: 66 (" in said.err


def test_ids_that_tell_nothing_apart_are_reported_and_can_be_set_aside(survey, cloud, tmp_path):
    scan = write_las(
        tmp_path / "a.laz", cloud.xyz, label=np.asarray(cloud.label), uid=np.ones(len(cloud), "u1")
    )
    remarks = prepared(scan, survey, tmp_path / "a", "--labels", "mast=1").remarks
    assert "boxes of mast are of implausible size" in remarks[-1] and "--uid-field none" in remarks[-1]
    dataset = prepared(scan, survey, tmp_path / "b", "--labels", "mast=1,Mast=9", "--uid-field", "none")
    assert labelled_objects(dataset)["long side"].max() < 2.5
    assert dataset.remarks[1:] == ["No point has the label of mast=9."]


def test_a_class_that_is_no_object_is_left_out_and_said(survey, cloud, tmp_path):
    ground = np.where(cloud.label > 0, cloud.label, 8).astype("u1")[::4]
    dataset = prepared(
        write_las(tmp_path / "a.laz", cloud.xyz[::4], label=ground),
        survey,
        tmp_path,
        "--labels",
        "mast=1,ground=8",
    )
    assert "ground are of implausible size" in dataset.remarks[-1] and "left out" in dataset.remarks[-1]
    assert labelled_objects(dataset).query("`class` == 'ground'")["long side"].le(12).all()


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("mast=1,sign=1", "given to both"),
        ("<b>=1", "cannot name a class"),
        ("mast=one", "whole numbers"),
        ("mast=77", "It has 0 ("),
        (",".join(f"c{n}={n}" for n in range(70)), "limit of 64"),
    ],
)
def test_bad_labels_are_refused_by_their_cause(survey, tmp_path, refused, labels, cause):
    assert cause in refused("prepare", survey.scan, "--out", tmp_path, "--labels", labels)


def test_two_models_own_classes_do_not_share_a_label():
    merged = CATALOGUE.with_names(["lamp_post"]).extended(CATALOGUE.with_names(["sign"]))
    assert len({entry.las_class for entry in merged}) == len({entry.colour for entry in merged}) == 6
