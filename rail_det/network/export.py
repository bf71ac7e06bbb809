"""Save the detector as ONNX, and load it back: the one file both detects and holds the weights to fine-tune."""

import copy
import io
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper

from rail_det.encoding.grid import LAYERS
from rail_det.encoding.views import PIXELS, SLABS
from rail_det.errors import RailDetError
from rail_det.formats.model import INPUTS, OUTPUTS, ModelInfo
from rail_det.network.detector import Detector


def save_model(detector: Detector, info: ModelInfo, path: Path) -> None:
    example = (
        torch.zeros(1, 32, 32, LAYERS, dtype=torch.uint8),
        torch.zeros(2, 3, PIXELS, PIXELS, SLABS, dtype=torch.uint8),
    )
    axes = {INPUTS[0]: {1: "rows", 2: "columns"}, INPUTS[1]: {0: "candidates"}}
    axes |= {OUTPUTS[0]: {2: "half_rows", 3: "half_columns"}, OUTPUTS[1]: {0: "candidates"}}
    stream, names = io.BytesIO(), {"input_names": INPUTS, "output_names": OUTPUTS, "dynamic_axes": axes}
    # Unfolded, the file keeps every weight under its own name; onnxruntime folds them as it loads.
    torch.onnx.export(
        copy.deepcopy(detector).cpu().eval(),
        example,
        stream,
        do_constant_folding=False,
        opset_version=17,
        **names,
    )
    model = onnx.load_from_string(stream.getvalue())
    for node in model.graph.node:
        node.doc_string = ""  # tracebacks, with the paths of whoever exported
    onnx.helper.set_model_props(model, info.metadata())
    path.write_bytes(model.SerializeToString())


def load_detector(path: Path) -> Detector:
    model = onnx.load(path)
    weights = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
    weights |= {
        node.output[0]: weights[node.input[0]]
        for node in model.graph.node
        if node.op_type == "Identity" and node.input[0] in weights
    }
    detector = Detector(
        ModelInfo.of({entry.key: entry.value for entry in model.metadata_props}, path).catalogue
    )
    absent = [
        key
        for key in detector.load_state_dict(weights, strict=False).missing_keys
        if not key.endswith("num_batches_tracked")
    ]
    if absent:
        raise RailDetError(f"{path} does not fit this release's network: it lacks {absent[0]}.")
    return detector
