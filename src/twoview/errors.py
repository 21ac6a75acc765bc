"""Errors whose message is meant for the user: it names the cause and the fix."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """The data, an option or a run folder cannot be used as given. The message says why.

    >>> import twoview
    >>> twoview.read([])
    Traceback (most recent call last):
    twoview.errors.InputError: Expected one row for each item, not list of shape (0,). ...
    """


class TrainingError(RuntimeError):
    """Training could not go on. The estimator keeps the last good state, and can be used.

    >>> model.set_params(learning_rate=1e6, steps=50).fit(X)
    Traceback (most recent call last):
    twoview.errors.TrainingError: Training diverged at step ...
    """


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted, for a message."""
    quoted: Sequence[str] = [repr(str(name)[:200]) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def choose(what: str, name: object, choices: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"Unknown {what} {name!r}: choose one of {', '.join(choices)}.")
    return choices[name]


def optional(module: str, extra: str) -> Any:
    """Import a module that only an extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs {module}: run pip install ".[{extra}]" in the twoview checkout.'
        ) from error
