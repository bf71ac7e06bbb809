"""Run the proposer and the verifier on a piece, whichever library holds the networks.

``points`` are always a piece's, shaped (n, 4): x, y and z in its frame, and the height above the ground.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from rail_det.catalogue import Catalogue
from rail_det.encoding.grid import Candidates, Grid, Window, decode
from rail_det.encoding.trackside import Trackside
from rail_det.encoding.views import Viewer, mirrored
from rail_det.formats.model import ModelInfo
from rail_det.geometry.suppression import suppressed_by

_LEAST_HEAT = 0.06
_MOST_PROPOSALS = 120
_SURE = 0.97  # the probability of a class, or of background, above which more views are not worth their time


class Networks(Protocol):
    @property
    def catalogue(self) -> Catalogue: ...

    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        """The maps for one occupancy grid."""

    def run_verifier(self, views: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """For each proposal: logits for the background and each class, then x and y to its foot in its site's frame."""


def propose(networks: Networks, points: np.ndarray, window: Window) -> Candidates:
    """Heights are from the ground, until the proposals are verified."""
    grid = Grid.over(*window)
    return decode(networks.run_proposer(grid.occupancy(points)), grid, _LEAST_HEAT, _MOST_PROPOSALS)


def verify(networks: Networks, points: np.ndarray, trackside: Trackside, proposals: Candidates) -> Candidates:
    """The proposals with the verifier's classes, scores and feet.

    The proposer's own score changes with its grid, and so with where the piece was cut. It has no say here.
    """
    if not len(proposals.labels):
        return proposals
    viewer, feet, boxes = Viewer(points, trackside), proposals.feet.copy(), proposals.boxes.copy()
    feet[:, 2] = viewer.ground_under(feet)
    boxes[:, 2] += feet[:, 2] - proposals.feet[:, 2]
    verdicts = networks.run_verifier(*viewer.views(feet)).astype(float)
    feet += (trackside.sites(feet).rotations[:, :2] * verdicts[:, -2:, None]).sum(axis=1)
    # One that is unsure is judged afresh from its foot, as it is and in a mirror.
    if (again := softmax(verdicts[:, :-2], axis=1).max(axis=1) < _SURE).any():
        views, evidence = viewer.views(feet[again])
        verdicts[again] = (
            networks.run_verifier(views, evidence) + networks.run_verifier(mirrored(views), evidence)
        ) / 2
    chances = softmax(verdicts[:, :-2], axis=1)[:, 1:]
    return Candidates(chances.argmax(axis=1), chances.max(axis=1), feet, boxes)


def suppress(found: Candidates, catalogue: Catalogue) -> Candidates:
    """The candidates, best first, without those that duplicate a better one of their class."""
    found = found[np.argsort(-found.scores, kind="stable")]
    distances = [entry.duplicate_distance_m for entry in catalogue.of_labels(found.labels)]
    return found[suppressed_by(found.feet[:, :2], found.labels, distances) < 0]


def find(networks: Networks, points: np.ndarray, trackside: Trackside, window: Window) -> Candidates:
    """All three steps, as validation scores them."""
    return suppress(
        verify(networks, points, trackside, propose(networks, points, window)), networks.catalogue
    )


@dataclass(frozen=True)
class NetworksModel:
    """The two networks as a model for ``detect``."""

    networks: Networks
    info: ModelInfo
    forks: bool
    reach_m: float = np.inf

    def propose(self, points: np.ndarray, window: Window) -> Candidates:
        return propose(self.networks, points, window)

    def verify(self, points: np.ndarray, trackside: Trackside, proposals: Candidates) -> Candidates:
        return verify(self.networks, points, trackside, proposals)

    def suppress(self, found: Candidates) -> Candidates:
        return suppress(found, self.info.catalogue)
