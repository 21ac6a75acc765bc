"""A frozen pretrained encoder, which takes the items through its own preprocessing."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from twoview.aliases import Floats, Json, Rows
from twoview.encoders.base import Batch, section
from twoview.encoders.frozen import FrozenNetwork
from twoview.kinds.base import Prepared
from twoview.kinds.frozen import Frozen, HasFrozen
from twoview.messages import working
from twoview.representations.base import Representation, device_of

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer

USUAL_SECONDS = 150  # That a pass over the pool may take


def speed(device: torch.device) -> float:
    """Operations a second. It is not measured, so that a default run is the same on any CPU."""
    return {"cpu": 160e9, "mps": 1e12}.get(device.type, 5e12)


@dataclass(eq=False)
class Pretrained(Representation):
    frozen: Frozen
    network: FrozenNetwork

    @property
    def width(self) -> int:
        return self.network.width

    @property
    def cost(self) -> int:
        return round(self.frozen.operations / 100)

    @property
    def seconds(self) -> float:
        """Roughly, for one item."""
        return self.frozen.operations / speed(device_of(self))

    def unknown(self, given: Prepared) -> int:
        return self.frozen.empty(given.items)

    def modules(self) -> list[nn.Module]:
        return [self.network]

    @torch.no_grad()
    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        out, device = np.empty((len(rows), self.width), np.float32), device_of(self)
        with working("Embedding", len(rows)) as progress:
            for part, batch in self.frozen.batches(given.items.take(rows)):
                out[part] = self.network(batch.to(device)).cpu().numpy()
                progress.advance(len(part))
        return out

    def of_batch(self, batch: Batch) -> Tensor:
        assert isinstance(batch, Joint)
        found: Tensor = self.network(batch.frozen)
        return found

    def save(self, archive: "Writer") -> Json:
        return {
            "settings": asdict(self.frozen),
            "weights": archive.weights(self.network.checkpoint()),
        }

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        kind = archive.kinds[0]
        if not isinstance(kind, HasFrozen) or kind.frozen is None:
            raise ValueError(f"kind {kind.name} has no pretrained encoder")
        frozen = kind.frozen(**saved["settings"])
        return cls(
            saved["name"], kind, frozen, frozen.network(section(archive.tensors, saved["weights"]))
        )


class Joint(NamedTuple):
    """The inputs of an exported blend: the kind's own batch, and the frozen encoder's."""

    own: Batch
    frozen: Tensor

    def to(self, device: torch.device, *, non_blocking: bool = False) -> "Joint":
        return Joint(self.own.to(device), self.frozen.to(device))


def pretrained_in(representation: Representation) -> Pretrained | None:
    return next((one for one in representation.walk() if isinstance(one, Pretrained)), None)
