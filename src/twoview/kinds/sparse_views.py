"""Views and defaults for sparse rows, which texts and sparse tables share."""

import numpy as np
from scipy.sparse import csr_array

from twoview import draws
from twoview.aliases import Json, Keys, Mask, Rows

DROPPED = 0.15


def bag_defaults(count: int, temperatures: list[float]) -> Json:
    steps = round(np.clip(20 * count / 512, 150, 4000))
    return {"head": "none", "temperatures": temperatures, "batch_size": 512, "steps": steps}


def unit_rows(matrix: csr_array) -> csr_array:
    """Scale a CSR matrix's rows to length 1, in place."""
    lengths = np.diff(matrix.indptr)
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    norms = np.sqrt(np.bincount(owners, np.square(matrix.data))).astype(np.float32)
    matrix.data /= np.maximum(norms, 1e-12)[owners]
    return matrix


def kept(lengths: Rows, keys: Keys, views: str) -> Mask:
    """For consecutive runs of entries, which to keep. A run that would be emptied stays whole.

    Under `split` an item's two views share their draws, and each takes what the other leaves.
    """
    owners = np.repeat(np.arange(len(lengths)), lengths)
    places = (np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]).astype(np.uint64)
    if views == "split":
        keep = (draws.draw((keys | 1)[owners], places) < 0.5) == (keys & 1)[owners]
    else:
        keep = draws.draw(keys[owners], places) >= DROPPED
    keep |= (np.bincount(owners, keep, len(lengths)) == 0)[owners]
    return np.asarray(keep, bool)


def thinned(matrix: csr_array, keys: Keys, views: str) -> csr_array:
    """Drop entries from a CSR matrix, in place."""
    matrix.data *= kept(np.diff(matrix.indptr), keys, views)
    matrix.eliminate_zeros()
    return unit_rows(matrix)
