"""Train the measurer: what it should answer for a sample, its losses, and the loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rail_det.geometry.frames import rotation_z, turned
from rail_det.measure import closeups as io
from rail_det.measure.samples import HEIGHT, LEAN_X, LEAN_Y, LENGTH, WIDTH, YAW, FootSample, Z
from rail_det.network.layers import Measurer
from rail_det.network.optimiser import Muon

Rng = np.random.Generator

_BATCH, _WARM_UP_SHARE = 48, 0.04
_FIRST_RATE, _LATER_RATE = 2e-3, 7e-4  # of learning
_WEIGHT_DECAY, _MOST_GRADIENT = 0.05, 2.0
_FREQUENCIES = {"shaft": 2.2, "post": 0.9, "footprint": 1.2, "anchor block": 0.7}  # of a sample of each fit
_WEIGHTS = (2.0, 0.4, 0.55, 0.3, 0.7, 0.5)  # of the parts in ``MEASURED``
_LOG_BOUNDS = (-2.2, 1.0)  # between which a tighter bound gives an error more weight
_PRESENCE_WEIGHT, _BOUNDS_WEIGHT, _SHARE = 0.5, 0.5, 0.95
_LEAST_ERROR = 0.004  # in a part's unit; a smaller one tells nothing more about its bound
# Changes to a sample. A guess is never so good that the network could lean on it.
_GUESS_SIGMAS_M = (0.07, 0.07, 0.12, 0.22)
_TURN_SIGMA_RAD, _PLAN_SCALES, _HEIGHT_SCALES = 0.04, (0.85, 1.18), (0.9, 1.1)
_LEAN_SIGMA, _SLOPE_SIGMA = 0.006, 0.03
_THINNED_SHARE, _LEAST_KEPT, _NOISY_SHARE, _MOST_NOISE_M = 0.45, 0.12, 0.2, 0.02
_NO_RAILS_SHARE, _OTHER_SIDE_SHARE, _FAR_TRACK_SHARE, _TRACK_GAP_M = 0.1, 0.04, 0.05, 4.5
_INSIDE_SHARE, _BESIDE_SHARE = 0.2, 0.25  # of the guesses at a footprint; the rest are near its middle
_PRESENT_WITHIN_M = 0.2  # of a footprint's edge


class Example(NamedTuple):
    closeups: np.ndarray
    hints: np.ndarray
    wanted: np.ndarray  # the parts in ``MEASURED``, in their units
    counted: np.ndarray  # for each part, whether it is known
    presence: np.ndarray  # 1 or 0, or NaN where it is not asked


def guess_at(sample: FootSample, rng: Rng) -> np.ndarray:
    """Where a detector might have put it, or where a row is followed to."""
    guess, kind = rng.normal(0, rng.choice(_GUESS_SIGMAS_M), 2), rng.random()
    if sample.fit != "footprint" or not len(sample.bodies) or kind > _INSIDE_SHARE + _BESIDE_SHARE:
        return guess
    half = sample.bodies[0, [LENGTH, WIDTH]] / 2
    if kind < _INSIDE_SHARE:
        return turned(rng.uniform(-half, half), sample.bodies[0, YAW])
    step = np.eye(2)[int(rng.random() < 0.25)] * rng.choice([-1, 1]) * (half + io.BEYOND_END_M)
    return turned(step, sample.bodies[0, YAW]) + guess / 2


def _body_at(sample: FootSample, guess: np.ndarray) -> np.ndarray | None:
    if sample.fit != "footprint":
        return sample.bodies[0]
    outside = [
        (np.abs(turned(guess - one[:2], -one[YAW])) - one[[LENGTH, WIDTH]] / 2).max() for one in sample.bodies
    ]
    return sample.bodies[np.argmin(outside)] if min(outside, default=np.inf) < _PRESENT_WITHIN_M else None


def example(sample: FootSample, rng: Rng) -> Example:
    guess, relations = guess_at(sample, rng), sample.relations.copy()
    wide, tall = rng.uniform(*_PLAN_SCALES), rng.uniform(*_HEIGHT_SCALES)
    mirror = [rng.choice([-1, 1]), -1 if rng.random() < _OTHER_SIDE_SHARE else 1]
    matrix = rotation_z(rng.normal(0, _TURN_SIGMA_RAD)) * [*np.multiply(mirror, wide), tall]
    matrix[:2, 2], matrix[2, :2] = rng.normal(0, _LEAN_SIGMA, 2), rng.normal(0, _SLOPE_SIGMA, 2)
    points = sample.millimetres
    if rng.random() < _THINNED_SHARE:
        kept = rng.random(len(points), np.float32) < _LEAST_KEPT ** rng.random()
        points = points.compress(kept, axis=0) if kept.any() else points
    origin = matrix @ [*guess, 0]
    points = (
        (matrix / 1000).astype(np.float32) @ points.T.astype(np.float32) - origin[:, None].astype(np.float32)
    ).T
    if rng.random() < _NOISY_SHARE:
        points += rng.uniform(0, _MOST_NOISE_M) * rng.standard_normal(points.shape, np.float32)
    floor = io.floor_of(points)
    points[:, 2] -= floor
    relations += [guess[1] + _TRACK_GAP_M * (rng.random() < _FAR_TRACK_SHARE), floor, 0]
    hints = io.hints(sample.fit, relations * (np.nan if rng.random() < _NO_RAILS_SHARE else 1))

    wanted, counted, body = np.zeros(len(io.UNITS)), np.zeros(len(io.MEASURED)), _body_at(sample, guess)
    if body is not None:
        foot = matrix @ body[: Z + 1] - origin - [0, 0, floor]
        axis, (x, y, _) = (
            matrix @ [*body[[LEAN_X, LEAN_Y]], 1],
            matrix @ [np.cos(body[YAW]), np.sin(body[YAW]), 0],
        )
        turn, block = 2 * np.arctan2(y, x), sample.fit == "footprint"
        wanted[:] = (
            *foot,
            foot[2] + body[HEIGHT] * tall,
            *axis[:2] / axis[2],
            *body[[LENGTH, WIDTH]] * wide,
            np.cos(turn),
            np.sin(turn),
        )
        clear = block and body[LENGTH] > io.LEAST_ELONGATION * body[WIDTH]
        counted[:] = 1, 1, 1, sample.fit == "shaft", block, clear
    presence = float(body is not None) if sample.fit == "footprint" else np.nan
    return Example(io.closeups(points, sample.fit), hints, wanted / io.UNITS, counted, np.array(presence))


def losses(answers: Tensor, wanted: Tensor, counted: Tensor, presence: Tensor) -> dict[str, Tensor]:
    errors = torch.stack(
        [(answers[:, part.columns] - wanted[:, part.columns]).norm(dim=1) for part in io.MEASURED], 1
    )
    bounded = len(io.BOUNDED)
    # The pinball loss, whose best answer is the quantile itself, whatever the errors' distribution.
    over = errors[:, :bounded].detach().clamp(min=_LEAST_ERROR).log() - answers[:, io.BOUNDS]
    pinball = torch.maximum(_SHARE * over, (_SHARE - 1) * over)
    # What can be known well counts for more, or the hidden faces of a few would drown it.
    sureness = functional.pad(
        answers[:, io.BOUNDS].detach().clamp(*_LOG_BOUNDS), (0, len(io.MEASURED) - bounded)
    )
    asked = presence.isfinite()
    return {
        "measured": (errors * counted * (-sureness / 2).exp() * errors.new_tensor(_WEIGHTS))
        .sum(dim=1)
        .mean(),
        "bounds": _BOUNDS_WEIGHT * (pinball * counted[:, :bounded]).sum(dim=1).mean(),
        "presence": _PRESENCE_WEIGHT
        * functional.binary_cross_entropy_with_logits(
            answers[asked, io.PRESENT], presence[asked], reduction="sum"
        )
        / len(answers),
    }


def train_measurer(
    samples: Sequence[FootSample],
    steps: int,
    bfloat16: bool,
    report: Callable[[dict[str, float]], None],
    start: Measurer | None = None,
) -> Measurer:
    """``report`` gets the losses of each step. A network to ``start`` from learns at a lower rate."""
    torch.manual_seed(0)
    rng, device = np.random.default_rng(0), "cuda" if torch.cuda.is_available() else "cpu"
    network = (start or Measurer()).to(device, memory_format=torch.channels_last).train()
    rate = _FIRST_RATE if start is None else _LATER_RATE
    optimiser = Muon(network.parameters(), rate, _WEIGHT_DECAY, bfloat16)
    frequencies = np.array([_FREQUENCIES[sample.fit] for sample in samples])
    for step, batch in enumerate(
        rng.choice(len(samples), (steps, _BATCH), p=frequencies / frequencies.sum())
    ):
        done = (step + 1) / (steps + 1)
        optimiser.param_groups[0]["lr"] = rate * min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))
        closeups, hints, *targets = (
            torch.from_numpy(np.stack(arrays).astype(np.float32, copy=False)).to(device)
            for arrays in zip(*(example(samples[n], rng) for n in batch), strict=True)
        )
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            answers = network(closeups.bfloat16() if bfloat16 else closeups, hints)
        parts = losses(answers, *targets)
        optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MOST_GRADIENT, foreach=True)
        optimiser.step()
        report({name: loss.item() for name, loss in parts.items()})
    return network.eval()
