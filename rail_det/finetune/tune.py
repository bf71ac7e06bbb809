"""``rail-det finetune``: from a review or from labels to a model, with its scores on a stretch that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.detect.models import open_onnx
from rail_det.encoding.candidates import find
from rail_det.errors import RailDetError
from rail_det.evaluation.candidates import errors, judge
from rail_det.finetune.rehearsal import lessons_for, rehearsal
from rail_det.finetune.samples import CUT_MARGIN_M, Sample, from_dataset, from_review, reviewed_stretch
from rail_det.formats.dataset import read_dataset
from rail_det.formats.model import ModelInfo, model_file
from rail_det.formats.outputs import OutputSet
from rail_det.formats.register import read_register, register_file, surveyed
from rail_det.formats.versions import Format
from rail_det.jobs.executors import progress_bar, start_workers
from rail_det.jobs.work import Work, working_in
from rail_det.network.detector import Detector
from rail_det.network.export import load_describer, load_detector, save_model
from rail_det.network.tuning import train
from rail_det.prepare.cutters import CORE_LENGTH_M, PIECE_LENGTH_M
from rail_det.prepare.dataset import prepare
from rail_det.prepare.inputs import Source
from rail_det.prepare.labels import LabelFields
from rail_det.prepare.own_classes import described
from rail_det.prepare.recipes import DEFAULT
from rail_det.report.text import markdown

MINUTES = (0.02, 1440.0)
_HELD_OUT_SHARE = 0.2
_FEWEST_PIECES = 3
_HALF_CORE_M = CORE_LENGTH_M / 2
_WINDOW_MARGIN_M = 2.0  # beyond the corridor, when a piece is scored
_MODEL = "model.onnx"
_NEW_THRESHOLD = (
    0.4  # of a class that the model did not have; it learns among more look-alikes than a line has
)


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
    if (info := open_onnx(path).info).pillars:
        raise RailDetError(f"{path} is a pillar model, which only `mim train` can train further.")
    if info.recipe != DEFAULT.name:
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


def _with_classes(
    start: tuple[Detector, ModelInfo], catalogue: Catalogue, trained_on: list[Sample]
) -> tuple[Detector, ModelInfo]:
    """The model with these classes. Each new one needs an example to learn from."""
    detector, info = start
    taught = np.concatenate([sample.objects.labels[~sample.objects.ignored] for sample in trained_on])
    for label, entry in list(enumerate(catalogue))[len(info.catalogue) :]:
        if label not in taught:
            raise RailDetError(
                f"There is no usable example of {entry.name} to learn from, outside the stretch that is held out. "
                "Label about 15, spread along the line, or leave the class out."
            )
    thresholds = dict.fromkeys(catalogue.names, _NEW_THRESHOLD) | dict(info.thresholds)
    wider = detector.with_classes(catalogue, load_describer())
    return wider, replace(info, catalogue=catalogue, thresholds=thresholds)


@dataclass(frozen=True)
class _Line:
    """What is learned from."""

    samples: list[Sample]
    catalogue: Catalogue  # of their labels: the model's classes, and after them the new ones
    labelled: Sequence[str]  # the classes of which all that stands there is labelled
    half_width: float
    path: Path
    what: str  # in words


def _scores(before: pd.DataFrame, after: pd.DataFrame, labelled: Sequence[str]) -> pd.DataFrame:
    counts = [
        table[["missed", "false"]].add_suffix(when)
        for table, when in ((before, " before"), (after, " after"))
    ]
    scores = pd.concat([before["assets"], *counts], axis=1)[before.index.isin(labelled)]
    return pd.concat([scores, scores.sum().to_frame("all").T]).rename_axis("class").reset_index()


def _tune(
    start: tuple[Detector, ModelInfo], line: _Line, out: Path, work: Work, minutes: float, progress: bool
) -> Tuned:
    trained_on, held_out = split = _hold_out(line.samples, line.catalogue, line.path)
    detector, info = _with_classes(start, line.catalogue, trained_on)
    with start_workers(progress=progress) as workers:
        simulated = rehearsal(minutes, folder := work.folder("rehearsal"), workers)
    lessons = lessons_for(trained_on, line.catalogue, line.labelled, folder, simulated)
    before = _score(detector, held_out, info, line.half_width)
    with progress_bar(progress) as bar:
        row = bar.add_task("Training", total=100)
        steps = train(
            detector,
            lessons,
            60 * minutes,
            lambda done: bar.update(row, completed=int(100 * done), refresh=True),
        )
    scores = _scores(before, _score(detector, held_out, info, line.half_width), line.labelled)
    metres = [round(sum({sample.place: sample.length_m for sample in part}.values())) for part in split]
    record = {
        "taught_m": metres[0],
        "held_out_m": metres[1],
        "steps": steps,
        "held_out": scores.to_dict("records"),
    }
    learned = f"{metres[0]} m of {line.what}"
    with _outputs(out).writing(record) as drafts:
        save_model(
            detector, replace(info, learned_from=f"{info.learned_from}; then {learned}"), drafts / _MODEL
        )
    new = ", ".join(line.catalogue.names[len(start[1].catalogue) :])
    summary = (
        f"Trained on {learned}{f', with the new classes {new}' * bool(new)}. On the {metres[1]} m held out:"
    )
    return Tuned(out / _MODEL, scores, f"{summary}\n\n{markdown(scores)}")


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
    survey, known = surveyed(register_file(folder).parent, register, scans), base[1].catalogue
    given = register.assets.loc[register.assets["chainage"].between(*stretch), "class"].unique()
    classes = known.extended(register.catalogue.select(given))
    with working_in(out) as work:
        with start_workers(progress=progress) as workers:
            samples = from_review(register, survey, stretch, classes, work, workers)
        for label, entry in enumerate(classes):
            if entry.name not in (*known.names, *CATALOGUE.names, *register.record["model"]["classes"]):
                classes = classes.with_entry(
                    described(entry, label, [(one.path, one.objects) for one in samples])
                )
        line = _Line(
            samples,
            classes,
            register.classes_in_use.names,
            register.record["settings"]["half_width"],
            folder,
            f"a reviewed {'simulated ' * register.record['simulated']}survey",
        )
        return _tune(base, line, out, work, minutes, progress)


def finetune_on_labels(
    source: Source,
    out: Path,
    labels: LabelFields | None = None,
    minutes: float = 5.0,
    model: Path | None = None,
    progress: bool = False,
) -> Tuned:
    """Learn from labelled points, and write ``model.onnx`` to ``out``. The model keeps its classes that they lack."""
    out = Path(out)
    base = _start(model, out, minutes)
    with working_in(out) as work:
        folder = work.folder("dataset")
        prepare(source, folder, labels=labels, progress=progress)
        dataset = read_dataset(folder)
        classes = base[1].catalogue.extended(dataset.catalogue)
        samples = from_dataset(folder, dataset, classes)
        line = _Line(
            samples, classes, dataset.catalogue.names, source.reach_m, source.scans[0], "labelled points"
        )
        return _tune(base, line, out, work, minutes, progress)
