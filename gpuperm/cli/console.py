"""Printing. Names come from users' files, so nothing is read as markup or sent as a control code."""

import os
from collections.abc import Iterable, Sequence

import rich.console
from rich.table import Table
from rich.text import Text

from gpuperm.wording import printable

_UNLIMITED_WIDTH = 1000


class Console(rich.console.Console):
    def on_broken_pipe(self) -> None:
        """The reader has gone, as with `| head`. The run goes on, so that its files are still written."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def say(*lines: str, style: str | None = None) -> None:
    console = Console(soft_wrap=True)
    for line in lines:
        console.print(_plain(line, console), style=style)


def heading(title: str) -> None:
    say("", title, style="bold")


def complain(message: str) -> None:
    console = Console(stderr=True, soft_wrap=True)
    console.print(_plain(f"Error: {message}", console))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text to the left and numbers to the right. No cell is cut short."""
    console = Console()
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    rows = list(rows)
    table = Table(box=None, padding=(0, 0, 0, 2))
    for name, first in zip(header, rows[0], strict=True):
        table.add_column(
            _plain(name, console), justify="left" if isinstance(first, str) else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(
            *(_plain(f"{cell:.3g}" if isinstance(cell, float) else str(cell), console) for cell in row)
        )
    console.print(table)


def _plain(text: str, console: Console) -> Text:
    lines = "\n".join(map(printable, text.split("\n")))
    return Text(lines.encode(console.encoding, "replace").decode(console.encoding))
