"""Score the clearance check on simulated surveys that nothing was tuned on, for each kind of scanner."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd

from rail_det.detect.survey import detect
from rail_det.evaluation import intrusions
from rail_det.prepare.inputs import Source
from rail_det.report.clearance import clearance
from rail_det.report.text import publish_tables
from rail_det.simulate.survey import simulate

LENGTH_M = 500
SETS: dict[str, dict[str, Any]] = {
    "vlp16": {"scanner": "vlp16"},
    "survey-grade": {"scanner": "survey-grade"},
    "any-scanner": {},
    "vlp16-flawed": {"scanner": "vlp16", "flaws": True},
}


def simulated(folder: Path, seed: int, name: str) -> None:
    if not (folder / "scan.laz").exists():
        simulate(folder, LENGTH_M, seed=seed, world="varied", intrusions=True, **SETS[name])


def outcomes(folder: Path) -> pd.DataFrame:
    register = detect(Source([folder / "scan.laz"], folder / "trajectory.csv"), folder / "register")
    if register.tracks.empty:  # heavy blur hides the rails, and the command then refuses
        return pd.DataFrame({"outcome": ["no track"], "survey": folder.name})
    found = clearance(folder / "register", folder / "profile.csv", folder / "clearance")
    truths = (pd.read_csv(folder / f"true_{name}.csv") for name in ("intrusions", "tracks"))
    return intrusions.outcomes(found.intrusions, found.unchecked, register.tracks, *truths).assign(
        survey=folder.name
    )


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/clearance"))
    parser.add_argument("--surveys", type=int, default=8, help="for each scanner")
    parser.add_argument("--seed", type=int, default=71000)
    options = parser.parse_args(args)
    surveys = [
        (options.out / f"{name}-{seed}", seed, name)
        for n, name in enumerate(SETS)
        for seed in range(options.seed + 100 * n, options.seed + 100 * n + options.surveys)
    ]
    with ProcessPoolExecutor() as pool:
        list(pool.map(simulated, *zip(*surveys, strict=True)))
    rows = pd.concat(outcomes(folder).assign(set=name) for folder, _, name in surveys)
    rows.to_csv(options.out / "outcomes.csv", index=False)
    table = pd.DataFrame(
        {"set": name, "without tracks": (own["outcome"] == "no track").sum()} | intrusions.figures(own)
        for name, own in rows.groupby("set", sort=False)
    )
    publish_tables(options.out / "tables.md", {"Clearance": table}, simulated=True)


if __name__ == "__main__":
    main()
