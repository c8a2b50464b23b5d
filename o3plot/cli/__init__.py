"""The o3plot command."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from ..errors import DetectorError, InputError
from .arguments import parse_arguments
lazy from .run import run_command  # It loads pandas, which --help does not need.


def run_process() -> int:
    """Run `main` as the entry point of a process, with garbage collection tuned for long-lived imports."""
    gc.set_threshold(500_000)
    status = main()
    gc.freeze()  # Together, these avoid garbage collection that takes a fifth of a short run.
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv` and return its exit status."""
    try:
        arguments = parse_arguments(argv)
        text, status = run_command(arguments)
    except (InputError, DetectorError) as error:
        print(f"o3plot: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("o3plot: Out of memory. Use a smaller --max-size or fewer variables.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("o3plot: Interrupted.", file=sys.stderr)
        return 130
    return _print_summary(text) or status


def _print_summary(text: str) -> int:
    """Print `text`. Return the exit status: 0, or 1 if standard output cannot be written."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the console cannot encode must not cause a failure.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit.
        print(
            f"o3plot: Could not print the summary ({error.strerror}). Any files were written.",
            file=sys.stderr,
        )
        return 1
    return 0
