"""The command line: arguments in, output out. Heavy imports wait until a command runs."""

import os
import sys
import warnings
from collections.abc import Sequence

from twoview.errors import InputError, TrainingError


def _warn(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Note: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    from twoview.cli.commands import app

    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warn
            app(arguments, result_action="return_value")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, TrainingError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer items or columns, or a smaller --chunk-size.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
