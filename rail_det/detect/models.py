"""Open the model that a run detects with: ONNX by default, or any trained config."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from rail_det.encoding.candidates import NetworksModel
from rail_det.encoding.grid import LAYERS, Candidates, Window
from rail_det.encoding.runtime import open_session
from rail_det.encoding.trackside import EVIDENCE, Trackside
from rail_det.encoding.views import PIXELS, SLABS
from rail_det.errors import RailDetError, needs_training_stack, one_line
from rail_det.formats.model import INPUTS, OUTPUTS, ModelInfo

# One file holds both networks, so the one that is not wanted gets the smallest input that it takes.
_IDLE = dict(
    zip(
        INPUTS,
        (
            np.zeros((1, 16, 16, LAYERS), np.uint8),
            np.zeros((1, 3, PIXELS, PIXELS, SLABS), np.uint8),
            np.zeros((1, EVIDENCE), np.float32),
        ),
        strict=True,
    )
)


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

    def propose(self, points: np.ndarray, window: Window) -> Candidates: ...

    def verify(self, points: np.ndarray, trackside: Trackside, proposals: Candidates) -> Candidates: ...

    def suppress(self, found: Candidates) -> Candidates: ...


class OnnxNetworks:
    def __init__(self, path: Path) -> None:
        try:
            self.session = open_session(path)
            self.info = ModelInfo.of(self.session.get_modelmeta().custom_metadata_map, path)
            self._inputs = [one.name for one in self.session.get_inputs()]  # version 1 takes no evidence
            self._run(OUTPUTS)
        except (RailDetError, OSError):
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            raise RailDetError(f"{path} is not a rail-det model ({one_line(error)}).") from error
        self.catalogue = self.info.catalogue

    def _run(self, outputs: Sequence[str], **given: np.ndarray) -> np.ndarray:
        return self.session.run(outputs, {name: (_IDLE | given)[name] for name in self._inputs})[0]

    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        return self._run(OUTPUTS[:1], occupancy=occupancy[None])[0]

    def run_verifier(self, views: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return self._run(OUTPUTS[1:], views=views, evidence=evidence)


@lru_cache(maxsize=2)
def load_model(path: Path, sha256: str) -> Model:
    """Each worker loads a model once. The checksum keeps a long-lived worker from using an older one."""
    if path.suffix.lower() not in (".pth", ".pt"):
        networks = OnnxNetworks(path)
        return NetworksModel(networks, networks.info, forks=len(networks.session.get_providers()) == 1)
    with needs_training_stack(f"The checkpoint {path}"):
        from rail_det.plugin.trained import load_checkpoint
    return load_checkpoint(path)
