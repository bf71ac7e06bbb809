"""The stages that turn one candidate into a row: its place on the map, its foot, its doubts and its picture."""

from dataclasses import replace

import numpy as np

from rail_det.catalogue import AssetClass
from rail_det.detect.types import Detection, PieceScan
from rail_det.encoding.grid import Candidates
from rail_det.formats.assets import POINTED_RADIUS_M
from rail_det.formats.pictures import pack_points
from rail_det.geometry.boxes import move_boxes
from rail_det.geometry.frames import heading_of, rotation_z, transform, turned
from rail_det.measure import shafts
from rail_det.measure.feet import Body
from rail_det.measure.rules import EDGE_REACH_M, failed_check, is_cut_off

_BOX_CENTRE_RADIUS_M = 0.6  # holds 95 in 100 of errors whose RMS is a third of a metre
_MOST_HEIGHT_95_M, _MOST_LEAN_95 = 0.7, 0.009  # a height or lean that is less sure is not given
_SIZES = ("length", "width", "height", "heading")
_HEADING_REACH_M = 4.0  # along the track each way
_SURROUNDINGS_M = 8.0  # each way from a foot, in which a mast's arm may lie
_PREVIEW_MARGIN_M = 1.0  # under the foot, and above the class's reach
# A point counts as the asset's within these margins of its box, and from this height, which leaves out the ground.
_BESIDE_BOX_M, _ABOVE_BOX_M, _ABOVE_GROUND_M = 0.15, 0.3, 0.1


def at_box_centres(scan: PieceScan, found: Candidates) -> list[Detection]:
    """Each candidate on the map, standing at the bottom centre of its box as in the paper."""
    matrix, track, detections = scan.levelled.map_from_piece, scan.track, []
    classes = scan.model.info.catalogue.of_labels(found.labels)
    for entry, score, foot, box in zip(
        classes, found.scores, found.feet, move_boxes(matrix, found.boxes), strict=True
    ):
        before, after = np.interp(foot[0] + np.array([-1, 1]) * _HEADING_REACH_M, *track.T)
        detections.append(
            Detection(
                asset_class=entry.name,
                score=float(score),
                foot=tuple(box[:3].tolist()),
                box=tuple(box.tolist()),
                proposal=tuple(foot.tolist()),
                track_heading=float(
                    heading_of(matrix) + np.arctan((after - before) / (2 * _HEADING_REACH_M))
                ),
                inset=float(np.abs(foot[0] - track[[0, -1], 0]).min()),
                radius_95=_BOX_CENTRE_RADIUS_M,
                method="box centre",
            )
        )
    return detections


def _class_of(scan: PieceScan, detection: Detection) -> AssetClass:
    return scan.model.info.catalogue[detection.asset_class]


def _surroundings(scan: PieceScan, detection: Detection) -> np.ndarray:
    """The thinned points near a detection, shaped (n, 3): metres along the track, across it and up from the foot."""
    points, matrix, (x, y, _) = (
        scan.levelled.points,
        scan.levelled.map_from_piece,
        np.array(detection.proposal, np.float32),
    )
    along = max(_SURROUNDINGS_M, _class_of(scan, detection).preview_reach_m[0])
    near = points.compress(np.abs(points[:, 0] - x) < along, axis=0)
    near = near.compress(np.abs(near[:, 1] - y) < _SURROUNDINGS_M, axis=0)[:, :3].astype(float)
    map_from_track = rotation_z(detection.track_heading)
    return near @ (map_from_track.T @ matrix[:3, :3]).T + (matrix[:3, 3] - detection.foot) @ map_from_track


def _with_shaft(scan: PieceScan, detection: Detection, body: Body) -> Detection:
    """A mast's box is its section, its height and the direction of its arm."""
    x, y, _ = scan.trackside.sites(body.foot[None]).rotations[0, 1]
    shaft = shafts.measure_shaft(
        body, scan.tiles.around(body.foot[:2], shafts.REACH_M).xyz, float(np.arctan2(y, x))
    )
    height_95, sizes = float(np.hypot(shaft.top_95, body.z_95)), np.array([*shaft.size, shaft.top, shaft.yaw])
    sure = np.isfinite(sizes) & [True, True, height_95 < _MOST_HEIGHT_95_M, True]
    leans = body.lean_95 < _MOST_LEAN_95
    return replace(
        detection,
        box=(*body.foot.tolist(), *np.where(np.isfinite(sizes), sizes, detection.box[3:]).tolist()),
        guessed=tuple(name for name, known in zip(_SIZES, sure, strict=True) if not known),
        height_95=height_95 if sure[2] else None,
        lean=tuple(body.lean.tolist()) if leans else None,
        lean_95=body.lean_95 if leans else None,
    )


def _with_height(detection: Detection, body: Body, has_a_footprint: bool) -> Detection:
    """A case's box is all measured. Of a post's only the height is, if that is sure enough."""
    height_95 = float(np.hypot(body.height_95, body.z_95))
    if has_a_footprint:
        return replace(detection, box=body.box, height_95=height_95)
    x, y, _, length, width, _, yaw = detection.box
    box = x, y, float(body.foot[2]), length, width, body.height, yaw
    return replace(detection, box=box, height_95=height_95) if height_95 < _MOST_HEIGHT_95_M else detection


def fit_foot(scan: PieceScan, detection: Detection) -> Detection:
    """Measure the foot, and a mast's shaft, on the unthinned points."""
    guess, fit = (
        transform(scan.levelled.map_from_piece, np.array(detection.proposal)),
        _class_of(scan, detection).foot_fit,
    )
    if fit is None or (body := scan.measured(fit, guess)) is None:
        guessed = _SIZES if fit == "shaft" else ()
        return replace(detection, foot=tuple(guess.tolist()), method="detector", guessed=guessed)
    if fit == "shaft":
        detection = _with_shaft(scan, detection, body)
    elif fit != "anchor block":
        detection = _with_height(detection, body, fit == "footprint")
    doubt = "foot unclear" if body.radius_95 > POINTED_RADIUS_M else ""  # a reviewer would do better
    if fit == "footprint" and is_cut_off(scan.tiles.around(body.foot[:2], EDGE_REACH_M).xyz, body):
        doubt = "cut by the scan's edge"
    body = body.with_pose(scan.pose.at(body.foot[:2]))
    return replace(
        detection,
        foot=tuple(body.foot.tolist()),
        radius_95=body.radius_95,
        z_95=body.z_95,
        method=fit,
        doubt=doubt,
        runs=max(1, len(body.run_points)),
    )


def doubt_low_score(scan: PieceScan, detection: Detection) -> Detection:
    low = detection.score < scan.model.info.thresholds[detection.asset_class]
    return replace(detection, doubt="low score") if low else detection


def apply_rules(scan: PieceScan, detection: Detection) -> Detection:
    doubt = detection.doubt or failed_check(_class_of(scan, detection), _surroundings(scan, detection))
    return replace(detection, doubt=doubt or "")


def add_preview(scan: PieceScan, detection: Detection) -> Detection:
    """Keep a sample of its points for the reviewer, and count those in its box."""
    entry, near, box = _class_of(scan, detection), _surroundings(scan, detection), np.array(detection.box)
    along, across, up = entry.preview_reach_m
    near = near[
        (np.abs(near[:, 0]) < along)
        & (np.abs(near[:, 1]) < across)
        & (np.abs(near[:, 2] - up / 2) < up / 2 + _PREVIEW_MARGIN_M)
    ]
    centre = turned(box[:2] - detection.foot[:2], -detection.track_heading)
    in_box = (
        np.abs(turned(near[:, :2] - centre, detection.track_heading - box[6])) < box[3:5] / 2 + _BESIDE_BOX_M
    )
    own = in_box[:, 0] & in_box[:, 1] & (near[:, 2] > _ABOVE_GROUND_M) & (near[:, 2] < box[5] + _ABOVE_BOX_M)
    block = None
    if entry.foot_fit == "anchor block":  # it is so low that thinning takes it for ground
        block = scan.tiles.around(np.array(detection.foot[:2]), entry.view_radius_m).xyz - detection.foot
        block = block[np.abs(block[:, 2]) < _PREVIEW_MARGIN_M] @ rotation_z(detection.track_heading)
    return replace(detection, points=int(own.sum()), preview=pack_points(near, entry.preview_core_m, block))
