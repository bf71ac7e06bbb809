"""The training loop of a fine-tune: plain torch, for a set time."""

import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np
import torch

from rail_det.catalogue import CATALOGUE
from rail_det.encoding.candidates import find
from rail_det.formats.dataset import Objects
from rail_det.network.augment import LabelledPiece, augment
from rail_det.network.detector import TRAINING_GRID, Detector
from rail_det.network.pasting import Example, decoys_in, with_copies

Pools = Sequence[Sequence[Example]]  # each is drawn from as often as any other


class Regime(NamedTuple):
    pieces: int  # of the line in a step, and as many simulated ones
    candidates: int  # in a piece, that the verifier learns from
    copies: int = 0  # of examples, that are pasted into a piece
    decoys: int = 0


# With examples of users' classes, the first share of the time adapts the known classes, and the rest is for those.
_ADAPTING, _PASTING, _ADAPTING_SHARE = Regime(2, 22), Regime(1, 40, 12, 16), 0.15
# To adapt known classes takes a nudge, and so does the describer. Only the head on that starts from nothing.
# Of learning, by how a weight's name starts. The first that fits counts.
_RATES = {"verifier.added.described.": 2e-4, "verifier.added.": 2e-3, "": 4e-4}
_SIMULATED_LENIENCY = 0.1  # the simulator's clutter may be of a user's class, but most of it is not
_DECOYS_FROM_SHARE = 0.27  # of the time
_DECOY_POOLS = (15, 50, 200)  # so many of the likeliest
_MOST_SEARCHED, _SEARCHED_M = 80, (-36.8, -17.6, 36.8, 17.6)  # pieces, and the window in each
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
    examples: Sequence[Sequence[Example]] = ()  # of users' classes
    decoys: Pools = ()  # simulated things that could be taken for those


def _bfloat16_is_faster() -> bool:
    """torch takes it on any processor, and does not say which only emulate it."""

    def seconds(dtype: torch.dtype) -> float:
        conv, images = torch.nn.Conv2d(48, 48, 3, dtype=dtype), torch.ones(16, 48, 24, 24, dtype=dtype)
        images = images.to(memory_format=torch.channels_last)
        return min(timeit.repeat(lambda: conv(images).sum().backward(), number=1, repeat=4))

    return not torch.cuda.is_available() and seconds(torch.bfloat16) < seconds(torch.float32)


def _set_training(detector: Detector) -> None:
    for module in detector.train().modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()  # a few pieces would skew the statistics


def _optimiser(detector: Detector) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, weight in detector.named_parameters():
        groups[next(rate for start, rate in _RATES.items() if name.startswith(start))].append(weight)
    return torch.optim.AdamW(
        [{"params": weights, "full_lr": rate} for rate, weights in groups.items()],
        weight_decay=_WEIGHT_DECAY,
        foreach=True,
    )


def _drawn(pools: Pools, count: int, rng: np.random.Generator) -> list[Example]:
    chosen = [pools[n] for n in rng.integers(len(pools), size=count)] if pools else []
    return [pool[rng.integers(len(pool))] for pool in chosen]


def _learning(detector: Detector) -> list[torch.nn.Parameter]:
    return [weight for weight in detector.parameters() if weight.requires_grad]


@contextmanager
def _half_the_cores() -> Iterator[None]:
    """The networks are so small that two halves of a step side by side beat torch's own threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 2))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _own_decoys(detector: Detector, lessons: Lessons) -> Pools:
    """The line's unlabelled things, in pools from those that the detector takes most for an added class to the rest.

    They are pasted as the examples are. Otherwise all that was pasted from this line would be an example.
    """
    added, scored = [n for n, name in enumerate(detector.catalogue.names) if name not in CATALOGUE], []
    detector.eval()
    for piece in (one.load() for one in lessons.own[:: 1 + len(lessons.own) // _MOST_SEARCHED]):
        found = find(detector, piece.points, piece.trackside, _SEARCHED_M)
        for score, foot in zip(found.scores * np.isin(found.labels, added), found.feet, strict=True):
            scored += [(score, one) for one in decoys_in(piece, foot[None])]
    decoys = [one for _, one in sorted(scored, key=lambda pair: -pair[0])]
    return [decoys[:count] for count in _DECOY_POOLS if decoys]


@dataclass(frozen=True)
class _Source:
    """The line's pieces, or the simulated ones. Each gives half of a step."""

    samples: Sequence[Labelled]
    chances: np.ndarray | None
    leniency: np.ndarray  # for each class
    examples: Pools
    decoys: Pools

    def gradients(
        self, detector: Detector, regime: Regime, rng: np.random.Generator
    ) -> Sequence[torch.Tensor]:
        """Of the weights that learn."""
        pieces = []
        for n in rng.choice(len(self.samples), regime.pieces, p=self.chances):
            copies = _drawn(self.examples, regime.copies, rng) + _drawn(self.decoys, regime.decoys, rng)
            piece = augment(self.samples[n].load(), rng, _TURN_RAD, _SHIFT_M, _DROPPED_SHARE)
            pieces.append(
                with_copies(
                    piece, [copies[k] for k in rng.permutation(len(copies))], -TRAINING_GRID.left, rng
                )
            )
        losses = detector.losses(pieces, np.tile(self.leniency, (len(pieces), 1)), regime.candidates, rng)
        return torch.autograd.grad(sum(losses.values()) / 2, _learning(detector))


def _sources(lessons: Lessons, names: Sequence[str], own_decoys: Pools) -> list[_Source]:
    labelled, built_in = np.isin(names, lessons.labelled), np.isin(names, CATALOGUE.names)
    # Pieces with an asset of a rare class come up more often.
    rarity = 1 / np.maximum(np.bincount(np.concatenate([sample.objects.labels for sample in lessons.own])), 1)
    weights = np.array([rarity[sample.objects.labels].sum() + 1 / len(lessons.own) for sample in lessons.own])
    simulated = ~built_in * np.where(labelled, _SIMULATED_LENIENCY, 1)
    return [
        _Source(lessons.own, weights / weights.sum(), 1.0 * ~labelled, lessons.examples, own_decoys),
        _Source(lessons.simulated, None, simulated, lessons.examples, lessons.decoys),
    ]


def _learn(
    detector: Detector, lessons: Lessons, regime: Regime, clock: Iterator[float], decoys: Pools = ()
) -> int:
    """A step for each share of its time that the clock gives. Returns their number."""
    _set_training(detector)
    sources, optimiser, steps = _sources(lessons, detector.catalogue.names, decoys), _optimiser(detector), 0
    with _half_the_cores(), ThreadPoolExecutor(len(sources)) as threads:
        for steps, done in enumerate(clock, 1):
            halves = threads.map(
                _Source.gradients, sources, repeat(detector), repeat(regime), detector.rng.spawn(2)
            )
            for weight, own, simulated in zip(_learning(detector), *halves, strict=True):
                weight.grad = torch.add(own, simulated, out=torch.empty_like(weight))
            torch.nn.utils.clip_grad_norm_(_learning(detector), _MOST_GRADIENT)
            share = min(1, steps / _WARM_UP_STEPS) * (1 + np.cos(np.pi * min(done, _LAST_SHARE))) / 2
            for group in optimiser.param_groups:
                group["lr"] = share * group["full_lr"]
            optimiser.step()
            detector.zero_grad()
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
    detector.to("cuda" if torch.cuda.is_available() else "cpu")
    if added := detector.verifier.added:
        # Adam's steps are as large for noise as for a lesson, so added classes without labels must not learn at all.
        names = detector.catalogue.names[-detector.added :]
        added.requires_grad_(any(name in lessons.labelled for name in names))
        added.described.describer.towers.requires_grad_(False)  # a few examples would only narrow them
    turn = _ADAPTING_SHARE if lessons.examples else 1
    steps = _learn(detector, lessons, _ADAPTING, clock(0, turn))
    if lessons.examples:
        # Among so many pasted posts, the first verifier would learn to doubt masts.
        for name, weight in detector.verifier.named_parameters():
            if detector.verifier.added and not name.startswith("added."):
                weight.requires_grad_(False)
        # Only once it has some idea of the new classes can it say which of the line's things look like them.
        steps += _learn(detector, lessons, _PASTING, clock(turn, _DECOYS_FROM_SHARE))
        steps += _learn(
            detector, lessons, _PASTING, clock(_DECOYS_FROM_SHARE, 1), _own_decoys(detector, lessons)
        )
    detector.requires_grad_().eval()
    return steps
