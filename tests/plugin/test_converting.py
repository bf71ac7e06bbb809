"""An ONNX file gives the checkpoint's boxes, without torch."""

import sys

import numpy as np
import pytest

from rail_det.cli import main
from rail_det.formats.dataset import read_dataset, read_points
from rail_det.formats.model import checkpoint_file
from rail_det.geometry.boxes import volume_iou
from rail_det.plugin import converting
from rail_det.plugin.converting import convert, labelled_pieces, onnx_finder
from rail_det.plugin.trained import boxes_in, read_checkpoint
from tests.support import command, table_in

WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, onnx=None); from rail_det.cli import main; sys.exit(main())"
)


def test_32_bits_give_the_same_boxes_also_in_an_empty_or_a_crowded_piece(learned, paper_data, tmp_path):
    model, find = (
        read_checkpoint(checkpoint_file(learned)).model,
        onnx_finder(convert(learned, tmp_path, exact=True).model),
    )
    pieces = [read_points(paper_data / piece["points"]) for piece in read_dataset(paper_data).pieces[::5]]
    compared = 0
    for points in [*pieces, np.vstack([pieces[0]] * 3), pieces[0][:0]]:
        ours, theirs = (one[one.scores > 0.25] for one in (find(points), boxes_in(model, points)))
        alike = volume_iou(ours.boxes, theirs.boxes) > 0.99
        alike &= (ours.labels[:, None] == theirs.labels) & np.isclose(
            ours.scores[:, None], theirs.scores, atol=1e-3
        )
        assert alike.any(axis=0).all() and alike.any(axis=1).all()
        compared += len(ours.labels)
    assert compared >= 2


def test_8_bits_find_the_same_and_detect_runs_them_without_torch(learned, four_runs, tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "MOST_LOSS", 100)
    done, checkpoint = convert(learned, tmp_path / "a.onnx"), read_checkpoint(checkpoint_file(learned))
    points = read_points(labelled_pieces(checkpoint, "val_dataloader", None)[0][0])
    ours, theirs = onnx_finder(done.model)(points), boxes_in(checkpoint.model, points)
    assert done.kind == "8 bits" and done.model.stat().st_size < checkpoint_file(learned).stat().st_size / 2
    assert (volume_iou(theirs[theirs.scores > 0.4].boxes, ours.boxes).max(axis=1) > 0.7).all()
    options = four_runs.scan, "--trajectory", four_runs.trajectory, "--recipe", "paper", "--out", tmp_path
    command(sys.executable, "-c", WITHOUT_TORCH, "detect", *options, "--model", done.model)
    assert "mast" in set(table_in(tmp_path)["class"])


@pytest.mark.parametrize("learned", ["pp_reduced"], indirect=True)
def test_8_bits_that_cost_accuracy_are_not_kept_and_bad_input_is_refused(
    learned, tmp_path, monkeypatch, capsys, refused
):
    monkeypatch.setattr(converting, "MOST_LOSS", -200)
    assert main(["convert", str(learned), "--out", str(tmp_path / "a.onnx")]) == 0
    assert "Wrote it in 32 bits" in capsys.readouterr().out
    (tmp_path / "b.onnx").write_text("someone's")
    assert "not written by rail-det" in refused("convert", learned, "--out", tmp_path / "b.onnx")
    assert "--exact" in refused("convert", learned, "--out", tmp_path / "c.onnx", "--data", tmp_path)
    assert "neither a checkpoint" in refused("convert", tmp_path / "a.onnx", "--out", tmp_path / "c.onnx")
    assert "pillar model" in refused(
        "finetune", tmp_path / "a.laz", "--model", tmp_path / "a.onnx", "--out", tmp_path / "d"
    )
