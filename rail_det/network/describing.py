"""Train the describer to name simulated things, and to draw their whole shape from what a scan shows of it."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rail_det.encoding.outlines import OUTLINE, SILHOUETTES
from rail_det.network.layers import Describer, Towers
from rail_det.network.optimiser import Muon

_WARM_UP_SHARE, _RATE, _WEIGHT_DECAY, _MOST_GRADIENT = 0.03, 3e-3, 0.05, 2.0
_WEIGHTS = {"presence": 1.0, "kind": 1.0, "outline": 4.0, "silhouettes": 8.0, "foot": 3.0}
_LABEL_SMOOTHING = 0.02


class Describing(nn.Module):
    """The describer with the answers that it is trained on. The first kind is "nothing"."""

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.describer, self.sizes = Describer(), (1, kinds - 1, OUTLINE, SILHOUETTES, 2)
        self.answers = nn.Linear(Describer.FEATURES, sum(self.sizes))

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        return self.answers(self.describer(views)).float().split(self.sizes, dim=1)


def _unpacked(bits: Tensor) -> Tensor:
    shifts = torch.arange(7, -1, -1, dtype=torch.uint8, device=bits.device)
    return (bits[..., None] >> shifts & 1).flatten(-2)


def _half_mirrored(views: Tensor, to_feet: Tensor) -> tuple[Tensor, Tensor]:
    """As ``encoding.views.mirrored``, for tensors. No other answer changes in a mirror."""
    half = len(views) // 2
    turned = views[:half].flip(3)
    turned[:, ::3] = views[:half, ::3].flip(4)
    views[:half] = turned
    to_feet[:half, 0] *= -1
    return views, to_feet


def losses(network: Describing, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    views, to_feet = _half_mirrored(_unpacked(batch["views"]), batch["to_feet"])
    with torch.autocast(views.device.type, torch.bfloat16, enabled=views.is_cuda):
        presence, kinds, outlines, silhouettes, feet = network(
            views.bfloat16() if views.is_cuda else views.float()
        )
    present, cross_entropy = (batch["kinds"] != 0).float(), functional.binary_cross_entropy_with_logits
    of_things = {
        "kind": functional.cross_entropy(
            kinds,
            (batch["kinds"] - 1).clamp(min=-1),
            ignore_index=-1,
            label_smoothing=_LABEL_SMOOTHING,
            reduction="none",
        ),
        "outline": (outlines - batch["outlines"]).abs().mean(dim=1),
        "silhouettes": cross_entropy(
            silhouettes, _unpacked(batch["silhouettes"]).float(), reduction="none"
        ).mean(dim=1),
        "foot": (feet - to_feet).abs().sum(dim=1),
    }
    return {"presence": cross_entropy(presence[:, 0], present)} | {
        name: (errors * present).mean() for name, errors in of_things.items()
    }


def train_describer(
    samples: Mapping[str, np.ndarray],
    kinds: int,
    start: Towers,
    steps: int,
    batch: int,
    report: Callable[[int, dict[str, Tensor]], None],
) -> Describing:
    """``samples`` are those of ``simulate.thing_samples``. ``report`` gets each step's number and losses."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = Describing(kinds).to(device, memory_format=torch.channels_last).train()
    network.describer.towers.load_state_dict(start.state_dict())
    optimiser = Muon(network.parameters(), _RATE, _WEIGHT_DECAY, device == "cuda")
    tensors = {name: torch.from_numpy(values).to(device) for name, values in samples.items()}
    for step in range(1, steps + 1):
        done, rows = step / (steps + 1), torch.randint(len(tensors["kinds"]), (batch,), device=device)
        optimiser.param_groups[0]["lr"] = _RATE * min(
            done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE)
        )
        parts = losses(network, {name: values[rows] for name, values in tensors.items()})
        optimiser.zero_grad()
        torch.stack([_WEIGHTS[name] * loss for name, loss in parts.items()]).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), _MOST_GRADIENT, foreach=True)
        optimiser.step()
        report(step, parts)
    return network.eval()
