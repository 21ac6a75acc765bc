"""Checkpoints, and the check that a resumed run is the same run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from twoview.aliases import Array, Json
from twoview.data.labels import key_codes
from twoview.errors import InputError
from twoview.pairs import Source
from twoview.run import folder as run_folder
from twoview.run import schema
from twoview.run.folder import CHECKPOINT, RUN
from twoview.training.monitor import History, State


class Earlier(NamedTuple):
    """What a folder holds of a run. A finished one has no state to go on from."""

    setup: schema.Setup
    history: History
    state: State | None


def digests(source: Source, uses_labels: bool) -> dict[str, str]:
    data = source.data
    parts: dict[str, Array] = dict(zip(("data", "second view"), source.fingerprints, strict=False))
    groups = data.recordings if data.groups is None else data.groups
    parts |= {
        n: key_codes(k) for n, k in (("groups", groups), ("same", data.same)) if k is not None
    }
    parts |= {"labels": data.labels.values} if uses_labels and data.labels else {}
    return {n: xxhash.xxh3_64_hexdigest(np.ascontiguousarray(v).data) for n, v in parts.items()}


def save_checkpoint(folder: Path, setup: schema.Setup, history: History, state: State) -> None:
    run_folder.save(folder, CHECKPOINT, setup.entry() | {"history": history}, state)


def earlier(folder: Path, options: Json, objective: object) -> Earlier | None:
    """The run to go on with, if the folder holds one."""
    what = next((name for name in (CHECKPOINT, RUN) if run_folder.holds(folder, name)), None)
    if what is None:
        return None
    document, tensors = schema.read(folder, what, objective)
    with schema.understanding(folder):
        setup, history = schema.Setup.of(document), document["history"]
    changed = [
        f"{name} was {setup.options.get(name)!r} and is now {value!r}"
        for name, value in options.items()
        if setup.options.get(name, value) != value
    ]
    if changed:
        raise InputError(f"Cannot resume: {'; '.join(changed)}. Undo that, or use another folder.")
    return Earlier(setup, history, tensors if what == CHECKPOINT else None)


def require_same_data(before: dict[str, str], now: dict[str, str]) -> None:
    if changed := sorted(name for name in before | now if before.get(name) != now.get(name)):
        raise InputError(
            f"Cannot resume: the {' and the '.join(changed)} changed since the run began. "
            "Undo that, or use another folder."
        )
