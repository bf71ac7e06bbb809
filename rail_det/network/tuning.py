"""The training loop of a fine-tune: plain torch, for a set time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from rail_det.catalogue import CATALOGUE
from rail_det.formats.dataset import Objects
from rail_det.network.augment import LabelledPiece, augment
from rail_det.network.detector import Detector
from rail_det.network.pasting import Example, examples_in, with_copies

_LEARNING_RATE, _NEW_CLASS_RATE = 4e-4, 8e-4
_COPIES = 3  # of examples of users' own classes, in each piece
_SIMULATED_LENIENCY = 0.3  # the simulator's clutter may be of a user's class, but most of it is not
_EACH = 2  # pieces of the line, and as many simulated ones, in a step
_WEIGHT_DECAY, _MOST_GRADIENT = 0.01, 10
_WARM_UP_STEPS = 20
_LAST_SHARE = 0.98  # of the cosine schedule, so that the rate never reaches 0
_TURN_RAD, _SHIFT_M, _DROPPED_SHARE = (
    0.05,
    (8, 3),
    0.7,
)  # the augmentation of configs/_base_/datasets/rail_light.py


class Labelled(Protocol):
    def load(self) -> LabelledPiece: ...

    @property
    def objects(self) -> Objects: ...


@dataclass(frozen=True)
class Lessons:
    own: Sequence[Labelled]  # the line's pieces
    simulated: Sequence[Labelled]
    labelled: Sequence[str]  # the classes that the line's pieces have labels for


def _examples(lessons: Lessons, labels: list[int]) -> list[list[Example]]:
    """Those of each class that has any."""
    pieces = (one.load() for one in lessons.own if np.isin(one.objects.labels, labels).any())
    found = [example for piece in pieces for example in examples_in(piece, labels)]
    return list(filter(None, ([one for one in found if one.label == label] for label in labels)))


def train(detector: Detector, lessons: Lessons, seconds: float, report: Callable[[float], None]) -> int:
    """Learn the line's pieces among simulated ones, so that the rest is not forgotten. Returns the steps taken."""
    rng = detector.rng = np.random.default_rng(0)
    own, simulated, names = lessons.own, lessons.simulated, detector.catalogue.names
    labelled, built_in = np.isin(names, lessons.labelled), np.isin(names, CATALOGUE.names)
    examples = _examples(lessons, np.flatnonzero(labelled & ~built_in).tolist())
    leniency = np.array([~labelled, ~built_in * np.where(labelled, _SIMULATED_LENIENCY, 1)]).repeat(
        _EACH, axis=0
    )
    rate = _NEW_CLASS_RATE if examples else _LEARNING_RATE
    detector.to("cuda" if torch.cuda.is_available() else "cpu").train()
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()  # a few pieces would skew the statistics
    optimiser = torch.optim.AdamW(detector.parameters(), rate, weight_decay=_WEIGHT_DECAY, foreach=True)
    # Pieces with an asset of a rare class come up more often.
    rarity = 1 / np.maximum(np.bincount(np.concatenate([sample.objects.labels for sample in own])), 1)
    weights = np.array([rarity[sample.objects.labels].sum() + 1 / len(own) for sample in own])

    def drawn() -> list[Example]:
        classes = [examples[n] for n in rng.integers(len(examples), size=_COPIES)] if examples else []
        return [one[rng.integers(len(one))] for one in classes]

    began, steps = time.monotonic(), 0
    while (done := (time.monotonic() - began) / seconds) < 1 or not steps:
        optimiser.param_groups[0]["lr"] = (
            rate * min(1, (steps + 1) / _WARM_UP_STEPS) * (1 + np.cos(np.pi * min(done, _LAST_SHARE))) / 2
        )
        batch = [own[n] for n in rng.choice(len(own), _EACH, p=weights / weights.sum())]
        batch += [simulated[n] for n in rng.choice(len(simulated), _EACH)]
        pieces = [
            augment(with_copies(sample.load(), drawn(), rng), rng, _TURN_RAD, _SHIFT_M, _DROPPED_SHARE)
            for sample in batch
        ]
        optimiser.zero_grad()
        torch.stack(list(detector.losses(pieces, leniency).values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(detector.parameters(), _MOST_GRADIENT)
        optimiser.step()
        steps += 1
        report(done)
    detector.eval()
    return steps
