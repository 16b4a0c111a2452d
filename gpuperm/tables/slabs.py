"""Rows of text cells to a grid. The text stays in Arrow arrays, a slab of rows in each."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuperm.tables.cells import EMPTY, Spelling, swap_marks
from gpuperm.tables.grid import Grid, Positions
from gpuperm.tables.limits import LONGEST_CELL, check_padding

NumberedRows = Iterable[tuple[int, Sequence[str]]]

_CELLS_AT_ONCE = 1 << 16  # these and their temporaries stay in the cache
_MOST_THREADS = 8


class Slab(Protocol):
    """Successive rows of a file: the number of each, and how many cells it had."""

    @property
    def lines(self) -> np.ndarray: ...

    @property
    def widths(self) -> np.ndarray: ...

    def fill(self, name: str, numbers: np.ndarray, kinds: np.ndarray, spelling: Spelling) -> None:
        """Write each cell's number and kind."""

    def texts(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The cells at these rows and columns, as they are after `swap_marks`."""


@dataclass(frozen=True)
class TextSlab:
    """Rows padded to one width. `cells` go down each column in turn, and have been through `swap_marks`."""

    cells: pa.Array
    lines: np.ndarray
    widths: np.ndarray

    def fill(self, name: str, numbers: np.ndarray, kinds: np.ndarray, spelling: Spelling) -> None:
        height = len(self.lines)
        if (lengths := pc.utf8_length(self.cells).to_numpy()).max() > LONGEST_CELL:
            raise overlong_cell(name, self.lines[lengths.argmax() % height])
        step = _CELLS_AT_ONCE // height + 1
        for first in range(0, len(self.cells) // height, step):
            found = spelling.read_many(self.cells.slice(first * height, step * height))
            columns = slice(first, first + len(found[0]) // height)
            numbers[:, columns], kinds[:, columns] = (part.reshape(-1, height).T for part in found)

    def texts(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        at = rows[:, None] + columns * len(self.lines)
        return self.cells.take(at.ravel()).to_numpy(zero_copy_only=False).reshape(at.shape)


def slabs_of(rows: NumberedRows) -> Iterator[TextSlab]:
    """Gather the rows that have cells. A row far wider than its neighbours gets a slab of its own."""
    gathered: list[tuple[int, Sequence[str]]] = []
    width = written = 0
    for line, cells in rows:
        padded = (len(gathered) + 1) * max(width, len(cells))
        if cells and gathered and padded > min(16 * _CELLS_AT_ONCE, 4 * written + 1000):
            yield _slab(gathered)
            gathered, width, written = [], 0, 0
        if cells:
            gathered.append((line, cells))
            width, written = max(width, len(cells)), written + len(cells)
    if gathered:
        yield _slab(gathered)


def _slab(gathered: list[tuple[int, Sequence[str]]]) -> TextSlab:
    lines, rows = zip(*gathered, strict=True)
    cells = pa.array(list(chain.from_iterable(zip_longest(*rows, fillvalue=""))), pa.string())
    return TextSlab(cells, np.array(lines), np.array([len(row) for row in rows]))


def grid_from_rows(name: str, rows: NumberedRows, spelling: Spelling) -> Grid:
    """The grid of cells that came one by one, as a worksheet's do, so that a short row is no fault."""
    if spelling.decimal == ",":
        rows = ((line, [swap_marks(cell, ",") for cell in cells]) for line, cells in rows)
    return replace(grid_from_slabs(name, list(slabs_of(rows)), spelling), widths=None)


def grid_from_slabs(name: str, slabs: Sequence[Slab], spelling: Spelling) -> Grid:
    if not slabs:
        raise ValueError(f"{name} is empty. Check the export.")
    lines, widths = np.concatenate([s.lines for s in slabs]), np.concatenate([s.widths for s in slabs])
    remedy = f"Delete the stray cells at the end of row {lines[widths.argmax()]}."
    check_padding(name, len(lines), int(widths.max()), int(widths.sum()), remedy)
    starts = np.cumsum([0, *(len(slab.lines) for slab in slabs)])
    # Slabs hold columns, which a tall table takes faster if its own columns lie in one piece.
    shape = len(lines), int(widths.max())
    order: Literal["C", "F"] = "F" if shape[0] > shape[1] else "C"
    numbers, kinds = np.empty(shape, order=order), np.empty(shape, np.int8, order)
    reaches = [slab.widths.max() for slab in slabs]

    def fill(k: int) -> None:
        rows, reach = slice(starts[k], starts[k + 1]), reaches[k]
        slabs[k].fill(name, numbers[rows], kinds[rows], spelling)
        numbers[rows, reach:], kinds[rows, reach:] = np.nan, EMPTY

    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        list(pool.map(fill, range(len(slabs))))

    def spell(at_rows: Positions, at_columns: Positions) -> list[str]:
        rows, columns = np.asarray(at_rows, dtype=int), np.asarray(at_columns, dtype=int)
        cells = np.full((len(rows), len(columns)), "", dtype=object)
        owners = np.searchsorted(starts, rows, side="right") - 1
        for k in np.unique(owners).tolist():
            i, j = np.flatnonzero(owners == k), np.flatnonzero(columns < reaches[k])
            cells[np.ix_(i, j)] = slabs[k].texts(rows[i] - starts[k], columns[j])
        texts = cells.ravel().tolist()
        return [swap_marks(text, ",") for text in texts] if spelling.decimal == "," else texts

    return Grid(name, numbers, kinds, spell, lines, decimal=spelling.decimal, widths=widths)


def overlong_cell(name: str, line: int) -> ValueError:
    return ValueError(
        f"{name}, row {line}: a cell is longer than the limit of {LONGEST_CELL:,} characters. "
        "Shorten it, or remove a quotation mark that is never closed."
    )
