"""Some items as labelling sees them: blended, and with their neighbour graph."""

from dataclasses import replace
from typing import NamedTuple

from twoview.aliases import Floats, Rows
from twoview.evaluation.scoring import Scope
from twoview.labelling.spreading import Pool
from twoview.labelling.weighing import weights_from_labels
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.representations.blend import Blend, joined
from twoview.run import blending


class Pooled(NamedTuple):
    blend: Blend
    vectors: Floats
    pool: Pool

    @classmethod
    def of(
        cls,
        embedding: Representation,
        source: Source,
        rows: Rows,
        known: Rows | None = None,
        scope: Scope | None = None,
    ) -> "Pooled":
        """With the weights that the labels at the `known` places support, within their `scope`."""
        given, labels = source.side(0), source.data.labels
        blend = blending.blend_in(embedding) or blending.blend_of(
            blending.members_of(embedding, given, rows), given, rows
        )
        parts = blend.parts(given, rows)
        if known is not None and labels and labels.classes is not None:
            groups = known
            if scope:
                known, groups = known[scope.unseen_by(0)], scope.groups[scope.unseen_by(0)]
            vectors = [part[known] for part in parts]
            weights = weights_from_labels(
                vectors, blend.weights, labels.values[rows[known]], groups
            )
            blend = replace(blend, weights=weights)
        whole = joined(parts, blend.weights)
        return cls(blend, whole, Pool.of(whole, unit_rows=not any(blend.lengths)))
