"""A prepared dataset: ``infos.json`` and a file of float32 points for each piece."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.formats.files import read_json, replacing
from rail_det.formats.outputs import OutputSet
from rail_det.formats.versions import Content, Format
from rail_det.geometry.frames import invert, transform

INFOS = "infos.json"


def _from_version_1(infos: Content) -> Content:
    """Version 1 stored only the names of its classes."""
    return infos | {"catalogue": CATALOGUE.select(infos["classes"]).to_json()}


DATASET = Format("dataset", 2, {1: _from_version_1})


class _Flags(TypedDict, total=False):
    implausible: bool  # it is ignored for the size of its box


class Instance(_Flags):
    """A labelled object, in metres in its piece's frame."""

    label: int  # the position of its class in the dataset's catalogue
    box: list[float]  # x, y, bottom, length, width, height and yaw
    foot: list[float]
    points: int  # after thinning
    ignored: bool  # neither a target nor an error


class PieceEntry(TypedDict):
    points: str  # the file, from the dataset's folder
    run: int
    start: float  # metres along its route
    map_from_piece: list[list[float]]
    tracks: list[
        list[list[float]]
    ]  # the centre lines through it, in its frame; none where no rails were found
    instances: list[Instance]


class TripFigures(TypedDict):
    metres: float
    seconds: float | None


@dataclass(frozen=True)
class Dataset:
    catalogue: Catalogue
    recipe: str
    pieces: list[PieceEntry]
    simulated: bool
    frame: MetricFrame | None = None  # scenes simulated for training are on no map
    scans: list[str] = field(default_factory=list)
    run_points: dict[str, int] = field(default_factory=dict)  # by run
    trips: list[TripFigures] = field(default_factory=list)
    clutter: list[str] = field(default_factory=list)  # the real clouds that were pasted in
    remarks: list[str] = field(default_factory=list)  # on the labels that it was made from


@dataclass
class Objects:
    """A piece's labelled objects as arrays, in metres in its own frame."""

    labels: np.ndarray  # (n,)
    boxes: np.ndarray  # (n, 7)
    feet: np.ndarray  # (n, 3)
    counts: np.ndarray  # (n,) points after thinning
    ignored: np.ndarray  # (n,) neither a target nor an error

    def __getitem__(self, which: np.ndarray) -> "Objects":
        return Objects(*(values[which] for values in vars(self).values()))

    @staticmethod
    def joined(parts: "Sequence[Objects]") -> "Objects":
        return Objects(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @staticmethod
    def of(instances: list[Instance]) -> "Objects":
        return Objects(
            np.array([one["label"] for one in instances], int),
            np.array([one["box"] for one in instances], float).reshape(-1, 7),
            np.array([one["foot"] for one in instances], float).reshape(-1, 3),
            np.array([one["points"] for one in instances], int),
            np.array([one["ignored"] for one in instances], bool),
        )


def instance(label: int, box: np.ndarray, foot: np.ndarray, points: int, ignored: bool) -> Instance:
    return {
        "label": int(label),
        "box": np.round(box, 4).tolist(),
        "foot": np.round(foot, 4).tolist(),
        "points": int(points),
        "ignored": bool(ignored),
    }


def stored_tracks(tracks: Sequence[np.ndarray], map_from_piece: np.ndarray) -> list[list[list[float]]]:
    """From centre lines on the map, each shaped (n, 3)."""
    return [transform(invert(map_from_piece), line).round(3).tolist() for line in tracks]


def with_classes(dataset: Dataset, catalogue: Catalogue) -> Dataset:
    """The dataset as a model with other classes must see it. Classes go by name, and the rest is background."""
    labels = {
        n: catalogue.label_of(name) for n, name in enumerate(dataset.catalogue.names) if name in catalogue
    }
    pieces: list[PieceEntry] = [
        {
            **piece,
            "instances": [
                {**one, "label": labels[one["label"]]} for one in piece["instances"] if one["label"] in labels
            ],
        }
        for piece in dataset.pieces
    ]
    return replace(dataset, catalogue=catalogue, pieces=pieces)


def write_points(folder: Path, name: str, points: np.ndarray) -> str:
    """Store a piece's points, and return the file's path from the folder."""
    relative = f"points/{name}.bin"
    with replacing(folder / relative) as draft:
        draft.write_bytes(points.astype("<f4").tobytes())
    return relative


def read_points(path: Path) -> np.ndarray:
    """Shaped (n, 4): x, y and z in the piece's frame, and the height above the ground, which is 0 for ground."""
    return np.fromfile(path, "<f4").reshape(-1, 4)


def dataset_outputs(folder: Path) -> OutputSet:
    return OutputSet(folder, INFOS, DATASET)


def write_dataset(folder: Path, dataset: Dataset) -> None:
    """Write the infos of pieces whose points are already there."""
    infos = vars(dataset) | {
        "classes": dataset.catalogue.names,
        "catalogue": dataset.catalogue.to_json(),
        "frame": dataset.frame and asdict(dataset.frame),
    }
    with dataset_outputs(folder).writing(infos, indent=None):
        pass


def read_dataset(folder: Path) -> Dataset:
    if not (folder / INFOS).is_file():
        raise RailDetError(
            f"{folder} holds no prepared dataset. Make one from a labelled survey, or from a simulated one:\n"
            "  rail-det simulate --out data/survey --runs 4\n"
            f"  rail-det prepare data/survey/scan.laz --trajectory data/survey/trajectory.csv --out {folder} --recipe paper"
        )
    infos = DATASET.open(read_json(folder / INFOS), folder / INFOS)
    return Dataset(
        Catalogue.from_json(infos["catalogue"]),
        infos["recipe"],
        [{"start": 0.0, "tracks": []} | piece for piece in infos["pieces"]],
        infos["simulated"],
        MetricFrame(**infos["frame"]) if infos.get("frame") else None,
        **{key: infos[key] for key in ("scans", "run_points", "trips", "clutter", "remarks") if key in infos},
    )
