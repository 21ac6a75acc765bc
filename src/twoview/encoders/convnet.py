"""Small convolutional networks that learn much per second, for images and for signals."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from twoview.encoders.base import Encoder, Group, settle_batch_norm, trainable

PATCH, DIRECTIONS = 4, 16


class Orthogonal(Encoder):
    """Filters that feed a batch norm take orthogonalised steps, which learn faster than Adam's."""

    rate, head_rate = 0.1, 5e-3

    def groups(self) -> list[Group]:
        found = trainable(self.parameters())
        return [
            Group("muon", [weight for weight in found if weight.ndim > 1], self.rate),
            Group("adam", [weight for weight in found if weight.ndim == 1], self.head_rate),
        ]


def _quadrants(maps: Tensor) -> Tensor:
    """Means over the four quarters. They overlap where a side is odd."""
    height, width = maps.shape[2:]
    size, stride = ((height + 1) // 2, (width + 1) // 2), (height // 2, width // 2)
    return functional.avg_pool2d(maps, size, stride).flatten(1)


class PictureNet(Orthogonal):
    """A frozen layer that whitens patches, then 3×3 convolutions that double in width."""

    most_dimensions = 1024

    def __init__(self, channels: int, widths: list[int]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, 2 * DIRECTIONS, PATCH, stride=2).requires_grad_(False)
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, after, 3, padding=1, bias=False),
                nn.MaxPool2d(2, ceil_mode=True) if at < len(widths) - 1 else nn.Identity(),
                nn.BatchNorm2d(after),
                nn.ReLU(inplace=True),
            )
            for at, (before, after) in enumerate(pairwise([2 * DIRECTIONS, *widths]))
        )
        self.widths, self.width = widths, widths[-1]
        self.to(memory_format=torch.channels_last)

    @property
    def feature_width(self) -> int:
        return self.width + 4 * sum(self.widths[-3:-1])

    def calibrate(self, batch: Tensor) -> None:
        patches = functional.unfold(batch, PATCH, stride=3).transpose(1, 2).flatten(0, 1).double()
        variances, directions = torch.linalg.eigh(patches.T.cov())
        floor = 8e-3 * variances.mean() + 1e-12  # Keeps noise from being amplified
        filters = (directions / (variances.clamp(min=0) + floor).sqrt()).T[-DIRECTIONS:]
        filters = torch.cat([filters, -filters])  # Both signs, so that the ReLU loses nothing
        assert self.stem.bias is not None
        self.stem.weight.copy_(filters.view(self.stem.weight.shape))
        self.stem.bias.copy_(-filters @ patches.mean(0))
        settle_batch_norm(self, batch)

    def _maps(self, batch: Tensor) -> list[Tensor]:
        maps = [self.stem(batch).relu_()]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps

    def forward(self, batch: Tensor) -> Tensor:
        return self._maps(batch)[-1].mean((2, 3))

    def features(self, batch: Tensor) -> Tensor:
        """Earlier layers keep the layout and colour that the last one learns to ignore.

        They are scaled down, or they would decide which items count as near.
        """
        *_, early, middle, last = self._maps(batch)
        return torch.cat(
            [last.mean((2, 3)), 0.25 * _quadrants(middle), 0.15 * _quadrants(early)], 1
        )


class SignalNet(Orthogonal):
    """Strided convolutions, pooled over time, so any length will do."""

    def __init__(self, channels: int, widths: list[int]) -> None:
        super().__init__()
        # As images of height 1, for which channels-last convolutions are the fast ones.
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, after, (1, 5), (1, 2), (0, 2), bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(inplace=True),
            )
            for before, after in pairwise([channels, *widths])
        )
        self.width = widths[-1]
        self.to(memory_format=torch.channels_last)

    @property
    def feature_width(self) -> int:
        return 2 * self.width

    def calibrate(self, batch: Tensor) -> None:
        settle_batch_norm(self, batch)

    def _maps(self, batch: Tensor) -> Tensor:
        maps = batch[:, :, None].contiguous(memory_format=torch.channels_last)
        for stage in self.stages:
            maps = stage(maps)
        return maps

    def forward(self, batch: Tensor) -> Tensor:
        return self._maps(batch).mean((2, 3))

    def features(self, batch: Tensor) -> Tensor:
        """Each map's level and its spread over time. The root keeps loud ones from dominating."""
        maps = self._maps(batch)
        level = maps.mean((2, 3), keepdim=True)
        spread = ((maps - level).square().mean((2, 3)) + 1e-6).sqrt()
        return (torch.cat([level.flatten(1), spread], 1) + 1e-3).sqrt()
