"""A prepared dataset: ``infos.json`` and a file of float32 points for each piece."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rail_det.classes import CLASSES
from rail_det.errors import RailDetError
from rail_det.formats.files import check_stamp, read_json, replacing, stamp, write_json

INFOS = "infos.json"
_STAMP = stamp("dataset", 1)


@dataclass
class Objects:
    """A piece's labelled objects, in its own frame."""

    labels: np.ndarray
    boxes: np.ndarray
    feet: np.ndarray
    counts: np.ndarray  # of points, after thinning
    ignored: np.ndarray  # neither a target nor an error

    def __getitem__(self, which: np.ndarray) -> "Objects":
        return Objects(*(values[which] for values in vars(self).values()))

    @staticmethod
    def of(instances: list[dict[str, Any]]) -> "Objects":
        def column(name: str, kind: type) -> np.ndarray:
            return np.array([instance[name] for instance in instances], kind)

        boxes, feet = column("box", float).reshape(-1, 7), column("foot", float).reshape(-1, 3)
        return Objects(column("label", int), boxes, feet, column("points", int), column("ignored", bool))


def instance(label: int, box: np.ndarray, foot: np.ndarray, points: int, ignored: bool) -> dict[str, Any]:
    return {
        "label": int(label),
        "box": np.round(box, 4).tolist(),
        "foot": np.round(foot, 4).tolist(),
        "points": int(points),
        "ignored": bool(ignored),
    }


def write_piece(
    folder: Path, name: str, run: int, points: np.ndarray, map_from_piece: np.ndarray, instances: list[dict]
) -> dict[str, Any]:
    """Store a piece's points, and return its entry for the infos."""
    relative = f"points/{name}.bin"
    with replacing(folder / relative) as draft:
        draft.write_bytes(points.astype("<f4").tobytes())
    return {
        "points": relative,
        "run": int(run),
        "map_from_piece": map_from_piece.tolist(),
        "instances": instances,
    }


def read_points(path: Path) -> np.ndarray:
    return np.fromfile(path, "<f4").reshape(-1, 4)


def write_infos(folder: Path, pieces: list[dict[str, Any]], **about: Any) -> None:
    write_json(folder / INFOS, {**_STAMP, "classes": CLASSES, **about, "pieces": pieces}, indent=None)


def read_infos(folder: Path) -> dict[str, Any]:
    if not (folder / INFOS).is_file():
        raise RailDetError(
            f"{folder} holds no prepared dataset. Make one from a labelled survey, or from a simulated one:\n"
            "  rail-det simulate --out data/survey --runs 4\n"
            f"  rail-det prepare data/survey/scan.laz --trajectory data/survey/trajectory.csv --out {folder} --recipe paper"
        )
    infos = read_json(folder / INFOS)
    check_stamp(infos, _STAMP, folder / INFOS)
    return infos
