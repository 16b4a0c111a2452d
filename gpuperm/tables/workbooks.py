"""Excel workbooks."""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from gpuperm.tables.cells import Spelling
from gpuperm.tables.grid import Grid, spell_value
from gpuperm.tables.naming import find_name, listing
from gpuperm.tables.refusals import refusing_damage
from gpuperm.tables.slabs import grid_from_rows

_LAST_ROW = 1 << 20  # Excel's
_FIRST_ROWS = 60

Rows = list[tuple[int, tuple[Any, ...]]]


class Workbook:
    def __init__(self, path: Path) -> None:
        self.path = path
        with refusing_damage(path):
            self._content = path.read_bytes()
            self._book = self._load(computed=False)
        self.titles: list[str] = [sheet.title for sheet in self._book.worksheets]

    def grid(self, title: str, spelling: Spelling) -> Grid:
        """The sheet `title`, or else the first that holds a table."""
        others: list[str] = []
        if title:
            title = self.titles[find_name(title, self.titles, "sheet", self.path.name)]
        with refusing_damage(self.path), warnings.catch_warnings(action="ignore"):
            if not title:
                others = [sheet.title for sheet in self._book.worksheets if sheet.sheet_state == "visible"]
                title = max(others, key=self._likeness_to_a_table)
                others.remove(title)
            rows = self._values(title)
        typed = (cell for _, row in rows[1:100] for cell in row[:500] if isinstance(cell, str))
        spelling = spelling.suited_to(typed)
        cells = ((line, [spell_value(cell, spelling.decimal) for cell in row]) for line, row in rows)
        grid = grid_from_rows(f"{self.path.name}::{title}", cells, spelling)
        if others:
            grid.notes.append(f"The sheet {title} was read. For another ({listing(others)}), add ::NAME.")
        return grid

    def _load(self, computed: bool) -> Any:
        from openpyxl import load_workbook

        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            return load_workbook(io.BytesIO(self._content), read_only=True, data_only=computed)

    def _values(self, title: str) -> Rows:
        rows = list(_filled_rows(self._book[title]))
        if not any(isinstance(cell, str) and cell.startswith("=") for _, row in rows for cell in row):
            return rows
        computed, written = list(_filled_rows(self._load(computed=True)[title])), dict(rows)
        # A workbook that was never calculated has no results; its formulas then stay text, not blanks.
        pairs = (pair for line, row in computed for pair in zip(written.get(line, ()), row, strict=False))
        return computed if any(result is not None for cell, result in pairs if cell != result) else rows

    def _likeness_to_a_table(self, title: str) -> tuple[bool, bool]:
        """A cover sheet has few rows of several cells, and a key to the other sheets has no numbers."""
        top = [row for _, row in islice(_filled_rows(self._book[title]), _FIRST_ROWS)]
        is_table = sum(len(row) - row.count(None) > 1 for row in top) > 3
        cells = (str(cell) for row in top for cell in row)
        return is_table, is_table and any(cell[-1:].isdecimal() and not cell[0].isalpha() for cell in cells)


def _filled_rows(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Each row up to its last value. Cells that are only formatted can lie anywhere, and cost nothing."""
    sheet.reset_dimensions()  # some programs record too small a range
    for line, row in enumerate(islice(sheet.iter_rows(values_only=True), _LAST_ROW), 1):
        if n_filled := len(row) - row.count(None):
            filled = (j for j, cell in enumerate(row, 1) if cell is not None)
            yield line, row[: next(islice(filled, n_filled - 1, None))]
