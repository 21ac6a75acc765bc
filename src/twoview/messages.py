"""Printing that cannot end the work which it reports on."""

import os
import sys
from contextlib import suppress


def say(*lines: object, result: bool = False) -> None:
    """Results go to standard output, and the rest to standard error."""
    stream, text = sys.stdout if result else sys.stderr, "\n".join(map(str, lines))
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # The reader has left, as `head` does
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
