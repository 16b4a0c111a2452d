"""A rectangle of cells, whatever file it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gpuperm.tables.bulk import read_cells
from gpuperm.tables.cells import MISSING, NUMBER, TEXT, Spelling, tidy

Positions = Sequence[int] | np.ndarray

_UNGROUP = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}


@dataclass(frozen=True, eq=False)
class Grid:
    """Every cell's number and kind, and its text on request.

    Attributes
    ----------
    spell
        The raw text of the cells at the given rows and columns, row after row.
    lines
        The line of the file on which each row starts.
    widths
        For delimited text, how many cells each row had before it was padded.
    header_row
        Where the format itself fixes the header.
    matrix_start
        For array files, the first column of the matrix; other variables come before it.
    bare
        Whether this is an array, which cannot name its rows.
    """

    name: str
    numbers: np.ndarray
    kinds: np.ndarray
    spell: Callable[[Positions, Positions], list[str]]
    lines: np.ndarray
    decimal: str = "."
    widths: np.ndarray | None = None
    header_row: int | None = None
    matrix_start: int | None = None
    bare: bool = False
    transposed: bool = False
    notes: list[str] = field(default_factory=list)

    def texts(self, rows: Positions, columns: Positions) -> list[str]:
        """The text along one row or one column; numbers get a decimal point, and no other mark."""
        cells = self.spell(columns, rows) if self.transposed else self.spell(rows, columns)
        numeric = (self.kinds[np.asarray(rows)[:, None], columns] == NUMBER).ravel().tolist()
        plain = _UNGROUP[self.decimal]
        pairs = zip(cells, numeric, strict=True)
        return [tidy(cell).translate(plain) if is_number else tidy(cell) for cell, is_number in pairs]

    def place(self, row: int, column: int) -> str:
        """Where a person finds the cell."""
        row, column = (column, row) if self.transposed else (row, column)
        return f"{self.name}, row {self.lines[row]}, column {column + 1}"

    def transpose(self) -> "Grid":
        return replace(self, numbers=self.numbers.T, kinds=self.kinds.T, transposed=not self.transposed)


def grid_from_frame(name: str, frame: pd.DataFrame, spelling: Spelling) -> Grid:
    """The grid of a typed table, whose numbers never pass through text."""
    header = [str(label) for label in frame.columns]
    numbers = np.empty((len(frame) + 1, len(header)))
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
    numbers[1:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    kinds = np.where(np.isnan(numbers), np.int8(MISSING), np.int8(NUMBER))
    kinds[np.isinf(numbers)] = TEXT

    def spell(rows: Positions, columns: Positions) -> list[str]:
        body = iter(frame.iloc[[row - 1 for row in rows if row], columns].to_numpy(dtype=object))
        cells = [cell for row in rows for cell in (next(body) if row else [header[j] for j in columns])]
        return [spell_value(cell, spelling.decimal) for cell in cells]

    numbers[0], kinds[0] = read_cells(header, spelling)
    for column in np.flatnonzero(~numeric).tolist():
        cells = spell(range(1, len(numbers)), [column])
        numbers[1:, column], kinds[1:, column] = read_cells(cells, spelling)
    return Grid(name, numbers, kinds, spell, np.arange(len(numbers)), spelling.decimal, header_row=0)


def spell_value(value: object, decimal: str) -> str:
    """A typed cell as text that reads back exactly."""
    if isinstance(value, float):
        return str(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)
