"""Stand copies of a rare class's examples in other pieces, so that a few examples teach as many would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rail_det.encoding.trackside import Sites, Trackside
from rail_det.formats.dataset import Objects
from rail_det.geometry.boxes import box_around
from rail_det.geometry.frames import rotation_z
from rail_det.network.augment import LabelledPiece
from rail_det.prepare.own_classes import own_points

_FEWEST_POINTS = 15
_TRIES = 24  # places that are drawn for each copy
_NEAREST_M, _DISTANCE_SIGMA_M = 2.0, 2.0  # from a track, and about the example's own distance
_FREE_M, _FREE_HEIGHTS_M, _MOST_IN_THE_WAY = (
    0.9,
    (0.5, 5.0),
    3,
)  # no more points than that stand around a place
_TURNED_SHARE, _TURN_SIGMA_RAD = 0.4, 0.1  # those turn any way, and the others a little
_WIDER, _TALLER = 1.3, 1.35  # at most, and as much narrower or lower
_THINNED_SHARE, _LEAST_KEPT = 0.5, 0.3


@dataclass(frozen=True)
class Example:
    label: int
    xyz: np.ndarray  # (n, 3), from its foot in its site's frame
    distance_m: float  # from its track


def _sites(trackside: Trackside, places: np.ndarray) -> Sites:
    """A route serves as well as a track here."""
    return replace(trackside, measured=True).sites(places)


def examples_in(piece: LabelledPiece, labels: Sequence[int]) -> Iterator[Example]:
    objects = piece.objects
    objects = objects[
        np.isin(objects.labels, labels) & ~objects.ignored & np.isfinite(objects.boxes).all(axis=1)
    ]
    for label, box, foot in zip(objects.labels.tolist(), objects.boxes, objects.feet, strict=True):
        if len(xyz := own_points(piece.points, box)[:, :3]) >= _FEWEST_POINTS:
            site = _sites(piece.trackside, foot[None])
            yield Example(label, (xyz - foot) @ site.rotations[0].T, site.relations[0, 0])


def _varied(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < _THINNED_SHARE:
        xyz = rng.permutation(xyz)[: max(_FEWEST_POINTS, int(len(xyz) * rng.uniform(_LEAST_KEPT, 1)))]
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < _TURNED_SHARE else rng.normal(0, _TURN_SIGMA_RAD)
    scales = np.array([_WIDER, _WIDER, _TALLER]) ** rng.uniform(-1, 1, 3) * [rng.choice([-1, 1]), 1, 1]
    return xyz * scales @ rotation_z(angle).T


def _free_place(piece: LabelledPiece, example: Example, rng: np.random.Generator) -> np.ndarray | None:
    """On the ground, about as far from a track as the example stood."""
    heights = piece.points[:, 3]
    ground = np.flatnonzero(heights == 0)
    if not len(ground):
        return None
    places = piece.points[rng.choice(ground, _TRIES), :3].astype(float)
    distances = _sites(piece.trackside, places).relations[:, 0]
    wanted = example.distance_m + rng.normal(0, _DISTANCE_SIGMA_M)
    x, y = piece.points[(heights > _FREE_HEIGHTS_M[0]) & (heights < _FREE_HEIGHTS_M[1]), :2].T
    reach = _FREE_M + np.quantile(np.hypot(*example.xyz[:, :2].T), 0.5)
    for n in np.argsort(np.abs(distances - wanted)):
        in_the_way = np.count_nonzero((np.abs(x - places[n, 0]) < reach) & (np.abs(y - places[n, 1]) < reach))
        if distances[n] > min(_NEAREST_M, example.distance_m) and in_the_way <= _MOST_IN_THE_WAY:
            return places[n]
    return None


def with_copies(piece: LabelledPiece, examples: Sequence[Example], rng: np.random.Generator) -> LabelledPiece:
    """The piece with a copy of each example that finds room, in another size and turned."""
    for example in examples:
        if (foot := _free_place(piece, example, rng)) is None:
            continue
        upright = _varied(example.xyz, rng)
        xyz = upright @ _sites(piece.trackside, foot[None]).rotations[0] + foot
        points = np.column_stack([xyz, upright[:, 2].clip(min=np.finfo(np.float32).eps)]).astype(np.float32)
        box = box_around(np.vstack([xyz, foot]))
        copy = Objects(
            np.array([example.label]), box[None], foot[None], np.array([len(xyz)]), np.array([False])
        )
        piece = LabelledPiece(
            np.vstack([piece.points, points]), Objects.joined([piece.objects, copy]), piece.trackside
        )
    return piece
