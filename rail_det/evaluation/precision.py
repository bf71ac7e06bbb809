"""Average precision and the area under the recall curve, as the paper defines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rail_det.formats.dataset import Objects
from rail_det.geometry.boxes import volume_iou

IOU_THRESHOLDS = (0.5, 0.75)
_RECALL_AREA_OF = ("mast", 0.5)  # the class and the IoU of the paper's table 5


@dataclass(frozen=True)
class Result:
    """What a model found in one piece, and what was there."""

    labels: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    truth: Objects


def match(
    scores: np.ndarray, iou: np.ndarray, ignored: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each object to the best-scoring detection that overlaps it enough.

    Returns 1 for each hit, 0 for a false alarm and -1 for a detection of an ignored object; and the
    score at which each object is found, 0 if it never is.
    """
    outcome = np.where((iou[:, ignored] > 0).any(axis=1), -1, 0)
    found_at, free = np.zeros(len(ignored)), ~ignored
    for detection in np.argsort(-scores, kind="stable"):
        overlap = iou[detection] * free
        if overlap.max(initial=0) >= threshold - 1e-9:
            outcome[detection], found_at[overlap.argmax()], free[overlap.argmax()] = (
                1,
                scores[detection],
                False,
            )
    return outcome, found_at


def average_precision(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """The area under the precision-recall curve, with every score as a threshold and no interpolation."""
    order = np.argsort(-scores)
    last_of_score = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = np.cumsum(hits[order])[last_of_score]
    return float((np.diff(found, prepend=0) / objects * found / (last_of_score + 1)).sum())


def recall_areas(found_at: np.ndarray, counts: np.ndarray) -> list[dict[str, float]]:
    """For each quartile of point count, the area under recall over the thresholds from 0 to 1.

    An object is recalled at every threshold up to its score, so the area is the mean of those scores.
    """
    edges = np.quantile(counts, [0, 0.25, 0.5, 0.75, 1])
    quartile = np.searchsorted(edges[1:-1], counts, side="right")
    return [
        {
            "quartile": n + 1,
            "low": edges[n],
            "high": edges[n + 1],
            "samples": int((quartile == n).sum()),
            "area": found_at[quartile == n].mean(),
        }
        for n in range(4)
        if (quartile == n).any()
    ]


def score(results: list[Result], classes: Sequence[str], passes: int = 1) -> dict[str, float]:
    """The paper's figures in percent, pooled over ``passes`` repeats. Classes without an object have none."""
    figures: dict[str, float] = {}
    for label, name in enumerate(classes):
        pieces = [
            (r.scores[r.labels == label], r.boxes[r.labels == label], r.truth[r.truth.labels == label])
            for r in results
        ]
        if not any((~truth.ignored).any() for _, _, truth in pieces):
            continue
        overlaps = [volume_iou(boxes, truth.boxes) for _, boxes, truth in pieces]
        scores = np.concatenate([scores for scores, _, _ in pieces])
        counted = np.concatenate([~truth.ignored for _, _, truth in pieces])
        for threshold in IOU_THRESHOLDS:
            matches = [
                match(s, iou, truth.ignored, threshold)
                for (s, _, truth), iou in zip(pieces, overlaps, strict=True)
            ]
            outcome, found_at = (np.concatenate(column) for column in zip(*matches, strict=True))
            figures[f"{name}_AP@{threshold}"] = 100 * average_precision(
                scores[outcome >= 0], outcome[outcome >= 0], counted.sum()
            )
            if (name, threshold) == _RECALL_AREA_OF:
                counts = np.concatenate([truth.counts for _, _, truth in pieces])
                for row in recall_areas(found_at[counted], counts[counted]):
                    key = f"q{row['quartile']}"
                    figures[f"AUReC_{key}"], figures[f"{key}_samples"] = (
                        100 * row["area"],
                        row["samples"] / passes,
                    )
                    figures[f"{key}_low"], figures[f"{key}_high"] = row["low"], row["high"]
    for threshold in IOU_THRESHOLDS:
        values = [value for key, value in figures.items() if key.endswith(f"_AP@{threshold}")]
        figures[f"mAP@{threshold}"] = float(np.mean(values)) if values else 0.0
    return {key: float(value) for key, value in figures.items()}
