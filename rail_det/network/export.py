"""Save networks as ONNX, and load the light ones back: the one file both detects and holds the weights to fine-tune."""

import copy
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import onnx
import torch
from onnx import numpy_helper

from rail_det.encoding.candidates import smallest_inputs
from rail_det.encoding.views import PIXELS, SLABS
from rail_det.errors import RailDetError
from rail_det.formats.model import DESCRIBER, INPUTS, OUTPUTS, ModelInfo
from rail_det.measure.closeups import HINTS, MEASURER_INPUTS
from rail_det.network.describing import Describing
from rail_det.network.detector import ADDED_ODDS, Detector
from rail_det.network.layers import Described, Measurer

Network = TypeVar("Network", bound=torch.nn.Module)


def save_network(
    network: torch.nn.Module,
    example: tuple[torch.Tensor, ...],
    names: tuple[Sequence[str], Sequence[str]],
    axes: dict[str, dict[int, str]],
    metadata: dict[str, str],
    path: Path,
) -> None:
    """``names`` are those of the inputs and of the outputs, and ``axes`` says which of their sizes vary."""
    stream = io.BytesIO()
    # Unfolded, the file keeps every weight under its own name; onnxruntime folds them as it loads.
    torch.onnx.export(
        copy.deepcopy(network).cpu().eval(),
        example,
        stream,
        do_constant_folding=False,
        opset_version=17,
        input_names=names[0],
        output_names=names[1],
        dynamic_axes=axes,
    )
    model = onnx.load_from_string(stream.getvalue())
    for node in model.graph.node:
        node.doc_string = ""  # tracebacks, with the paths of whoever exported
    onnx.helper.set_model_props(model, metadata)
    path.write_bytes(model.SerializeToString())


def save_model(detector: Detector, info: ModelInfo, path: Path) -> None:
    example = tuple(map(torch.from_numpy, smallest_inputs(detector.sights).values()))
    axes = {INPUTS[0]: {1: "rows", 2: "columns"}, INPUTS[1]: {0: "candidates"}, INPUTS[2]: {0: "candidates"}}
    axes |= {OUTPUTS[0]: {2: "half_rows", 3: "half_columns"}, OUTPUTS[1]: {0: "candidates"}}
    save_network(detector, example, (INPUTS, OUTPUTS), axes, info.metadata(), path)


def save_measurer(measurer: Measurer, metadata: dict[str, str], path: Path) -> None:
    example = torch.zeros(2, 3, PIXELS, PIXELS, SLABS), torch.zeros(2, HINTS)
    names = MEASURER_INPUTS, ("answers",)
    save_network(
        measurer, example, names, {name: {0: "candidates"} for part in names for name in part}, metadata, path
    )


def _weights(model: onnx.ModelProto) -> dict[str, torch.Tensor]:
    weights = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
    return weights | {
        node.output[0]: weights[node.input[0]]
        for node in model.graph.node
        if node.op_type == "Identity" and node.input[0] in weights
    }


def save_describer(network: Describing, path: Path) -> None:
    """Of its answers, only the way to the foot is kept."""
    kept = Described()
    kept.describer = network.describer
    kept.to_foot.load_state_dict({name: values[-2:] for name, values in network.answers.state_dict().items()})
    example = (torch.zeros(2, 3, PIXELS, PIXELS, SLABS),)
    save_network(kept, example, (("views",), ("features", "to_feet")), {}, {}, path)


def load_describer(path: Path = DESCRIBER) -> Described:
    return _filled(Described(), path).eval()


def _filled(network: Network, path: Path) -> Network:
    counters = {
        key: value for key, value in network.state_dict().items() if key.endswith("num_batches_tracked")
    }
    network.load_state_dict(_weights(onnx.load(path)) | counters)
    return network


def load_measurer_network(path: Path) -> Measurer:
    return _filled(Measurer(), path)


def load_detector(path: Path) -> Detector:
    model = onnx.load(path)
    weights, metadata = _weights(model), {entry.key: entry.value for entry in model.metadata_props}
    added = len(weights.get(f"{ADDED_ODDS}.bias", ()))
    detector = Detector(ModelInfo.of(metadata, path).catalogue, added=added)
    if absent := detector.load_weights(weights):
        raise RailDetError(f"{path} does not fit this release's network: it lacks {absent[0]}.")
    return detector
