import json
import subprocess
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import geopandas
import laspy
import numpy as np
import onnx
import pandas as pd
from pyproj import CRS

from rail_det.cli import main
from rail_det.formats.model import SHIPPED, ModelInfo
from rail_det.geometry.pairing import pair

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests" / "released"
SMALL = RELEASED / "scan.laz", "--trajectory", RELEASED / "trajectory.csv"  # 13 assets along 240 m
UTM = "EPSG:32631"
FURNITURE = "--label-field", "classification", "--labels", "mast=65,Lamp post=69,sign=70"  # of ``classified``


def command(*args, cwd=None, fails=False):
    """Run a program as a user would, and return all that it printed."""
    done = subprocess.run([str(arg) for arg in args], cwd=cwd, capture_output=True, text=True, timeout=400)
    assert (done.returncode != 0) == fails, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def detect_into(out, *args):
    command("rail-det", "detect", *args, "--out", out)
    return pd.read_csv(Path(out) / "assets.csv")


def write_las(path, xyz, crs=UTM, version="1.4", point_format=6, scale=0.001, **extra):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales = np.array([scale, scale, 0.001])
    header.offsets = np.array([*np.floor(xyz[:, :2].min(axis=0)), 0]) if len(xyz) else np.zeros(3)
    if crs:
        header.add_crs(CRS(crs))
    standard = set(header.point_format.dimension_names)
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, values.dtype) for name, values in extra.items() if name not in standard]
    )
    las = laspy.LasData(header)
    las.xyz = xyz
    for name, values in extra.items():
        las[name] = values
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return path


def assert_same_assets(found, expected, tolerance):
    assert sorted(found["class"]) == sorted(expected["class"])
    for name in set(expected["class"]):
        a, b = (table.loc[table["class"] == name, ["x", "y", "z"]].to_numpy() for table in (found, expected))
        i, j = pair(a[:, :2], b[:, :2], 1.0)
        assert len(i) == len(b)
        assert (np.abs(a[i] - b[j]) <= [tolerance, tolerance, 2 * tolerance]).all()


def arc(length, radius, heading=0.0, step=2.0, origin=(712_000.0, 5_792_000.0)):
    angles = heading + np.arange(0, length + step / 2, step)[:-1] / radius + step / radius / 2
    return (
        np.vstack([[0, 0], np.cumsum(step * np.column_stack([np.cos(angles), np.sin(angles)]), axis=0)])
        + origin
    )


def table_in(folder):
    """A register's CSV, by id."""
    return pd.read_csv(Path(folder) / "assets.csv", index_col="id", dtype={"review": str}).fillna(
        {"review": ""}
    )


def ids_of(folder, name="mast"):
    table = table_in(folder)
    return list(table.index[table["class"] == name])


def beside(folder, asset, dx=3.0, dy=9.0):
    return (table_in(folder).loc[asset, ["x", "y"]].astype(float) + [dx, dy]).round(2).tolist()


def write_review(path, folder, *decisions):
    """Each decision is an action, an asset's id, and perhaps a dict of more."""
    register = json.loads((Path(folder) / "run.json").read_text()).get("register")
    stored = [{"action": action, "asset": asset, **dict(*more)} for action, asset, *more in decisions]
    path.write_text(
        json.dumps({"format": "rail-det review", "version": 2, "register": register, "decisions": stored})
    )
    return path


def review(folder, *decisions, options=()):
    """Apply decisions as a new round, and return the review's file."""
    path = write_review(folder.parent / f"review {uuid.uuid4().hex}.json", folder, *decisions)
    assert main(["review", str(folder), "--decisions", str(path), *map(str, options)]) == 0
    return path


@contextmanager
def in_a_gis(folder, layer="assets"):
    """Yield a layer by id, and save what becomes of it."""
    table = geopandas.read_file(folder / "assets.gpkg", layer=layer).set_index("id")
    yield table
    table.reset_index().to_file(folder / "assets.gpkg", layer=layer)


def model_with(path, **changes):
    """The shipped networks with other metadata."""
    model = onnx.load(SHIPPED)
    info = ModelInfo.of({entry.key: entry.value for entry in model.metadata_props}, SHIPPED)
    onnx.helper.set_model_props(model, replace(info, **changes).metadata())
    onnx.save(model, path)
    return path
