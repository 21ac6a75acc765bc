"""Random numbers that depend on a key and a counter alone.

Each view has a key, so no thread count, chunking or restart can change its draws.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoview.aliases import Keys


def draw(key: Any, counter: Any) -> Any:
    """Uniform in [0, 1) by the SplitMix64 mixer. Takes uint64 scalars or arrays, in Numba too."""
    bits = key + counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int32(bits >> np.uint64(40)) * np.float32(2.0**-24)


def uniform(keys: Keys, count: int, stream: int = 0) -> NDArray[np.float32]:
    """`count` uniform numbers for each key. Different streams are independent."""
    counters = np.arange(count, dtype=np.uint64) + np.uint64(stream << 32)
    return np.asarray(draw(keys[:, None], counters), dtype=np.float32)


def normal(keys: Keys, count: int, stream: int = 0) -> NDArray[np.float32]:
    """`count` standard normal numbers for each key, by Box and Muller's transform."""
    radius, turn = np.split(uniform(keys, count + count % 2, stream), 2, axis=1)
    radius, angle = np.sqrt(-2 * np.log(1 - radius)), turn * np.float32(2 * np.pi)
    return np.hstack([radius * np.cos(angle), radius * np.sin(angle)])[:, :count]
