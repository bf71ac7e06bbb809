"""Trueness, precision and RMSE of positions: the paper's equations 2 to 5."""

import numpy as np
import pandas as pd

from rail_det.classes import CLASSES
from rail_det.evaluation.pairing import pair

# The paper pools these two: the other classes have no agreed origin.
OVERALL = ("mast", "relay_cabinet")


def errors(repeats: list[pd.DataFrame], reference: pd.DataFrame) -> pd.DataFrame:
    """Each detection minus the reference that it is paired with, as ``object``, ``class``, ``dx`` and ``dy``."""
    rows = []
    for name in CLASSES:
        objects = np.flatnonzero(reference["class"] == name)
        true = reference[["x", "y"]].to_numpy(float)[objects]
        for repeat in repeats:
            found = repeat.loc[repeat["class"] == name, ["x", "y"]].to_numpy(float)
            i, j = pair(found, true)
            rows.append(
                pd.DataFrame(found[i] - true[j], columns=["dx", "dy"]).assign(
                    object=objects[j], **{"class": name}
                )
            )
    return pd.concat(rows, ignore_index=True)


def summary(errors: pd.DataFrame) -> dict[str, float | int | None]:
    """In metres. Precision is None where no object was detected twice."""
    counts = {"objects": int(errors["object"].nunique()), "detections": len(errors)}
    if errors.empty:
        return {
            "trueness": None,
            "precision": None,
            "rmse": None,
            "rmse_of_means": None,
            "within_5cm": None,
            **counts,
        }
    vectors = errors[["dx", "dy"]]
    spreads = vectors.groupby(errors["object"]).std(ddof=0)
    roots = np.sqrt((vectors**2).groupby(errors["object"]).mean())
    return {
        "trueness": float(np.hypot(*vectors.mean())),
        "precision": float(np.hypot(*spreads.mean())) if errors["object"].duplicated().any() else None,
        "rmse": float(np.hypot(roots["dx"], roots["dy"]).mean()),
        "rmse_of_means": float(np.hypot(*roots.mean())),
        "within_5cm": float((np.hypot(vectors["dx"], vectors["dy"]) <= 0.05).mean()),
        **counts,
    }


def summaries(errors: pd.DataFrame) -> dict[str, dict[str, float | int | None]]:
    names = [*OVERALL, *(name for name in CLASSES if name not in OVERALL and (errors["class"] == name).any())]
    return {name: summary(errors[errors["class"] == name]) for name in names} | {
        "overall": summary(errors[errors["class"].isin(OVERALL)])
    }
