"""ResNet-18 and -50 (He et al. 2016), for the papers' recipes."""

import torch
from torch import Tensor, nn

from twoview.encoders.base import Encoder, settle_batch_norm

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}


def _layer(before: int, after: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


class _Block(nn.Module):
    def __init__(self, before: int, inner: int, after: int, stride: int) -> None:
        super().__init__()
        if inner == after:
            path = [_layer(before, inner, 3, stride), nn.ReLU(True), _layer(inner, after, 3)]
        else:
            path = [_layer(before, inner, 1), nn.ReLU(True), _layer(inner, inner, 3, stride)]
            path += [nn.ReLU(True), _layer(inner, after, 1)]
        self.path = nn.Sequential(*path)
        self.skip = nn.Identity() if before == after else _layer(before, after, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.path(maps) + self.skip(maps))


class ResNet(Encoder):
    rate = head_rate = 1e-3

    def __init__(self, name: str, channels: int, side: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [_layer(channels, 64, 3), nn.ReLU(True)]
        if side > 64:  # Small images cannot afford a stem that shrinks them fourfold
            layers = [_layer(channels, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
        self.width = 64
        for stage, count in enumerate(BLOCKS[name]):
            inner = 64 << stage
            after = inner * (4 if name == "resnet50" else 1)
            for block in range(count):
                layers.append(_Block(self.width, inner, after, 2 if stage and not block else 1))
                self.width = after
        self.layers = nn.Sequential(*layers)
        self.to(memory_format=torch.channels_last)

    def calibrate(self, batch: Tensor) -> None:
        settle_batch_norm(self, batch[:32])

    def forward(self, batch: Tensor) -> Tensor:
        found: Tensor = self.layers(batch).mean((2, 3))
        return found
