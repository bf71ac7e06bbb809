"""Drive a scanner through a scene and cast its rays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from scipy.spatial.transform import Rotation

from rail_det.simulate.line import wander
from rail_det.simulate.scanners import Head, Scanner
from rail_det.simulate.scene import Part, Scene
from rail_det.simulate.shapes import Rng

LEAD = 20.0  # the train starts and stops this far outside the survey
_BLOCK = 400.0  # metres of line per acceleration structure
_RAYS = 300_000  # per cast


@dataclass
class Cloud:
    xyz: np.ndarray
    uid: np.ndarray  # of the asset that was hit, or 0
    seconds: np.ndarray  # since the run began
    run: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Cloud":
        return Cloud(*(getattr(self, field.name)[which] for field in fields(self)))

    @staticmethod
    def join(clouds: list["Cloud"]) -> "Cloud":
        return Cloud(
            *(np.concatenate([getattr(cloud, field.name) for cloud in clouds]) for field in fields(Cloud))
        )

    @staticmethod
    def of_clutter(xyz: np.ndarray) -> "Cloud":
        return Cloud(xyz, np.zeros(len(xyz), np.int32), np.zeros(len(xyz)), np.ones(len(xyz), np.uint8))


class Run:
    """One passage of the train. Even runs go backwards without turning round, as the paper's did."""

    def __init__(self, scene: Scene, scanner: Scanner, number: int, pose_error: float, rng: Rng) -> None:
        self.line, self.scanner, self.number, self.rng = scene.line, scanner, number, rng
        self.speed = scanner.speed * (rng.uniform(0.9, 1.1) if number > 1 else 1)
        self.duration = (self.line.length + 2 * LEAD) / self.speed
        drift = np.column_stack([wander(rng, self.line.s, 120, rng.normal(size=256)) for _ in range(3)])
        self.drift = drift * pose_error / np.sqrt(2 / 3)  # interpolation leaves 2/3 of the variance

    def seconds_at(self, s: np.ndarray) -> np.ndarray:
        forward = (s + LEAD) / self.speed
        return forward if self.number % 2 else self.duration - forward

    def sweep(
        self, head: Head, start: float, end: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield the origins, directions and ``s`` of the rays that one head fires along a stretch."""
        step, count = self.speed / head.turns_per_second, len(head.rays)
        turns = np.arange(np.ceil(start / step), np.ceil(end / step)) * step
        lag = np.linspace(0, step, count, endpoint=False)
        for s in np.array_split(turns, max(1, len(turns) * count // _RAYS)):
            if not len(s):
                continue
            spin = Rotation.from_euler("z", self.rng.uniform(0, 0.05, (len(s), 1))).as_matrix()
            train = Rotation.from_euler(
                "ZX", np.column_stack([self.line.heading_at(s), self.line.way.roll(s)])
            ).as_matrix()
            directions = head.rays @ (train @ head.mount @ spin).transpose(0, 2, 1)
            aside = self.rng.uniform(-1, 1, len(s)) * self.scanner.roam
            origins = (
                self.line.way.canted(s, 0, aside, self.scanner.height)[:, None]
                + lag[:, None] * train[:, None, :, 0]
            )
            yield origins.reshape(-1, 3), directions.reshape(-1, 3), (s[:, None] + lag).ravel()


# Is shown the true places of some hits, each one's index among some parts or -1 for the ground, and those parts.
Witness = Callable[[np.ndarray, np.ndarray, list[Part]], None]


def scan(scene: Scene, runs: list[Run], witness: Witness | None = None) -> Iterator[Cloud]:
    """Yield what the runs record, a few hundred thousand points at a time."""
    line = scene.line
    reach = max(run.scanner.max_range for run in runs)
    for start in np.arange(-LEAD, line.length + LEAD, _BLOCK):
        end = min(start + _BLOCK, line.length + LEAD)
        centre = line.point((start + end) / 2, 0, 0)
        parts = scene.parts(start - reach - 60, end + reach + 60)
        ways = [*line.surface(start - reach, end + reach), line.way.meshes(start - reach, end + reach)]
        meshes = [*ways, *(part.triangles() for part in parts)]
        owners = np.repeat([0, 0, 0, *(part.uid for part in parts)], list(map(len, meshes))).astype(np.int32)
        ends, world = np.cumsum(list(map(len, meshes))), EmbreeScene()
        TriangleMesh(world, (np.concatenate(meshes) - centre).astype(np.float32))
        for run in runs:
            for head in run.scanner.heads:
                for origins, directions, s in run.sweep(head, start, end):
                    hits = world.run(
                        (origins - centre).astype(np.float32), directions.astype(np.float32), output=1
                    )
                    hit = np.flatnonzero((hits["primID"] >= 0) & (hits["tfar"] < run.scanner.max_range))
                    ranges = hits["tfar"][hit] + run.scanner.noise * run.rng.standard_normal(
                        len(hit), np.float32
                    )
                    on_ballast = np.flatnonzero(hits["primID"][hit] < len(ways[0]))
                    s = s[hit]
                    xyz = origins.take(hit, 0) + directions.take(hit, 0) * ranges[:, None]
                    xyz[on_ballast, 2] += run.rng.normal(0, line.way.roughness, len(on_ballast))
                    if line.grass:
                        on_grass = np.flatnonzero(np.searchsorted(ends, hits["primID"][hit], "right") == 1)
                        xyz[on_grass, 2] += line.grass * run.rng.standard_exponential(len(on_grass))
                    if witness is not None:
                        exact = xyz - directions[hit] * (ranges - hits["tfar"][hit])[:, None]
                        mesh = np.searchsorted(ends, hits["primID"][hit], "right")
                        off_the_way = mesh != len(ways) - 1
                        witness(exact[off_the_way], np.maximum(mesh[off_the_way] - len(ways), -1), parts)
                    xyz += run.drift.take((s - line.s[0]).astype(int), 0)
                    yield Cloud(
                        xyz,
                        owners[hits["primID"][hit]],
                        run.seconds_at(s),
                        np.full(len(hit), run.number, np.uint8),
                    )
