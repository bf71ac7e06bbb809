"""Score the contact wires that were found against the true ones. Both tables have the columns of ``wires.csv``."""

import numpy as np
import pandas as pd

from rail_det.evaluation.tracks import differences

FOUND_WITHIN_M = 0.1  # in plan and in height
VISIBLE_M = 0.001  # a simulated wire that is thinner stands for one that the scanner cannot see


def outcomes(found: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """A row for each true metre that counts, ``hit`` or ``miss`` and with its errors, and for each ``false`` one.

    A row is false where the truth is plain and the wire is elsewhere, or where there is no wire at all.
    """
    errors = differences(truth, found, ["height", "stagger"]).assign(thickness=truth["thickness"])
    bounds = differences(truth.assign(height_95=0, stagger_95=0), found, ["height_95", "stagger_95"])
    errors[["height_95", "stagger_95"]] = bounds[["height_95", "stagger_95"]]
    near = (errors["plan"] <= FOUND_WITHIN_M) & (errors["z"].abs() <= FOUND_WITHIN_M)
    counted = truth["plain"] & truth["in_survey"] & (truth["thickness"] > VISIBLE_M)
    back = differences(
        found.assign(plain=0), truth.assign(plain=truth["plain"] & truth["in_survey"]), ["plain"]
    )
    astray = (back["plan"] > FOUND_WITHIN_M) | (back["z"].abs() > FOUND_WITHIN_M)
    false = found[astray & ~((back["plain"] < 1) & (back["plan"] < 1))]
    rows = errors.assign(
        outcome=np.where(near, "hit", "miss"), track=truth["track"], chainage=truth["chainage"]
    )
    return pd.concat([rows[counted.astype(bool)], false[["track", "chainage"]].assign(outcome="false")])


def figures(rows: pd.DataFrame) -> dict[str, float]:
    hits, false = rows[rows["outcome"] == "hit"], (rows["outcome"] == "false").sum()
    return {
        "wire m": int(len(rows) - false),
        "found %": 100 * len(hits) / (len(rows) - false or np.nan),
        "false %": 100 * false / (len(hits) + false or np.nan),
        **{f"{name} cm": 100 * np.sqrt((hits[name] ** 2).mean()) for name in ("height", "stagger")},
        **{
            f"{name}_95 holds %": 100 * (hits[name].abs() <= hits[f"{name}_95"]).mean()
            for name in ("height", "stagger")
        },
    }
