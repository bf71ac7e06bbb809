"""Stand copies of a rare class's examples in other pieces, so that a few examples teach as many would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from rail_det.encoding.trackside import Sites, Trackside
from rail_det.formats.dataset import Objects, instance
from rail_det.geometry.boxes import box_around
from rail_det.geometry.frames import rotation_z
from rail_det.network.augment import LabelledPiece
from rail_det.prepare.clustering import standing_at
from rail_det.prepare.cutters import CORE_LENGTH_M
from rail_det.prepare.own_classes import own_points

_FEWEST_POINTS, _MOST_POINTS = 15, 5000  # a decoy with more is part of a wood or a building
_SLACK_M = 2.0
_PLACES = 150  # that are tried in a piece
_APART_M = 3.0  # between copies
_LEAST_HEIGHT_M = 1e-3  # of a point that is not ground
_NEAREST_M, _DISTANCE_SIGMA_M = 2.0, 2.0  # from a track, and about the example's own distance
_FREE_M, _FREE_HEIGHTS_M, _EVERY = (
    0.9,
    (0.5, 5.0),
    8,
)  # around a place, none of every so many points is at such a height
_TURNED_SHARE, _TURN_SIGMA_RAD = 0.4, 0.1  # those turn any way, and the others a little
_WIDER, _TALLER = 1.3, 1.35  # at most, and as much narrower or lower
_THINNED_SHARE, _LEAST_KEPT = 0.5, 0.3


@dataclass(frozen=True)
class Example:
    label: int | None  # None for a decoy, which is pasted as background
    xyz: np.ndarray  # (n, 3), from its foot in its site's frame
    distance_m: float  # from its track
    spread: float = 1.0  # the share of the full variation that its copies get


def _sites(trackside: Trackside, places: np.ndarray) -> Sites:
    """A route serves as well as a track here."""
    return replace(trackside, measured=True).sites(places)


def _example(label: int | None, xyz: np.ndarray, foot: np.ndarray, trackside: Trackside) -> Example:
    site = _sites(trackside, foot[None])
    return Example(label, (xyz - foot) @ site.rotations[0].T, site.relations[0, 0])


def examples_in(piece: LabelledPiece, labels: Sequence[int]) -> Iterator[Example]:
    """Those in the middle of the piece, as its neighbours have the others."""
    objects = piece.objects[np.abs(piece.objects.feet[:, 0]) <= CORE_LENGTH_M / 2 + _SLACK_M]
    objects = objects[
        np.isin(objects.labels, labels) & ~objects.ignored & np.isfinite(objects.boxes).all(axis=1)
    ]
    for label, box, foot in zip(objects.labels.tolist(), objects.boxes, objects.feet, strict=True):
        if len(xyz := own_points(piece.points, box)[:, :3]) >= _FEWEST_POINTS:
            yield _example(label, xyz, foot, piece.trackside)


def decoys_in(piece: LabelledPiece, places: np.ndarray) -> Iterator[Example]:
    """What stands at those of some places, shaped (n, 3), that are clear of every labelled object."""
    clear = (cdist(places[:, :2], piece.objects.feet[:, :2]) > _APART_M).all(axis=1)
    for foot in places[clear & (np.abs(places[:, 0]) <= CORE_LENGTH_M / 2)]:
        if _FEWEST_POINTS <= len(xyz := standing_at(piece.points, foot)) <= _MOST_POINTS:
            yield _example(None, xyz, foot, piece.trackside)


def _varied(example: Example, rng: np.random.Generator) -> np.ndarray:
    xyz, spread = example.xyz, example.spread
    if rng.random() < spread * _THINNED_SHARE:
        xyz = rng.permutation(xyz)[: max(_FEWEST_POINTS, int(len(xyz) * rng.uniform(_LEAST_KEPT, 1)))]
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < _TURNED_SHARE else rng.normal(0, _TURN_SIGMA_RAD)
    scales = np.array([_WIDER, _WIDER, _TALLER]) ** rng.uniform(-spread, spread, 3) * [
        rng.choice([-1, 1]),
        1,
        1,
    ]
    return xyz * scales @ rotation_z(angle).T


def _free_places(piece: LabelledPiece, half_length_m: float, rng: np.random.Generator) -> np.ndarray:
    """On the ground, with nothing standing near."""
    x, _, _, heights = piece.points.T
    ground = np.flatnonzero((heights == 0) & (np.abs(x) < half_length_m))
    places = piece.points[rng.choice(ground, _PLACES if len(ground) else 0), :3].astype(float)
    standing = piece.points[(heights > _FREE_HEIGHTS_M[0]) & (heights < _FREE_HEIGHTS_M[1]), :2]
    tree = cKDTree(standing[::_EVERY], balanced_tree=False)
    return places[tree.query(places[:, :2], distance_upper_bound=_FREE_M)[0] > _FREE_M]


def with_copies(
    piece: LabelledPiece, examples: Sequence[Example], half_length_m: float, rng: np.random.Generator
) -> LabelledPiece:
    """The piece with a copy of each example that finds room, about as far from a track as the example stood."""
    if not examples or not len(places := _free_places(piece, half_length_m, rng)):
        return piece
    sites, points, copies = _sites(piece.trackside, places), [piece.points], []
    free = sites.relations[:, 0] > _NEAREST_M
    for example in examples:
        if not free.any():
            break
        wanted = example.distance_m + rng.normal(0, _DISTANCE_SIGMA_M)
        n = np.where(free, np.abs(sites.relations[:, 0] - wanted), np.inf).argmin()
        free &= np.hypot(*(places - places[n])[:, :2].T) > _APART_M
        upright = _varied(example, rng)
        xyz = upright @ sites.rotations[n] + places[n]
        points.append(np.column_stack([xyz, upright[:, 2].clip(min=_LEAST_HEIGHT_M)]).astype(np.float32))
        if example.label is not None:
            copies.append(
                instance(example.label, box_around(np.vstack([xyz, places[n]])), places[n], len(xyz), False)
            )
    return LabelledPiece(
        np.vstack(points), Objects.joined([piece.objects, Objects.of(copies)]), piece.trackside
    )
