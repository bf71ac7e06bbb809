"""The training loop of a fine-tune: plain torch, for a set time."""

import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch

from rail_det.catalogue import CATALOGUE
from rail_det.formats.dataset import Objects
from rail_det.network.augment import LabelledPiece, augment
from rail_det.network.detector import TRAINING_GRID, Detector
from rail_det.network.optimiser import Muon
from rail_det.network.pasting import Example, with_copies


class Regime(NamedTuple):
    pieces: int  # of the line in a step, and as many simulated ones
    candidates: int  # in a piece, that the verifier learns from
    copies: int = 0  # of examples, that are pasted into a piece
    decoys: int = 0


# With examples of users' classes, the first share of the time adapts the known classes, and the rest is for those.
_ADAPTING, _PASTING, _ADAPTING_SHARE = Regime(2, 22), Regime(1, 40, 12, 16), 0.15
# To adapt known classes takes a nudge. A new one needs features that the verifier has learned to discard.
_LEARNING_RATE, _ADDED_RATE = 4e-4, 2e-3
_SIMULATED_LENIENCY = 0.1  # the simulator's clutter may be of a user's class, but most of it is not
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
    examples: Sequence[
        Sequence[Example]
    ] = ()  # of users' classes, in pools that are drawn from equally often
    decoys: Sequence[Sequence[Example]] = ()  # simulated things that could be taken for those


def _bfloat16_is_faster() -> bool:
    """torch takes it on any processor, and does not say which only emulate it."""

    def seconds(dtype: torch.dtype) -> float:
        conv, images = torch.nn.Conv2d(48, 48, 3, dtype=dtype), torch.ones(16, 48, 24, 24, dtype=dtype)
        images = images.to(memory_format=torch.channels_last)
        return min(timeit.repeat(lambda: conv(images).sum().backward(), number=1, repeat=4))

    return not torch.cuda.is_available() and seconds(torch.bfloat16) < seconds(torch.float32)


def _optimisers(detector: Detector) -> list[torch.optim.Optimizer]:
    added = detector.verifier.added
    others = [
        weight for name, weight in detector.named_parameters() if not name.startswith("verifier.added.")
    ]
    optimisers = [torch.optim.AdamW(others, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, foreach=True)]
    return optimisers + (
        [Muon(added.parameters(), _ADDED_RATE, _WEIGHT_DECAY, detector.bfloat16)] if added else []
    )


def _drawn(pools: Sequence[Sequence[Example]], count: int, rng: np.random.Generator) -> list[Example]:
    chosen = [pools[n] for n in rng.integers(len(pools), size=count)] if pools else []
    return [pool[rng.integers(len(pool))] for pool in chosen]


def _piece(sample: Labelled, copies: list[Example], rng: np.random.Generator) -> LabelledPiece:
    piece = augment(sample.load(), rng, _TURN_RAD, _SHIFT_M, _DROPPED_SHARE)
    return with_copies(piece, [copies[n] for n in rng.permutation(len(copies))], -TRAINING_GRID.left, rng)


def _learn(detector: Detector, lessons: Lessons, regime: Regime, clock: Iterator[float]) -> int:
    """A step for each share of its time that the clock gives. Returns their number."""
    rng, own, simulated, names = detector.rng, lessons.own, lessons.simulated, detector.catalogue.names
    labelled, built_in = np.isin(names, lessons.labelled), np.isin(names, CATALOGUE.names)
    leniency = np.repeat(
        [~labelled, ~built_in * np.where(labelled, _SIMULATED_LENIENCY, 1)], regime.pieces, axis=0
    )
    # Pieces with an asset of a rare class come up more often.
    rarity = 1 / np.maximum(np.bincount(np.concatenate([sample.objects.labels for sample in own])), 1)
    weights = np.array([rarity[sample.objects.labels].sum() + 1 / len(own) for sample in own])
    optimisers, detector.per_piece, steps = _optimisers(detector), regime.candidates, 0
    for steps, done in enumerate(clock, 1):
        copies = partial(_drawn, lessons.examples, regime.copies, rng)
        pieces = [
            _piece(own[n], copies(), rng)
            for n in rng.choice(len(own), regime.pieces, p=weights / weights.sum())
        ]
        # A decoy may be of a user's class, so it goes where the loss is lenient.
        pieces += [
            _piece(simulated[n], copies() + _drawn(lessons.decoys, regime.decoys, rng), rng)
            for n in rng.choice(len(simulated), regime.pieces)
        ]
        detector.zero_grad()
        torch.stack(list(detector.losses(pieces, leniency).values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(detector.parameters(), _MOST_GRADIENT)
        share = min(1, steps / _WARM_UP_STEPS) * (1 + np.cos(np.pi * min(done, _LAST_SHARE))) / 2
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = share * optimiser.defaults["lr"]
            optimiser.step()
    return steps


def train(detector: Detector, lessons: Lessons, seconds: float, report: Callable[[float], None]) -> int:
    """Learn the line's pieces among simulated ones, so that the rest is not forgotten. Returns the steps taken."""

    def clock(start: float, end: float) -> Iterator[float]:
        began, done = time.monotonic(), 0.0
        while done < 1:
            yield done
            done = (time.monotonic() - began) / (seconds * (end - start))
            report(start + min(done, 1) * (end - start))

    detector.rng, detector.bfloat16 = np.random.default_rng(0), _bfloat16_is_faster()
    detector.to("cuda" if torch.cuda.is_available() else "cpu").train()
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()  # a few pieces would skew the statistics
    turn = _ADAPTING_SHARE if lessons.examples else 1
    steps = _learn(detector, lessons, _ADAPTING, clock(0, turn))
    if lessons.examples:
        # Among so many pasted posts, the first verifier would learn to doubt masts.
        for name, weight in detector.verifier.named_parameters():
            weight.requires_grad_(name.startswith("added.") or not detector.verifier.added)
        steps += _learn(detector, lessons, _PASTING, clock(turn, 1))
    detector.requires_grad_().eval()
    return steps
