"""What a fine-tune learns from beside the line's own pieces: simulated pieces, and examples to paste."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.finetune.lookalikes import lookalikes
from rail_det.finetune.samples import Sample, from_dataset
from rail_det.formats.dataset import Dataset
from rail_det.jobs.executors import Workers
from rail_det.network.pasting import Example, examples_in
from rail_det.network.tuning import Lessons
from rail_det.prepare.recipes import DEFAULT
from rail_det.simulate.training_set import write_scene
from rail_det.simulate.worlds import REHEARSAL

_SCENES_A_MINUTE, _MOST_SCENES = 25, 600
_RUN = 3  # the run number of its simulated scenes, which no other dataset uses
_SIMULATED_SPREAD = 0.3  # they vary enough, and more would make one kind look like another
_log = logging.getLogger(__name__)


def rehearsal(minutes: float, folder: Path, workers: Workers) -> Dataset:
    """Its clutter is labelled by kind."""
    count = int(np.clip(minutes * _SCENES_A_MINUTE, 2, _MOST_SCENES))
    scenes = workers.run(
        "Simulating", write_scene, [(seed, _RUN, folder, None, REHEARSAL) for seed in range(count)]
    )
    return Dataset(REHEARSAL.catalogue, DEFAULT.name, [piece for scene in scenes for piece in scene], True)


def _examples(samples: list[Sample], labels: Sequence[int]) -> list[Example]:
    pieces = (one.load() for one in samples if np.isin(one.objects.labels, labels).any())
    return [example for piece in pieces for example in examples_in(piece, labels)]


def _relabelled(sample: Sample, labels: dict[int, int], unsure: dict[int, int]) -> Sample:
    """Objects of an ``unsure`` label count neither way, and those of a label in neither table become background."""
    every = unsure | labels
    objects = sample.objects[np.isin(sample.objects.labels, list(every))]
    ignored = objects.ignored | ~np.isin(objects.labels, list(labels))
    return replace(
        sample,
        objects=replace(objects, labels=np.array([every[n] for n in objects.labels], int), ignored=ignored),
    )


def lessons_for(
    own: list[Sample], catalogue: Catalogue, labelled: Sequence[str], folder: Path, simulated: Dataset
) -> Lessons:
    """A user's class borrows the simulated kind that it looks like, as more examples."""
    every = Catalogue((*catalogue, *(one for one in simulated.catalogue if one.name not in catalogue)))
    samples = from_dataset(folder, simulated, every)
    users = [n for n, name in enumerate(catalogue.names) if name in labelled and name not in CATALOGUE]
    examples = _examples(own, users)
    kinds = _examples(samples, range(len(every))) if examples else []
    kinds = [replace(one, spread=_SIMULATED_SPREAD) for one in kinds]
    alike = lookalikes(examples, kinds)
    borrowed = {
        one.kind: label for label, one in alike.items() if one.kind is not None and one.kind >= len(catalogue)
    }
    for kind, label in borrowed.items():
        _log.info("%s looks like %s, and learns from those too", every.names[label], every.names[kind])
    unsure = {kind: label for label, one in alike.items() for kind in one.unsure}
    others = set(range(len(catalogue), len(every))) - {*borrowed, *unsure}
    near = {kind for one in alike.values() for kind in one.near} & others
    pools = [[one for one in examples if one.label == label] for label in users]
    pools += [
        [replace(one, label=label) for one in kinds if one.label == kind] for kind, label in borrowed.items()
    ]
    labels = dict(enumerate(range(len(catalogue)))) | borrowed
    # A pool for each kind that is easily mistaken, and two for all the other clutter
    groups = [*({kind} for kind in sorted(near)), others, others]
    decoys = [[replace(one, label=None) for one in kinds if one.label in group] for group in groups]
    return Lessons(
        own,
        [_relabelled(sample, labels, unsure) for sample in samples],
        labelled,
        list(filter(None, pools)),
        list(filter(None, decoys)),
    )
