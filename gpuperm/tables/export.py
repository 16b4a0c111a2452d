"""The interface behind which each program's export is read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from gpuperm.tables.layout import Layout, Request
from gpuperm.tables.source import Source


@dataclass(frozen=True)
class Export:
    """One program's way of writing a table.

    Attributes
    ----------
    layout
        The source's layout, or None if the source is not this program's.
    samples_in
        A user who gives the other orientation gets the file read as a plain table.
    kinds
        The kinds of source that the program writes.
    """

    name: str
    layout: Callable[[Source, Request], Layout | None]
    samples_in: Literal["rows", "columns"] | None = None
    kinds: tuple[str, ...] = ("text", "workbook", "parquet")
