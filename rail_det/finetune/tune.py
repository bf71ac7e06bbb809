"""``rail-det finetune``: from a review or from labels to a model, with its scores on a stretch that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.detect.models import OnnxNetworks
from rail_det.encoding.candidates import find
from rail_det.errors import RailDetError
from rail_det.evaluation.candidates import errors, judge
from rail_det.finetune.samples import CUT_MARGIN_M, Sample, from_dataset, from_review, reviewed_stretch
from rail_det.formats.dataset import Dataset, read_dataset
from rail_det.formats.model import ModelInfo, model_file
from rail_det.formats.outputs import OutputSet
from rail_det.formats.register import read_register, register_file, surveyed
from rail_det.formats.versions import Format
from rail_det.jobs.executors import Workers, progress_bar, start_workers
from rail_det.jobs.work import Work, working_in
from rail_det.network.detector import Detector
from rail_det.network.export import load_detector, save_model
from rail_det.network.tuning import train
from rail_det.prepare.cutters import CORE_LENGTH_M, PIECE_LENGTH_M
from rail_det.prepare.dataset import prepare
from rail_det.prepare.inputs import Source
from rail_det.prepare.labels import LabelFields
from rail_det.prepare.recipes import DEFAULT
from rail_det.report.text import markdown
from rail_det.simulate.training_set import write_scene

MINUTES = (0.02, 1440.0)
_HELD_OUT_SHARE = 0.2
_FEWEST_PIECES = 3
_SCENES_A_MINUTE, _MOST_SCENES = 25, 600
_REHEARSAL = 3  # the run number of its simulated scenes, which no other dataset uses
_HALF_CORE_M = CORE_LENGTH_M / 2
_WINDOW_MARGIN_M = 2.0  # beyond the corridor, when a piece is scored
_MODEL = "model.onnx"


@dataclass(frozen=True)
class Tuned:
    model: Path
    scores: pd.DataFrame
    summary: str


def _outputs(out: Path) -> OutputSet:
    return OutputSet(out, "finetune.json", Format("finetune", 1), (_MODEL,))


def _start(model: Path | None, out: Path, minutes: float) -> tuple[Detector, ModelInfo]:
    if not MINUTES[0] <= minutes <= MINUTES[1]:
        raise RailDetError(f"--minutes must be from {MINUTES[0]:g} to {MINUTES[1]:g}.")
    if (out / _MODEL).exists():
        raise RailDetError(
            f"{out / _MODEL} exists, and registers may have been made with it. Choose another --out."
        )
    _outputs(out).check()
    path = model_file(model)
    if (info := OnnxNetworks(path).info).recipe != DEFAULT.name:
        raise RailDetError(
            f"{path} was trained with the {info.recipe} recipe, and finetune uses the default one."
        )
    return load_detector(path).eval(), info


def _facing_away(sample: Sample, side: int) -> Sample:
    """A piece without the end that it shares with its neighbour on one side."""
    points, path, objects = sample.load().points, sample.path.with_suffix(".cut"), sample.objects
    points[side * points[:, 0] < _HALF_CORE_M].tofile(path)
    ignored = objects.ignored | (side * objects.feet[:, 0] > _HALF_CORE_M - CUT_MARGIN_M)
    return replace(sample, path=path, objects=replace(objects, ignored=ignored))


def _hold_out(samples: list[Sample], catalogue: Catalogue, name: object) -> tuple[list[Sample], list[Sample]]:
    """Hold out the fifth of the line, in one stretch, that comes nearest to having a fifth of each class."""
    places, index = np.unique([sample.place for sample in samples], return_inverse=True)
    if len(places) < _FEWEST_PIECES:
        metres = _FEWEST_PIECES * 2 * _HALF_CORE_M
        raise RailDetError(
            f"{name} has under {metres:.0f} m to learn from, which leaves nothing to hold out."
        )
    counts = np.zeros((len(places), len(catalogue)))
    for n, objects in zip(index, (sample.objects for sample in samples), strict=True):
        np.add.at(
            counts[n], objects.labels[~objects.ignored & (np.abs(objects.feet[:, 0]) <= _HALF_CORE_M)], 1
        )
    size = max(1, round(_HELD_OUT_SHARE * len(places)))
    shares = sliding_window_view(counts / np.maximum(counts.sum(axis=0), 1), size, axis=0).sum(axis=2)
    first = int(((shares - _HELD_OUT_SHARE) ** 2).sum(axis=1).argmin())
    trained_on, held_out = [], []
    for n, sample in zip(index - first, samples, strict=True):
        if 0 <= n < size:
            held_out.append(sample)
        else:
            trained_on.append(_facing_away(sample, 1 if n < 0 else -1) if n in (-1, size) else sample)
    return trained_on, held_out


def _score(detector: Detector, samples: list[Sample], info: ModelInfo, half_width: float) -> pd.DataFrame:
    reach, rows = half_width + _WINDOW_MARGIN_M, []
    for sample in samples:
        found = find(
            detector,
            sample.load().points,
            sample.trackside,
            (-PIECE_LENGTH_M / 2, -reach, PIECE_LENGTH_M / 2, reach),
        )
        rows += judge(found, sample.objects, info.catalogue, (_HALF_CORE_M, half_width))
    return errors(rows, info.thresholds)


def _rehearsal(minutes: float, catalogue: Catalogue, work: Work, workers: Workers) -> list[Sample]:
    folder, count = work.folder("rehearsal"), int(np.clip(minutes * _SCENES_A_MINUTE, 2, _MOST_SCENES))
    scenes = workers.run("Simulating", write_scene, [(seed, _REHEARSAL, folder) for seed in range(count)])
    return from_dataset(
        folder,
        Dataset(CATALOGUE, DEFAULT.name, [piece for scene in scenes for piece in scene], True),
        catalogue,
    )


def _tune(
    start: tuple[Detector, ModelInfo],
    split: tuple[list[Sample], list[Sample]],
    simulated: list[Sample],
    half_width: float,
    what: str,
    out: Path,
    minutes: float,
    progress: bool,
) -> Tuned:
    (detector, info), (trained_on, held_out) = start, split
    before = _score(detector, held_out, info, half_width)
    with progress_bar(progress) as bar:
        row = bar.add_task("Training", total=100)
        steps = train(
            detector,
            trained_on,
            simulated,
            60 * minutes,
            lambda done: bar.update(row, completed=int(100 * done), refresh=True),
        )
    after = _score(detector, held_out, info, half_width)
    scores = pd.concat(
        [
            before["assets"],
            before[["missed", "false"]].add_suffix(" before"),
            after[["missed", "false"]].add_suffix(" after"),
        ],
        axis=1,
    )
    scores.loc["all"] = scores.sum()
    scores = scores.rename_axis("class").reset_index()
    metres = [round(sum({sample.place: sample.length_m for sample in part}.values())) for part in split]
    record = {
        "taught_m": metres[0],
        "held_out_m": metres[1],
        "steps": steps,
        "held_out": scores.to_dict("records"),
    }
    with _outputs(out).writing(record) as drafts:
        save_model(
            detector,
            replace(info, learned_from=f"{info.learned_from}; then {metres[0]} m of {what}"),
            drafts / _MODEL,
        )
    return Tuned(
        out / _MODEL,
        scores,
        f"Trained on {metres[0]} m of {what}. On the {metres[1]} m held out:\n\n{markdown(scores)}",
    )


def finetune_on_review(
    folder: Path,
    out: Path,
    scans: Sequence[Path] = (),
    start: float | None = None,
    end: float | None = None,
    minutes: float = 5.0,
    model: Path | None = None,
    progress: bool = False,
) -> Tuned:
    """Learn from the chainages ``start`` to ``end`` of a reviewed register, and write ``model.onnx`` to ``out``."""
    out, register = Path(out), read_register(folder)
    base, stretch = _start(model, out, minutes), reviewed_stretch(register, start, end, folder)
    survey, classes = surveyed(register_file(folder).parent, register, scans), base[1].catalogue
    with working_in(out) as work:
        with start_workers(progress=progress) as workers:
            split = _hold_out(from_review(register, survey, stretch, classes, work, workers), classes, folder)
            simulated = _rehearsal(minutes, classes, work, workers)
        what = f"a reviewed {'simulated ' * register.record['simulated']}survey"
        return _tune(
            base, split, simulated, register.record["settings"]["half_width"], what, out, minutes, progress
        )


def finetune_on_labels(
    source: Source,
    out: Path,
    labels: LabelFields | None = None,
    minutes: float = 5.0,
    model: Path | None = None,
    progress: bool = False,
) -> Tuned:
    """Learn from labelled points, and write ``model.onnx`` to ``out``."""
    out = Path(out)
    base = _start(model, out, minutes)
    classes = base[1].catalogue
    with working_in(out) as work:
        folder = work.folder("dataset")
        prepare(source, folder, labels=labels, progress=progress)
        split = _hold_out(from_dataset(folder, read_dataset(folder), classes), classes, source.scans[0])
        with start_workers(progress=progress) as workers:
            simulated = _rehearsal(minutes, classes, work, workers)
        return _tune(base, split, simulated, source.reach_m, "labelled points", out, minutes, progress)
