"""``rail-det finetune``: from a review or from labels to a model, with its scores on a stretch that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from rail_det.classes import CLASSES
from rail_det.detect.models import OnnxModel, model_file
from rail_det.encoding.looks import look
from rail_det.errors import RailDetError
from rail_det.evaluation.candidates import errors, judge
from rail_det.finetune.lessons import Lesson, from_dataset, from_review, reviewed_stretch
from rail_det.formats.files import stamp, write_json
from rail_det.formats.model import ModelInfo
from rail_det.formats.register import read_register, register_file, surveyed
from rail_det.jobs.executors import Workers, progress_bar, start_workers
from rail_det.jobs.work import Work, working_in
from rail_det.network.detector import Detector
from rail_det.network.export import load_detector, save_model
from rail_det.network.tuning import train
from rail_det.prepare.dataset import prepare
from rail_det.prepare.inputs import Source
from rail_det.prepare.labels import LabelFields
from rail_det.prepare.recipes import PIECE_LENGTH, RECIPES
from rail_det.report.text import markdown
from rail_det.simulate.training_set import write_scene

MINUTES = (0.02, 1440.0)
_HELD_OUT = 0.2
_FEWEST_PIECES = 3
_SCENES_A_MINUTE, _MOST_SCENES = 25, 600
_REHEARSAL = 3  # the run number of its simulated scenes, which no other dataset uses
_HALF_CORE = PIECE_LENGTH / 2 - RECIPES["default"].overlap


@dataclass(frozen=True)
class Tuned:
    model: Path
    scores: pd.DataFrame
    summary: str


def _start(model: Path | None, out: Path, minutes: float) -> tuple[Detector, ModelInfo]:
    if not MINUTES[0] <= minutes <= MINUTES[1]:
        raise RailDetError(f"--minutes must be from {MINUTES[0]:g} to {MINUTES[1]:g}.")
    if (out / "model.onnx").exists():
        raise RailDetError(
            f"{out / 'model.onnx'} exists, and registers may have been made with it. Choose another --out."
        )
    path = model_file(model)
    info = OnnxModel(path).info
    return load_detector(path).eval(), info


def _facing_away(lesson: Lesson, side: int) -> Lesson:
    """A piece without the end that it shares with its neighbour on one side."""
    points, path, objects = lesson.points, lesson.path.with_suffix(".cut"), lesson.objects
    points[side * points[:, 0] < _HALF_CORE].tofile(path)
    ignored = objects.ignored | (side * objects.feet[:, 0] > _HALF_CORE - 1)
    return Lesson(path, replace(objects, ignored=ignored), lesson.place)


def _hold_out(lessons: list[Lesson], name: object) -> tuple[list[Lesson], list[Lesson]]:
    """Hold out the fifth of the line, in one stretch, that comes nearest to having a fifth of each class."""
    places, index = np.unique([lesson.place for lesson in lessons], return_inverse=True)
    if len(places) < _FEWEST_PIECES:
        metres = _FEWEST_PIECES * 2 * _HALF_CORE
        raise RailDetError(
            f"{name} has under {metres:.0f} m to learn from, which leaves nothing to hold out."
        )
    counts = np.zeros((len(places), len(CLASSES)))
    for n, objects in zip(index, (lesson.objects for lesson in lessons), strict=True):
        np.add.at(counts[n], objects.labels[~objects.ignored & (np.abs(objects.feet[:, 0]) <= _HALF_CORE)], 1)
    size = max(1, round(_HELD_OUT * len(places)))
    shares = sliding_window_view(counts / np.maximum(counts.sum(axis=0), 1), size, axis=0).sum(axis=2)
    first = int(((shares - _HELD_OUT) ** 2).sum(axis=1).argmin())
    taught, held_out = [], []
    for n, lesson in zip(index - first, lessons, strict=True):
        if 0 <= n < size:
            held_out.append(lesson)
        else:
            taught.append(_facing_away(lesson, 1 if n < 0 else -1) if n in (-1, size) else lesson)
    return taught, held_out


def _score(detector: Detector, lessons: list[Lesson], info: ModelInfo, half_width: float) -> pd.DataFrame:
    window, rows = (-PIECE_LENGTH / 2, -half_width - 2, PIECE_LENGTH / 2, half_width + 2), []
    for lesson in lessons:
        rows += judge(
            look(detector, lesson.points, window, twice=True), lesson.objects, (_HALF_CORE, half_width)
        )
    return errors(rows, info.thresholds)


def _rehearsal(minutes: float, work: Work, workers: Workers) -> list[Lesson]:
    folder, count = work.folder("rehearsal"), int(np.clip(minutes * _SCENES_A_MINUTE, 2, _MOST_SCENES))
    scenes = workers.run("Simulating", write_scene, [(seed, _REHEARSAL, folder) for seed in range(count)])
    return from_dataset(folder, [piece for scene in scenes for piece in scene])


def _tune(
    start: tuple[Detector, ModelInfo],
    split: tuple[list[Lesson], list[Lesson]],
    simulated: list[Lesson],
    half_width: float,
    what: str,
    out: Path,
    minutes: float,
    progress: bool,
) -> Tuned:
    (detector, info), (taught, held_out) = start, split
    before = _score(detector, held_out, info, half_width)
    with progress_bar(progress) as bar:
        row = bar.add_task("Training", total=100)
        steps = train(
            detector,
            taught,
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
    metres = [round(len({lesson.place for lesson in part}) * 2 * _HALF_CORE) for part in split]
    save_model(
        detector,
        replace(info, learned_from=f"{info.learned_from}; then {metres[0]} m of {what}"),
        out / "model.onnx",
    )
    write_json(
        out / "finetune.json",
        stamp("finetune", 1)
        | {
            "taught_m": metres[0],
            "held_out_m": metres[1],
            "steps": steps,
            "held_out": scores.to_dict("records"),
        },
    )
    return Tuned(
        out / "model.onnx",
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
    survey = surveyed(register_file(folder).parent, register, scans)
    with working_in(out) as work:
        with start_workers(progress=progress) as workers:
            split = _hold_out(from_review(register, survey, stretch, work, workers), folder)
            simulated = _rehearsal(minutes, work, workers)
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
    with working_in(out) as work:
        folder = work.folder("dataset")
        split = _hold_out(
            from_dataset(folder, prepare(source, folder, labels=labels, progress=progress)), source.scans[0]
        )
        with start_workers(progress=progress) as workers:
            simulated = _rehearsal(minutes, work, workers)
        return _tune(base, split, simulated, source.half_width, "labelled points", out, minutes, progress)
