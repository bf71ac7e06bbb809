"""Find the kind of simulated clutter that a user's class looks like, if there is one.

A dozen examples do not show how much lamp posts vary. The simulator has hundreds, which can stand in for more.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from rail_det.network.pasting import Example

_BANDS = 6  # of an object's height
_TOP_M = 0.5  # one more band, under its top
_SLIGHT_M = 0.12  # is added to each width, so that those of thin poles count as alike
_HEIGHT_WEIGHT = 1.5
_NEIGHBOURS = 5
_LEAST_SHARE, _UNSURE_SHARE = 0.4, 0.2  # of the examples' neighbours, that a kind has
_FARTHEST = 1.6  # the examples from that kind, in its own usual distance between neighbours


def _widths(xyz: np.ndarray) -> np.ndarray:
    """In plan: the greatest, and that square to it."""
    if len(xyz) < 3:
        return np.zeros(2)
    xy = xyz[:, :2] - xyz[:, :2].mean(axis=0)
    return np.ptp(xy @ np.linalg.eigh(xy.T @ xy)[1], axis=0)


def _outline(xyz: np.ndarray) -> np.ndarray:
    """Numbers that are near each other for things of like shape, however they are turned or scanned."""
    height = max(xyz[:, 2].max(), _TOP_M)
    band = (xyz[:, 2] / height * _BANDS).clip(0, _BANDS - 1).astype(int)
    parts = [*(xyz[band == n] for n in range(_BANDS)), xyz[xyz[:, 2] > height - _TOP_M]]
    return np.append(
        np.log(np.concatenate(list(map(_widths, parts))) + _SLIGHT_M), _HEIGHT_WEIGHT * np.log(height)
    )


class Likeness(NamedTuple):
    kind: int | None  # the label of the simulated kind that a class looks like
    unsure: list[int]  # where there is none, those of the kinds that may still hold some of the class
    near: list[int]  # those of all kinds that it could be taken for


def _likeness(own: np.ndarray, outlines: np.ndarray, kinds: np.ndarray) -> Likeness:
    neighbours = kinds[cKDTree(outlines).query(own, min(_NEIGHBOURS, len(kinds)))[1]].ravel()
    votes = np.bincount(neighbours, np.bincount(kinds)[neighbours] ** -0.5)  # or common kinds would win
    tree = cKDTree(like := outlines[kinds == votes.argmax()])
    is_near = len(like) > 1 and np.median(tree.query(own)[0]) < _FARTHEST * np.median(
        tree.query(like, 2)[0][:, 1]
    )
    near, shares = np.flatnonzero(votes).tolist(), votes / votes.sum()
    if is_near and shares.max() > _LEAST_SHARE:
        return Likeness(int(votes.argmax()), [], near)
    return Likeness(None, np.flatnonzero(shares > _UNSURE_SHARE).tolist(), near)


def lookalikes(examples: Sequence[Example], simulated: Sequence[Example]) -> dict[int, Likeness]:
    """For each label of the examples.

    A kind that two classes look like says nothing about how they differ, and goes to neither.
    """
    if not simulated:
        return {}
    outlines, kinds = (
        np.array([_outline(one.xyz) for one in simulated]),
        np.array([one.label for one in simulated]),
    )
    nearest = {
        label: _likeness(
            np.array([_outline(one.xyz) for one in examples if one.label == label]), outlines, kinds
        )
        for label in {one.label for one in examples if one.label is not None}
    }
    claims = Counter(one.kind for one in nearest.values())
    return {
        label: Likeness(None, [one.kind], one.near) if one.kind is not None and claims[one.kind] > 1 else one
        for label, one in nearest.items()
    }
