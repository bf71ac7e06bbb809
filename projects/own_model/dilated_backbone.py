"""An example of a part of your own: a backbone that sees far by dilation, and not by coarser maps."""

from mmdet3d.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class DilatedBackbone(nn.Sequential):
    def __init__(self, in_channels: int, channels: int, dilations: list[int]) -> None:
        layers: list[nn.Module] = [nn.Conv2d(in_channels, channels, 3, stride=2, padding=1, bias=False)]
        for dilation in dilations:
            layers += [nn.BatchNorm2d(channels), nn.ReLU()]
            layers += [nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation, bias=False)]
        super().__init__(*layers, nn.BatchNorm2d(channels), nn.ReLU())

    def forward(self, canvas: Tensor) -> list[Tensor]:
        """A head takes a list of maps."""
        return [super().forward(canvas)]
