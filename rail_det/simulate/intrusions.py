"""Things that reach into a clearance profile or nearly do, and the truth about all that the scanner hit in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from rail_det.geometry.profile import Profile
from rail_det.simulate.scene import Part, Scene
from rail_det.simulate.shapes import Mesh, Rng, bars, box, flakes, join, path, sign
from rail_det.simulate.trains import place_train

_HALF_M = np.array([(1.3, 0.12), (1.55, 0.4), (1.55, 1.3), (1.8, 1.5), (1.8, 3.5), (1.0, 4.7)])
EXAMPLE_PROFILE = Profile(np.vstack([_HALF_M, _HALF_M[::-1] * [-1, 1]]))  # of no railway, and no standard
_APART_M = (25.0, 60.0)
_DEPTHS_M = (0.1, 0.11, 0.15, 0.3, 0.5, -0.1, -0.1, -0.2)  # outside where negative
_NEAR_M = 0.25  # the truth lists what comes this near the profile
_TOUCHING_M = 0.05  # and gives the stretch along which it comes this near
_EVERY, _BEYOND_M = 100, 80.0  # one hit in so many shows where they lie along the line, to within this
_GROUND_STRETCH_M = 20.0

# From its deepest point to the ground, in metres along the track, away from it, and up.
Intruder = Callable[[Rng, float, float], Mesh]


def branch(rng: Rng, out: float, up: float) -> Mesh:
    """Of a tree, with leaves that stay behind its tip."""
    fork = np.array([rng.uniform(-1.5, 1.5), rng.uniform(4, 5.5), up + rng.uniform(0, 0.8)])
    tip, root = np.array([0, out, up]), fork * [1, 1, 0] - [0, 0, 9]
    leaves = tip + (fork - tip) * rng.uniform(0.4, 1, (150, 1)) + rng.normal(0, 0.12, (150, 3))
    limb = path([tip, (tip + fork) / 2 + [0, 0, 0.1], fork], rng.uniform(0.03, 0.07), 6)
    return join([limb, bars(root, fork + [0, 0, 2], 0.25, 8), flakes(rng, leaves, 0.1)])


def board(rng: Rng, out: float, up: float) -> Mesh:
    width = rng.uniform(0.6, 0.9)
    pole = bars((0, out + width, -1.5), (0, out + width, up), 0.07, 8)
    return join([box((0.03, width, 0.4), (0, out + width / 2, up - 0.2)), pole])


def crate(rng: Rng, out: float, up: float) -> Mesh:
    width = rng.uniform(0.6, 1.2)
    return box((rng.uniform(3, 8), width, up + 1), (0, out + width / 2, -1))


# Each with the heights in metres between which its deepest point lies.
_INTRUDERS: dict[Intruder, tuple[float, float]] = {branch: (1.9, 4.1), board: (1.9, 3.0), crate: (0.7, 1.0)}


def place_intrusions(scene: Scene, rng: Rng) -> None:
    """Beside the outer tracks, with a train on another track if there is one."""
    line, s = scene.line, rng.uniform(10, 30)
    if len(line.tracks) > 1:
        place_train(scene, rng, rng.uniform(0.3, 0.8) * line.length)
    while s < line.length - 10:
        side, build = sign(rng), (branch, branch, board, crate)[rng.integers(4)]
        up, edge = rng.uniform(*_INTRUDERS[build]), EXAMPLE_PROFILE.polygon.buffer(-rng.choice(_DEPTHS_M))
        out = edge.intersection(shapely.LineString([(0, up), (9, up)])).bounds[2]
        along, away, high = np.moveaxis(build(rng, out, up), -1, 0)
        if line.way.runs_at(s, line.outer(side)):
            mesh = line.way.canted(s + along, line.outer(side), side * away, high)
            scene.add(mesh.astype(np.float32), s, kind=build.__name__)
        s += rng.uniform(*_APART_M)


@dataclass
class _Found:
    deepest: dict[str, float]
    start: float = np.inf
    end: float = -np.inf
    points: int = 0


class IntrusionTruth:
    """Watches the rays, and keeps each part's deepest hit in each track's profile, without noise or pose error."""

    def __init__(self, scene: Scene) -> None:
        line = self.line = scene.line
        self.tracks = [own for _, own in line.way.truth(line.s[0], line.s[-1]).groupby("track")]
        self.course = cKDTree(line.course[:, :2])
        self.found: dict[tuple[int, Part | float], _Found] = {}

    def _along_the_line(self, xyz: np.ndarray) -> np.ndarray:
        """Rows of s, t and h."""
        s = self.line.s[self.course.query(xyz[:, :2])[1]]
        for _ in range(2):
            (x, y, h), heading = (xyz - self.line.point(s, 0, 0)).T, self.line.heading_at(s)
            s = s + x * np.cos(heading) + y * np.sin(heading)
        return np.array([s, y * np.cos(heading) - x * np.sin(heading), h])

    def _has_high_ground(self, xyz: np.ndarray) -> bool:
        """Whether a platform or a cutting may lie among some hits. No other ground comes near the profile."""
        s = self.line.s[self.course.query(xyz[::_EVERY, :2])[1]]
        first, last = s.min(initial=np.inf) - _BEYOND_M, s.max(initial=-np.inf) + _BEYOND_M
        return bool(self.line.steep) or any(
            one.start < last and first < one.end for one in self.line.platforms
        )

    def __call__(self, xyz: np.ndarray, owners: np.ndarray, parts: list[Part]) -> None:
        if not self._has_high_ground(xyz):
            xyz, owners = xyz[owners >= 0], owners[owners >= 0]
        s, t, h = self._along_the_line(xyz)
        roll = self.line.way.roll(s)
        ends = s.min(initial=np.inf) - _BEYOND_M, s.max(initial=0) + _BEYOND_M
        for track in (whole.iloc[slice(*whole["s"].searchsorted(ends))] for whole in self.tracks):
            if len(track) < 2:
                continue
            offset = np.interp(s, track["s"], track["offset"], np.nan, np.nan)
            aside = (t - offset) / np.hypot(1, np.interp(s, track["s"], np.gradient(track["offset"])))
            left, up = aside * np.cos(roll) + h * np.sin(roll), h * np.cos(roll) - aside * np.sin(roll)
            near = np.flatnonzero((np.abs(left) < EXAMPLE_PROFILE.half_width + _NEAR_M) & (up > 0.02))
            near = near[EXAMPLE_PROFILE.reaches(np.column_stack([left[near], up[near]]), _NEAR_M)]
            hits = pd.DataFrame(xyz[near], columns=["x", "y", "z"])
            hits = hits.assign(s=s[near], offset=left[near], height=up[near])
            hits["depth"] = EXAMPLE_PROFILE.depth(hits[["offset", "height"]].to_numpy())
            stretch = (owners[near] < 0) * (s[near] // _GROUND_STRETCH_M)
            for (owner, ground), own in hits.groupby([owners[near], stretch]):
                self._note((track["track"].iloc[0], parts[owner] if owner >= 0 else ground), own)

    def _note(self, key: tuple[int, Part | float], hits: pd.DataFrame) -> None:
        deepest = hits.loc[hits["depth"].idxmax()].to_dict()
        found = self.found.setdefault(key, _Found(deepest))
        found.deepest = max(found.deepest, deepest, key=lambda hit: hit["depth"])
        touching = hits["s"][hits["depth"] > -_TOUCHING_M]
        found.start, found.end = min([found.start, *touching]), max([found.end, *touching])
        found.points += int((hits["depth"] > 0).sum())

    def table(self) -> pd.DataFrame:
        """``points`` are the hits inside the profile. ``start`` and ``end`` are values of s."""
        rows = [
            found.deepest
            | {"track": track, "kind": (part.kind or "other") if isinstance(part, Part) else "ground"}
            | {"start": min(found.start, s), "end": max(found.end, s), "points": found.points}
            for (track, part), found in self.found.items()
            for s in [found.deepest["s"]]
        ]
        names = ["track", "s", "x", "y", "z", "depth", "start", "end", "offset", "height", "points", "kind"]
        return pd.DataFrame(rows, columns=names).sort_values(["track", "s"])
