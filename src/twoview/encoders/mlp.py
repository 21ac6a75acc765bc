"""The encoder for table rows. It has no batch norm or dropout, so chunking changes nothing."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from twoview.encoders.base import Encoder


class RowNet(Encoder):
    def __init__(self, inputs: int, width: int, skip: bool) -> None:
        """With `skip`, the head sees the inputs too, so linear structure needs no learning."""
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.inputs, self.skip, self.width = inputs, skip, width + inputs * skip
        self.centre = nn.Buffer(torch.zeros(width))

    @property
    def feature_width(self) -> int:
        return len(self.centre) + self.inputs

    def calibrate(self, batch: Tensor) -> None:
        self.centre.copy_(self.layers(batch).mean(0))

    def forward(self, batch: Tensor) -> Tensor:
        hidden: Tensor = self.layers(batch)
        return torch.cat([hidden, batch], 1) if self.skip else hidden

    def features(self, batch: Tensor) -> Tensor:
        """The learned part, then the columns themselves, which are hard to beat."""
        learned = normalize(self.layers(batch) - self.centre)
        return torch.cat([learned, batch / batch.shape[1] ** 0.5], 1)
