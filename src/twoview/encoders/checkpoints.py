"""Loading published models: their files, their refusals, and the weights that they lack."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from twoview.errors import InputError, optional, some


@contextlib.contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each hub and library has errors of its own
        raise InputError(f"{message} ({' '.join(str(error).split())[:300]})") from error


def fetching(name: str) -> contextlib.AbstractContextManager[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    return _refusing(f"The encoder {name!r} cannot be loaded: check the name.")


def unusable(name: str, family: str, kind: str) -> str:
    return f"{name!r} is of the family {family}, which twoview cannot use for {kind}: use another."


def adapting(name: str, family: str, kind: str) -> contextlib.AbstractContextManager[None]:
    """Around the use of a model that was found."""
    return _refusing(unusable(name, family, kind))


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' table of unused and missing weights, which are checked here."""
    logging = optional("transformers", "pretrained").logging
    logging.disable_progress_bar()
    before = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(before)


def published_file(name: str, file: str) -> Any:
    """A JSON file of a model's folder or repository, or None if it has none."""
    if Path(name).is_dir():
        path = Path(name, file)
    else:
        hub = optional("huggingface_hub", "pretrained")
        try:
            path = Path(hub.hf_hub_download(name.rpartition(":")[2], file))
        except hub.errors.EntryNotFoundError:
            return None
    return json.loads(path.read_text("utf-8")) if path.exists() else None


@torch.no_grad()
def fill_missing(model: nn.Module, missing: Iterable[str], value: float) -> None:
    """With NaN, a vector shows whether a weight that the checkpoint lacks has reached it."""
    weights = model.state_dict()
    for name in missing:
        if name in weights and weights[name].is_floating_point():
            weights[name].fill_(value)


def require_whole(name: str, vectors: Tensor, missing: Iterable[str]) -> None:
    if not vectors.isfinite().all():
        raise InputError(
            f"The checkpoint {name!r} lacks weights that its vectors need, which would be random: "
            f"{some(sorted(missing), 3)}. Use another."
        )
