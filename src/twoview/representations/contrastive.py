"""A trained network, and the representations that it offers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn

from twoview.aliases import Floats, Json
from twoview.encoders.base import Batch
from twoview.errors import InputError
from twoview.kinds.base import AnyKind
from twoview.multiview.critic import Critic
from twoview.representations.base import Neural, Representation
from twoview.representations.fixed import Projection
from twoview.training.network import Network

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer

EMBEDDING = "embedding"


@dataclass(eq=False)
class Towers:
    """The encoders and heads of both views, with what is fitted to them after training."""

    kinds: list[AnyKind]
    network: Network
    critic: Critic | None = None
    pca: tuple[Floats, Floats] | None = None  # The axes and centre that reduce `auto` to `dim`

    @property
    def paired(self) -> bool:
        return len(self.kinds) == 2

    def require_critic(self) -> Critic:
        if self.critic is None:
            raise InputError(
                f"{self.network.plan.objective} never compares true pairs with false ones, so it "
                "estimates no density ratio: fit with another objective, such as logistic."
            )
        return self.critic

    def output(self, form: type["Output"], side: int = 0, dim: int | None = None) -> "Output":
        return form(EMBEDDING, self.kinds[side if self.paired else 0], self, side, dim)

    def embedding(self, name: str, side: int = 0, dim: int | None = None) -> Representation:
        """What the `embedding` option names."""
        if name not in ("auto", "fast"):
            forms = {"direct": SharedSpace, "landmark": Landmarks, "eigen": Eigenfunctions}
            return self.output(forms[name], side, dim)
        found = self.output(SharedSpace if self.paired else EncoderOutput, side)
        return found if self.pca is None else Projection(EMBEDDING, found.kind, found, *self.pca)


@dataclass(eq=False)
class Output(Neural):
    """Made from one view's encoder, by way of its head."""

    towers: Towers
    side: int
    dim: int | None

    def of_head(self, projected: Tensor) -> Tensor:
        raise NotImplementedError

    def of_batch(self, batch: Batch) -> Tensor:
        return self.of_head(self.towers.network.project(batch, self.side))

    @cached_property
    def width(self) -> int:
        network = self.towers.network
        hidden = torch.zeros(1, network.tower(self.side).width, device=network.device)
        with torch.no_grad():
            return self.of_head(network.head(self.side)(hidden)).shape[1]

    def modules(self) -> list[nn.Module]:
        return [self.towers.network]

    def save(self, archive: "Writer") -> Json:
        return {"view": self.side + 1, "dim": self.dim}

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        towers, side = archive.models[0], saved["view"] - 1
        return cls(saved["name"], towers.kinds[side], towers, side, saved["dim"])


class EncoderOutput(Output):
    """What the encoder gives a linear probe, before the head."""

    @cached_property
    def width(self) -> int:
        return self.towers.network.tower(0).feature_width

    def of_batch(self, batch: Batch) -> Tensor:
        return self.towers.network.tower(0).features(batch)


class SharedSpace(Output):
    """The head's output, in which the two views can be compared."""

    def of_head(self, projected: Tensor) -> Tensor:
        return self.towers.network.objective.space(projected, self.side)


class Factors(Output):
    """Vectors whose product across the views is the critic's score."""

    def of_head(self, projected: Tensor) -> Tensor:
        return self.towers.network.objective.factors(projected, self.side)


class Landmarks(Factors):
    """The density ratio with each of some stored items of the other view."""

    def of_head(self, projected: Tensor) -> Tensor:
        factors = super().of_head(projected).cpu()
        return self.towers.require_critic().landmark_features(factors, self.side, self.dim)


class Eigenfunctions(Factors):
    """The leading singular functions of the density ratio."""

    def of_head(self, projected: Tensor) -> Tensor:
        factors = super().of_head(projected).cpu()
        return self.towers.require_critic().eigen_features(factors, self.side, self.dim)
