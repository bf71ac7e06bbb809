"""Time whole processes side by side on simulated surveys: decoding alone, the paper's recipe, detect and clearance."""

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
from measure import measure

from rail_det.evaluation import truth
from rail_det.formats.files import read_json
from rail_det.formats.outputs import checksum
from rail_det.report.text import publish_tables
from rail_det.simulate.survey import simulate

CONFIGS = Path(__file__).resolve().parents[2] / "configs" / "rail"
# Decode these layers of each file on all cores, and do nothing else.
DECODE = """import sys, laspy
layers = laspy.DecompressionSelection(int(sys.argv[1]))
for path in sys.argv[2:]:
    for points in laspy.open(path, decompression_selection=layers).chunk_iterator(2_000_000): pass"""
Layers = laspy.DecompressionSelection
# What detect reads of a simulated scan, whose runs are numbered in its extra bytes.
NEEDED = Layers.XY_RETURNS_CHANNEL | Layers.Z | Layers.FLAGS | Layers.CLASSIFICATION | Layers.ALL_EXTRA_BYTES


def survey(out: Path, km: float, density: float = 1.0, runs: int = 1) -> Path:
    folder = out / f"{km:g}km-x{density:g}{f'-{runs}runs' * (runs > 1)}"
    if not (folder / "scan.laz").exists():
        simulate(folder, 1000 * km, runs, seed=404, density=density, intrusions=True)
    return folder


def tiles(folder: Path, count: int) -> list[Path]:
    """The survey in strips across its longer side."""
    paths = [folder / "tiles" / f"{n:03d}.laz" for n in range(count)]
    if not paths[-1].exists():
        paths[0].parent.mkdir(exist_ok=True)
        las = laspy.read(folder / "scan.laz")
        along = np.asarray(las.X if np.ptp(las.X) > np.ptp(las.Y) else las.Y)
        for path, index in zip(paths, np.array_split(np.argsort(along, kind="stable"), count), strict=True):
            las[np.sort(index)].write(path)
    return paths


def pointpillars(out: Path) -> Path:
    """The full-size model, trained for a few minutes on another line. Its time does not depend on how well it learned."""
    folder, line, data = out / "pointpillars", out / "other-line", out / "other-data"
    if not any(folder.glob("best_*.pth")):
        simulate(line, 2000, runs=4, seed=1)
        measure(
            "rail-det",
            "prepare",
            line / "scan.laz",
            "--trajectory",
            line / "trajectory.csv",
            "--recipe",
            "paper",
            "--out",
            data,
        )
        roots = [f"{loader}_dataloader.dataset.data_root={data}" for loader in ("train", "val")]
        measure(
            "mim", "train", "mmdet3d", CONFIGS / "pp_brief.py", "--work-dir", folder, "--cfg-options", *roots
        )
    return folder


def trial(name: str, folder: Path, km: float, scans: list[Path], *options: object, repeats: int = 3) -> dict:
    for path in scans:  # or the floor, which runs first, would alone wait for the disk
        checksum(path)
    floor, least = (
        measure(sys.executable, "-c", DECODE, int(layers), *scans, repeats=repeats)
        for layers in (Layers.all(), NEEDED)
    )
    out, cluster = folder / "result", options if "--workers" in options else ()
    costs = []
    for _ in range(repeats):  # each into an empty folder, as a survey's first run is
        shutil.rmtree(out, ignore_errors=True)
        costs.append(
            measure(
                "rail-det",
                "detect",
                *scans,
                "--trajectory",
                folder / "trajectory.csv",
                "--out",
                out,
                *options,
            )
        )
    cost = sorted(costs, key=lambda one: one.seconds)[repeats // 2]
    shutil.rmtree(checked := folder / "clearance", ignore_errors=True)
    check = measure(
        "rail-det", "clearance", out, "--profile", folder / "profile.csv", "--out", checked, *cluster
    )
    rows = truth.outcomes(pd.read_csv(out / "assets.csv"), pd.read_csv(folder / "truth.csv"))
    record = read_json(out / "run.json")
    share = record["seconds"]["pieces"] / sum(record["worker_seconds"].values())
    stages = {
        stage: seconds for stage, seconds in record["seconds"].items() if stage not in ("open", "pieces")
    } | {stage: seconds * share for stage, seconds in record["worker_seconds"].items()}
    return {
        "survey": name,
        "M points/km": sum(scan["points"] for scan in record["scans"]) / km / 1e6,
        "floor s/km": floor.seconds / km,
        "s/km": cost.seconds / km,
        "× floor": cost.seconds / floor.seconds,
        "× needed fields": cost.seconds / least.seconds,
        "peak GB": cost.gigabytes,
        "clearance × floor": check.seconds / floor.seconds,
        "clearance GB": check.gigabytes,
        "mast recall %": truth.figures(rows[rows["class"] == "mast"])["recall %"],
        "all recall %": truth.figures(rows)["recall %"],
        "stages": {
            stage: seconds / km
            for stage, seconds in (stages | {"start and write": cost.seconds - sum(stages.values())}).items()
        },
    }


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/benchmark"))
    parser.add_argument("--km", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3, help="of each process; the median counts")
    parser.add_argument(
        "--checkpoint", type=Path, help="a full-size PointPillars; by default one is trained briefly"
    )
    parser.add_argument(
        "--no-paper", action="store_true", help="leave out the paper's recipe, which takes minutes"
    )
    parser.add_argument(
        "--scale",
        action="store_true",
        help="also 1 km, 10 km, 100 tiles, four runs, ten times the density, and Dask",
    )
    options = parser.parse_args(args)
    out, km = options.out, options.km
    folder = survey(out, km)
    scan = [folder / "scan.laz"]
    rows = [trial(f"{km:g} km", folder, km, scan, repeats=options.repeats)]
    if not options.no_paper:
        model = options.checkpoint or pointpillars(out)
        rows.append(
            trial(
                f"{km:g} km, the paper's recipe",
                folder,
                km,
                scan,
                "--recipe",
                "paper",
                "--model",
                model,
                repeats=1,
            )
        )
    if options.scale:
        short, long, dense = survey(out, 1), survey(out, 10), survey(out, 1, 10)
        four = survey(out, 2, runs=4)
        timed = partial(trial, repeats=options.repeats)
        rows += [
            timed("1 km", short, 1, [short / "scan.laz"]),
            timed("10 km", long, 10, [long / "scan.laz"]),
            timed("10 km in 100 tiles", long, 10, tiles(long, 100)),
            timed("2 km, four runs", four, 2, [four / "scan.laz"]),
            timed("1 km, ten times as dense", dense, 1, [dense / "scan.laz"]),
            trial("10 km, --workers 2", long, 10, [long / "scan.laz"], "--workers", 2, repeats=1),
        ]
    stages = pd.DataFrame({"survey": row["survey"], **row.pop("stages")} for row in rows)
    ratios = [("rail-det --help, seconds", measure("rail-det", "--help", repeats=5).seconds)]
    ratios += (
        []
        if options.no_paper
        else [("times faster than the paper's recipe", rows[1]["s/km"] / rows[0]["s/km"])]
    )
    tables = {
        "Whole processes": pd.DataFrame(rows),
        "Seconds per km by stage": stages,
        "Other figures": pd.DataFrame(ratios, columns=["figure", "value"]),
    }
    publish_tables(out / "tables.md", tables, simulated=True, digits=2)


if __name__ == "__main__":
    main()
