"""Find the kind of simulated clutter that a user's class looks like, if there is one.

A dozen examples do not show how much lamp posts vary. The simulator has hundreds, which can stand in for more.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from rail_det.encoding.trackside import Trackside
from rail_det.encoding.views import NEAR, Viewer
from rail_det.network.export import load_describer
from rail_det.network.pasting import Example

_AT_A_TIME = 128
# An example is in its site's frame, so its track runs along x on the side of negative y.
_TRACKSIDE = Trackside([np.array([[-1.0, -3, 0], [1, -3, 0]])], True)
_NEIGHBOURS = 5
_LEAST_SHARE, _UNSURE_SHARE = 0.5, 0.2  # of the examples' neighbours, that a kind has
_FARTHEST = 1.4  # the examples from that kind, in its own usual distance between neighbours


def _features(examples: Sequence[Example]) -> np.ndarray:
    """Rows that are near each other for things of like shape, however they are turned or scanned."""
    describer, rows = load_describer(), []
    for start in range(0, len(examples), _AT_A_TIME):
        viewers = (Viewer(np.pad(one.xyz, ((0, 0), (0, 1)))) for one in examples[start : start + _AT_A_TIME])
        views = np.concatenate([one.views(np.zeros((1, 3)), _TRACKSIDE, (NEAR,))[0] for one in viewers])
        rows.append(describer.features(views))
    return np.vstack(rows)


class Likeness(NamedTuple):
    kind: int | None  # the label of the simulated kind that a class looks like
    unsure: list[int]  # where there is none, those of the kinds that may still hold some of the class
    near: list[int]  # those of all kinds that it could be taken for


def _likeness(own: np.ndarray, features: np.ndarray, kinds: np.ndarray) -> Likeness:
    apart = cdist(own, features)
    neighbours = kinds[apart.argsort(axis=1)[:, :_NEIGHBOURS]].ravel()
    votes = np.bincount(neighbours, np.bincount(kinds)[neighbours] ** -0.5)  # or common kinds would win
    like = kinds == votes.argmax()
    usual = np.sort(cdist(features[like], features[like]), axis=1)[:, 1:2]
    is_near = usual.size and np.median(apart[:, like].min(axis=1)) < _FARTHEST * np.median(usual)
    near, shares = np.flatnonzero(votes).tolist(), votes / votes.sum()
    if not is_near:
        return Likeness(None, [], near)
    if shares.max() > _LEAST_SHARE:
        return Likeness(int(votes.argmax()), [], near)
    return Likeness(None, np.flatnonzero(shares > _UNSURE_SHARE).tolist(), near)


def lookalikes(examples: Sequence[Example], simulated: Sequence[Example]) -> dict[int, Likeness]:
    """For each label of the examples.

    A kind that two classes look like says nothing about how they differ, and goes to neither.
    """
    if not simulated:
        return {}
    features, kinds = _features(simulated), np.array([one.label for one in simulated])
    nearest = {
        label: _likeness(_features([one for one in examples if one.label == label]), features, kinds)
        for label in {one.label for one in examples if one.label is not None}
    }
    claims = Counter(one.kind for one in nearest.values())
    return {
        label: Likeness(None, [one.kind], one.near) if one.kind is not None and claims[one.kind] > 1 else one
        for label, one in nearest.items()
    }
