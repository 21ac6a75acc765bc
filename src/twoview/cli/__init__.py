"""The command line: arguments in, output out. Heavy imports wait until a command runs."""

import re
import sys
import warnings
from collections.abc import Sequence

from twoview.errors import InputError, TrainingError
from twoview.messages import VERBOSE, say

_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory")


def _warn(message: Warning | str, *_: object, **__: object) -> None:
    say(f"Note: {message}")


def main(arguments: Sequence[str] | None = None) -> None:
    from twoview.cli.commands import app

    VERBOSE.set(True)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warn
            app(arguments, result_action="return_value")
    except (InputError, TrainingError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (MemoryError, RuntimeError) as error:
        # Torch's allocators raise RuntimeError.
        if isinstance(error, RuntimeError) and not _NO_MEMORY.search(str(error)):
            raise
        sys.exit("Error: out of memory. Use fewer items or columns, or a smaller --chunk-size.")
    except KeyboardInterrupt:
        say("Interrupted.")
        sys.exit(130)
