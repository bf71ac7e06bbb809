"""Score a piece's candidates against its labelled objects, and choose thresholds from such scores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from rail_det.catalogue import Catalogue
from rail_det.encoding.grid import Candidates
from rail_det.formats.dataset import Objects
from rail_det.geometry.boxes import footprints
from rail_det.geometry.pairing import pair

_THRESHOLDS = np.arange(0.5, 0.96, 0.05).round(2)  # what is listed is at least likelier than not


class Judged(NamedTuple):
    """An object or a false candidate. An object that was missed scores 0."""

    name: str  # of its class
    real: bool
    score: float


def judge(
    found: Candidates,
    objects: Objects,
    catalogue: Catalogue,
    core: tuple[float, float],
    fewest_points: int = 0,
) -> list[Judged]:
    """What lies within ``core`` metres of the piece's middle, along and across."""
    rows = []
    for label, entry in enumerate(catalogue):
        own, true = found[found.labels == label], objects[objects.labels == label]
        own = own[np.argsort(-own.scores)]
        scores, used = np.zeros(len(true.labels)), np.zeros(len(own.labels), bool)
        for n, foot in enumerate(own.feet):  # the best candidate has the first claim
            free = np.flatnonzero(scores == 0)
            _, j = pair(foot[None, :2], true.feet[free, :2], entry.hit_within_m)
            scores[free[j]], used[n] = own.scores[n], len(j) > 0
        counted = (
            ~true.ignored & (true.counts >= fewest_points) & (np.abs(true.feet[:, :2]) <= core).all(axis=1)
        )
        if entry.foot_fit == "footprint":  # ``detect`` joins the parts of one, so those are no errors
            used |= shapely.contains_xy(
                shapely.union_all(footprints(true.boxes[np.isfinite(true.boxes).all(axis=1)])),
                *own.feet[:, :2].T,
            )
        false = ~used & (np.abs(own.feet[:, :2]) <= core).all(axis=1)
        rows += [Judged(entry.name, True, score) for score in scores[counted]]
        rows += [Judged(entry.name, False, score) for score in own.scores[false]]
    return rows


def errors(rows: list[Judged], thresholds: Mapping[str, float]) -> pd.DataFrame:
    """For each class: how many assets there are, how many are missed, and how many are false."""
    table = pd.DataFrame(rows, columns=["class", "real", "score"]).astype({"real": bool})
    listed = table["score"] >= table["class"].map(thresholds)
    flags = pd.DataFrame(
        {"assets": table["real"], "missed": table["real"] & ~listed, "false": ~table["real"] & listed}
    )
    return flags.groupby(table["class"]).sum().reindex(list(thresholds), fill_value=0).astype(int)


def choose_thresholds(
    rows: list[Judged], catalogue: Catalogue, cost_of_false: Mapping[str, float]
) -> dict[str, float]:
    """For each class, the threshold at which misses and false assets together cost least. A miss costs 1."""
    tables = [errors(rows, dict.fromkeys(catalogue.names, threshold)) for threshold in _THRESHOLDS]
    weights = [cost_of_false.get(name, 1) for name in catalogue.names]
    costs = np.array([table["missed"] + weights * table["false"] for table in tables])
    return dict(zip(catalogue.names, _THRESHOLDS[costs.argmin(axis=0)].tolist(), strict=True))
