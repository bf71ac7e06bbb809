"""``rail-det convert``: a checkpoint as a model file that runs without torch and holds no code."""

import logging
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from mmdet3d.registry import DATASETS
from onnxruntime import quantization

from rail_det.encoding.grid import Candidates
from rail_det.encoding.pillars import onnx_boxes, pillar_inputs, pillar_points
from rail_det.encoding.runtime import open_session
from rail_det.errors import RailDetError, one_line
from rail_det.evaluation.precision import Result, score
from rail_det.formats.dataset import INFOS, Objects, read_points
from rail_det.formats.model import PILLAR_INPUTS, PILLAR_OUTPUTS, ModelInfo, PillarSettings, checkpoint_file
from rail_det.formats.outputs import OutputSet, writing_file
from rail_det.jobs.executors import progress_bar
from rail_det.network.export import save_model, save_network
from rail_det.plugin.models import LightDetector
from rail_det.plugin.pillar_graph import PillarGraph
from rail_det.plugin.trained import Checkpoint, read_checkpoint

Piece = tuple[Path, Objects]  # its points, and its labels
MOST_LOSS = 1.0  # in points of mAP
_CALIBRATION_PIECES, _CHECKED_PIECES = 16, 64
_FULL, _EIGHT_BITS = "32 bits", "8 bits"


@dataclass(frozen=True)
class Converted:
    model: Path
    recipe: str
    kind: str  # of its numbers
    figures: pd.DataFrame  # mAP and time of each form that was tried; empty if none was


def _write_pillars(checkpoint: Checkpoint, graph: PillarGraph, path: Path) -> None:
    example = pillar_inputs(pillar_points(np.array([[0, 0, 1, 1], [1, 1, 1, 1]], np.float32)), graph.settings)
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # the tracer warns of each size that it fixes, and the canvas has one size
        save_network(
            graph,
            tuple(map(torch.from_numpy, example.values())),
            (PILLAR_INPUTS, PILLAR_OUTPUTS),
            {name: {0: "pillars"} for name in PILLAR_INPUTS[:3]},
            replace(checkpoint.info, pillars=graph.settings).metadata(),
            path,
        )


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, pieces: Iterable[Piece], settings: PillarSettings) -> None:
        self.inputs = (pillar_inputs(pillar_points(read_points(path)), settings) for path, _ in pieces)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.inputs, None)


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser advises its own pre-processing, which ``PillarGraph`` has done."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _quantise(source: Path, target: Path, calibration: _Calibration) -> None:
    """The canvas and the hidden convolutions get 8 bits. The last layers keep 32, or boxes would move in steps."""
    nodes = onnx.load(source).graph.node
    rectified = {node.input[0] for node in nodes if node.op_type == "Relu"}
    chosen = [
        node.name
        for node in nodes
        if node.name.startswith(("/canvas/", "/trunk/"))
        or (node.name.startswith("/boxes/") and (node.op_type == "Relu" or node.output[0] in rectified))
    ]
    with _quiet():
        quantization.quantize_static(
            source,
            target,
            calibration,
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=True,  # with all 8 bits of the weights, sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )


def labelled_pieces(
    checkpoint: Checkpoint, loader: str, data: Path | None, most: int | None = None
) -> list[Piece]:
    """Those of one of the config's loaders, evenly chosen. Of other ``data`` than its own, any."""
    config = checkpoint.config
    dataset = dict((config.get(loader) or config.test_dataloader).dataset, passes=1, pipeline=[])
    dataset["metainfo"] = {
        "classes": checkpoint.info.catalogue.names,
        "catalogue": checkpoint.info.catalogue.to_json(),
    }
    if data is not None:
        dataset.update(data_root=str(data), runs=None, pieces=None, stretch=None, indices=None)
    if not (Path(dataset["data_root"]) / INFOS).is_file():
        raise RailDetError(
            f"{dataset['data_root']} holds no prepared dataset, and 8 bits are fitted and checked on one. "
            "Name it with --data, or keep 32 bits with --exact."
        )
    built = DATASETS.build(dataset)
    if (recipe := built.metainfo["recipe"]) != checkpoint.info.recipe:
        raise RailDetError(
            f"{data} has the {recipe} recipe, and the checkpoint the {checkpoint.info.recipe} recipe."
        )
    chosen = np.unique(np.linspace(0, len(built) - 1, most or len(built)).round()).astype(int)
    return [
        (Path(one["path"]), Objects.of(one["instances"])) for one in map(built.get_data_info, chosen.tolist())
    ]


def onnx_finder(path: Path) -> Callable[[np.ndarray], Candidates]:
    """On as many threads as torch has."""
    session = open_session(path, gpu=False, threads=torch.get_num_threads())
    info = ModelInfo.of(session.get_modelmeta().custom_metadata_map, path)
    if info.pillars is None:
        raise RailDetError(f"{path} is no pillar model.")
    return onnx_boxes(session, info, info.pillars).find


def tried(
    name: str,
    find: Callable[[np.ndarray], Candidates],
    pieces: Sequence[Piece],
    info: ModelInfo,
    progress: bool,
) -> dict:
    """A row with a model's mAP on some pieces, and its time."""
    results, began = [], time.perf_counter()
    with progress_bar(progress) as bar:
        for path, objects in bar.track(pieces, description=f"Trying {name}"):
            found = find(read_points(path))
            results.append(Result(found.labels, found.scores, found.boxes, objects))
    seconds = (time.perf_counter() - began) / len(pieces)
    return {"model": name, "mAP@0.5": score(results, info.catalogue.names)["mAP@0.5"], "s/piece": seconds}


def convert(
    checkpoint: Path, out: Path, data: Path | None = None, exact: bool = False, progress: bool = False
) -> Converted:
    """Write an ONNX file, or ``model.onnx`` in a folder.

    A pillar model gets 8 bits, unless ``exact`` or unless that costs it mAP on its validation pieces.
    """
    out = Path(out) if Path(out).suffix.lower() == ".onnx" else Path(out) / "model.onnx"
    OutputSet.of_file(out).check()
    trained, rows, kind = read_checkpoint(path := checkpoint_file(Path(checkpoint))), [], _FULL
    if isinstance(trained.model, LightDetector):
        with writing_file(out) as draft:
            save_model(trained.model.detector, trained.info, draft)
        return Converted(out, trained.info.recipe, kind, pd.DataFrame())
    try:
        graph = PillarGraph(trained.model, trained.config.model)
    except ValueError as error:
        raise RailDetError(
            f"{path} cannot be converted: {one_line(error)}. `detect` takes it as it is."
        ) from error
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder) / f"{name}.onnx" for name in (_FULL, _EIGHT_BITS)}
        _write_pillars(trained, graph, files[_FULL])
        if not exact:
            examples = labelled_pieces(trained, "train_dataloader", data, _CALIBRATION_PIECES)
            pieces = labelled_pieces(trained, "val_dataloader", data, _CHECKED_PIECES)
            _quantise(files[_FULL], files[_EIGHT_BITS], _Calibration(examples, graph.settings))
            rows = [
                tried(name, onnx_finder(file), pieces, trained.info, progress) for name, file in files.items()
            ]
            kind = _EIGHT_BITS if rows[0]["mAP@0.5"] - rows[1]["mAP@0.5"] <= MOST_LOSS else _FULL
        with writing_file(out) as draft:
            shutil.copyfile(files[kind], draft)
    return Converted(out, trained.info.recipe, kind, pd.DataFrame(rows))
