"""A rectangle of cells, whatever file it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuperm.tables.cells import MISSING, NUMBER, Spelling, swap_marks, tidy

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
        The number that a spreadsheet would give each row.
    widths
        For delimited text, how many cells each row had before it was padded.
    header_row
        Where the format itself fixes the header.
    all_numbers
        Whether this is a matrix of numbers, whose kinds need not be looked at.
    bare
        Whether this is an array, which cannot name its rows.
    origin
        Where the cells were gathered from another grid, the place of each in that one.
    """

    name: str
    numbers: np.ndarray
    kinds: np.ndarray
    spell: Callable[[Positions, Positions], list[str]]
    lines: np.ndarray
    decimal: str = "."
    widths: np.ndarray | None = None
    header_row: int | None = None
    all_numbers: bool = False
    bare: bool = False
    transposed: bool = False
    origin: Callable[[int, int], str] | None = None
    notes: list[str] = field(default_factory=list)

    def texts(self, rows: Positions, columns: Positions) -> list[str]:
        """The text along one row or one column; numbers get a decimal point, and no other mark."""
        cells = self.spell(columns, rows) if self.transposed else self.spell(rows, columns)
        numeric = (
            (self.kinds[np.asarray(rows, dtype=int)[:, None], np.asarray(columns, dtype=int)] == NUMBER)
            .ravel()
            .tolist()
        )
        plain, tidied = _UNGROUP[self.decimal], {cell: tidy(cell) for cell in set(cells)}
        pairs = zip(cells, numeric, strict=True)
        return [tidied[cell].translate(plain) if is_number else tidied[cell] for cell, is_number in pairs]

    def place(self, row: int, column: int) -> str:
        """Where a person finds the cell."""
        row, column = (column, row) if self.transposed else (row, column)
        if self.origin is not None:
            return self.origin(row, column)
        return f"{self.name}, row {self.lines[row]}, column {column + 1}"

    def transpose(self) -> "Grid":
        return replace(self, numbers=self.numbers.T, kinds=self.kinds.T, transposed=not self.transposed)


def grid_from_frame(name: str, frame: pd.DataFrame, spelling: Spelling) -> Grid:
    """The grid of a typed table, whose numbers never pass through text."""
    header = [str(label) for label in frame.columns]
    numbers = np.zeros((len(frame) + 1, len(header)))
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
    numbers[1:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    kinds = np.where(np.isnan(numbers), np.int8(MISSING), np.int8(NUMBER))
    for infinity in ("inf", "-inf"):
        found = numbers == float(infinity)
        numbers[found], kinds[found] = spelling.read(infinity)

    def spell(rows: Positions, columns: Positions) -> list[str]:
        body = iter(frame.iloc[[row - 1 for row in rows if row], columns].to_numpy(dtype=object))
        cells = [cell for row in rows for cell in (next(body) if row else [header[j] for j in columns])]
        return [spell_value(cell, spelling.decimal) for cell in cells]

    def read(cells: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return spelling.read_many(pa.array([swap_marks(cell, spelling.decimal) for cell in cells], "string"))

    numbers[0], kinds[0] = read(header)
    for column in np.flatnonzero(~numeric).tolist():
        numbers[1:, column], kinds[1:, column] = read(spell(range(1, len(numbers)), [column]))
    return Grid(name, numbers, kinds, spell, np.arange(len(numbers)), spelling.decimal, header_row=0)


def grid_from_matrix(name: str, matrix: np.ndarray) -> Grid:
    """The grid of a matrix of numbers. It has no header, and the matrix is neither copied nor read."""

    def spell(rows: Positions, columns: Positions) -> list[str]:
        cells = matrix[np.ix_(np.asarray(rows, dtype=int), np.asarray(columns, dtype=int))].ravel().tolist()
        return ["" if np.isnan(cell) else spell_value(cell, ".") for cell in cells]

    kinds = np.broadcast_to(np.int8(NUMBER), matrix.shape)
    return Grid(name, matrix, kinds, spell, np.arange(len(matrix)) + 1, all_numbers=True, bare=True)


def spell_value(value: object, decimal: str) -> str:
    """A typed cell as text that reads back exactly."""
    if isinstance(value, float):
        return str(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """A slice where it can be one, so that a large table is not copied."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(positions[0], positions[-1] + 1)
    return positions
