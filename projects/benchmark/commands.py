"""Time every other command on a simulated survey, and on one ten times as long. A ratio over 10 is a fault."""

import argparse
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import measure
from mmengine import Config
from mmengine.registry import init_default_scope
from mmengine.runner import Runner

from rail_det.evaluation.precision import Result, score
from rail_det.formats.dataset import read_dataset
from rail_det.report.text import publish_tables

ROOT = Path(__file__).resolve().parents[2]


def in_training(data: Path) -> dict[str, float]:
    config = Config.fromfile(ROOT / "configs" / "rail" / "pp_perm00.py")
    init_default_scope("mmdet3d")
    config.train_dataloader.dataset.update(data_root=str(data), runs=None)
    began = time.perf_counter()
    labelled = [
        batch["data_samples"][0].objects for batch in Runner.build_dataloader(config.train_dataloader)
    ]
    loaded, rng = time.perf_counter(), np.random.default_rng(0)
    guesses = [
        (objects, rng.integers(len(objects.labels), size=20))
        for objects in 10 * labelled
        if len(objects.labels)
    ]
    score(
        [
            Result(one.labels[n], rng.random(20), one.boxes[n] + rng.uniform(0, 0.2, (20, 7)), one)
            for one, n in guesses
        ],
        read_dataset(data).catalogue.names,
        passes=10,
    )
    return {"an epoch's data loading": loaded - began, "the metric, ten passes": time.perf_counter() - loaded}


def timings(out: Path, metres: float) -> dict[str, float]:
    shutil.rmtree(out, ignore_errors=True)
    survey, register = [out / "scan.laz", "--trajectory", out / "trajectory.csv"], out / "register"
    reviewed = register / "reviewed"
    reference = ["--reference", out / "truth.csv", "--crs", "EPSG:32631"]
    commands = {
        "simulate": ["rail-det", "simulate", "--out", out, "--length", metres, "--seed", 505],
        "partition": ["rail-det", "partition", *survey, "--out", out / "pieces"],
        "pdal pipeline partition.json": ["env", "-C", out / "pieces", "pdal", "pipeline", "partition.json"],
        "pipelines": ["rail-det", "pipelines", out / "pieces", "--recipe", "default"],
        "prepare": ["rail-det", "prepare", *survey, "--out", out / "data"],
        "detect without a log": ["rail-det", "detect", survey[0], "--out", register],
        "limits": ["rail-det", "limits", register, "--stagger", 0.25],
        "clearance": [
            "rail-det",
            "clearance",
            register,
            "--profile",
            out / "profile.csv",
            "--out",
            out / "clearance",
        ],
        "link": ["rail-det", "link", register, "--reference", out / "owner.csv", "--crs", "EPSG:32631"],
        "review": ["rail-det", "review", register, "--decisions", register / "decision_record.json"],
        "control": [
            "rail-det",
            "control",
            reviewed,
            "--points",
            out / "control.csv",
            *reference[2:],
            "--out",
            out / "control",
        ],
        **{
            f"export to {suffix}": ["rail-det", "export", reviewed, "--to", out / f"export.{suffix}"]
            for suffix in ("gpkg", "dxf", "ifc", "xml", "laz")
        },
        "compare": ["rail-det", "compare", reviewed, "--reference", register, "--out", out / "changes"],
        "locational_error.py": [
            sys.executable,
            ROOT / "tools" / "locational_error.py",
            register,
            *reference,
            "--json",
            out / "error.json",
        ],
    }
    return {name: measure(*command).seconds for name, command in commands.items()} | in_training(out / "data")


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/benchmark"))
    parser.add_argument("--length", type=float, default=400, help="of the shorter survey, in m")
    options = parser.parse_args(args)
    small, large = (
        timings(options.out / f"commands-x{factor}", factor * options.length) for factor in (1, 10)
    )
    rows = [(name, small[name], large[name], large[name] / small[name]) for name in small]
    rows.append(("demo", measure("rail-det", "demo", "--out", options.out / "demo").seconds, np.nan, np.nan))
    table = pd.DataFrame(
        rows, columns=["command", f"{options.length:g} m, s", f"{10 * options.length:g} m, s", "ratio"]
    )
    publish_tables(options.out / "commands.md", {"Other commands": table}, simulated=True, digits=2)


if __name__ == "__main__":
    main()
