"""Measure an asset on its unthinned points, and say how far to trust each figure."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rail_det.catalogue import FootFit
from rail_det.cloud.tiles import Points
from rail_det.encoding.runtime import open_session
from rail_det.encoding.trackside import Trackside
from rail_det.formats.model import MEASURER
from rail_det.geometry.frames import turned, unit
from rail_det.geometry.grids import one_per_cell
from rail_det.measure import closeups as io

Around = Callable[[np.ndarray, float], Points]  # the points within so many metres of a place in plan

RADIUS_95, HEIGHT_95 = 2.45, 1.96  # of a normal error in two dimensions and in one, in standard deviations
_FEWEST_POINTS = 5
_MOST_POINTS = 8000
_VOXEL_M = (
    0.02  # of more points than that, or what a standing train saw over and over would crowd out the asset
)
_SETTLED_M = 0.25  # a look that moves the foot further is only a step towards it
_MOST_STEPS = 3
_RUN_POINTS, _RUN_REACH_M, _RUN_ABOVE_M = 30, 1.0, 0.1  # a run with fewer points on the asset does not count
_MIRROR = np.array([-1.0, 1, 1])


@dataclass(frozen=True)
class Body:
    """On the map, in metres. Each ``_95`` is the error that 95 in 100 stay within, without that of the pose."""

    foot: np.ndarray  # x, y and z
    height: float
    lean: np.ndarray  # x and y, for each metre up
    size: np.ndarray  # a footprint's length and width
    turn: np.ndarray  # the cosine and sine of twice the direction of its length
    presence: float  # the chance that a footprint lies at the guess at all
    radius_95: float
    z_95: float
    height_95: float
    lean_95: float
    run_points: tuple[int, ...] = ()  # on it, from each run that saw it

    @property
    def yaw(self) -> float:
        return float(np.arctan2(self.turn[1], self.turn[0]) / 2)

    @property
    def box(self) -> tuple[float, ...]:
        """Of something with a footprint: x, y, bottom, length, width, height and yaw."""
        return *self.foot.tolist(), *self.size.tolist(), self.height, self.yaw

    def holds(self, place: np.ndarray) -> bool:
        """Whether a place lies in its footprint."""
        return bool((np.abs(turned((place - self.foot)[:2], -self.yaw)) < self.size / 2).all())

    def with_pose(self, sigma: float) -> "Body":
        """With the runs' errors of ``sigma`` for each axis. They average out as far as the runs share the points."""
        shares = np.array(self.run_points or (1,)) / sum(self.run_points or (1,))
        sigma *= float(np.linalg.norm(shares))
        return replace(
            self,
            radius_95=float(np.hypot(self.radius_95, RADIUS_95 * sigma)),
            z_95=float(np.hypot(self.z_95, HEIGHT_95 * sigma)),
        )


class Widening(NamedTuple):
    """By how much the network's own bounds must grow to hold on shapes that it has not seen."""

    radius: float = 1.0
    z: float = 1.0
    height: float = 1.0
    lean: float = 1.0


@dataclass(frozen=True)
class Measurer:
    run: Callable[[np.ndarray, np.ndarray], np.ndarray]  # the network, from close-ups and hints to answers
    widening: Mapping[str, Widening]  # by fit

    def _look(
        self, fit: FootFit, xyz: np.ndarray, guess: np.ndarray, trackside: Trackside, mirror: bool
    ) -> Body:
        site = trackside.sites(guess[None])
        rotation = site.rotations[0] * (_MIRROR[:, None] if mirror else 1)
        points = (xyz - guess) @ rotation.T
        floor = io.floor_of(points)
        points[:, 2] -= floor
        hints = io.hints(fit, site.relations[0] + [0, floor, 0])
        answers = self.run(io.closeups(points, fit)[None], hints[None])[0].astype(float)
        foot, ground, top, lean, size, turn = (answers[part.columns] * part.unit for part in io.MEASURED)
        angle = np.arctan2(turn[1], turn[0]) / 2
        along = complex(*np.array([np.cos(angle), np.sin(angle)]) @ rotation[:2, :2])
        return Body(
            guess + np.array([*foot, floor + ground[0]]) @ rotation,
            float(top[0] - ground[0]),
            lean @ rotation[:2, :2],
            size,
            np.array([(along**2).real, (along**2).imag]),
            float(expit(answers[io.PRESENT])),
            *np.exp(answers[io.BOUNDS]) * [part.unit for part in io.BOUNDED],
        )

    def measure(self, fit: FootFit, guess: np.ndarray, around: Around, trackside: Trackside) -> Body | None:
        """What stands at a guess on the map, or None where there are too few points.

        The network looks twice: from the guess, and in a mirror from the foot that it then found.
        """
        presence = 1.0
        for _ in range(_MOST_STEPS):
            points = around(guess[:2], io.REACH_M + _SETTLED_M)
            if len(points.xyz) < _FEWEST_POINTS:
                return None
            xyz = _thinned(points.xyz)
            first = self._look(fit, xyz, guess, trackside, mirror=False)
            moved, guess, presence = (
                np.hypot(*(first.foot - guess)[:2]),
                first.foot,
                min(presence, first.presence),
            )
            if moved < _SETTLED_M:
                break
        body = _combined(first, self._look(fit, xyz, guess, trackside, mirror=True), self.widening[fit])
        if fit == "footprint" and body.size[0] < io.LEAST_ELONGATION * body.size[1]:
            body = _square_to(body, trackside)
        relative = points.xyz - body.foot
        on_it = (np.abs(relative[:, :2]).max(axis=1) < _RUN_REACH_M) & (relative[:, 2] > _RUN_ABOVE_M)
        counts = np.bincount(points.run[on_it])
        return replace(
            body,
            presence=min(presence, body.presence),
            run_points=tuple(counts[counts >= _RUN_POINTS].tolist()),
        )


def _thinned(xyz: np.ndarray) -> np.ndarray:
    if len(xyz) > _MOST_POINTS:
        xyz = xyz[np.sort(one_per_cell(xyz, _VOXEL_M))]
    return io.at_most(xyz, _MOST_POINTS)


def _square_to(body: Body, trackside: Trackside) -> Body:
    """Turned along the track or across it, as most are. The network cannot tell which way a square points."""
    along = complex(*trackside.sites(body.foot[None]).rotations[0, 0, :2]) ** 2
    turn = np.array([along.real, along.imag])
    return replace(body, turn=turn if turn @ body.turn >= 0 else -turn)


def _combined(one: Body, other: Body, widening: Widening) -> Body:
    """The mean of two looks. Where they disagree the shape is unfamiliar, and the bounds grow by as much."""
    apart = (
        np.hypot(*(one.foot - other.foot)[:2]),
        one.foot[2] - other.foot[2],
        one.height - other.height,
        np.hypot(*(one.lean - other.lean)),
    )
    bounds = np.mean(
        [(look.radius_95, look.z_95, look.height_95, look.lean_95) for look in (one, other)], axis=0
    )
    return Body(
        (one.foot + other.foot) / 2,
        (one.height + other.height) / 2,
        (one.lean + other.lean) / 2,
        (one.size + other.size) / 2,
        unit(one.turn + other.turn),
        min(one.presence, other.presence),
        *(np.hypot(bounds, apart) * widening).tolist(),
    )


def stored_widening(widening: Mapping[FootFit, Widening]) -> dict[str, str]:
    """As the metadata of the measurer's file."""
    return {"widening": json.dumps(widening)}


@cache
def load_measurer(path: Path = MEASURER) -> Measurer:
    session = open_session(
        path, gpu=False
    )  # one small look at a time gains nothing there, and workers must fork
    widening = json.loads(session.get_modelmeta().custom_metadata_map["widening"])
    return Measurer(
        lambda *inputs: session.run(None, dict(zip(io.MEASURER_INPUTS, inputs, strict=True)))[0],
        {fit: Widening(*factors) for fit, factors in widening.items()},
    )
