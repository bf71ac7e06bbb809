"""Run the two looks over a piece, whichever library holds the networks."""

from typing import Protocol

import numpy as np
from scipy.special import expit, logit, softmax

from rail_det.encoding.grid import Candidates, Grid, decode
from rail_det.encoding.views import Viewer, from_opposite

_LEAST_HEAT = 0.06
_MOST_CANDIDATES = 120
_SURELY_BACKGROUND = 0.97
_FIRST_LOOK_WEIGHT = 0.4  # of its log-odds in the score
# Two feet of a class that are nearer than this are one asset.
SAME_ASSET = np.array([0.8, 1.6, 1.6, 0.55])


class Networks(Protocol):
    def propose(self, occupancy: np.ndarray) -> np.ndarray:
        """The maps for one occupancy grid."""

    def verify(self, views: np.ndarray) -> np.ndarray:
        """For each candidate: logits for the background and each class, then the way to its foot."""


def look(
    networks: Networks, points: np.ndarray, window: tuple[float, float, float, float], twice: bool
) -> Candidates:
    grid = Grid.over(*window)
    found = decode(networks.propose(grid.occupancy(points)), grid, _LEAST_HEAT, _MOST_CANDIDATES)
    if not len(found.labels):
        return found
    viewer = Viewer(points)
    found.feet[:, 2] = viewer.ground_under(found.feet)
    found.boxes[:, 2] += found.feet[:, 2]
    if twice:
        views = viewer.views(found.feet)
        verdicts = networks.verify(views).astype(float)
        # What may be an asset is also seen from the opposite side, which steadies the verdict.
        if (again := softmax(verdicts[:, :-2], axis=1)[:, 0] < _SURELY_BACKGROUND).any():
            opposite = networks.verify(from_opposite(views[again]))
            opposite[:, -2:] *= -1
            verdicts[again] = (verdicts[again] + opposite) / 2
        chances = softmax(verdicts[:, :-2], axis=1)[:, 1:]
        odds = logit(np.clip([chances.max(axis=1), found.scores], 1e-6, 1 - 1e-6))
        found.labels, found.scores = chances.argmax(axis=1), expit(odds[0] + _FIRST_LOOK_WEIGHT * odds[1])
        found.feet[:, :2] += verdicts[:, -2:]
    return found[distinct(found)]


def distinct(found: Candidates) -> np.ndarray:
    """The indices of the candidates that no better one of their class stands on."""
    apart = np.linalg.norm(found.feet[:, None, :2] - found.feet[:, :2], axis=2)
    rivals = (apart < SAME_ASSET[found.labels]) & (found.labels[:, None] == found.labels)
    kept: list[int] = []
    for index in np.argsort(-found.scores, kind="stable"):
        if not rivals[index, kept].any():
            kept.append(index)
    return np.array(kept, int)
