"""Does 1 km of review halve the errors on the rest of a line with unfamiliar assets?

The simulated truth plays the reviewer.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd

from rail_det.detect.review import apply_review
from rail_det.detect.survey import detect
from rail_det.evaluation import truth
from rail_det.finetune.tune import finetune_on_review
from rail_det.formats.files import write_json
from rail_det.formats.register import Register
from rail_det.formats.review import REVIEW
from rail_det.geometry.pairing import pair
from rail_det.prepare.inputs import Source
from rail_det.report.text import publish_tables
from rail_det.simulate.survey import simulate

REVIEWED = 1000.0


def decisions(register: Register, true: pd.DataFrame) -> dict:
    """Accept, reject and add as a careful reviewer would, who points at a missed foot to within 15 cm or so."""
    rows = pd.concat([register.assets, register.doubtful]).query(f"chainage < {REVIEWED}")
    true = true.query(f"0 < chainage < {REVIEWED} and abs(offset) < 15 and points >= 20")
    i, j = pair(rows[["x", "y"]].to_numpy(), true[["x", "y"]].to_numpy(), 0.8)
    classes = dict(zip(rows["id"].iloc[i], true["class"].iloc[j], strict=True))
    verdicts = [
        {"asset": asset, "action": "accept" if asset in classes else "reject", "class": classes.get(asset)}
        for asset in rows["id"]
    ]
    missed = true.drop(index=true.index[j])
    places = missed[["x", "y"]].to_numpy() + np.random.default_rng(0).normal(0, 0.15, (len(missed), 2))
    added = [
        {"action": "add", "class": name, "place": place}
        for name, place in zip(missed["class"], places.tolist(), strict=True)
    ]
    return REVIEW.stamp | {"register": register.identity.id, "decisions": verdicts + added}


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/finetuning"))
    parser.add_argument("--seed", type=int, default=177)
    parser.add_argument("--minutes", type=float, default=5.0)
    options = parser.parse_args(args)
    out = options.out
    survey = simulate(out / "survey", length=5000, seed=options.seed, world="foreign")
    source, true = Source([survey.scan], survey.trajectory), pd.read_csv(survey.truth)
    for earlier in ("reviewed", "model"):
        shutil.rmtree(out / earlier, ignore_errors=True)
    before = detect(source, out / "before")
    write_json(out / "review.json", decisions(before, true))
    apply_review(out / "before", out / "review.json", out / "reviewed")
    began = time.monotonic()
    tuned = finetune_on_review(out / "reviewed", out / "model", minutes=options.minutes)
    tables = {
        f"What finetune reported, after {(time.monotonic() - began) / 60:.1f} minutes in all": tuned.scores
    }
    for title, register in (("before", before), ("after", detect(source, out / "after", tuned.model))):
        rest = truth.outcomes(register.assets, true).query(f"chainage > {REVIEWED + 50}")
        tables[f"The other 4 km, {title}"] = truth.table(rest)[["class", "assets", "missed", "false"]]
    publish_tables(out / "tables.md", tables, simulated=True)


if __name__ == "__main__":
    main()
