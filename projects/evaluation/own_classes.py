"""Learn two classes from 1.5 km with a class for each point and no ids, and score them on another line."""

import argparse
import shutil
from pathlib import Path

import pandas as pd

from rail_det.detect.survey import detect
from rail_det.evaluation import truth
from rail_det.finetune.tune import finetune_on_labels
from rail_det.prepare.inputs import Source
from rail_det.prepare.labels import NO_UID, LabelFields
from rail_det.report.text import publish_tables
from rail_det.simulate.survey import simulate
from rail_det.simulate.worlds import FURNISHED


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/own_classes"))
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 102], help="of the two lines")
    parser.add_argument("--minutes", type=float, default=5.0)
    parser.add_argument(
        "--classes", nargs="+", default=["lamp_post", "sign"], choices=FURNISHED.labelled.values()
    )
    options = parser.parse_args(args)
    out, names = options.out, ["mast", *options.classes]
    labels = LabelFields(uid=NO_UID, numbers={name: FURNISHED.catalogue[name].point_label for name in names})
    for name, length, seed in zip(("labelled", "other"), (1500, 6000), options.seeds, strict=True):
        if not (out / name / "scan.laz").exists():
            simulate(out / name, length, seed=seed, world="furnished")
    labelled, other = (
        Source([out / name / "scan.laz"], out / name / "trajectory.csv") for name in ("labelled", "other")
    )
    shutil.rmtree(out / "model", ignore_errors=True)
    tuned = finetune_on_labels(labelled, out / "model", labels, options.minutes)
    examples = (
        pd.read_csv(out / "labelled/truth.csv")
        .query("in_survey and abs(offset) < 15")["class"]
        .value_counts()
    )
    tables = {"Examples": examples.reset_index(), "What finetune reported": tuned.scores}
    for title, model in (("before", None), ("after", tuned.model)):
        shutil.rmtree(out / title, ignore_errors=True)
        register = detect(other, out / title, model)
        tables[f"The other line, {title}"] = truth.table(
            truth.outcomes(register.assets, pd.read_csv(out / "other/truth.csv"))
        )
    publish_tables(out / "tables.md", tables, simulated=True)


if __name__ == "__main__":
    main()
