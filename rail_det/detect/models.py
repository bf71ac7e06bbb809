"""Open the model that a run detects with: ONNX by default, or any trained config."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from onnxruntime import InferenceSession

from rail_det.encoding.candidates import NetworksModel, smallest_inputs
from rail_det.encoding.grid import Candidates, Window
from rail_det.encoding.pillars import BoxFinder, onnx_boxes
from rail_det.encoding.runtime import open_session
from rail_det.encoding.trackside import Trackside
from rail_det.encoding.views import SIGHTS
from rail_det.errors import RailDetError, needs_training_stack, one_line
from rail_det.formats.model import CHECKPOINT_SUFFIXES, OUTPUTS, ModelInfo
from rail_det.geometry.boxes import in_box
from rail_det.prepare.objects import foot_of

_BOX_MARGIN_M = 0.1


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


class BoxesModel:
    """PointPillars, CenterPoint or their like."""

    def __init__(self, finder: BoxFinder) -> None:
        self.find, self.info, self.forks, self.reach_m = (
            finder.find,
            finder.info,
            finder.forks,
            finder.reach_m,
        )

    def propose(self, points: np.ndarray, window: Window) -> Candidates:
        return self.find(points)

    def verify(self, points: np.ndarray, trackside: Trackside, proposals: Candidates) -> Candidates:
        """There is no verifier, so each box only gets a foot from the points in it."""
        xyz, classes = points[points[:, 3] > 0, :3], self.info.catalogue.of_labels(proposals.labels)
        feet = [
            foot_of(entry, xyz[in_box(xyz, box, _BOX_MARGIN_M)], box)
            for entry, box in zip(classes, proposals.boxes, strict=True)
        ]
        return replace(proposals, feet=np.reshape(feet, (-1, 3)))

    def suppress(self, found: Candidates) -> Candidates:
        return found


class OnnxNetworks:
    def __init__(self, session: InferenceSession, info: ModelInfo) -> None:
        self.session, self.catalogue = session, info.catalogue
        shapes = {one.name: one.shape for one in session.get_inputs()}  # version 1 takes no evidence
        self.sights = SIGHTS[: shapes["views"][1] // 3]
        # One file holds both networks, so the one that is not wanted gets the smallest input that it takes.
        self._idle = {name: idle for name, idle in smallest_inputs(self.sights).items() if name in shapes}
        self._run(OUTPUTS)

    def _run(self, outputs: Sequence[str], **given: np.ndarray) -> np.ndarray:
        inputs = {name: given.get(name, idle) for name, idle in self._idle.items()}
        return self.session.run(outputs, inputs)[0]

    def run_proposer(self, occupancy: np.ndarray) -> np.ndarray:
        return self._run(OUTPUTS[:1], occupancy=occupancy[None])[0]

    def run_verifier(self, views: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return self._run(OUTPUTS[1:], views=views, evidence=evidence)


def open_onnx(path: Path) -> Model:
    try:
        session = open_session(path)
        info = ModelInfo.of(session.get_modelmeta().custom_metadata_map, path)
        if info.pillars:
            return BoxesModel(onnx_boxes(session, info, info.pillars))
        return NetworksModel(OnnxNetworks(session, info), info, forks=len(session.get_providers()) == 1)
    except (RailDetError, OSError):
        raise
    except Exception as error:  # onnxruntime's errors share no other base
        raise RailDetError(f"{path} is not a rail-det model ({one_line(error)}).") from error


@lru_cache(maxsize=2)
def load_model(path: Path, sha256: str) -> Model:
    """Each worker loads a model once. The checksum keeps a long-lived worker from using an older one."""
    if path.suffix.lower() not in CHECKPOINT_SUFFIXES:
        return open_onnx(path)
    with needs_training_stack(f"The checkpoint {path}"):
        from rail_det.plugin.trained import load_checkpoint
    model = load_checkpoint(path)
    return BoxesModel(model) if isinstance(model, BoxFinder) else model
