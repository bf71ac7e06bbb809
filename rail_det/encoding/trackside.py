"""Where a place lies from the nearest track: the frame to look at it in, and the evidence that the track gives.

A site's frame is upright, with x along that track and y away from it. So it does not depend on where a piece was
cut, on how it was levelled, or on which way the train went.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rail_det.geometry.frames import invert, transform, unit

_CARRIED_ON_M = 12.0  # so far beyond a track's end counts as a metre beside it, and twice as far as four
_NEXT_SEGMENT = 0.05  # for each metre beyond a segment, so that on a curve the one beside the place wins
_FARTHEST_M = 30.0
_ON_THE_ROUTE_M = 2.2  # no mast stands so near a track, so the route is off
# Each value is spread over the two knots next to it, which is easier to learn from than the number.
_DISTANCE_KNOTS_M = (1.5, 2, 2.5, 3, 4, 6, 9, 14, 21)
_HEIGHT_KNOTS_M = (-3, -1.2, -0.6, -0.2, 0.3, 0.8, 1.3, 3)  # of the ground; platforms are at 0.3 to 1.2
_BEHIND_KNOTS_M = (2, 4, 8, _FARTHEST_M)
_KNOTS = (_DISTANCE_KNOTS_M, _HEIGHT_KNOTS_M, _BEHIND_KNOTS_M)
EVIDENCE = sum(map(len, _KNOTS))


def evidence_of(relations: np.ndarray) -> np.ndarray:
    """What the networks get for rows of ``Sites.relations``, shaped (n, EVIDENCE). All 0 where no rails are known."""
    known, columns = np.isfinite(relations).all(axis=1), []
    for values, knots in zip(np.nan_to_num(relations).T, _KNOTS, strict=True):
        steps = np.arange(len(knots))
        columns.append(np.maximum(1 - np.abs(np.interp(values, knots, steps)[:, None] - steps), 0))
    return (np.hstack(columns) * known[:, None]).astype(np.float32)


@dataclass(frozen=True)
class Sites:
    """One row for each place."""

    rotations: np.ndarray  # (n, 3, 3), into each site's frame
    # (n, 3), in metres: the distance from the track, the height above its rails, and the distance to any track behind.
    relations: np.ndarray


@dataclass(frozen=True)
class Trackside:
    """The tracks near some points, in those points' frame."""

    lines: Sequence[np.ndarray]  # each (n, 3), with rows a few metres apart
    measured: bool  # otherwise the one line is only the route, and its heights mean nothing
    up: np.ndarray = field(default_factory=lambda: np.array([0.0, 0, 1]))
    side: int = 1  # -1 turns each site to look towards its line

    @staticmethod
    def on_the_map(tracks: Sequence[np.ndarray], route: np.ndarray) -> "Trackside":
        """``route`` is (n, 2), and serves where there are no tracks."""
        return Trackside(tracks or [np.pad(route, ((0, 0), (0, 1)))], len(tracks) > 0)

    @staticmethod
    def of_stored(tracks: Sequence[Sequence[Sequence[float]]], map_from_piece: np.ndarray) -> "Trackside":
        """From a dataset, whose tracks are in the piece's frame. Without any, the piece's x axis is the route."""
        lines = [np.array(line, float) for line in tracks]
        return Trackside(lines or [np.array([[-1.0, 0, 0], [1, 0, 0]])], bool(lines), map_from_piece[2, :3])

    def in_piece(self, map_from_piece: np.ndarray) -> "Trackside":
        """From the map into a piece's frame."""
        lift = np.array([0, 0, 0 if self.measured else map_from_piece[2, 3]])
        lines = [transform(invert(map_from_piece), line + lift) for line in self.lines]
        return Trackside(lines, self.measured, map_from_piece[2, :3])

    @cached_property
    def _to_the_left(self) -> np.ndarray:
        """The matrix that turns rows a quarter about the upright."""
        return np.cross(self.up, np.eye(3))

    @cached_property
    def _segments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Their middles, their directions, half their lengths, and the level directions to their left."""
        starts, ends = (
            np.vstack([line[part] for line in self.lines]) for part in (slice(-1), slice(1, None))
        )
        ahead = unit(ends - starts)
        return (
            (starts + ends) / 2,
            ahead,
            np.linalg.norm(ends - starts, axis=1) / 2,
            unit(ahead @ self._to_the_left),
        )

    def side_unknown(self, places: np.ndarray) -> np.ndarray:
        """Whether each place lies so near a mere route that the track may be on either side of it."""
        if self.measured:
            return np.zeros(len(places), bool)
        return replace(self, measured=True).sites(places).relations[:, 0] < _ON_THE_ROUTE_M

    def sites(self, places: np.ndarray) -> Sites:
        """``places`` are shaped (n, 3)."""
        middles, ahead, half, left = self._segments
        relative, rows = places[:, None] - middles, np.arange(len(places))
        along, aside = np.einsum("nmk,mk->nm", relative, ahead), np.einsum("nmk,mk->nm", relative, left)
        beyond = np.maximum(np.abs(along) - half, 0)
        apart = np.abs(aside) + (beyond / _CARRIED_ON_M) ** 2 + _NEXT_SEGMENT * beyond
        nearest = apart.argmin(axis=1)
        away = left[nearest] * np.where(aside[rows, nearest] < 0, -self.side, self.side)[:, None]
        behind = np.where((aside * (away @ left.T) < 0) & (beyond < _CARRIED_ON_M), apart, np.inf).min(
            axis=1, initial=_FARTHEST_M
        )
        height = (relative[rows, nearest] - along[rows, nearest, None] * ahead[nearest]) @ self.up
        relations = np.column_stack([np.abs(aside[rows, nearest]), height, behind])
        rotations = np.stack([-away @ self._to_the_left, away, np.broadcast_to(self.up, away.shape)], axis=1)
        return Sites(rotations, relations if self.measured else np.full_like(relations, np.nan))
