import numpy as np
import pytest
import torch
from scipy.special import softmax

from rail_det.catalogue import CATALOGUE
from rail_det.detect.models import open_onnx
from rail_det.encoding.grid import LAYERS, Grid, decode
from rail_det.encoding.trackside import EVIDENCE, Trackside
from rail_det.formats.dataset import Objects
from rail_det.formats.model import SHIPPED
from rail_det.geometry.boxes import footprints, volume_iou
from rail_det.network.augment import LabelledPiece, augment
from rail_det.network.export import load_describer, load_detector
from rail_det.network.optimiser import Muon
from rail_det.network.targets import UNSURE, map_targets, verdict_targets
from tests.support import RELEASED

ROD = Objects(
    np.array([1]),
    np.array([[8.0, -3, 0, 10, 1, 7, 0.2]]),
    np.array([[3.13, -3.97, 0]]),
    np.array([500]),
    np.array([False]),
)


def test_decoding_undoes_the_targets():
    grid = Grid.over(-30, -15, 30, 15)
    maps = map_targets(ROD, grid, CATALOGUE)[0]
    maps[:4] = 20 * maps[:4] - 15
    found = decode(maps, grid, 0.5, 10)
    assert found.labels.tolist() == [1] and found.feet == pytest.approx(ROD.feet, abs=1e-4)
    assert volume_iou(found.boxes, ROD.boxes)[0, 0] > 0.999


def test_a_near_miss_is_neither_asset_nor_background():
    assert verdict_targets(ROD, ROD.feet + np.array([[0.2, 0, 0], [1.5, 0, 0], [5, 0, 0]]), CATALOGUE)[
        0
    ].tolist() == [
        2,
        UNSURE,
        0,
    ]


@pytest.mark.parametrize("seed", range(6))
def test_augmenting_moves_points_boxes_feet_and_tracks_together(seed, monkeypatch):
    monkeypatch.setattr("rail_det.network.augment._BLURRED_SHARE", 0)
    corners = np.array(footprints(ROD.boxes)[0].exterior.coords)[:4]
    points = np.column_stack([np.vstack([ROD.feet[:, :2], corners]), np.zeros((5, 2))]).astype(np.float32)
    piece = LabelledPiece(points, ROD, Trackside([points[:2, :3]], True))
    points, objects, trackside = augment(piece, np.random.default_rng(seed), 0.2, (8, 3), 0)
    assert trackside.lines[0] == pytest.approx(points[:2, :3], abs=1e-4)
    assert points[0, :3] == pytest.approx(objects.feet[0], abs=1e-4)
    assert np.sort(points[1:, :2], axis=0) == pytest.approx(
        np.sort(np.array(footprints(objects.boxes)[0].exterior.coords)[:4], axis=0), abs=1e-3
    )


def test_a_released_model_is_completed_for_fine_tuning():
    path, views = (
        RELEASED / "model.onnx",
        (np.random.default_rng(0).random((3, 3, 48, 48, 8)) < 0.02).astype(np.uint8),
    )
    evidence = np.ones((3, EVIDENCE), np.float32)
    completed, as_stored = load_detector(path).eval(), open_onnx(path).networks
    assert (
        np.abs(completed.run_verifier(views, evidence) - as_stored.run_verifier(views, evidence)).max() < 2e-3
    )


@pytest.mark.parametrize(("logit", "winner"), [(2.5, "mast"), (6.0, "lamp_post")])
def test_an_added_class_takes_a_mast_only_if_it_is_sure(logit, winner):
    catalogue = CATALOGUE.with_names(["lamp_post"])
    detector = load_detector(SHIPPED).with_classes(catalogue, load_describer()).eval()
    first, added = detector.verifier.head[3], detector.verifier.added.odds[2]
    first.weight.data[:], added.weight.data[:] = 0, 0
    first.bias.data[:5], added.bias.data[:] = torch.tensor([0, 1.5, -9, -9, -9]), logit
    verdict = detector.run_verifier(
        np.zeros((1, 6, 48, 48, 8), np.uint8), np.zeros((1, EVIDENCE), np.float32)
    )
    chances = softmax(verdict[0, :-2])[1:]
    assert catalogue.names[chances.argmax()] == winner and chances.max() > 0.8


def test_muon_solves_a_badly_scaled_regression():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(32, 32), torch.randn(256, 32) * torch.logspace(-1, 1, 32)
    y, optimiser = x @ torch.randn(32, 32) / 6 + 1, Muon(layer.parameters(), 0.1)
    for step in range(300):
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
        optimiser.zero_grad()
        (loss := (layer(x) - y).square().mean()).backward()
        optimiser.step()
    assert loss < 1e-3


def test_the_shipped_file_is_small_and_the_same_in_torch_and_onnxruntime():
    rng, detector, model = (
        np.random.default_rng(0),
        load_detector(SHIPPED).eval(),
        open_onnx(SHIPPED).networks,
    )
    occupancy, views = (
        (rng.random((48, 80, LAYERS)) < 0.02).astype(np.uint8),
        (rng.random((3, 3, 48, 48, 8)) < 0.02).astype(np.uint8),
    )
    evidence = rng.random((3, EVIDENCE), np.float32)
    with torch.no_grad():
        assert np.abs(detector.run_proposer(occupancy) - model.run_proposer(occupancy)).max() < 2e-3
        assert (
            np.abs(detector.run_verifier(views, evidence) - model.run_verifier(views, evidence)).max() < 2e-3
        )
    assert SHIPPED.stat().st_size < 10e6 and b".py" not in SHIPPED.read_bytes()[:20_000]
