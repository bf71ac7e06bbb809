"""PointPillars or CenterPoint as one network that ONNX can hold: from pillars to boxes, before their suppression."""

import copy
from typing import Any

import torch
from mmcv.cnn import fuse_conv_bn
from mmdet3d.models import Anchor3DHead, CenterHead, PillarFeatureNet, PointPillarsScatter
from mmengine import ConfigDict
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from rail_det.formats.model import PillarSettings

Boxes = tuple[
    Tensor, Tensor, Tensor
]  # labels, scores, and rows of x, y, bottom, length, width, height and yaw


class _Upsampling(nn.Module):
    """A transposed convolution whose outputs do not overlap, as a plain one. Only those run in 8 bits."""

    def __init__(self, transposed: nn.ConvTranspose2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        fused = fuse_conv_bn_eval(transposed, norm, transpose=True)
        self.factor, self.channels = fused.stride[0], fused.out_channels
        self.conv = nn.Conv2d(fused.in_channels, self.factor**2 * self.channels, 1)
        self.conv.weight.data = fused.weight.data.permute(2, 3, 1, 0).reshape_as(self.conv.weight)
        self.conv.bias = nn.Parameter(fused.bias.data.repeat(self.factor**2))

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = map(int, features.shape[2:])
        spread = self.conv(features).relu()
        if self.factor == 1:
            return spread
        # With the channels last, as the 8-bit kernels have them, this moves whole rows of bytes.
        spread = spread.permute(0, 2, 3, 1).reshape(rows, columns, self.factor, -1).transpose(1, 2)
        return spread.reshape(1, rows * self.factor, columns * self.factor, self.channels).permute(0, 3, 1, 2)


def _plain(module: nn.Module) -> nn.Module:
    """With each normalisation folded into its convolution."""
    for name, child in module.named_children():
        kinds = tuple(map(type, child)) if isinstance(child, nn.Sequential) else ()
        upsamples = (
            len(kinds) == 3
            and issubclass(kinds[0], nn.ConvTranspose2d)
            and kinds[1:] == (nn.BatchNorm2d, nn.ReLU)
        )
        fits = upsamples and child[0].kernel_size == child[0].stride and not any(child[0].padding)
        setattr(module, name, _Upsampling(*child[:2]) if fits else _plain(child))
    return module


def _rows(maps: Tensor, width: int) -> Tensor:
    return maps.permute(0, 2, 3, 1).reshape(-1, width)


def _applied(conv: nn.Conv2d, rows: Tensor) -> Tensor:
    """A 1 × 1 convolution, on the features of some cells."""
    return functional.linear(rows, conv.weight.flatten(1), conv.bias)


class _AnchorBoxes(nn.Module):
    def __init__(self, head: Anchor3DHead) -> None:
        super().__init__()
        self.head, test = head, head.test_cfg
        self.suppression = {
            "least_score": test.score_thr,
            "most_boxes": test.max_num,
            "most_overlap": test.nms_thr,
        }

    def forward(self, features: Tensor) -> Boxes:
        head, (rows, columns) = self.head, map(int, features.shape[2:])
        cells = _rows(features, head.feat_channels)
        logits = _applied(head.conv_cls, cells).reshape(-1, head.num_classes)
        best = logits.amax(dim=1).topk(min(head.test_cfg.nms_pre, int(logits.shape[0])))[1]
        # The anchors of one cell, moved by whole cells. A table of all would be as large as the weights.
        grid = head.prior_generator.grid_anchors([(rows, columns)], "cpu")[0].reshape(rows, columns, -1, 7)
        first, across, along = (
            torch.tensor(one.tolist())
            for one in (grid[0, 0], grid[:, 0, 0] - grid[0, 0, 0], grid[0, :, 0] - grid[0, 0, 0])
        )
        cell = best // len(first)
        anchors = first[best % len(first)] + across[cell // columns] + along[cell % columns]
        # Nearly all cells are empty, so boxes are made only for the best. Their direction means nothing here.
        deltas = _applied(head.conv_reg, cells[cell]).reshape(len(best), -1, 7)
        boxes = head.bbox_coder.decode(anchors, deltas[torch.arange(len(best)), best % len(first)])
        labels = torch.arange(head.num_classes).repeat(len(best))
        return (
            labels,
            logits[best].sigmoid().flatten(),
            boxes[:, None].expand(-1, head.num_classes, 7).reshape(-1, 7),
        )


class _CentreBoxes(nn.Module):
    def __init__(self, head: CenterHead) -> None:
        super().__init__()
        self.head, test = head, head.test_cfg
        self.suppression = {
            "least_score": head.bbox_coder.score_threshold,
            "most_boxes": test.post_max_size,
            "least_distance_m": test.min_radius[0] ** 0.5,
        }

    def forward(self, features: Tensor) -> Boxes:
        coder, (rows, columns) = self.head.bbox_coder, map(int, features.shape[2:])
        maps = self.head.forward_single(features)[0]
        logits, best = maps["heatmap"].flatten().topk(coder.max_num)
        cell = best % (rows * columns)
        offset, middle, size, turn = (
            _rows(maps[name], int(maps[name].shape[1]))[cell] for name in ("reg", "height", "dim", "rot")
        )
        cell_m = coder.out_size_factor * torch.tensor(coder.voxel_size[:2])
        xy = (torch.stack([cell % columns, cell // columns], dim=1) + offset) * cell_m + torch.tensor(
            coder.pc_range[:2]
        )
        size = size.exp() if self.head.norm_bbox else size
        boxes = torch.cat([xy, middle - size[:, 2:] / 2, size, torch.atan2(turn[:, :1], turn[:, 1:])], dim=1)
        return best // (rows * columns), logits.sigmoid(), boxes


def _boxes_of(head: Any) -> _AnchorBoxes | _CentreBoxes:
    if (
        isinstance(head, Anchor3DHead)
        and type(head).forward_single is Anchor3DHead.forward_single
        and head.use_sigmoid_cls
        and head.test_cfg.use_rotate_nms
    ):
        return _AnchorBoxes(head)
    if isinstance(head, CenterHead) and len(head.task_heads) == 1 and head.test_cfg.nms_type == "circle":
        return _CentreBoxes(head)
    raise ValueError(
        "its head is neither an Anchor3DHead with rotated NMS nor a CenterHead of one task with circle NMS"
    )


class _Canvas(nn.Module):
    def forward(self, pillars: Tensor, canvas: Tensor) -> Tensor:
        """Each cell fetches its pillar's features, or zeros. That can be done in 8 bits, and to scatter them cannot."""
        return functional.embedding(canvas[None], pillars).permute(0, 3, 1, 2)


class PillarGraph(nn.Module):
    """Any backbone and neck that give one map will do. Other parts raise a ``ValueError``."""

    def __init__(self, model: nn.Module, config: ConfigDict) -> None:
        super().__init__()
        parts = {name.removeprefix("pts_"): part for name, part in copy.deepcopy(model).named_children()}
        if (type(parts.get("voxel_encoder")), type(parts.get("middle_encoder"))) != (
            PillarFeatureNet,
            PointPillarsScatter,
        ):
            raise ValueError("it does not start with PillarFeatureNet and PointPillarsScatter")
        self.encoder, self.boxes = parts["voxel_encoder"], fuse_conv_bn(_boxes_of(parts["bbox_head"]))
        self.trunk = fuse_conv_bn(
            _plain(nn.Sequential(*(parts[name] for name in ("backbone", "neck") if name in parts)))
        )
        self.canvas = _Canvas()
        voxels = config.data_preprocessor.voxel_layer
        self.settings = PillarSettings(
            list(voxels.point_cloud_range),
            list(voxels.voxel_size),
            voxels.max_num_points,
            voxels.max_voxels[-1],
            **self.boxes.suppression,
        )

    def forward(self, points: Tensor, counts: Tensor, cells: Tensor, canvas: Tensor) -> Boxes:
        """The inputs are those of ``encoding.pillars.pillar_inputs``."""
        pillars = functional.pad(self.encoder(points, counts, cells), (0, 0, 1, 0))
        (features,) = self.trunk(self.canvas(pillars, canvas))
        return self.boxes(features)
