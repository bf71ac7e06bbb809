"""The two networks: one proposes candidates in a piece, and one verifies each."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rail_det.encoding.grid import BOX_MAPS, LAYERS
from rail_det.encoding.views import SLABS

_PRIOR_LOGIT = -5.0  # of a foot in a cell, before training
_DROPOUT = 0.15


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


class Verifier(nn.Module):
    """A tower for each of a candidate's three views, and one verdict from them all."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.towers = nn.ModuleList(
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
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(3 * 48 * 9, 128),
            nn.ReLU(inplace=True),
            nn.Linear(128, 1 + classes + 2),
        )

    def forward(self, views: Tensor) -> Tensor:
        seen = [tower(views[:, n].permute(0, 3, 1, 2)).flatten(1) for n, tower in enumerate(self.towers)]
        return self.head(torch.cat(seen, dim=1))
