import numpy as np
import pytest

from rail_det.cloud import decoding
from rail_det.cloud.store import Store
from rail_det.errors import RailDetError
from rail_det.formats.scans import open_survey
from tests.support import write_las

POINTS = (
    np.random.default_rng(0).uniform([712_000, 5_792_000, 0], [712_030, 5_792_030, 9], (1000, 3)).round(3)
)


def decoded(xyz, folder):
    survey = open_survey([write_las(folder / "scan.laz", xyz)])
    rows = decoding.decode_shard(survey.shards()[0], 0, survey.frame, (), folder).rows
    return Store(folder, rows, decoding.dtypes_of(()), None).with_rows([rows]).load().xyz()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(decoding, "_BATCH_POINTS", 100)
    monkeypatch.setattr(decoding, "_BATCHES", 3)


def test_every_point_is_kept_across_batches_but_for_whole_batches_of_strays(tmp_path):
    xyz = np.vstack([POINTS[:200], POINTS[:400] + [0, 0, 20_000], POINTS[200:]])
    assert np.unique(decoded(xyz, tmp_path), axis=0) == pytest.approx(np.unique(POINTS, axis=0), abs=1e-4)


def test_a_scan_that_is_mostly_strays_is_refused(tmp_path):
    with pytest.raises(RailDetError, match="heights beyond the limit"):
        decoded(np.vstack([POINTS[:200], POINTS + [0, 0, 20_000]]), tmp_path)
