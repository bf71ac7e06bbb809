"""Score the tracks that were found against the true ones. Both tables have the columns of ``tracks.csv``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.geometry.frames import unit

FOUND_WITHIN_M = 0.1
_SAME_LEVEL_M = 0.5
_LONGEST_STEP_M = 1.5  # between two rows of one line; a wire's table skips what was not found
_NEIGHBOURS = 6  # rows to try, so that two tracks at a turnout are both among them


def differences(
    rows: pd.DataFrame, others: pd.DataFrame, more: Sequence[str] = ("gauge", "cant")
) -> pd.DataFrame:
    """For each row, the others' values at the nearest place on their lines less its own, and the distance in plan."""
    columns = [name for name in ("x", "y", "z", *more) if name in rows and name in others]
    own, theirs = rows[columns].to_numpy(float), others[columns].to_numpy(float)
    joined = np.hypot(*np.diff(theirs[:, :2], axis=0).T) < _LONGEST_STEP_M
    starts = np.flatnonzero(joined & (np.diff(others["track"].to_numpy()) == 0))
    if not len(starts) or not len(rows):
        return pd.DataFrame(np.nan, rows.index, columns).assign(plan=np.inf)
    middles = (theirs[starts, :2] + theirs[starts + 1, :2]) / 2
    near = starts[cKDTree(middles).query(own[:, :2], [*range(1, min(_NEIGHBOURS, len(starts)) + 1)])[1]]
    steps = theirs[near + 1] - theirs[near]
    share = ((own[:, None, :2] - theirs[near, :2]) * steps[..., :2]).sum(axis=2) / (steps[..., :2] ** 2).sum(
        axis=2
    )
    there = theirs[near] + share.clip(0, 1)[..., None] * steps
    plan = np.linalg.norm(there[..., :2] - own[:, None, :2], axis=2)
    if "z" in columns:
        plan[np.abs(there[..., 2] - own[:, None, 2]) > _SAME_LEVEL_M] = np.inf
    best = np.arange(len(own)), plan.argmin(axis=1)
    table = pd.DataFrame(there[best] - own, rows.index, columns).assign(plan=plan[best])
    if "cant" in columns:  # its sign follows the direction in which a track is listed
        ahead = unit(rows.groupby("track")[["x", "y"]].diff().bfill().to_numpy())
        table["cant"] = there[best][:, -1] * np.sign((steps[best][:, :2] * ahead).sum(axis=1)) - own[:, -1]
    return table


def outcomes(found: pd.DataFrame, truth: pd.DataFrame, within: float = FOUND_WITHIN_M) -> pd.DataFrame:
    """A row for each true metre that counts, ``hit`` or ``miss`` and with its errors, and for each ``false`` one."""
    counted = truth.get("plain", True) & truth.get("in_survey", pd.Series(True, truth.index))
    errors = differences(truth, found)[counted].assign(track=truth["track"], x=truth["x"], y=truth["y"])
    false = found[differences(found, truth)["plan"] > 2 * within][["track", "x", "y"]]
    return pd.concat(
        [
            errors.assign(outcome=np.where(errors["plan"] <= within, "hit", "miss")),
            false.assign(outcome="false"),
        ]
    )


def figures(rows: pd.DataFrame) -> dict[str, float]:
    hits, false = rows[rows["outcome"] == "hit"], (rows["outcome"] == "false").sum()
    rmse = np.sqrt((hits.reindex(columns=["plan", "z", "gauge", "cant"]) ** 2).mean())
    return {
        "track m": int((rows["outcome"] != "false").sum()),
        "found %": 100 * len(hits) / ((rows["outcome"] != "false").sum() or np.nan),
        "false %": 100 * false / (len(hits) + false or np.nan),
        "plan cm": 100 * rmse["plan"],
        "height cm": 100 * rmse["z"],
        "gauge mm": 1000 * rmse["gauge"],
        "cant mm": 1000 * rmse["cant"],
    }


def distances(places: pd.DataFrame, tracks: pd.DataFrame) -> np.ndarray:
    """In plan, from each place to the nearest of the tracks."""
    return differences(places[["x", "y"]], tracks)["plan"].to_numpy()
