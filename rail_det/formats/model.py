"""A model file: both networks in ONNX, with their thresholds and provenance as metadata."""

import json
from dataclasses import dataclass
from pathlib import Path

from rail_det.classes import CLASSES
from rail_det.formats.files import check_stamp, stamp

SHIPPED = Path(__file__).parent.parent / "models" / "default.onnx"
INPUTS, OUTPUTS = ("occupancy", "views"), ("maps", "verdicts")
_STAMP = stamp("model", 1)


@dataclass(frozen=True)
class ModelInfo:
    thresholds: tuple[float, ...]  # for each class, the score from which an asset enters the register
    learned_from: str

    def metadata(self) -> dict[str, str]:
        own = {
            "thresholds": json.dumps(dict(zip(CLASSES, self.thresholds, strict=True))),
            "learned_from": self.learned_from,
        }
        return {key: str(value) for key, value in _STAMP.items()} | own

    @staticmethod
    def of(metadata: dict[str, str], path: Path) -> "ModelInfo":
        check_stamp(metadata, _STAMP, path)
        thresholds = json.loads(metadata["thresholds"])
        return ModelInfo(tuple(thresholds[name] for name in CLASSES), metadata["learned_from"])
