"""Sets of features from a GMT file, or from a column of annotations."""

import csv
import io
import re
from os import PathLike

import pandas as pd

from gpuperm.tables.cells import Spelling
from gpuperm.tables.source import Source

_SEVERAL = re.compile(r"[;|]")


def read_gmt(file: str | PathLike[str], encoding: str | None = None) -> dict[str, list[str]]:
    """The sets of a GMT file, for `set_test`. Each line is a name, a description, then names of features."""
    source = Source.named(file, Spelling(), encoding)
    if source.kind != "text":
        raise ValueError(f"{source.path.name} is not a GMT file, which is text with tabs between its cells.")
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(io.StringIO(source.utf8.decode("utf-8-sig"), newline=None), 1):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\t"), [])]
        except csv.Error:  # a line too long to be one cell
            cells = [line]
        if not any(cells) or cells[0].startswith("#"):
            continue
        if len(cells) < 2 or not cells[0]:
            raise ValueError(
                f"Line {number} of {source.path.name} is not a set. In a GMT file each line has the set's "
                "name, a description and then its features, with tabs between them."
            )
        members = [cell for cell in cells[2:] if cell]
        if sets.setdefault(cells[0], members) != members:
            raise ValueError(
                f"Line {number} of {source.path.name} names a second set {cells[0]!r}. Rename one of them."
            )
    if not sets:
        raise ValueError(f"{source.path.name} holds no set.")
    return sets


def sets_of_annotation(column: pd.Series, features: pd.Index) -> dict[str, list[str]]:
    """A set for each label. A feature is in several if its cell lists them with ``;`` or ``|`` between."""
    sets: dict[str, list[str]] = {}
    for feature, cell in zip(features, column, strict=True):
        text = "" if pd.isna(cell) else f"{cell:.15g}" if isinstance(cell, float) else str(cell)
        for label in filter(None, map(str.strip, _SEVERAL.split(text))):
            sets.setdefault(label, []).append(str(feature))
    return sets
