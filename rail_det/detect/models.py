"""Open the model that a run detects with: ONNX by default, or any trained config."""

from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

from rail_det.encoding.candidates import NetworksModel
from rail_det.encoding.grid import LAYERS, Candidates, Window
from rail_det.encoding.views import PIXELS, SLABS
from rail_det.errors import RailDetError, needs_training_stack, one_line
from rail_det.formats.model import INPUTS, OUTPUTS, ModelInfo

# One file holds both networks, so the one that is not wanted gets the smallest input that it takes.
_IDLE = np.zeros((1, 16, 16, LAYERS), np.uint8), np.zeros((1, 3, PIXELS, PIXELS, SLABS), np.uint8)


class Model(Protocol):
    """``points`` are a piece's, shaped (n, 4): x, y and z in its frame, and the height above the ground."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def forks(self) -> bool:
        """Whether a process that holds it may fork. A GPU's context and torch's threads forbid that."""

    @property
    def reach_m(self) -> float:
        """How far from the track it can see."""

    @property
    def proposal_error(self) -> float:
        """The error of its feet, as a multiple of each class's ``proposal_sigma_m``."""

    def propose(self, points: np.ndarray, window: Window) -> Candidates: ...

    def verify(self, points: np.ndarray, proposals: Candidates) -> Candidates: ...

    def suppress(self, found: Candidates) -> Candidates: ...


class OnnxNetworks:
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
        except (RailDetError, OSError):
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            raise RailDetError(f"{path} is not a rail-det model ({one_line(error)}).") from error
        self.catalogue = self.info.catalogue

    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        return self.session.run(OUTPUTS[:1], {INPUTS[0]: occupancy[None], INPUTS[1]: _IDLE[1]})[0][0]

    def run_verifier(self, views: np.ndarray) -> np.ndarray:
        return self.session.run(OUTPUTS[1:], {INPUTS[0]: _IDLE[0], INPUTS[1]: views})[0]


@lru_cache(maxsize=2)
def load_model(path: Path, sha256: str) -> Model:
    """Each worker loads a model once. The checksum keeps a long-lived worker from using an older one."""
    if path.suffix.lower() not in (".pth", ".pt"):
        networks = OnnxNetworks(path)
        return NetworksModel(networks, networks.info, forks=len(networks.session.get_providers()) == 1)
    with needs_training_stack(f"The checkpoint {path}"):
        from rail_det.plugin.trained import load_checkpoint
    return load_checkpoint(path)
