"""The stages that join all pieces' detections into one for each asset."""

from dataclasses import replace

import numpy as np

from rail_det.catalogue import Catalogue
from rail_det.detect.types import Detection
from rail_det.formats.pictures import unpack_points
from rail_det.geometry.frames import rotation_z
from rail_det.geometry.suppression import suppressed_by
from rail_det.measure.rules import mast_of_rod
from rail_det.measure.stays import HEIGHT_95_M, stay_height
from rail_det.prepare.plan import Plan

_ONE_PLACE_M = 0.4  # two feet this near are one thing, whatever their classes
_WHOLE_SCORE = 0.98  # half a mast seldom scores so high as a signal
_ANCHOR_BLOCK_M = 0.5  # how far a stay's box reaches behind the middle of its anchor block


def places(detections: list[Detection]) -> np.ndarray:
    return np.array([one.foot[:2] for one in detections]).reshape(-1, 2)


def one_per_asset(detections: list[Detection], plan: Plan, catalogue: Catalogue) -> list[Detection]:
    """Where pieces overlap, keep the detection that is sure, and then the one furthest from its piece's end."""
    ranked = sorted(detections, key=lambda one: (bool(one.doubt), -one.inset, -one.score))
    classes = [one.asset_class for one in ranked]
    winners = suppressed_by(
        places(ranked), classes, [catalogue[name].duplicate_distance_m for name in classes]
    )
    return [one for one, winner in zip(ranked, winners, strict=True) if winner < 0]


def one_class_per_place(detections: list[Detection], plan: Plan, catalogue: Catalogue) -> list[Detection]:
    """Of two classes in one place, the surer stays. The other goes to review, unless it is both doubtful and weaker."""
    ranked, kept = sorted(detections, key=lambda one: (bool(one.doubt), -one.score)), []
    for one, winner in zip(ranked, suppressed_by(places(ranked), 0, _ONE_PLACE_M), strict=True):
        if winner < 0 or (one.doubt and one.score > ranked[winner].score):
            kept.append(one)
        elif not one.doubt:
            rival = catalogue[ranked[winner].asset_class].title.lower()
            kept.append(replace(one, doubt=f"in the place of a {rival}"))
    return kept


def _tied(stay: Detection, end: np.ndarray) -> Detection:
    span = end - stay.foot[:2]
    length = float(np.hypot(*span))
    x, y = (stay.foot[:2] + span * (1 - _ANCHOR_BLOCK_M / length) / 2).tolist()
    _, _, bottom, _, width, height, _ = stay.box
    yaw = float(np.arctan2(span[1], span[0]))
    height_95 = None
    if measured := stay_height(unpack_points(stay.preview) @ rotation_z(yaw - stay.track_heading), length):
        bottom, height, height_95 = stay.foot[2], measured, float(np.hypot(HEIGHT_95_M, stay.z_95 or 0))
    box = x, y, bottom, length + _ANCHOR_BLOCK_M, width, height, yaw
    return replace(stay, box=box, height_95=height_95)


def tie_stays(detections: list[Detection], plan: Plan, catalogue: Catalogue) -> list[Detection]:
    """Stretch each stay's box from its anchor to what it holds. One that holds nothing is doubtful."""
    tied = list(detections)
    for entry in catalogue:
        if entry.tied_to is None:
            continue
        stays = [n for n, one in enumerate(detections) if one.asset_class == entry.name]
        ends = places([one for one in detections if one.asset_class == entry.tied_to and not one.doubt])
        anchors = places([detections[n] for n in stays])
        centres = np.array([detections[n].box[:2] for n in stays]).reshape(-1, 2)
        for n, end in zip(stays, mast_of_rod(anchors, 2 * centres - anchors, ends), strict=True):
            loose = replace(tied[n], doubt=tied[n].doubt or f"ends on no {entry.tied_to.replace('_', ' ')}")
            tied[n] = loose if end < 0 else _tied(tied[n], ends[end])
    return tied


def doubt_beyond_ends(detections: list[Detection], plan: Plan, catalogue: Catalogue) -> list[Detection]:
    """Beyond the ends things are half scanned, and half a mast looks like a signal."""
    xy = places(detections)
    distinct = np.array([not catalogue[one.asset_class].like_half_a_mast for one in detections], bool)
    sure = np.array([one.score > _WHOLE_SCORE for one in detections], bool)
    seen_whole = plan.passes(xy) | (distinct & plan.reaches(xy)) | (sure & plan.nearly_passes(xy))
    return [
        one if one.doubt or whole else replace(one, doubt="beyond the end of the line")
        for one, whole in zip(detections, seen_whole, strict=True)
    ]


def doubt_far_from_tracks(detections: list[Detection], plan: Plan, catalogue: Catalogue) -> list[Detection]:
    """The corridor is as wide as it is for the legs of portals. Little else out there is the railway's."""
    return [
        replace(one, doubt="far from the track")
        if plan.around_tracks and not one.doubt and distance > catalogue[one.asset_class].usual_reach_m
        else one
        for one, distance in zip(detections, plan.distance(places(detections)), strict=True)
    ]


def keep_in_corridor(detections: list[Detection], plan: Plan, catalogue: Catalogue) -> list[Detection]:
    return [one for one, inside in zip(detections, plan.holds(places(detections)), strict=True) if inside]
