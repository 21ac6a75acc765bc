"""Several representations side by side, with weights that are found without labels.

A member deserves weight if its neighbour graph falls into clusters, which the graph's smallest
Laplacian eigenvalues measure. That matters most where the members disagree: then one of them
does not know this data, and the weights go to the extremes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from twoview.aliases import Floats, Json, Rows
from twoview.encoders.base import Batch
from twoview.kinds.abilities import HasColumns
from twoview.kinds.base import Prepared
from twoview.representations.base import Representation, constant
from twoview.representations.fixed import Projection
from twoview.representations.neighbours import leading_axes, nearest
from twoview.representations.pretrained import Joint, pretrained_in

if TYPE_CHECKING:
    from twoview.representations.archive import Reader, Writer

MEMBER_DIMENSIONS = 384
LEAST_LENGTH = 1e-2  # So that rounding is not magnified where the items are all alike
FEWEST_TO_WEIGH, MOST_TO_WEIGH = 100, 2000


@dataclass(eq=False)
class Blend(Representation):
    members: list[Representation]
    centres: list[Floats]
    lengths: list[float | None]  # What a member is divided by, or None to make each row's 1
    weights: list[float]

    @property
    def width(self) -> int:
        return sum(member.width for member in self.members)

    @property
    def sources(self) -> list[Representation]:
        return self.members

    def _scaled(self, found: list[Tensor]) -> list[Tensor]:
        centred = (
            part - constant(mean, part) for part, mean in zip(found, self.centres, strict=True)
        )
        both = zip(centred, self.lengths, strict=True)
        return [
            part / length if length else nn.functional.normalize(part, eps=LEAST_LENGTH)
            for part, length in both
        ]

    def parts(self, given: Prepared, rows: Rows) -> list[Floats]:
        """Each member's vectors, centred and of length about 1."""
        found = [torch.from_numpy(member.dense(given, rows)) for member in self.members]
        return [part.numpy() for part in self._scaled(found)]

    def vectors(self, given: Prepared, rows: Rows) -> Floats:
        return joined(self.parts(given, rows), self.weights)

    def of_batch(self, batch: Batch) -> Tensor:
        own = batch.own if isinstance(batch, Joint) else batch
        parts = self._scaled([m.of_batch(batch if pretrained_in(m) else own) for m in self.members])
        return torch.cat([part * w for part, w in zip(parts, self.weights, strict=True)], 1)

    def save(self, archive: "Writer") -> Json:
        return {
            "members": [*map(archive.representation, self.members)],
            "centres": [*map(archive.array, self.centres)],
            "lengths": self.lengths,
            "weights": self.weights,
        }

    @classmethod
    def load(cls, saved: Json, archive: "Reader") -> Self:
        members = [archive.representations[at] for at in saved["members"]]
        centres = [*map(archive.array, saved["centres"])]
        return cls(
            saved["name"], members[0].kind, members, centres, saved["lengths"], saved["weights"]
        )


def joined(parts: list[Floats], weights: list[float]) -> Floats:
    return np.hstack([part * np.float32(w) for part, w in zip(parts, weights, strict=True)])


def weights_of(ratio: float) -> list[float]:
    """Of two members, the first `ratio` times the second, so that the whole has length 1."""
    return [ratio / float(np.hypot(ratio, 1)), 1 / float(np.hypot(ratio, 1))]


def _links(vectors: Floats) -> csr_array:
    """Each item to its neighbours, without itself."""
    found = nearest(vectors, vectors)
    others = found.rows != torch.arange(len(vectors))[:, None]
    return found.matrix(len(vectors), others / others.sum(1, keepdim=True))


def _gap(links: csr_array) -> float:
    """The mean of the ten smallest eigenvalues but 0. Separate clusters bring it near 0."""
    both = (links + links.T).astype(float)
    scale = both.sum(1) ** -0.5
    walk = both.multiply(scale).multiply(scale[:, None]).tocsr()
    # Subspace iteration, since Lanczos's misses the repeated eigenvalues of a graph in pieces.
    basis = np.random.default_rng(0).normal(size=(len(scale), 24))
    for _ in range(20):
        for _ in range(10):
            basis = walk @ basis + 0.5 * basis
        basis = np.linalg.qr(basis)[0]
    return float(1 - np.linalg.eigvalsh(basis.T @ (walk @ basis))[-11:-1].mean()) + 0.003


def _agreement(links: csr_array, other: Floats) -> float:
    """How much of the other member's leading variance these neighbours explain."""
    leading = other @ leading_axes(other, 20)
    return float(
        1 - np.square(links @ leading - leading).sum() / (np.square(leading).sum() + 1e-12)
    )


def label_free_ratio(parts: list[Floats], usual: float) -> float:
    """The weight of the first member over the second's."""
    if len(parts[0]) < FEWEST_TO_WEIGH:
        return usual * max(usual, 1)
    first, second = (part[:: -(-len(part) // MOST_TO_WEIGH)].copy() for part in parts)
    ours, theirs = _links(first), _links(second)
    disagreement = -np.log(np.clip(_agreement(ours, second), 0.1, 1))
    ratio = usual * (_gap(theirs) / _gap(ours)) ** disagreement
    # The first member is made for this data: once it leads, the other has little to add.
    return float(np.clip(ratio * max(ratio, 1), 0.1, 10))


def reduced(member: Representation, given: Prepared, rows: Rows, dim: int | None) -> Representation:
    """A wide member's leading directions."""
    if member.width <= (most := max(MEMBER_DIMENSIONS, dim or 0)):
        return member
    found = member.dense(given, rows[:: len(rows) // 3000 + 1])
    centre = found.mean(0)
    return Projection(member.name, member.kind, member, leading_axes(found - centre, most), centre)


def fit_blend(
    members: list[Representation], given: Prepared, rows: Rows, usual: float | None
) -> Blend:
    """Of one member or two. The data moves their ratio from `usual`; with None they are equal."""
    found = [member.dense(given, rows) for member in members]
    # In a table, or in few dimensions, the length of a row says too much to be normalised away.
    lengths = [
        max(float(np.sqrt(part.var(0).sum())), LEAST_LENGTH)
        if isinstance(given.kind, HasColumns) or part.shape[1] < 16
        else None
        for part in found
    ]
    blend = Blend("blend", given.kind, members, [part.mean(0) for part in found], lengths, [1.0])
    if len(members) == 2 and usual is None:
        blend.weights = weights_of(1)
    elif len(members) == 2 and usual:
        parts = [part.numpy() for part in blend._scaled([*map(torch.from_numpy, found)])]
        blend.weights = weights_of(label_free_ratio(parts, usual))
    return blend
