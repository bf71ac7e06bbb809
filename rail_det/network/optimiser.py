"""Muon (Jordan et al., 2024): momentum whose step is made orthogonal for each layer, with Adam for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # its quintic takes every singular value near to 1
_LEAST_SIDE = 24  # a layer with fewer inputs or outputs is an input or a head, which Adam suits better
_ADAM_RMS = 0.2  # of Adam's steps, so that one learning rate serves both
_MOMENTUM, _SQUARES, _TINY = 0.9, 0.99, 1e-8


def _orthogonal(matrix: Tensor) -> Tensor:
    (a, b, c), tall = _NEWTON_SCHULZ, len(matrix) > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + _TINY)
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(
        self, params: Iterable[Any], lr: float, weight_decay: float = 0.0, bfloat16: bool = False
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})
        self.precision = torch.bfloat16 if bfloat16 else torch.float32

    def _direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state |= {"mean": torch.zeros_like(weight), "square": torch.zeros_like(weight), "steps": 0}
        mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        if min(len(weight), weight[0].numel()) >= _LEAST_SIDE:
            ahead = gradient.lerp(mean, _MOMENTUM).reshape(len(weight), -1)
            return _orthogonal(ahead.to(self.precision)).reshape(weight.shape) * (
                _ADAM_RMS * max(ahead.shape) ** 0.5
            )
        state["steps"] += 1
        square = state["square"].lerp_(gradient.square(), 1 - _SQUARES) / (1 - _SQUARES ** state["steps"])
        return mean / (square.sqrt() + _TINY) / (1 - _MOMENTUM ** state["steps"])

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = self._direction(weight, weight.grad)
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])
