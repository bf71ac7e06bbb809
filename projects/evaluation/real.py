"""Score a model on other people's data: real scans, and real clutter and shapes set beside a simulated track."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pandas as pd
import trimesh
from scipy.spatial import cKDTree

from rail_det.detect.survey import detect
from rail_det.evaluation import tracks, truth
from rail_det.formats.register import Register
from rail_det.geometry.frames import rotation_z
from rail_det.geometry.pairing import pair
from rail_det.prepare.inputs import Source
from rail_det.report.text import publish_tables
from rail_det.simulate.casting import Cloud, Run, scan
from rail_det.simulate.compose import compose
from rail_det.simulate.degrade import paste, read_clutter
from rail_det.simulate.scanners import ScannerMaker, survey_grade, vlp16
from rail_det.simulate.scene import Scene
from rail_det.simulate.survey import truth_table
from rail_det.simulate.worlds import DUTCH

COPIES = 6
HIT_WITHIN_M, UNSURE_WITHIN_M = 1.0, 2.0
BASE_M = 0.25  # the middle of what lies this low is a shape's foot
ARM_FROM_M = 1.5  # from the foot


def _along_the_tracks(register: Register, path: Path) -> dict[str, float]:
    """The greatest distances from a reference's ``x, y`` and, if it has them, its ``wire_x, wire_y, wire_z``."""
    found = {"tracks": register.tracks["track"].nunique(), "wire m": len(register.wires)}
    if path.exists():
        reference = pd.read_csv(path)
        found["track cm"] = 100 * tracks.distances(reference, register.tracks).max()
        if "wire_x" in reference:
            wire = reference[["wire_x", "wire_y", "wire_z"]].set_axis(["x", "y", "z"], axis=1)
            apart = 100 * tracks.differences(wire, register.wires)[["plan", "z"]].abs()
            found |= {"wire plan cm": apart["plan"].max(), "wire height cm": apart["z"].max()}
    return found


def scan_outcomes(folder: Path, out: Path, **how: Any) -> dict[str, Any]:
    """``folder`` has ``scan.laz``, ``reference.csv`` and ``unsure.csv``, whose places count neither way."""
    crs = None if laspy.open(folder / "scan.laz").header.parse_crs() else "local"
    register = detect(Source([folder / "scan.laz"], crs=crs), out, **how)
    found, reference, unsure = (
        register.assets,
        *(pd.read_csv(folder / name) for name in ("reference.csv", "unsure.csv")),
    )
    xy, true = (table[["x", "y"]].to_numpy(float) for table in (found, reference))
    i, j = pair(xy, true, HIT_WITHIN_M)
    same = found["class"].to_numpy()[i] == reference["class"].to_numpy()[j]
    others = cKDTree(unsure[["x", "y"]]).query(np.delete(xy, i[same], axis=0))[0] > UNSURE_WITHIN_M
    furthest = np.hypot(*(xy[i[same]] - true[j[same]]).T).max(initial=0)
    return {
        "assets": len(reference),
        "found": same.sum(),
        "others": others.sum(),
        "furthest cm": 100 * furthest,
    } | _along_the_tracks(register, folder / "tracks.csv")


def _detected(
    scene: Scene, pasted: list[Cloud], scanner: ScannerMaker, out: Path, **how: Any
) -> tuple[Register, Cloud]:
    rng = np.random.default_rng(0)
    points = Cloud.join([*scan(scene, [Run(scene, scanner(rng), 1, 0.015, rng)]), *pasted])
    las = laspy.create(point_format=0)
    las.header.scales, las.xyz = np.full(3, 0.001), points.xyz
    out.mkdir(parents=True, exist_ok=True)
    las.write(out / "scan.las")
    return detect(Source([out / "scan.las"], crs="local"), out / "register", **how), points


def clutter_outcomes(cloud: np.ndarray, out: Path, **how: Any) -> dict[str, Any]:
    """What is listed in a real cloud that is set on each side of a simulated track, at three headings."""
    scene = compose(DUTCH, 100 * COPIES, np.random.default_rng(5))
    copies = [cloud[:, [n % 2, 1 - n % 2, 2]] * [1, (-1) ** (n // 3), 1] for n in range(COPIES)]
    pasted = [paste(scene, xyz, 50 + 100 * n, (-1) ** n, 4 + n % 3) for n, xyz in enumerate(copies)]
    register, points = _detected(scene, pasted, vlp16, out, **how)
    counts = np.bincount(points.uid, minlength=len(scene.assets) + 1)
    false = truth.outcomes(register.assets, truth_table(scene, counts, np.zeros(3))).query(
        "outcome == 'false'"
    )
    in_cloud = (
        cKDTree(Cloud.join(pasted).xyz[:, :2]).query(false[["x", "y"]].to_numpy(float))[0] < UNSURE_WITHIN_M
    )
    return {"false": in_cloud.sum(), "as": ", ".join(sorted(set(false.loc[in_cloud, "class"])))}


def _upright(path: Path) -> np.ndarray:
    """A mesh's triangles or a cloud's points, with the foot at the origin and any arm towards +y."""
    shape = laspy.read(path).xyz if path.suffix == ".laz" else np.array(trimesh.load_mesh(path).triangles)
    xyz = shape.reshape(-1, 3)
    base = xyz[xyz[:, 2] < BASE_M, :2]
    shape = shape - [*(base.min(axis=0) + base.max(axis=0)) / 2, 0]
    xy = shape.reshape(-1, 3)[:, :2]
    x, y = xy[np.hypot(*xy.T) > ARM_FROM_M].sum(axis=0)
    return shape @ rotation_z(np.arctan2(x, y)).T


def shape_outcomes(paths: list[Path], scanner: ScannerMaker, out: Path, **how: Any) -> list[dict[str, Any]]:
    """Each shape stands four times beside a track. Its file's name says whether it is a mast, a signal or neither."""
    bare = replace(DUTCH, clutter=(), electrified=0, signals_per_km=0, cabinets_per_km=0, stations_per_km=0)
    scene, pasted, feet = compose(bare, 50 * len(paths) + 30, np.random.default_rng(6)), [], []
    for number, shape in enumerate(map(_upright, paths)):
        for n in range(4):
            s, side = 15 + 50 * number + 12.5 * n, (-1) ** n
            while not scene.is_free(s, t := scene.line.beside(side, 2.9 + 0.2 * n), 1.5):
                s += 1
            matrix = np.diag([(-1) ** (n // 2), -side, 1])
            feet.append(scene.line.on_ground(s, t))
            if shape.ndim == 3:
                scene.place(shape, s, t, matrix)
            else:
                pasted.append(
                    Cloud.of_clutter(
                        shape @ (rotation_z(float(scene.line.heading_at(s))) @ matrix).T + feet[-1]
                    )
                )
    found = _detected(scene, pasted, scanner, out, **how)[0].assets
    apart, nearest = (one.reshape(-1, 4) for one in cKDTree(found[["x", "y"]]).query(np.array(feet)[:, :2]))
    rows = []
    for path, distances, index in zip(paths, apart, nearest, strict=True):
        listed = np.where(distances < HIT_WITHIN_M, found["class"].to_numpy()[index], "")
        right = listed == next((name for name in ("mast", "signal") if name in path.stem), "")
        error = 100 * np.sqrt((pd.Series(distances[right & (listed != "")]) ** 2).mean())
        rows.append(
            {"shape": path.stem, "scanner": scanner.__name__, "right of 4": right.sum(), "RMSE cm": error}
        )
    return rows


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/real"))
    parser.add_argument("--model", type=Path, help="by default the shipped one")
    parser.add_argument(
        "--scans", type=Path, nargs="+", default=[], help="folders, each with a scan and its reference"
    )
    parser.add_argument("--clutter", type=Path, help="a folder of real clouds without railway assets")
    parser.add_argument(
        "--shapes", type=Path, help="a folder of OBJ meshes and LAZ clouds, each of one thing"
    )
    options = parser.parse_args(args)
    out, how, tables = options.out, {"model": options.model}, {}
    if options.scans:
        rows = [{"scan": path.name} | scan_outcomes(path, out / path.name, **how) for path in options.scans]
        tables["Real scans"] = pd.DataFrame(rows)
    if options.clutter:
        names = (path.stem for path in sorted(options.clutter.glob("*.la[sz]")))
        clouds = zip(names, read_clutter(options.clutter), strict=True)
        rows = [{"cloud": name} | clutter_outcomes(cloud, out / name, **how) for name, cloud in clouds]
        tables["Real clutter beside a simulated track, six copies each"] = pd.DataFrame(rows)
    if options.shapes:
        paths = sorted([*options.shapes.glob("*.obj"), *options.shapes.glob("*.laz")])
        rows = [
            row
            for one in (vlp16, survey_grade)
            for row in shape_outcomes(paths, one, out / one.__name__, **how)
        ]
        tables["Other people's shapes beside a simulated track"] = pd.DataFrame(rows)
    publish_tables(out / "tables.md", tables, simulated=None)


if __name__ == "__main__":
    main()
