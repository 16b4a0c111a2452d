"""The command line. Its modules import numerical libraries only once a command runs."""

import sys
from collections.abc import Sequence

import typer

from gpuperm.cli.commands import app
from gpuperm.cli.console import complain


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status: 2, after one message, for bad input."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        return app(arguments, "gpuperm", standalone_mode=False, obj=arguments) or 0
    except typer.TyperException as error:
        complain(f"{error.format_message().rstrip('.')}. See --help.")
    except ValueError as error:
        complain(str(error))
    except MemoryError:
        complain("There is not enough memory for this table. Keep fewer features with --data.")
    return 2
