"""Printing and progress, which cannot end the work that they report on."""

import os
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

LINE_SECONDS = 10.0  # Between lines of progress, where there is no terminal for a bar
VERBOSE = ContextVar("verbose", default=True)


def say(*lines: object, result: bool = False, wrapped: bool = True) -> None:
    """Results go to standard output, and the rest to standard error."""
    stream, text = sys.stdout if result else sys.stderr, "\n".join(map(str, lines))
    if wrapped and stream.isatty():  # The terminal itself would break words and numbers
        width = shutil.get_terminal_size().columns
        text = "\n".join(
            textwrap.fill(line, width, break_on_hyphens=False) if len(line) > width else line
            for line in text.split("\n")
        )
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # The reader has left, as `head` does
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Progress:
    """Of work that may be long. Nothing shows for the first two seconds."""

    def __init__(self, what: str, total: int | None) -> None:
        self.what, self.total, self.done = what, total, 0
        self.began = self.shown = time.perf_counter()
        self.bar: rich.progress.Progress | None = None

    def advance(self, count: int) -> None:
        self.reach(self.done + count)

    def reach(self, done: int) -> None:
        self.done, now = done, time.perf_counter()
        if not VERBOSE.get() or now - self.began < 2:
            return
        if self.bar is None and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            columns = (
                progress.BarColumn(None),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
            )
            self.bar = progress.Progress(
                self.what, *columns, console=Console(stderr=True), transient=True
            )
            self.bar.add_task("", total=self.total)
            self.bar.start()
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=done)
        elif now - self.shown > LINE_SECONDS:
            self.shown = now
            say(f"{self.what}: {done:,}" + (f" of {self.total:,}" if self.total else ""))


_OPEN = ContextVar[Progress | None]("progress", default=None)


@contextmanager
def working(what: str, total: int | None) -> Iterator[Progress]:
    """Work inside other work advances the outer bar."""
    if outer := _OPEN.get():
        yield outer
        return
    token = _OPEN.set(progress := Progress(what, total))
    try:
        yield progress
    finally:
        _OPEN.reset(token)
        if progress.bar:
            progress.bar.stop()
