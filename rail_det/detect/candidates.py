"""The stages that find a piece's candidates, in the piece's own frame."""

from functools import partial

import numpy as np
import shapely

from rail_det.detect.types import PieceScan
from rail_det.encoding.grid import Candidates
from rail_det.geometry.boxes import move_boxes
from rail_det.geometry.frames import invert, transform
from rail_det.measure.feet import Body
from rail_det.measure.rows import follow_rows, overlap

_DOUBTFUL_FROM = 0.2  # the score from which a candidate is worth a reviewer's time
_ROW_REACH_M, _ROW_HEIGHT_M = 12.0, 3.0  # along the track from a candidate, and above the ground


def propose(scan: PieceScan) -> Candidates:
    return scan.model.propose(scan.levelled.points, scan.piece.window)


def verify(scan: PieceScan, proposals: Candidates) -> Candidates:
    return scan.verified(proposals)


def suppress_duplicates(scan: PieceScan, found: Candidates) -> Candidates:
    return scan.model.suppress(found)


def _as_candidates(scan: PieceScan, label: int, bodies: list[Body], scores: list[float]) -> Candidates:
    boxes = move_boxes(
        invert(scan.levelled.map_from_piece), np.reshape([body.box for body in bodies], (-1, 7))
    )
    return Candidates(np.full(len(bodies), label), np.array(scores), boxes[:, :3].copy(), boxes)


def _rows_of(scan: PieceScan, label: int, found: Candidates) -> Candidates:
    """``found`` are of one class, and best first."""
    matrix, measure = scan.levelled.map_from_piece, partial(scan.measured, "footprint")
    bodies, scores = list[Body](), list[float]()
    for score, guess in zip(found.scores, transform(matrix, found.feet), strict=True):
        if (body := measure(guess)) and not any(overlap(body, other) for other in bodies):
            bodies.append(body)
            scores.append(score)

    def judge(row: list[Body]) -> np.ndarray:
        verdicts = scan.verified(_as_candidates(scan, label, row, [0.0] * len(row)))
        return verdicts.scores * (verdicts.labels == label)

    threshold, points = (
        scan.model.info.thresholds[scan.model.info.catalogue.names[label]],
        scan.levelled.points,
    )
    near = np.abs(points[:, 0, None] - found.feet[:, 0].astype(np.float32)).min(axis=1) < _ROW_REACH_M
    xyz = transform(matrix, points[near & (points[:, 3] < _ROW_HEIGHT_M), :3])
    return _as_candidates(scan, label, *follow_rows(bodies, scores, threshold, xyz, measure, judge))


def complete_rows(scan: PieceScan, found: Candidates) -> Candidates:
    """Join the halves of a cabinet that was split, and add those that stand in a row with a sure one."""
    for label, entry in enumerate(scan.model.info.catalogue):
        if entry.foot_fit == "footprint" and (own := found.labels == label).any():
            best_first = found[own][np.argsort(-found.scores[own], kind="stable")]
            found = Candidates.joined([found[~own], _rows_of(scan, label, best_first)])
    return found


def keep_own_stretch(scan: PieceScan, found: Candidates) -> Candidates:
    """What stands in the overlap is seen better by the next piece."""
    x, y, _ = transform(scan.levelled.map_from_piece, found.feet).T
    return found[shapely.contains_xy(scan.piece.cutter, x, y)]


def drop_weak(scan: PieceScan, found: Candidates) -> Candidates:
    return found[found.scores >= _DOUBTFUL_FROM]
