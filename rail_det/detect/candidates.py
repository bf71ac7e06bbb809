"""The stages that find a piece's candidates, in the piece's own frame."""

import shapely

from rail_det.detect.types import PieceScan
from rail_det.encoding.grid import Candidates
from rail_det.geometry.frames import transform

_DOUBTFUL_FROM = 0.2  # the score from which a candidate is worth a reviewer's time


def propose(scan: PieceScan) -> Candidates:
    return scan.model.propose(scan.levelled.points, scan.piece.window)


def verify(scan: PieceScan, proposals: Candidates) -> Candidates:
    return scan.model.verify(scan.levelled.points, proposals)


def suppress_duplicates(scan: PieceScan, found: Candidates) -> Candidates:
    return scan.model.suppress(found)


def keep_own_stretch(scan: PieceScan, found: Candidates) -> Candidates:
    """What stands in the overlap is seen better by the next piece."""
    x, y, _ = transform(scan.levelled.map_from_piece, found.feet).T
    return found[shapely.contains_xy(scan.piece.cutter, x, y)]


def drop_weak(scan: PieceScan, found: Candidates) -> Candidates:
    return found[found.scores >= _DOUBTFUL_FROM]
