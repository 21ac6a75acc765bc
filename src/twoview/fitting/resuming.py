"""Checkpoints, and the check that a resumed run is the same run."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from twoview import kinds as all_kinds
from twoview.errors import InputError
from twoview.kinds.base import Kind
from twoview.pairs import Source
from twoview.plan import Plan
from twoview.run import folder as run_folder
from twoview.run.folder import CHECKPOINT, RUN
from twoview.training.watching import History, State


@dataclass(frozen=True)
class Earlier:
    """What a run folder holds of a run. A finished one has no state to go on from."""

    options: dict[str, Any]
    digests: dict[str, str]
    plan: Plan
    kinds: list[Kind]
    history: History
    state: State | None


def digests(source: Source, uses_labels: bool) -> dict[str, str]:
    data = source.data
    parts: dict[str, Any] = dict(zip(("data", "second view"), source.fingerprints, strict=False))
    parts |= {"groups": data.groups, "same": data.same}
    parts["labels"] = data.labels.values if uses_labels and data.labels else None
    return {
        name: xxhash.xxh3_64_hexdigest(np.ascontiguousarray(values).data)
        for name, values in parts.items()
        if values is not None
    }


def save_checkpoint(
    folder: Path,
    options: dict[str, Any],
    of_data: dict[str, str],
    plan: Plan,
    kinds: list[Kind],
    history: History,
    state: State,
) -> None:
    document = {"options": options, "digests": of_data, "plan": asdict(plan), "history": history}
    run_folder.save(
        folder, CHECKPOINT, document | {"kinds": [*map(all_kinds.to_json, kinds)]}, state
    )


def earlier(folder: Path, options: dict[str, Any], resume: bool, overwrite: bool) -> Earlier | None:
    """The run to go on with. Otherwise the folder is made ready for a new one."""
    what = next((name for name in (CHECKPOINT, RUN) if run_folder.holds(folder, name)), None)
    if not resume or what is None:
        run_folder.claim(folder, overwrite or resume)
        folder.mkdir(parents=True, exist_ok=True)
        return None
    document, tensors = run_folder.load(folder, what)
    try:
        found = Earlier(
            dict(document["options"]),
            dict(document["digests"]),
            Plan(**document["plan"]),
            [*map(all_kinds.from_json, document["kinds"])],
            document["history"],
            tensors if what == CHECKPOINT else None,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise run_folder.damaged(folder, f"{what}.json lacks or garbles {error}") from None
    changed = [
        f"{name} was {found.options.get(name)!r} and is now {value!r}"
        for name, value in options.items()
        if found.options.get(name) != value
    ]
    if changed:
        raise InputError(f"Cannot resume: {'; '.join(changed)}. Undo that, or use another folder.")
    return found


def require_same_data(before: dict[str, str], now: dict[str, str]) -> None:
    if changed := sorted(name for name in before | now if before.get(name) != now.get(name)):
        raise InputError(
            f"Cannot resume: the {' and the '.join(changed)} changed since the run began. "
            "Undo that, or use another folder."
        )
