"""PDAL reads each record about once, and cuts the same pieces whatever their order."""

import json

import laspy
import numpy as np
import pdal
import pytest
import shapely

from rail_det.prepare import blocks
from rail_det.prepare.inputs import Source
from rail_det.prepare.partition import partition, piece_file
from tests.support import UTM, command, write_las

LENGTH_M, ORIGIN = 3000, np.array([712_000, 5_792_000, 0])


@pytest.fixture(autouse=True)
def small_readers(monkeypatch):
    """So that a few points a metre are split as a real survey's thousands are."""
    monkeypatch.setattr(blocks, "_BATCH_POINTS", 2000)
    monkeypatch.setattr(blocks, "_READER_COST", 4000)


def line(count=150_000):
    """In order along x, to the metre, so that many lie on an edge between pieces."""
    rng = np.random.default_rng(0)
    x = (np.linspace(0, LENGTH_M, count) + rng.normal(0, 10, count)).round()
    return np.column_stack([x, rng.uniform(-18, 18, count), np.arange(count) / 1000]) + ORIGIN


def cut(scan, folder):
    """The records that PDAL is told to read, and the heights in each piece. A height tells a point."""
    (folder / "log.csv").write_text(
        "x,y\n" + "".join(f"{ORIGIN[0] + x},{ORIGIN[1]}\n" for x in range(0, LENGTH_M + 1, 10))
    )
    pieces = partition(Source([scan], folder / "log.csv"), folder / "out", 100)
    command("pdal", "pipeline", "partition.json", cwd=folder / "out")
    stages = json.loads((folder / "out/partition.json").read_text())["pipeline"]
    heights = [np.asarray(laspy.read(folder / "out" / piece_file(n + 1)).z) for n in range(len(pieces))]
    return sum(stage.get("count", 0) for stage in stages), pieces, heights


@pytest.mark.parametrize("order", ["driven", "there and back", "shuffled", "noise last", "copc"])
def test_each_point_of_the_corridor_is_in_one_piece(tmp_path, order):
    xyz = line()
    every, classes = np.arange(len(xyz)), np.zeros(len(xyz), "u1")
    if order == "noise last":
        classes[-len(xyz) // 50 :] = 7
    rows = {
        "there and back": np.concatenate([every[::2], every[::-2]]),
        "shuffled": np.random.default_rng(1).permutation(every),
        "noise last": np.concatenate([every[every % 50 > 0], every[::50]]),
    }.get(order, every)
    scan = write_las(tmp_path / "a.laz", xyz[rows], classification=classes)
    if order == "copc":
        options = {"a_srs": UTM, "forward": "scale,offset"}
        (
            pdal.Reader.las(str(scan)) | pdal.Writer.copc(str(scan := tmp_path / "a.copc.laz"), **options)
        ).execute()
    read, pieces, heights = cut(scan, tmp_path)
    found = np.rint(np.concatenate(heights) * 1000)
    corridor = shapely.union_all([piece.cutter for piece in pieces])
    inside = every[shapely.contains_xy(corridor.buffer(-0.01), *xyz[:, :2].T)]
    assert len(pieces) == 30 and len(np.unique(found)) == len(found) and np.isin(inside, found).all()
    assert shapely.contains_xy(corridor.buffer(0.01), *xyz[found.astype(int), :2].T).all()
    if order in ("driven", "there and back"):
        writers = json.loads((tmp_path / "out/partition.json").read_text())["pipeline"][-1]["inputs"]
        assert read < 1.4 * len(xyz) and len(writers) > 1
    if order == "shuffled":
        assert read == len(xyz)
