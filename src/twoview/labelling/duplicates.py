"""Near-duplicates, in time that is about linear in the items.

The items are halved along random directions until the parts are small, and neighbours are sought
within each part. A close pair is seldom parted, and hardly ever in every one of several tries.
"""

from collections.abc import Iterator

import numpy as np

from twoview.aliases import Floats, Rows
from twoview.representations.neighbours import nearest
from twoview.training.splitting import components

LARGEST_PART, TRIES = 4000, 3


def _parts(features: Floats, rows: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    if len(rows) <= LARGEST_PART:
        yield rows
        return
    direction = np.subtract(*features[rng.choice(rows, 2, replace=False)])
    for half in np.array_split(rows[np.argsort(features[rows] @ direction)], 2):
        yield from _parts(features, half, rng)


def first_copies(features: Floats, distance: float, ratio: float) -> Rows:
    """For each item, the first one that it is a copy of, or itself.

    A copy is within `distance`, and within `ratio` of the distance to the last of ten neighbours.
    """
    rows = np.ascontiguousarray(features).view(f"V{features[0].nbytes}")[:, 0]
    _, firsts, codes = np.unique(rows, return_index=True, return_inverse=True)
    distinct, rng = features[firsts] - features.mean(0), np.random.default_rng(0)
    edges = [np.zeros((2, 0), np.int64)]
    for _ in range(TRIES if len(distinct) > LARGEST_PART else 1):
        for part in _parts(distinct, np.arange(len(distinct)), rng):
            found = nearest(distinct[part], distinct[part], 11)
            lengths = found.distances.sqrt().numpy()
            asked, rank = np.nonzero(lengths <= np.minimum(distance, ratio * lengths[:, -1:]))
            edges.append(np.stack([part[asked], part[found.rows.numpy()[asked, rank]]]))
    sets = components(len(distinct), *np.hstack(edges))[codes]
    return np.asarray(np.unique(sets, return_index=True)[1][sets])
