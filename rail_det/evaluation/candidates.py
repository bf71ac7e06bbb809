"""Score a piece's candidates against its labelled objects, and choose thresholds from such scores."""

import numpy as np
import pandas as pd

from rail_det.classes import CLASSES
from rail_det.encoding.grid import Candidates
from rail_det.evaluation.pairing import pair
from rail_det.evaluation.truth import REACH
from rail_det.formats.dataset import Objects

_THRESHOLDS = np.arange(0.5, 0.96, 0.05).round(2)  # what is listed is at least likelier than not


def judge(
    found: Candidates, objects: Objects, core: tuple[float, float], fewest_points: int = 0
) -> list[dict]:
    """A row for each object and each false candidate within ``core`` of the piece's middle. A missed object scores 0."""
    rows = []
    for label, name in enumerate(CLASSES):
        own, true = found[found.labels == label], objects[objects.labels == label]
        own = own[np.argsort(-own.scores)]
        scores, used = np.zeros(len(true.labels)), np.zeros(len(own.labels), bool)
        for n, foot in enumerate(own.feet):  # the best candidate has the first claim
            free = np.flatnonzero(scores == 0)
            _, j = pair(foot[None, :2], true.feet[free, :2], REACH[name])
            scores[free[j]], used[n] = own.scores[n], len(j) > 0
        counted = (
            ~true.ignored & (true.counts >= fewest_points) & (np.abs(true.feet[:, :2]) <= core).all(axis=1)
        )
        false = ~used & (np.abs(own.feet[:, :2]) <= core).all(axis=1)
        rows += [{"class": name, "real": True, "score": score} for score in scores[counted]]
        rows += [{"class": name, "real": False, "score": score} for score in own.scores[false]]
    return rows


def errors(rows: list[dict], thresholds: tuple[float, ...]) -> pd.DataFrame:
    """For each class: how many assets there are, how many are missed, and how many are false."""
    table = pd.DataFrame(rows, columns=["class", "real", "score"]).astype({"real": bool})
    listed = table["score"] >= table["class"].map(dict(zip(CLASSES, thresholds, strict=True)))
    flags = pd.DataFrame(
        {"assets": table["real"], "missed": table["real"] & ~listed, "false": ~table["real"] & listed}
    )
    return flags.groupby(table["class"]).sum().reindex(CLASSES, fill_value=0).astype(int)


def choose_thresholds(rows: list[dict], cost_of_false: float) -> tuple[float, ...]:
    """For each class, the threshold at which misses and false assets together cost least."""
    tables = [errors(rows, (threshold,) * len(CLASSES)) for threshold in _THRESHOLDS]
    costs = np.array([table["missed"] + cost_of_false * table["false"] for table in tables])
    return tuple(_THRESHOLDS[costs.argmin(axis=0)].tolist())
