"""The paper's tables, from a prepared dataset and from experiments' figures."""

from typing import Any

import numpy as np
import pandas as pd

from rail_det.catalogue import Catalogue
from rail_det.evaluation.precision import IOU_THRESHOLDS
from rail_det.formats.dataset import Dataset
from rail_det.geometry.frames import transform
from rail_det.geometry.suppression import suppressed_by

_SAME_OBJECT_M = 0.25  # between the feet that two pieces give one object


def mean_and_deviation(values: Any, digits: int = 1) -> Any:
    """A table's cell, or None without values. The deviation divides by n."""
    values = pd.Series(values, dtype=float).dropna()
    return f"{values.mean():.{digits}f} ({values.std(ddof=0):.{digits}f})" if len(values) else None


def labelled_objects(dataset: Dataset) -> pd.DataFrame:
    """One row for each object in each run, with its foot in the metric frame."""
    rows = [
        (
            piece["run"],
            dataset.catalogue.names[one["label"]],
            one["points"],
            *one["box"][3:6],
            *transform(np.array(piece["map_from_piece"]), np.array(one["foot"]))[:2],
            abs(one["foot"][0]),
        )
        for piece in dataset.pieces
        for one in piece["instances"]
        if not one["ignored"]
    ]
    table = pd.DataFrame(
        rows, columns=["run", "class", "points", "long side", "short side", "height", "x", "y", "off middle"]
    )
    # Where pieces overlap, an object counts in the one whose middle it is nearest to.
    ranked = table.sort_values("off middle", kind="stable")
    groups = ranked.groupby(["run", "class"]).ngroup()
    once = suppressed_by(ranked[["x", "y"]].to_numpy(float), groups, _SAME_OBJECT_M) < 0
    return ranked[once].sort_index().drop(columns="off middle").reset_index(drop=True)


def boxes_table(dataset: Dataset) -> pd.DataFrame:
    """Each class's count of objects, over all runs, and their median sizes."""
    objects, names = labelled_objects(dataset).groupby("class"), list(dataset.catalogue.names)
    sizes = objects[["long side", "short side", "height"]].median().reindex(names)
    return pd.concat(
        [objects.size().reindex(names, fill_value=0).rename("objects"), sizes], axis=1
    ).reset_index()


def runs_table(dataset: Dataset) -> pd.DataFrame:
    """Table 1. The log's trips stand beside the runs only if there are as many of each."""
    runs = dataset.run_points
    trips: list[Any] = (
        dataset.trips if len(dataset.trips) == len(runs) else [{"seconds": None, "metres": None}] * len(runs)
    )
    return pd.DataFrame(
        {
            "run": run,
            "duration s": trip["seconds"],
            "distance m": trip["metres"],
            "speed km/h": trip["seconds"] and 3.6 * trip["metres"] / trip["seconds"],
            "points": points,
        }
        for (run, points), trip in zip(runs.items(), trips, strict=True)
    )


def occurrence_table(dataset: Dataset) -> pd.DataFrame:
    """Table 2: how many objects each run has, and their points after thinning."""
    objects, table = labelled_objects(dataset), pd.DataFrame({"class": dataset.catalogue.names})
    for run, rows in objects.groupby("run"):
        counts = [rows.loc[rows["class"] == name, "points"] for name in dataset.catalogue.names]
        table[f"run {run}"], table[f"points {run}"] = (
            [len(own) for own in counts],
            [mean_and_deviation(own, 0) for own in counts],
        )
    return table


def anchor_table(dataset: Dataset) -> pd.DataFrame:
    """Table 3: the mean box of each class in the first run."""
    objects = labelled_objects(dataset)
    first = objects[objects["run"] == objects["run"].min()]
    return (
        first.groupby("class")[["long side", "short side", "height"]]
        .mean()
        .reindex(dataset.catalogue.names)
        .reset_index()
    )


def precision_table(results: list[dict[str, float]], catalogue: Catalogue) -> pd.DataFrame:
    """Table 4."""
    rows = {name: f"{name}_AP" for name in catalogue.names} | {"mAP": "mAP"}
    return pd.DataFrame(
        {"class": name}
        | {
            f"AP@{iou}": mean_and_deviation([result.get(f"{key}@{iou}") for result in results])
            for iou in IOU_THRESHOLDS
        }
        for name, key in rows.items()
    )


def recall_table(results: list[dict[str, float]]) -> pd.DataFrame:
    """Table 5. Each test run has its own quartiles; their edges and sizes are averaged."""
    figures = pd.DataFrame(results)
    rows = [
        (
            n,
            f"{figures[f'q{n}_low'].mean():.0f} to {figures[f'q{n}_high'].mean():.0f}",
            figures[f"q{n}_samples"].mean(),
            mean_and_deviation(figures[f"AUReC_q{n}"]),
        )
        for n in range(1, 5)
        if f"AUReC_q{n}" in figures
    ]
    return pd.DataFrame(rows, columns=["quartile", "points", "masts", "AUReC"])


def transfer_table(
    results: dict[tuple[bool, int], list[dict[str, float]]], classes: list[str]
) -> pd.DataFrame:
    """Table 6, from the results for each pair of (with the base weights, percent of the new line)."""
    return pd.DataFrame(
        {"class": name}
        | {
            f"{'TL' if transfer else 'no TL'} {share} %": mean_and_deviation(
                [one.get(f"{name}_AP@0.5") for one in own]
            )
            for (transfer, share), own in sorted(results.items())
        }
        for name in classes
    )


def balanced_subsets(counts: np.ndarray, parts: int = 4) -> list[list[int]]:
    """Deal pieces, given as rows of counts per class, into subsets with about the same number of each class."""
    shares = np.column_stack(
        [counts / np.maximum(counts.sum(axis=0), 1), np.full(len(counts), 1 / len(counts))]
    )
    held, subsets = np.zeros((parts, shares.shape[1])), [list[int]() for _ in range(parts)]
    for piece in np.argsort(
        -shares.max(axis=1), kind="stable"
    ):  # the rarest first, while there is room to choose
        subset = int((held @ shares[piece]).argmin())
        held[subset] += shares[piece]
        subsets[subset].append(int(piece))
    return [sorted(subset) for subset in subsets]
