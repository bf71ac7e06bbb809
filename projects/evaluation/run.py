"""Score a model on simulated surveys that no training or tuning has seen, and on real clutter beside a track."""

import argparse
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.catalogue import CATALOGUE
from rail_det.detect.survey import detect
from rail_det.evaluation import truth
from rail_det.prepare.inputs import Source
from rail_det.report.text import publish_tables
from rail_det.simulate.casting import Cloud, Run, scan
from rail_det.simulate.compose import compose
from rail_det.simulate.degrade import paste, read_clutter
from rail_det.simulate.scanners import vlp16
from rail_det.simulate.survey import simulate, truth_table
from rail_det.simulate.worlds import DUTCH

SPACINGS = (None, None, None, 0.1)  # every fourth survey is thinned


def survey_outcomes(folder: Path, settings: dict[str, Any], **how: Any) -> pd.DataFrame:
    if not (folder / "scan.laz").exists():
        simulate(folder, **settings)
    register = detect(
        Source([folder / "scan.laz"], folder / "trajectory.csv"), folder / how.get("recipe", "default"), **how
    )
    return truth.outcomes(register.assets, pd.read_csv(folder / "truth.csv")).assign(survey=folder.name)


def clutter_outcomes(folder: Path, cloud: np.ndarray, **how: Any) -> pd.Series:
    """What is listed in a real cloud that is set on each side of a simulated track, at three headings."""
    rng = np.random.default_rng(5)
    scene = compose(DUTCH, 600, rng)
    copies = [cloud[:, [n % 2, 1 - n % 2, 2]] * [1, (-1) ** (n // 3), 1] for n in range(6)]
    pasted = [paste(scene, xyz, 50 + 100 * n, (-1) ** n, 4 + n % 3) for n, xyz in enumerate(copies)]
    points = Cloud.join([*scan(scene, [Run(scene, vlp16(rng), 1, 0.015, rng)]), *pasted])
    las = laspy.create(point_format=0)
    las.header.scales, las.xyz = np.full(3, 0.001), points.xyz
    folder.mkdir(parents=True, exist_ok=True)
    las.write(folder / "scan.las")
    pd.DataFrame(scene.line.point(np.arange(0, 601, 5), 0, 0)[:, :2], columns=["x", "y"]).to_csv(
        folder / "trajectory.csv", index=False
    )
    register = detect(
        Source([folder / "scan.las"], folder / "trajectory.csv", "local"),
        folder / how.get("recipe", "default"),
        **how,
    )
    rows = truth.outcomes(
        register.assets,
        truth_table(scene, np.bincount(points.uid, minlength=len(scene.assets) + 1), np.zeros(3)),
    )
    false = rows[rows["outcome"] == "false"]
    in_cloud = cKDTree(Cloud.join(pasted).xyz[:, :2]).query(false[["x", "y"]].to_numpy(float))[0] < 2
    return false.loc[in_cloud, "class"].value_counts()


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/evaluation"))
    parser.add_argument("--model", type=Path, help="by default the shipped one")
    parser.add_argument(
        "--baseline", type=Path, help="a PointPillars checkpoint, to score under --recipe paper"
    )
    parser.add_argument("--clutter", type=Path, help="a folder of real clouds without railway assets")
    parser.add_argument("--surveys", type=int, default=12, help="of 700 m, in each world")
    parser.add_argument("--seed", type=int, default=9000)
    options = parser.parse_args(args)
    ours, paper = {"model": options.model}, {"model": options.baseline, "recipe": "paper"}
    trials = [("Held-out shapes, scanners and clutter", "held-out", 1, options.surveys, ours)]
    trials += [
        ("The same surveys: PointPillars, --recipe paper", "held-out", 1, options.surveys, paper)
    ] * bool(options.baseline)
    trials += [
        ("New lines of the trained kinds", "varied", 1, options.surveys, ours),
        ("Four runs of such lines", "varied", 4, options.surveys // 3, ours),
    ]
    trials += [("Lines like the paper's", "dutch", 1, options.surveys // 3, ours)]
    trials += [
        ("The same lines: PointPillars, --recipe paper", "dutch", 1, options.surveys // 3, paper)
    ] * bool(options.baseline)
    tables, single = {}, []
    for title, world, runs, count, how in trials:
        settings = [
            {
                "length": 700,
                "runs": runs,
                "seed": options.seed + n,
                "world": world,
                "spacing": SPACINGS[n % 4] if runs == 1 else None,
            }
            for n in range(max(1, count))
        ]
        rows = pd.concat(
            [survey_outcomes(options.out / f"{world}-{runs}-{one['seed']}", one, **how) for one in settings]
        )
        rows.to_csv(options.out / f"{world}-{runs}-{how.get('recipe', 'default')}.csv", index=False)
        tables[title] = truth.table(rows)
        single += [rows[rows["class"] == "mast"]] * (runs == 1 and how is ours)
    tables["Mast feet by section, one run"] = truth.table(pd.concat(single), "shape").drop(
        columns=["false", "precision %"]
    )
    if options.clutter:
        clouds = dict(
            zip(
                (path.stem for path in sorted(options.clutter.glob("*.la[sz]"))),
                read_clutter(options.clutter),
                strict=True,
            )
        )
        for title, how in [
            ("False assets in real clutter, six copies each", ours),
            *[("The same: PointPillars, --recipe paper", paper)] * bool(options.baseline),
        ]:
            counts = {
                name: clutter_outcomes(options.out / name, cloud, **how) for name, cloud in clouds.items()
            }
            tables[title] = (
                pd.DataFrame(counts)
                .reindex(CATALOGUE.names)
                .T.fillna(0)
                .astype(int)
                .rename_axis("cloud")
                .reset_index()
            )
    publish_tables(options.out / "tables.md", tables, simulated=True)


if __name__ == "__main__":
    main()
