"""A model file: networks in ONNX, with their classes, recipe, thresholds and provenance as metadata."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.versions import Content, Format

SHIPPED = Path(__file__).parent.parent / "models" / "default.onnx"
MEASURER = SHIPPED.with_name("measurer.onnx")  # part of the program, and the same for every model
DESCRIBER = SHIPPED.with_name("describer.onnx")  # what the verifier of users' classes starts from
INPUTS, OUTPUTS = ("occupancy", "views", "evidence"), ("maps", "verdicts")
PILLAR_INPUTS, PILLAR_OUTPUTS = ("points", "counts", "cells", "canvas"), ("labels", "scores", "boxes")
CHECKPOINT_SUFFIXES = (".pth", ".pt")
_MOST_BYTES = 2 << 30


def _from_version_1(metadata: Content) -> Content:
    """Version 1 named its classes only as the keys of its thresholds, and always had the default recipe."""
    catalogue = CATALOGUE.select(json.loads(metadata["thresholds"]))
    return metadata | {"catalogue": json.dumps(catalogue.to_json()), "recipe": "default"}


MODEL = Format("model", 2, {1: _from_version_1})


@dataclass(frozen=True)
class PillarSettings:
    """What is done around the network of PointPillars or CenterPoint, as their config has it."""

    bounds_m: Sequence[float]  # the lowest x, y and z, and the highest
    pillar_m: Sequence[float]  # x, y and z
    most_points: int  # in a pillar
    most_pillars: int
    least_score: float
    most_boxes: int
    # A box is suppressed by a better one of its class that it overlaps by more than this IoU in plan or, where
    # there is a distance, by a better one of any class that is so near.
    most_overlap: float = 0.0
    least_distance_m: float | None = None


@dataclass(frozen=True)
class ModelInfo:
    catalogue: Catalogue  # in the order of the networks' outputs
    recipe: str  # that its training data was prepared with
    thresholds: Mapping[str, float]  # for each class, the score from which an asset enters the register
    learned_from: str
    pillars: PillarSettings | None = None  # None for the light model

    def metadata(self) -> dict[str, str]:
        return {key: str(value) for key, value in MODEL.stamp.items()} | {
            "catalogue": json.dumps(self.catalogue.to_json()),
            "recipe": self.recipe,
            "thresholds": json.dumps(dict(self.thresholds)),
            "learned_from": self.learned_from,
            **({"pillars": json.dumps(asdict(self.pillars))} if self.pillars else {}),
        }

    @staticmethod
    def of(metadata: dict[str, str], path: Path) -> "ModelInfo":
        stored = MODEL.open(metadata, path)
        return ModelInfo(
            Catalogue.from_json(json.loads(stored["catalogue"])),
            stored["recipe"],
            json.loads(stored["thresholds"]),
            stored["learned_from"],
            PillarSettings(**json.loads(stored["pillars"])) if "pillars" in stored else None,
        )


def best_checkpoint(folder: Path) -> Path | None:
    """A work folder's best checkpoint by validation or, where there was none, its last.

    The epoch in a file's name decides among several. File times do not, as a copy changes them.
    """

    def epoch(path: Path) -> int:
        number = path.stem.rpartition("_")[2]
        return int(number) if number.isdecimal() else -1

    return max(
        sorted(folder.glob("best_*.pth")) or sorted(folder.glob("epoch_*.pth")), key=epoch, default=None
    )


def checkpoint_file(path: Path) -> Path:
    """The checkpoint named, or the best in a folder from ``mim train``."""
    found = best_checkpoint(path) if path.is_dir() else path
    if found is None or found.suffix.lower() not in CHECKPOINT_SUFFIXES:
        raise RailDetError(f"{path} is neither a checkpoint nor a folder that holds one.")
    return model_file(found)


def model_file(path: Path | None) -> Path:
    """The shipped model, the file named, or the model in a folder from ``finetune`` or ``mim train``."""
    path = SHIPPED if path is None else Path(path)
    if path.is_dir():
        newest_onnx = max(path.glob("*.onnx"), key=lambda file: file.stat().st_mtime, default=None)
        if (found := newest_onnx or best_checkpoint(path)) is None:
            raise RailDetError(f"{path} holds no model: no .onnx file and no checkpoint.")
        path = found
    if not path.is_file():
        raise RailDetError(f"{path} does not exist.")
    if path.stat().st_size > _MOST_BYTES:
        raise RailDetError(f"{path} is larger than the limit of {_MOST_BYTES >> 30} GiB for a model.")
    return path.resolve()
