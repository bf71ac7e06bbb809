"""The training loop of a fine-tune: plain torch, for a set time."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch

from rail_det.formats.dataset import Objects
from rail_det.network.augment import augment
from rail_det.network.detector import Detector

_LEARNING_RATE = 4e-4
_EACH = 2  # pieces of the line, and as many simulated ones, in a step


class Labelled(Protocol):
    @property
    def points(self) -> np.ndarray: ...

    @property
    def objects(self) -> Objects: ...


def train(
    detector: Detector,
    own: Sequence[Labelled],
    simulated: Sequence[Labelled],
    seconds: float,
    report: Callable[[float], None],
) -> int:
    """Learn the line's pieces among simulated ones, lest they push out all else. Returns the steps taken."""
    rng = detector.rng = np.random.default_rng(0)
    detector.to("cuda" if torch.cuda.is_available() else "cpu").train()
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()  # a few pieces would skew the statistics
    optimiser = torch.optim.AdamW(detector.parameters(), _LEARNING_RATE, weight_decay=0.01, foreach=True)
    # Pieces with an asset of a rare class come up more often.
    rarity = 1 / np.maximum(
        np.bincount(np.concatenate([lesson.objects.labels for lesson in own]), minlength=4), 1
    )
    weights = np.array([rarity[lesson.objects.labels].sum() + 1 / len(own) for lesson in own])
    began, steps = time.monotonic(), 0
    while (done := (time.monotonic() - began) / seconds) < 1 or not steps:
        optimiser.param_groups[0]["lr"] = (
            _LEARNING_RATE * min(1, (steps + 1) / 20) * (1 + np.cos(np.pi * min(done, 0.98))) / 2
        )
        batch = [own[n] for n in rng.choice(len(own), _EACH, p=weights / weights.sum())]
        batch += [simulated[n] for n in rng.choice(len(simulated), _EACH)]
        pieces, labelled = zip(
            *(augment(lesson.points, lesson.objects, rng, 0.05, (8, 3), 0.7) for lesson in batch), strict=True
        )
        optimiser.zero_grad()
        torch.stack(list(detector.losses(list(pieces), list(labelled)).values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(detector.parameters(), 10)
        optimiser.step()
        steps += 1
        report(done)
    detector.eval()
    return steps
