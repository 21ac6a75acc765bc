"""What every encoder offers, and the wrapper for a user's own module."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from twoview.errors import InputError

Code = Callable[..., Any]
Weights = dict[str, Tensor]


class Batch(Protocol):
    """What a kind hands its encoder: a tensor, or a few of them."""

    def to(self, device: torch.device, *, non_blocking: bool = False) -> "Batch": ...


class Group(NamedTuple):
    """Parameters that are updated alike."""

    method: str  # adam, muon, rows, sgd or lars
    parameters: list[nn.Parameter]
    rate: float
    # Caps rate × steps where views are only augmentations, which in a long run teach a
    # pretrained network less than they make it forget.
    reach: float = math.inf


def trainable(parameters: Iterable[nn.Parameter]) -> list[nn.Parameter]:
    return [parameter for parameter in parameters if parameter.requires_grad]


class Encoder(nn.Module):
    width: int  # Of `forward`'s output
    rate = 2e-3
    head_rate = 2e-3
    # Whether the encoder as it was before training is a baseline worth keeping in the run.
    keeps_start = True
    most_dimensions: int | None = None  # Longer features are reduced to this, unless `dim` is given

    @property
    def feature_width(self) -> int:
        return self.width

    def features(self, batch: Any) -> Tensor:
        """What a linear probe gets. `forward` gives what the head gets."""
        found: Tensor = self(batch)
        return found

    def calibrate(self, batch: Any) -> None:
        """Fit whatever is set from the data before training."""

    def groups(self) -> list[Group]:
        return [Group("adam", trainable(self.parameters()), self.rate)]


def settle_batch_norm(encoder: Encoder, batch: Tensor) -> None:
    """Give batch norm real statistics, so that the untrained encoder is a fair baseline."""
    torch.optim.swa_utils.update_bn([batch], encoder)


class Identity(Encoder):
    keeps_start = False

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, batch: Tensor) -> Tensor:
        return batch


class Custom(Encoder):
    """A copy of the user's module."""

    rate = head_rate = 1e-3

    def __init__(self, module: Code | None, shape: tuple[int, ...]) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise InputError(
                "This needs the encoder as a torch.nn.Module. "
                "To open a run that was fitted with one, call twoview.load(run, encoder=module)."
            )
        self.module = copy.deepcopy(module).cpu().eval()
        try:
            with torch.no_grad():
                found = self(torch.zeros(2, *shape))
        except (RuntimeError, ValueError) as error:
            raise InputError(f"The encoder fails on a batch of {(2, *shape)}: {error}") from error
        if not isinstance(found, Tensor) or found.ndim != 2 or len(found) != 2:
            given = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
            raise InputError(f"The encoder must give (items, dimensions), but gave {given}.")
        self.width = found.shape[1]

    def forward(self, batch: Tensor) -> Any:
        return self.module(batch.contiguous())  # A user's `.view` needs the usual layout


def section(weights: Weights, prefix: str) -> Weights:
    start = f"{prefix}/"
    return {name.removeprefix(start): w for name, w in weights.items() if name.startswith(start)}


def prefixed(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}/{name}": weight for name, weight in weights.items()}
