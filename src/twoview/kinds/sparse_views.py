"""Views of sparse rows, which texts and sparse tables share."""

from typing import Any

import numpy as np

from twoview import draws

DROPPED = 0.15


def unit_rows(matrix: Any) -> Any:
    """Scale a CSR matrix's rows to length 1, in place."""
    lengths = np.diff(matrix.indptr)
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    norms = np.sqrt(np.bincount(owners, np.square(matrix.data))).astype(np.float32)
    matrix.data /= np.maximum(norms, 1e-12)[owners]
    return matrix


def kept(lengths: Any, keys: draws.Keys, views: str) -> Any:
    """For consecutive runs of entries, which to keep. A run that would be emptied stays whole.

    Under `split` an item's two views share their draws, and each takes what the other leaves.
    """
    owners = np.repeat(np.arange(len(lengths)), lengths)
    places = (np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]).astype(np.uint64)
    if views == "split":
        keep = (draws.draw((keys | 1)[owners], places) < 0.5) == (keys & 1)[owners]
    else:
        keep = draws.draw(keys[owners], places) >= DROPPED
    return keep | (np.bincount(owners, keep, len(lengths)) == 0)[owners]


def thinned(matrix: Any, keys: draws.Keys, views: str) -> Any:
    """Drop entries from a CSR matrix, in place."""
    matrix.data *= kept(np.diff(matrix.indptr), keys, views)
    matrix.eliminate_zeros()
    return unit_rows(matrix)
