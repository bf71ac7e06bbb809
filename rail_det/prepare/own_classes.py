"""Describe a user's own class from its examples: its size, and how its foot can be measured."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from rail_det.catalogue import CATALOGUE, AssetClass, FootFit
from rail_det.formats.dataset import Objects, read_points
from rail_det.geometry.boxes import in_box
from rail_det.prepare.objects import base_of

_MARGIN_M = 0.05
_MOST_EXAMPLES = 60
# The measurer has learned posts and cases of about these sizes.
_POST_WIDEST_M, _POST_LOWEST_M = 0.45, 1.2
_CASE_LENGTHS_M, _CASE_THINNEST_M, _CASE_HEIGHTS_M = (0.4, 3.0), 0.3, (0.7, 3.0)
_CASE_BASE_SHARE = 0.6  # of its length, which its base is at least
_CHECKED_FROM_M = 0.8  # a lower thing would fail the checks that suit the others
_PREVIEW_MARGIN_M = 2.0
_TAUGHT_REACH_M = 15.0  # from a track; the networks learn a class no further out


def own_points(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Those of a piece's points, shaped (n, 4), that stand in a box."""
    return points[in_box(points, box, _MARGIN_M) & (points[:, 3] > 0)]


def _fit(length: float, width: float, height: float, base: float) -> FootFit | None:
    if base <= _POST_WIDEST_M and height >= _POST_LOWEST_M:
        return "post"
    is_case = (
        _CASE_LENGTHS_M[0] <= length <= _CASE_LENGTHS_M[1]
        and _CASE_HEIGHTS_M[0] <= height <= _CASE_HEIGHTS_M[1]
        and width >= _CASE_THINNEST_M
        and base >= _CASE_BASE_SHARE * length
    )
    return "footprint" if is_case else None


def described(entry: AssetClass, label: int, pieces: Iterable[tuple[Path, Objects]]) -> AssetClass:
    """``pieces`` are the files of points and the objects in each. Without an example the entry stays as it is."""
    rows: list[tuple[float, ...]] = []
    for path, objects in pieces:
        boxes = objects.boxes[
            (objects.labels == label) & ~objects.ignored & np.isfinite(objects.boxes).all(axis=1)
        ]
        if len(boxes) and len(rows) < _MOST_EXAMPLES:
            points = read_points(path)
            for box in boxes:
                base = base_of(own_points(points, box), box)[:, :2]
                rows.append((*box[3:6], np.hypot(*np.ptp(base, axis=0)) if len(base) else 0))
    if not rows:
        return entry
    length, width, height, base = np.median(rows, axis=0).round(2).tolist()
    tallest, fit = float(np.max(rows, axis=0)[2]), _fit(length, width, height, base)
    half = 0.0 if fit == "post" else length / 2  # how far it reaches from its foot, near the ground
    along, across, _ = entry.preview_reach_m
    return replace(
        entry,
        typical_size_m=(length, width, height),
        foot_fit=fit,
        usual_reach_m=_TAUGHT_REACH_M,
        checks=entry.checks if height >= _CHECKED_FROM_M and half < entry.hit_within_m else (),
        duplicate_distance_m=max(entry.duplicate_distance_m, half, width if half else 0),
        negative_beyond_m=entry.negative_beyond_m + half,
        hit_within_m=max(entry.hit_within_m, half),
        preview_reach_m=(along + half, across + half, round(tallest + _PREVIEW_MARGIN_M, 1)),
        view_radius_m=entry.view_radius_m + half,
        dxf_outline_m=CATALOGUE["relay_cabinet"].dxf_outline_m if fit == "footprint" else (),
    )
