"""Open the model that a run detects with: ONNX by default, or any trained config."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

from rail_det.encoding.grid import LAYERS, Candidates
from rail_det.encoding.looks import look
from rail_det.encoding.views import PIXELS, SLABS
from rail_det.errors import RailDetError, needs_training_stack, one_line
from rail_det.formats.model import INPUTS, OUTPUTS, SHIPPED, ModelInfo

_LARGEST = 2 << 30
_IDLE = np.zeros((1, 16, 16, LAYERS), np.uint8), np.zeros((1, 3, PIXELS, PIXELS, SLABS), np.uint8)


class Model(Protocol):
    info: ModelInfo
    gives_feet: bool  # and not only boxes
    forks: bool  # whether a process that holds it may fork; a GPU's context and torch's threads forbid that
    reach: float  # how far from the track it can see

    def find(
        self, points: np.ndarray, window: tuple[float, float, float, float], twice: bool
    ) -> Candidates: ...


class OnnxModel:
    gives_feet, reach = True, np.inf

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # the workers fill the cores
        options.enable_mem_pattern, options.log_severity_level = False, 4  # no two pieces have the same shape
        available = onnxruntime.get_available_providers()
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in available]
        try:
            self.session = onnxruntime.InferenceSession(path.read_bytes(), options, providers)
            self.info = ModelInfo.of(self.session.get_modelmeta().custom_metadata_map, path)
            self.session.run(OUTPUTS, dict(zip(INPUTS, _IDLE, strict=True)))
            self.forks = len(self.session.get_providers()) == 1
        except (RailDetError, OSError):
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            raise RailDetError(f"{path} is not a rail-det model ({one_line(error)}).") from error

    def propose(self, occupancy: np.ndarray) -> np.ndarray:
        return self.session.run(OUTPUTS[:1], {INPUTS[0]: occupancy[None], INPUTS[1]: _IDLE[1]})[0][0]

    def verify(self, views: np.ndarray) -> np.ndarray:
        return self.session.run(OUTPUTS[1:], {INPUTS[0]: _IDLE[0], INPUTS[1]: views})[0]

    def find(self, points: np.ndarray, window: tuple[float, float, float, float], twice: bool) -> Candidates:
        return look(self, points, window, twice)


def model_file(path: Path | None) -> Path:
    """The shipped model, the file named, or the model in a folder from ``finetune`` or ``mim train``."""
    path = SHIPPED if path is None else Path(path)
    if path.is_dir():
        found = [
            file
            for pattern in ("*.onnx", "best_*.pth", "epoch_*.pth")
            if (file := max(path.glob(pattern), key=lambda file: file.stat().st_mtime, default=None))
        ]
        if not found:
            raise RailDetError(f"{path} holds no model: no .onnx file and no checkpoint.")
        path = found[0]
    if not path.is_file():
        raise RailDetError(f"{path} does not exist.")
    if path.stat().st_size > _LARGEST:
        raise RailDetError(f"{path} is larger than the limit of {_LARGEST >> 30} GiB for a model.")
    return path.resolve()


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@lru_cache(maxsize=2)
def load_model(path: Path, sha256: str) -> Model:
    """Each worker loads a model once. The checksum keeps a long-lived worker from using an older one."""
    if path.suffix.lower() not in (".pth", ".pt"):
        return OnnxModel(path)
    with needs_training_stack(f"The checkpoint {path}"):
        from rail_det.plugin.trained import TrainedModel
    return TrainedModel(path)
