"""Names for the types that every room passes around."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.floating[Any]]
Rows: TypeAlias = NDArray[np.int64]  # Positions of items, or codes that are equal within a group
Keys: TypeAlias = NDArray[np.uint64]  # Hashes, and seeds of random views
Mask: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.object_]
Array: TypeAlias = NDArray[Any]  # Of whatever type the user gave
Matrix: TypeAlias = "Floats | csr_array"  # One row an item
Json: TypeAlias = dict[str, Any]
