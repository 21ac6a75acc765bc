"""Some items as labelling sees them: blended, and with their neighbour graph."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from twoview.aliases import Floats, Rows
from twoview.evaluation.scoring import Scope
from twoview.labelling.spreading import Pool
from twoview.labelling.weighing import weights_from_labels
from twoview.pairs import Source
from twoview.representations.base import Representation
from twoview.representations.blend import Blend, joined
from twoview.run import blending

# Each round of labels asks for the same graph again, and it takes longer than the learning.
_LATEST: deque[tuple[object, Pool]] = deque(maxlen=2)


def _graph(vectors: Floats, unit_rows: bool) -> Pool:
    key = xxhash.xxh3_128_digest(np.ascontiguousarray(vectors).data), vectors.shape, unit_rows
    if (pool := dict([*_LATEST]).get(key)) is None:
        _LATEST.append((key, pool := Pool.of(vectors, unit_rows)))
    return pool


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
        return cls(blend, whole, _graph(whole, not any(blend.lengths)))
