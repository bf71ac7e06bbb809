"""Run the proposer and the verifier on a piece, whichever library holds the networks.

``points`` are always a piece's, shaped (n, 4): x, y and z in its frame, and the height above the ground.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
from scipy.special import softmax

from rail_det.catalogue import Catalogue
from rail_det.encoding.grid import LAYERS, Candidates, Grid, Window, decode
from rail_det.encoding.trackside import EVIDENCE, Trackside
from rail_det.encoding.views import PIXELS, SLABS, Sight, Viewer, mirrored
from rail_det.formats.model import INPUTS, ModelInfo
from rail_det.geometry.suppression import suppressed_by

_LEAST_HEAT = 0.06
_MOST_PROPOSALS = 120
_SURE = 0.97  # the probability of a class, or of background, above which more views are not worth their time
_CLOSE_CALL = (0.35, 0.93)  # scores that may cross a threshold if the pixels fall otherwise
_STEPS_M = np.array([(0.04, 0.04, 0.06), (-0.04, -0.04, -0.06)])  # each about half a pixel


class Networks(Protocol):
    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def sights(self) -> Sequence[Sight]:
        """Those that the verifier takes."""

    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        """The maps for one occupancy grid."""

    def run_verifier(self, views: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """For each proposal: logits for the background and each class, then x and y to its foot in its site's frame."""


def smallest_inputs(sights: Sequence[Sight]) -> dict[str, np.ndarray]:
    """Of the two networks' one file."""
    arrays = (
        np.zeros((1, 16, 16, LAYERS), np.uint8),
        np.zeros((1, 3 * len(sights), PIXELS, PIXELS, SLABS), np.uint8),
        np.zeros((1, EVIDENCE), np.float32),
    )
    return dict(zip(INPUTS, arrays, strict=True))


def propose(networks: Networks, points: np.ndarray, window: Window) -> Candidates:
    grid = Grid.over(*window)
    found = decode(networks.run_proposer(grid.occupancy(points)), grid, _LEAST_HEAT, _MOST_PROPOSALS)
    if len(found.labels):
        found.feet[:, 2] = Viewer(points).ground_under(found.feet)
        found.boxes[:, 2] += found.feet[:, 2]
    return found


def _both_ways(networks: Networks, views: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The mean of the verdicts on the points as they are and in a mirror."""
    verdicts = networks.run_verifier(np.concatenate([views, mirrored(views)]), np.tile(evidence, (2, 1)))
    return verdicts.reshape(2, len(views), -1).mean(axis=0)


def _judged(networks: Networks, viewer: Viewer, trackside: Trackside, proposals: Candidates) -> Candidates:
    """A candidate that is unsure is judged afresh from its foot, and a close call from places around that too."""
    views = partial(viewer.views, trackside=trackside, sights=networks.sights)
    verdicts = networks.run_verifier(*views(proposals.feet)).astype(float)
    feet = proposals.feet + (trackside.sites(proposals.feet).rotations[:, :2] * verdicts[:, -2:, None]).sum(
        axis=1
    )
    if (unsure := softmax(verdicts[:, :-2], axis=1).max(axis=1) < _SURE).any():
        feet[unsure] = viewer.on_the_floor(feet[unsure], trackside)
        verdicts[unsure] = _both_ways(networks, *views(feet[unsure]))
    best = softmax(verdicts[:, :-2], axis=1)[:, 1:].max(axis=1)
    if (close := (best > _CLOSE_CALL[0]) & (best < _CLOSE_CALL[1])).any():
        more = [_both_ways(networks, *views(feet[close] + step)) for step in _STEPS_M]
        verdicts[close] = np.mean([verdicts[close], *more], axis=0)
    chances = softmax(verdicts[:, :-2], axis=1)[:, 1:]
    return Candidates(chances.argmax(axis=1), chances.max(axis=1), feet, proposals.boxes)


def verify(networks: Networks, points: np.ndarray, trackside: Trackside, proposals: Candidates) -> Candidates:
    """The proposals with the verifier's classes, scores and feet.

    The proposer's own score changes with its grid, and so with where the piece was cut. It has no say here.
    """
    if not len(proposals.labels):
        return proposals
    viewer = Viewer(points)
    found = _judged(networks, viewer, trackside, proposals)
    if len(either := np.flatnonzero(trackside.side_unknown(proposals.feet))):
        turned = _judged(networks, viewer, replace(trackside, side=-1), proposals[either])
        better, chosen = turned.scores > found.scores[either], np.arange(len(found.labels))
        chosen[either[better]] = len(chosen) + np.flatnonzero(better)
        found = Candidates.joined([found, turned])[chosen]
    return found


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
