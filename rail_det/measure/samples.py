"""What the measurer learns from: the points around one asset each, and the truth about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rail_det.catalogue import FootFit

# The columns of a body.
X, Y, Z, HEIGHT, LEAN_X, LEAN_Y, LENGTH, WIDTH, YAW = range(9)


@dataclass(frozen=True)
class FootSample:
    """In the site's frame, from the asset's foot."""

    fit: FootFit
    shape: str  # the family that it was drawn from
    millimetres: np.ndarray  # (n, 3), int16
    bodies: np.ndarray  # (m, 9), in metres: its own, then the others in its row. Clutter has none.
    relations: np.ndarray  # its row of ``Sites.relations``


def write_samples(path: Path, samples: Sequence[FootSample]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(
        path,
        names=np.array([(one.fit, one.shape) for one in samples], str),
        counts=np.array([(len(one.millimetres), len(one.bodies)) for one in samples], int).reshape(-1, 2),
        millimetres=np.concatenate([np.zeros((0, 3), np.int16), *(one.millimetres for one in samples)]),
        bodies=np.concatenate([np.zeros((0, 9)), *(one.bodies for one in samples)]),
        relations=np.array([one.relations for one in samples]),
    )


def read_samples(path: Path) -> list[FootSample]:
    with np.load(path) as stored:
        ends = stored["counts"].cumsum(axis=0)
        points, bodies = np.split(stored["millimetres"], ends[:, 0]), np.split(stored["bodies"], ends[:, 1])
        rows = zip(stored["names"].tolist(), points, bodies, stored["relations"], strict=False)
        return [FootSample(fit, shape, *arrays) for (fit, shape), *arrays in rows]
