"""Score the intrusions that were listed against all that the simulator's scanner hit in the profile."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

DEEP_M = 0.095  # from which a thing must be listed: 10 cm, less what a sweep's last hit may lack
OUTSIDE_M = 0.05  # a thing that stays this far outside must not be
_ALONG_M = 1.0  # by which two chainages may differ
_BELONGS = ("wire", "train")  # an arm that dips into the profile with its wire counts neither way


def _overlaps(rows: pd.DataFrame, one: pd.Series) -> pd.Series:
    return (
        rows["track"].fillna(one["track"]).eq(one["track"])
        & (rows["start"] < one["end"] + _ALONG_M)
        & (rows["end"] > one["start"] - _ALONG_M)
    )


def _on_true_tracks(table: pd.DataFrame, tracks: pd.DataFrame, true_tracks: pd.DataFrame) -> pd.DataFrame:
    """With the true tracks' numbers and chainages."""
    table, tree = table.astype({"track": float}), cKDTree(true_tracks[["x", "y"]])
    for n, row in table.dropna(subset="track").iterrows():
        own = tracks[tracks["track"] == row["track"]]
        centre = own.iloc[np.argmin(np.abs(own["chainage"] - (row["start"] + row["end"]) / 2))]
        true = true_tracks.iloc[tree.query(centre[["x", "y"]].to_numpy(float))[1]]
        shift = true["chainage"] - centre["chainage"]
        table.loc[n, ["track", "start", "end"]] = true["track"], row["start"] + shift, row["end"] + shift
    return table


def outcomes(
    found: pd.DataFrame,
    unchecked: pd.DataFrame,
    tracks: pd.DataFrame,
    truth: pd.DataFrame,
    true_tracks: pd.DataFrame,
) -> pd.DataFrame:
    """A row for each deep thing, each thing just outside, each vehicle and each ``false`` listing.

    A deep thing is a ``hit`` with its ``error`` in depth, a ``miss``, or lies where the track is ``unchecked``.
    """
    found, unchecked = (_on_true_tracks(table, tracks, true_tracks) for table in (found, unchecked))
    things, rows = truth[~truth["kind"].isin(_BELONGS) & (truth["depth"] > -OUTSIDE_M)], []
    for _, one in truth[truth["in_survey"] & ~truth["kind"].isin(["wire", "arm"])].iterrows():
        listed, flagged = found[_overlaps(found, one)], unchecked["reason"][_overlaps(unchecked, one)]
        if one["kind"] == "train" and one["depth"] > DEEP_M:
            rows.append({**one, "outcome": "train" if (flagged == "train").any() else "train not shown"})
        elif one["kind"] != "train" and one["depth"] > DEEP_M and len(listed):
            # Things that touch are listed as one, with the depth of the deepest.
            errors = [
                row["depth"] - things["depth"][_overlaps(things, row)].max() for _, row in listed.iterrows()
            ]
            rows.append(
                {**one, "outcome": "hit", "error": min([*errors, *(listed["depth"] - one["depth"])], key=abs)}
            )
        elif one["kind"] != "train" and one["depth"] > DEEP_M:
            rows.append({**one, "outcome": "unchecked" if len(flagged) else "miss"})
        elif one["kind"] != "train" and one["depth"] < -OUTSIDE_M:
            rows.append({**one, "outcome": "outside"})
    rows += [{**row, "outcome": "false"} for _, row in found.iterrows() if not _overlaps(things, row).any()]
    return pd.DataFrame(rows).reindex(columns=[*truth, "outcome", "error"])


def figures(rows: pd.DataFrame) -> dict[str, float]:
    counts, errors = rows["outcome"].value_counts(), rows["error"].dropna().astype(float)
    hit, miss, unchecked, outside, false, shown, not_shown = (
        int(counts.get(name, 0))
        for name in ("hit", "miss", "unchecked", "outside", "false", "train", "train not shown")
    )
    return {
        "intrusions": hit + miss + unchecked,
        "missed": miss,
        "unchecked": unchecked,
        "depth cm": 100 * np.sqrt((errors**2).mean()),
        "over 4 cm": int((errors.abs() > 0.04).sum()),
        "just outside": outside,
        "false": false,
        "vehicles": shown + not_shown,
        "shown": shown,
    }
