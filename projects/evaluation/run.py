"""Score the assets and the contact wires on simulated surveys that no training or tuning has seen."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rail_det.detect.survey import detect
from rail_det.evaluation import truth, wires
from rail_det.prepare.inputs import Source
from rail_det.report.text import publish_tables
from rail_det.simulate.survey import simulate

LENGTH_M = 700
# Each set of surveys: how many it has for each one of --surveys, and their settings.
SETS: dict[str, tuple[float, dict[str, Any]]] = {
    "held-out-vlp16": (1, {"world": "held-out", "scanner": "vlp16"}),
    "held-out-survey-grade": (0.5, {"world": "held-out", "scanner": "survey-grade"}),
    "held-out-own-scanners": (0.5, {"world": "held-out"}),
    "held-out-flawed": (0.5, {"world": "held-out", "scanner": "vlp16", "flaws": True}),
    "held-out-four-runs": (0.34, {"world": "held-out", "scanner": "vlp16", "runs": 4}),
    "varied": (1.5, {"world": "varied"}),
    "dutch": (0.25, {"world": "dutch"}),
}


def _simulated(folder: Path, settings: dict[str, Any]) -> None:
    if not (folder / "scan.laz").exists():
        simulate(folder, LENGTH_M, **settings)


def survey_outcomes(folder: Path, **how: Any) -> pd.DataFrame:
    source = Source([folder / "scan.laz"], folder / "trajectory.csv")
    register = detect(source, folder / how.get("recipe", "default"), **how)
    return truth.outcomes(register.assets, pd.read_csv(folder / "truth.csv")).assign(survey=folder.name)


def wire_outcomes(folder: Path) -> pd.DataFrame:
    """Of the register that ``survey_outcomes`` wrote."""
    return wires.outcomes(pd.read_csv(folder / "default/wires.csv"), pd.read_csv(folder / "true_wires.csv"))


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/evaluation"))
    parser.add_argument("--model", type=Path, help="by default the shipped one")
    parser.add_argument(
        "--baseline", type=Path, help="a PointPillars checkpoint, to score under --recipe paper"
    )
    parser.add_argument("--surveys", type=int, default=12, help="the size of the sets")
    parser.add_argument("--seed", type=int, default=41000)
    options = parser.parse_args(args)
    surveys = {
        name: {
            options.out / f"{name}-{seed}": settings | {"seed": seed}
            for seed in (
                options.seed + 100 * number + np.arange(max(1, int(share * options.surveys)))
            ).tolist()
        }
        for number, (name, (share, settings)) in enumerate(SETS.items())
    }
    with ProcessPoolExecutor() as pool:
        list(
            pool.map(
                _simulated, *zip(*(pair for own in surveys.values() for pair in own.items()), strict=True)
            )
        )
    rows = {
        name: pd.concat([survey_outcomes(one, model=options.model) for one in own])
        for name, own in surveys.items()
    }
    pd.concat(rows, names=["set"]).to_csv(options.out / "outcomes.csv")
    tables = {name: truth.table(own) for name, own in rows.items()}
    single = pd.concat([own for name, own in rows.items() if not {"runs", "flaws"} & set(SETS[name][1])])
    tables["By family, one run without flaws"] = truth.table(single, "shape").drop(
        columns=["false", "precision %"]
    )
    tables["Masts' heights and leans"] = pd.DataFrame(
        {"set": name} | truth.shaft_figures(own) for name, own in rows.items()
    )
    tables["Contact wires"] = pd.DataFrame(
        {"set": name} | wires.figures(pd.concat(rows for rows in map(wire_outcomes, own) if len(rows)))
        for name, own in surveys.items()
    )
    if options.baseline:
        for name in ("held-out-vlp16", "dutch"):
            found = [survey_outcomes(one, model=options.baseline, recipe="paper") for one in surveys[name]]
            tables[f"{name}: PointPillars, --recipe paper"] = truth.table(pd.concat(found))
    publish_tables(options.out / "tables.md", tables, simulated=True)


if __name__ == "__main__":
    main()
