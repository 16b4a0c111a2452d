"""The command line. Its modules import numerical libraries only once a command runs."""

import signal
import sys
from collections.abc import Sequence

import typer

from gpuperm.cli.commands import app
from gpuperm.cli.console import complain

INTERRUPTED = 130
"""The status into which Typer turns Ctrl-C."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status: 2, after one message, for bad input."""
    typed = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    status = _run(typed)
    if status == INTERRUPTED:
        has_checkpoint = any(word.partition("=")[0] == "--checkpoint" for word in typed)
        sequel = "The same command resumes." if has_checkpoint else "With --checkpoint FILE a run can resume."
        print(f"Interrupted. {sequel}", file=sys.stderr, flush=True)
        if arguments is None:  # end as shells expect, and without waiting for busy threads
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
    return status


def _run(arguments: list[str]) -> int:
    try:
        return app(arguments, "gpuperm", standalone_mode=False, obj=arguments) or 0
    except typer.TyperException as error:
        complain(f"{error.format_message().rstrip('.')}. See --help.")
    except ValueError as error:
        complain(str(error))
    except MemoryError:
        complain("There is not enough memory for this table. Keep fewer features with --data.")
    return 2
