"""The vectors that commands have made since a run was saved, in a file beside it.

It is only a cache: if it cannot be written or read, the items are embedded again.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors
from safetensors.numpy import save_file

from twoview.aliases import Array
from twoview.data.writing import replacing
from twoview.errors import InputError
from twoview.representations.fixed import Cached
from twoview.run import folder as run_folder

FILE = "seen.safetensors"


def recall(folder: Path, revision: str | None, caches: list[Cached]) -> None:
    with (
        suppress(OSError, ValueError, safetensors.SafetensorError),
        safetensors.safe_open(folder / FILE, "np") as file,
    ):
        for at, cache in enumerate(caches if file.metadata() == {"run": revision} else []):
            cache.add(file.get_tensor(f"hashes{at}"), file.get_tensor(f"vectors{at}"))
            cache.known = cache.hashes


def keep(folder: Path, revision: str | None, caches: list[Cached]) -> None:
    if all(cache.hashes is cache.known for cache in caches):
        return
    arrays: dict[str, Array] = {}
    for at, cache in enumerate(caches):
        new = ~np.isin(cache.hashes, cache.saved)
        arrays[f"hashes{at}"], arrays[f"vectors{at}"] = cache.hashes[new], cache.stored[new]
    with suppress(OSError, InputError, safetensors.SafetensorError), run_folder.writing(folder):
        if revision == run_folder.revision(folder):
            with replacing(folder / FILE) as partial:
                save_file(arrays, partial, {"run": str(revision)})
