"""Networks for log-mel frames, (clips, bands, frames). Padding changes no vector."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from twoview.encoders.base import Group, Weights, settle_batch_norm
from twoview.encoders.convnet import Orthogonal
from twoview.encoders.frozen import FrozenNetwork

PADDING = -100.0  # In every band of a frame after a clip's end
CEPSTRA, COSINES = 13, 5
PART = 128  # The width of each branch's head


def present_in(batch: Tensor) -> Tensor:
    """(clips, 1, frames)"""
    return batch[:, :1] > PADDING / 2


def pooled(maps: Tensor, weights: Tensor) -> Tensor:
    """Each map's mean over time."""
    return (maps * weights).sum(2) / weights.sum(2)


def loudness(batch: Tensor) -> Tensor:
    """A weight for each frame, which is about 0 for those 24 dB or more below the peak."""
    return ((batch.amax(1, keepdim=True) - 0.4).clamp(min=0) + 1e-3) * present_in(batch)


def course(maps: Tensor, weights: Tensor) -> Tensor:
    """(clips, cosines, maps): their first cosines, over a time that passes only when loud."""
    share = weights / weights.sum(2, keepdim=True)
    phase = torch.pi * (share.cumsum(2) - share / 2)
    return (
        torch.cat([0.3 * share, *(share * (k * phase).cos() for k in range(1, COSINES))], 1)
        @ maps.mT
    )


def cepstra(batch: Tensor, bands: int) -> Tensor:
    """The spectrum's outline in each frame, without the harmonics that tell its pitch."""
    orders = torch.arange(CEPSTRA, device=batch.device)[:, None]
    cosines = (torch.pi * orders * (torch.arange(bands, device=batch.device) + 0.5) / bands).cos()
    scales = (1 + orders) ** 0.6 * ((1 + (orders > 0)) / bands) ** 0.5 / 4
    return (cosines * scales) @ batch[:, :bands].clamp(min=-0.2)


class _Branch(nn.Module):
    """Convolutions over time, with its own head, so that it cannot leave the work to another."""

    def __init__(self, widths: list[int], strides: list[int], width: int) -> None:
        super().__init__()
        # As images of height 1, for which channels-last convolutions are the fast ones.
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, after, (1, 3), (1, stride), (0, 1), bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(inplace=True),
            )
            for (before, after), stride in zip(pairwise(widths), strides, strict=True)
        )
        self.strides, self.norm = strides, nn.BatchNorm1d(width, affine=False)
        self.head = nn.Sequential(nn.Linear(width, 2 * PART), nn.ReLU(), nn.Linear(2 * PART, PART))

    def maps(self, frames: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        maps = frames[:, :, None].contiguous(memory_format=torch.channels_last)
        for stage, stride in zip(self.stages, self.strides, strict=True):
            maps, present = stage(maps * present[:, :, None]), present[:, :, ::stride]
        return maps[:, :, 0], present

    def scaled(self, found: Tensor) -> Tensor:
        """Centred, and of length about 1."""
        assert self.norm.running_mean is not None and self.norm.running_var is not None
        return (found - self.norm.running_mean) / (self.norm.running_var.sum() + 1e-8).sqrt()


class SoundNet(Orthogonal):
    """One branch hears a clip's texture, whenever it occurs. The other follows its course.

    The second is told nothing of pitch and little of the clip's average spectrum, which would give
    away who or what recorded it. `share` is its part of the features' variance.
    """

    width = 2 * PART

    def __init__(self, bands: int, widths: list[int], share: float) -> None:
        super().__init__()
        self.bands, self.share = bands, share
        self.texture = _Branch([bands, *widths], [2] * len(widths), widths[-1])
        self.course = _Branch([CEPSTRA, 96, 48], [2, 1], 48 * COSINES)
        self.to(memory_format=torch.channels_last)

    @property
    def feature_width(self) -> int:
        return self.texture.norm.num_features + self.course.norm.num_features

    def groups(self) -> list[Group]:
        filters, rest = (
            [w for w in self.parameters() if (w.ndim == 4) == is_one] for is_one in (1, 0)
        )
        return [Group("muon", filters, self.rate), Group("adam", rest, self.head_rate)]

    def calibrate(self, batch: Tensor) -> None:
        settle_batch_norm(self, batch.repeat(2, 1, 1))  # The batch may be a single clip

    def _heard(self, batch: Tensor) -> list[tuple[_Branch, Tensor]]:
        present, weights, outline = present_in(batch), loudness(batch), cepstra(batch, self.bands)
        outline = outline - 0.7 * pooled(outline, weights)[:, :, None]
        texture = pooled(*self.texture.maps(batch[:, : self.bands], present))
        followed = course(self.course.maps(outline, present)[0], weights[:, :, ::2])
        return [(self.texture, texture), (self.course, followed.flatten(1))]

    def forward(self, batch: Tensor) -> Tensor:
        return torch.cat(
            [branch.head(branch.norm(found)) for branch, found in self._heard(batch)], 1
        )

    def features(self, batch: Tensor) -> Tensor:
        texture, followed = (branch.scaled(found) for branch, found in self._heard(batch))
        return torch.cat([(1 - self.share) ** 0.5 * texture, self.share**0.5 * followed], 1)


class Whisper(FrozenNetwork):
    """Whisper's encoder on each clip's own length, with its table of positions cut to fit."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, 64, 1e-5, "layers.")
        self.width = weights["layer_norm.bias"].shape[0]

    def _convolved(self, name: str, maps: Tensor, stride: int) -> Tensor:
        weight, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return functional.gelu(functional.conv1d(maps, weight, bias, stride, 1))

    def states(self, batch: Tensor) -> Tensor:
        present = present_in(batch)
        maps = self._convolved("conv1", batch * present, 1)
        states = self._convolved("conv2", maps * present, 2).mT
        states = states + self.weight("embed_positions.weight")[: states.shape[1]]
        for at in self.layers:
            normed = self.norm(f"{at}self_attn_layer_norm", states)
            parts = [self.linear(f"{at}self_attn.{p}_proj", normed) for p in "qkv"]
            mixed = self.attend(parts, present[:, None, :, ::2])
            states = states + self.linear(f"{at}self_attn.out_proj", mixed)
            hidden = self.linear(f"{at}fc1", self.norm(f"{at}final_layer_norm", states))
            states = states + self.linear(f"{at}fc2", functional.gelu(hidden))
        return self.norm("layer_norm", states)

    def forward(self, batch: Tensor) -> Tensor:
        return pooled(self.states(batch).mT, present_in(batch)[:, :, ::2])
