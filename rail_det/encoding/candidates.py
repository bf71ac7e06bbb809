"""Run the proposer and the verifier on a piece, whichever library holds the networks.

``points`` are always a piece's, shaped (n, 4): x, y and z in its frame, and the height above the ground.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, logit, softmax

from rail_det.catalogue import Catalogue
from rail_det.encoding.grid import Candidates, Grid, Window, decode
from rail_det.encoding.views import Viewer, from_opposite
from rail_det.formats.model import ModelInfo
from rail_det.geometry.suppression import suppressed_by

_LEAST_HEAT = 0.06
_MOST_PROPOSALS = 120
_SURELY_BACKGROUND = 0.97  # the verifier's probability above which a second view is not worth its time
_PROPOSER_WEIGHT = 0.4  # of its log-odds in the score


class Networks(Protocol):
    @property
    def catalogue(self) -> Catalogue: ...

    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        """The maps for one occupancy grid."""

    def run_verifier(self, views: np.ndarray) -> np.ndarray:
        """For each proposal: logits for the background and each class, then x and y from it to its foot."""


def propose(networks: Networks, points: np.ndarray, window: Window) -> Candidates:
    grid = Grid.over(*window)
    found = decode(networks.run_proposer(grid.occupancy(points)), grid, _LEAST_HEAT, _MOST_PROPOSALS)
    if len(found.labels):
        found.feet[:, 2] = Viewer(points).ground_under(found.feet)
        found.boxes[:, 2] += found.feet[:, 2]
    return found


def verify(networks: Networks, points: np.ndarray, proposals: Candidates) -> Candidates:
    """The proposals with the verifier's classes, scores and feet."""
    if not len(proposals.labels):
        return proposals
    views = Viewer(points).views(proposals.feet)
    verdicts = networks.run_verifier(views).astype(float)
    # What may be an asset is also seen from the opposite side, which steadies the verdict.
    if (again := softmax(verdicts[:, :-2], axis=1)[:, 0] < _SURELY_BACKGROUND).any():
        opposite = networks.run_verifier(from_opposite(views[again]))
        opposite[:, -2:] *= -1
        verdicts[again] = (verdicts[again] + opposite) / 2
    chances = softmax(verdicts[:, :-2], axis=1)[:, 1:]
    odds = logit(np.clip([chances.max(axis=1), proposals.scores], 1e-6, 1 - 1e-6))
    feet = proposals.feet + np.pad(verdicts[:, -2:], ((0, 0), (0, 1)))
    return Candidates(
        chances.argmax(axis=1), expit(odds[0] + _PROPOSER_WEIGHT * odds[1]), feet, proposals.boxes
    )


def suppress(found: Candidates, catalogue: Catalogue) -> Candidates:
    """The candidates, best first, without those that duplicate a better one of their class."""
    found = found[np.argsort(-found.scores, kind="stable")]
    distances = [entry.duplicate_distance_m for entry in catalogue.of_labels(found.labels)]
    return found[suppressed_by(found.feet[:, :2], found.labels, distances) < 0]


def find(networks: Networks, points: np.ndarray, window: Window) -> Candidates:
    """All three steps, as validation scores them."""
    return suppress(verify(networks, points, propose(networks, points, window)), networks.catalogue)


@dataclass(frozen=True)
class NetworksModel:
    """The two networks as a model for ``detect``."""

    networks: Networks
    info: ModelInfo
    forks: bool
    reach_m: float = np.inf
    proposal_error: float = 1.0

    def propose(self, points: np.ndarray, window: Window) -> Candidates:
        return propose(self.networks, points, window)

    def verify(self, points: np.ndarray, proposals: Candidates) -> Candidates:
        return verify(self.networks, points, proposals)

    def suppress(self, found: Candidates) -> Candidates:
        return suppress(found, self.info.catalogue)
