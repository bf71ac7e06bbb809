import numpy as np
import pytest
import torch

from rail_det.catalogue import CATALOGUE
from rail_det.detect.models import OnnxNetworks
from rail_det.encoding.grid import LAYERS, Grid, decode
from rail_det.encoding.views import Viewer
from rail_det.formats.dataset import Objects
from rail_det.formats.model import SHIPPED
from rail_det.geometry.boxes import footprints, volume_iou
from rail_det.network.augment import augment
from rail_det.network.export import load_detector
from rail_det.network.targets import UNSURE, map_targets, verdict_targets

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
def test_augmenting_moves_points_boxes_and_feet_together(seed):
    corners = np.array(footprints(ROD.boxes)[0].exterior.coords)[:4]
    points = np.column_stack([np.vstack([ROD.feet[:, :2], corners]), np.zeros((5, 2))]).astype(np.float32)
    points, objects = augment(points, ROD, np.random.default_rng(seed), 0.2, (8, 3), 0)
    assert points[0, :3] == pytest.approx(objects.feet[0], abs=1e-4)
    assert np.sort(points[1:, :2], axis=0) == pytest.approx(
        np.sort(np.array(footprints(objects.boxes)[0].exterior.coords)[:4], axis=0), abs=1e-3
    )


def test_a_point_shows_once_in_each_view_and_only_when_near():
    views = Viewer(np.array([[10.01, 0.01, 3, 3], [40, 0, 3, 3]], np.float32)).views(np.array([[10.0, 0, 0]]))
    assert views.sum(axis=(2, 3, 4)).tolist() == [[1, 1, 1]]
    assert views[0, 2, 24, 24, 4] == 1


def test_the_shipped_file_is_small_and_the_same_in_torch_and_onnxruntime():
    rng, detector, model = np.random.default_rng(0), load_detector(SHIPPED).eval(), OnnxNetworks(SHIPPED)
    occupancy, views = (
        (rng.random((48, 80, LAYERS)) < 0.02).astype(np.uint8),
        (rng.random((3, 3, 48, 48, 8)) < 0.02).astype(np.uint8),
    )
    with torch.no_grad():
        assert np.abs(detector.run_proposer(occupancy) - model.run_proposer(occupancy)).max() < 2e-3
        assert np.abs(detector.run_verifier(views) - model.run_verifier(views)).max() < 2e-3
    assert SHIPPED.stat().st_size < 10e6 and b".py" not in SHIPPED.read_bytes()[:20_000]
