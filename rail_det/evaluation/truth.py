"""Score a register against the true feet."""

import numpy as np
import pandas as pd

from rail_det.catalogue import CATALOGUE
from rail_det.evaluation.locational import GOOD_ENOUGH_M
from rail_det.geometry.pairing import pair

FEWEST_POINTS = 50  # an asset with fewer counts neither way
_EDGE_M = 0.5  # and so does one this near the corridor's edge


def _shaft_errors(hits: pd.DataFrame, aims: pd.DataFrame) -> dict[str, np.ndarray]:
    """In metres, and in mm/m as the length of the difference of two leans. NaN where either table has none."""
    height, lean, bearing = hits.reindex(columns=["height", "lean", "lean_bearing"]).to_numpy(float).T
    true_height, x, y = aims.reindex(columns=["height", "lean_x", "lean_y"]).to_numpy(float).T
    apart = lean * np.sin(np.radians(bearing)) - x, lean * np.cos(np.radians(bearing)) - y
    return {"height_error": height - true_height, "lean_error": np.hypot(*apart)}


def outcomes(assets: pd.DataFrame, truth: pd.DataFrame, half_width: float = 15.0) -> pd.DataFrame:
    """A row for each hit, miss and false asset. Hits have the foot's ``error``, its ``dz`` and ``radius_95``."""
    rows = []
    for entry in CATALOGUE.with_names([*truth["class"], *assets["class"]]):
        name = entry.name
        found, true = assets[assets["class"] == name], truth[truth["class"] == name]
        counted = (
            (true["points"] >= FEWEST_POINTS)
            & (true["offset"].abs() < half_width - _EDGE_M)
            & true["in_survey"]
        ).to_numpy()
        i, j = pair(found[["x", "y"]].to_numpy(float), true[["x", "y"]].to_numpy(float), entry.hit_within_m)
        hits, aims = found.iloc[i[counted[j]]], true.iloc[j[counted[j]]]
        dx, dy, dz = (hits[["x", "y", "z"]].to_numpy(float) - aims[["x", "y", "z"]].to_numpy(float)).T
        rows += [
            hits.assign(
                outcome="hit",
                shape=aims["shape"].to_numpy(),
                error=np.hypot(dx, dy),
                dz=dz,
                **_shaft_errors(hits, aims),
                true_x=aims["x"].to_numpy(),
                true_y=aims["y"].to_numpy(),
            ),
            true[counted & ~np.isin(np.arange(len(true)), j)].assign(outcome="miss"),
            found[~np.isin(np.arange(len(found)), i)].assign(outcome="false"),
        ]
    columns = [
        "outcome",
        "class",
        "shape",
        "x",
        "y",
        "chainage",
        "offset",
        "points",
        "score",
        "method",
        "error",
        "dz",
        "radius_95",
        "z_95",
        "track_distance",
        "height_error",
        "height_95",
        "lean_error",
        "lean_95",
        "true_x",
        "true_y",
    ]
    return pd.DataFrame([row for part in rows for row in part.to_dict("records")], columns=columns)


def figures(rows: pd.DataFrame) -> dict[str, float]:
    """Counts, percentages and centimetres for some rows of ``outcomes``."""
    hits, misses, false = (rows[rows["outcome"] == outcome] for outcome in ("hit", "miss", "false"))
    return {
        "assets": len(hits) + len(misses),
        "missed": len(misses),
        "false": len(false),
        "recall %": 100 * len(hits) / (len(hits) + len(misses) or np.nan),
        "precision %": 100 * len(hits) / (len(hits) + len(false) or np.nan),
        "RMSE cm": 100 * np.sqrt((hits["error"] ** 2).mean()),
        "within 5 cm %": 100 * (hits["error"] <= GOOD_ENOUGH_M).mean(),
        "height RMSE cm": 100 * np.sqrt((hits["dz"] ** 2).mean()),
        "radius covers %": 100 * (hits["error"] <= hits["radius_95"]).mean(),
        "median radius cm": 100 * hits["radius_95"].median(),
        "z_95 covers %": 100 * (hits["dz"].abs() <= hits["z_95"]).mean(),
    }


def shaft_figures(rows: pd.DataFrame) -> dict[str, float]:
    """For the masts that were found: how many have a height and a lean, and how good those are."""
    masts = rows[(rows["outcome"] == "hit") & (rows["class"] == "mast")]
    found: dict[str, float] = {"masts": len(masts)}
    for name, unit, scale in (("height", "cm", 100), ("lean", "mm/m", 1)):
        given = masts.dropna(subset=f"{name}_error")
        found[f"with {name} %"] = 100 * len(given) / (len(masts) or np.nan)
        found[f"{name} {unit}"] = scale * np.sqrt((given[f"{name}_error"] ** 2).mean())
        found[f"{name}_95 holds %"] = 100 * (given[f"{name}_error"].abs() <= given[f"{name}_95"]).mean()
    return found


def table(rows: pd.DataFrame, by: str = "class") -> pd.DataFrame:
    groups = [
        name
        for name in (
            CATALOGUE.with_names(rows[by]).names if by == "class" else sorted(rows[by].dropna().unique())
        )
        if (rows[by] == name).any()
    ]
    return pd.DataFrame([{by: name, **figures(rows[rows[by] == name])} for name in groups])
