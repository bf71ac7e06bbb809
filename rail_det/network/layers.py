"""The networks: one proposes candidates in a piece, one verifies each, one describes it, and one measures it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rail_det.encoding.grid import BOX_MAPS, LAYERS
from rail_det.encoding.trackside import EVIDENCE
from rail_det.encoding.views import SLABS
from rail_det.measure.closeups import ANSWERS, HINTS

_PRIOR_LOGIT = -5.0  # of a foot in a cell, before training
_HIDDEN, _DROPOUT = 128, 0.15  # of a verifier's head
_DEFERENCE = 0.5  # at 0 an added class ignores the other classes, and at 1 it gets only their background
# What the first verifier gives this chance of being an asset, an added class takes only with the second.
_CLAIMED, _OVERRULING, _OVERRULED_LOGITS = 0.5, 0.9, 6.0
_EVIDENCE_GAIN = 4.0  # a few inputs must learn as fast as the towers' many


def _conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Proposer(nn.Module):
    """A small U-Net from occupancy at 0.2 m to maps at 0.4 m."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(_conv(LAYERS, 32, 2), _conv(32, 32)),
                nn.Sequential(_conv(32, 48, 2), _conv(48, 48)),
                nn.Sequential(_conv(48, 64, 2), _conv(64, 64)),
                nn.Sequential(_conv(64, 64, 2), _conv(64, 64), _conv(64, 64)),
            ]
        )
        self.up = nn.ModuleList([_conv(64, 48), _conv(48, 32), _conv(32, 32)])
        self.head = nn.Conv2d(32, classes + BOX_MAPS, 1)
        nn.init.zeros_(self.head.bias)
        nn.init.constant_(self.head.bias[:classes], _PRIOR_LOGIT)

    def forward(self, occupancy: Tensor) -> Tensor:
        features, skips = occupancy.permute(0, 3, 1, 2), []
        for stage in self.down:
            features = stage(features)
            skips.append(features)
        for stage, skip in zip(self.up, skips[-2::-1], strict=True):
            features = stage(functional.interpolate(features, scale_factor=2.0) + skip)
        return self.head(features)


class Towers(nn.ModuleList):
    """A tower for each of three views, and their features in one row."""

    FEATURES = 3 * 48 * 9

    def __init__(self) -> None:
        super().__init__(
            nn.Sequential(
                _conv(SLABS, 32, 2, 4),
                _conv(32, 48, 2),
                _conv(48, 48),
                _conv(48, 64, 2),
                _conv(64, 64),
                _conv(64, 48, 2),
            )
            for _ in range(3)
        )

    def forward(self, views: Tensor) -> Tensor:
        return torch.cat(
            [tower(views[:, n].permute(0, 3, 1, 2)).flatten(1) for n, tower in enumerate(self)], dim=1
        )


class Describer(nn.Module):
    """What any thing is like, as features from which its kind, its shape and the way to its foot can be read."""

    FEATURES = 256

    def __init__(self) -> None:
        super().__init__()
        self.towers = Towers()
        self.head = nn.Sequential(
            nn.Linear(Towers.FEATURES, 384),
            nn.SiLU(),
            nn.Linear(384, self.FEATURES),
            nn.SiLU(),
            nn.LayerNorm(self.FEATURES),
        )

    def forward(self, views: Tensor) -> Tensor:
        return self.head(self.towers(views))


def _evidence_layer() -> nn.Linear:
    """It starts at 0, which is also how the weights of a version 1 model, made without it, are completed."""
    layer = nn.Linear(EVIDENCE, _HIDDEN, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class Described(nn.Module):
    """The describer's features, and the way to the foot."""

    def __init__(self) -> None:
        super().__init__()
        self.describer, self.to_foot = Describer(), nn.Linear(Describer.FEATURES, 2)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        return (features := self.describer(views)), self.to_foot(features).float()

    @torch.no_grad()
    def features(self, views: np.ndarray) -> np.ndarray:
        return self.describer(torch.from_numpy(views).float()).numpy()


class AddedVerifier(nn.Module):
    """For users' classes, which have few examples: a small head on the describer."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.described = Described()
        self.seen, self.evidence = nn.Linear(Describer.FEATURES, _HIDDEN), _evidence_layer()
        self.odds = nn.Sequential(nn.ReLU(inplace=True), nn.Dropout(_DROPOUT), nn.Linear(_HIDDEN, classes))

    def forward(self, views: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Each class's logarithmic odds against the background, and the way to the foot."""
        features, to_foot = self.described(views)
        return self.odds(self.seen(features) + self.evidence(evidence)).float(), to_foot


class Verifier(nn.Module):
    """One verdict from a candidate's views and the track's evidence.

    The last ``added`` classes have a verifier of their own, which gets the near views and can learn while this one
    stays as it is. It overrules this one the less easily, the surer this one is of an asset.
    """

    def __init__(self, classes: int, added: int = 0) -> None:
        super().__init__()
        self.added = AddedVerifier(added) if added else None
        self.towers = Towers()
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(Towers.FEATURES, _HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(_HIDDEN, 1 + classes - added + 2),
        )
        self.evidence = _evidence_layer()

    def forward(self, views: Tensor, evidence: Tensor) -> Tensor:
        own = self.head[2:](self.head[:2](self.towers(views)) + _EVIDENCE_GAIN * self.evidence(evidence))
        if self.added is None:
            return own
        own, (odds, to_foot) = own.float(), self.added(views[:, 3:], evidence)
        first = own[:, :-2].log_softmax(dim=1)
        rest = first[:, :1]
        odds = odds + _DEFERENCE * rest
        if not self.training:
            claimed = first[:, 1:].amax(dim=1, keepdim=True).exp() > _CLAIMED
            odds = odds - _OVERRULED_LOGITS * (claimed & (odds.sigmoid() < _OVERRULING))
        return torch.cat([first, odds, torch.lerp(own[:, -2:], to_foot, rest.exp().detach())], dim=1)


class Measurer(nn.Module):
    """An asset's foot, size and lean from its close-ups, and how far each may be off."""

    def __init__(self) -> None:
        super().__init__()
        self.towers, self.seen, self.hinted = Towers(), nn.Linear(Towers.FEATURES, 256), nn.Linear(HINTS, 256)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(256, 256), nn.SiLU())
        self.answers = nn.Linear(2 * 256, ANSWERS)
        nn.init.zeros_(self.answers.weight)

    def forward(self, closeups: Tensor, hints: Tensor) -> Tensor:
        features = self.towers(closeups).float()
        with torch.autocast(
            features.device.type, enabled=False
        ):  # bfloat16 cannot hold a height to a centimetre
            hidden = self.seen(features) + _EVIDENCE_GAIN * self.hinted(hints)
            return self.answers(torch.cat([hidden, self.head(hidden)], dim=1))
