"""The training loop of a fine-tune: plain torch, for a set time."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch

from rail_det.formats.dataset import Objects
from rail_det.network.augment import LabelledPiece, augment
from rail_det.network.detector import Detector

_LEARNING_RATE = 4e-4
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


def train(
    detector: Detector,
    own: Sequence[Labelled],
    simulated: Sequence[Labelled],
    seconds: float,
    report: Callable[[float], None],
) -> int:
    """Learn the line's pieces among simulated ones, so that the rest is not forgotten. Returns the steps taken."""
    rng = detector.rng = np.random.default_rng(0)
    detector.to("cuda" if torch.cuda.is_available() else "cpu").train()
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()  # a few pieces would skew the statistics
    optimiser = torch.optim.AdamW(
        detector.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, foreach=True
    )
    # Pieces with an asset of a rare class come up more often.
    rarity = 1 / np.maximum(np.bincount(np.concatenate([sample.objects.labels for sample in own])), 1)
    weights = np.array([rarity[sample.objects.labels].sum() + 1 / len(own) for sample in own])
    began, steps = time.monotonic(), 0
    while (done := (time.monotonic() - began) / seconds) < 1 or not steps:
        optimiser.param_groups[0]["lr"] = (
            _LEARNING_RATE
            * min(1, (steps + 1) / _WARM_UP_STEPS)
            * (1 + np.cos(np.pi * min(done, _LAST_SHARE)))
            / 2
        )
        batch = [own[n] for n in rng.choice(len(own), _EACH, p=weights / weights.sum())]
        batch += [simulated[n] for n in rng.choice(len(simulated), _EACH)]
        pieces = [augment(sample.load(), rng, _TURN_RAD, _SHIFT_M, _DROPPED_SHARE) for sample in batch]
        optimiser.zero_grad()
        torch.stack(list(detector.losses(pieces).values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(detector.parameters(), _MOST_GRADIENT)
        optimiser.step()
        steps += 1
        report(done)
    detector.eval()
    return steps
