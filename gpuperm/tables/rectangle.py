"""The fast way through a large table: Arrow's CSV reader, which keeps no text for plain numbers."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gpuperm.tables.cells import EMPTY, MISSING, NUMBER, TEXT, Spelling
from gpuperm.tables.grid import Grid, as_slice
from gpuperm.tables.slabs import TextSlab

_EXAMPLE_ROWS = 10  # the last of the first rows, which show what the columns hold
_EDGE_COLUMNS = 6  # names and annotations lie at the ends of a row, so the text of these is kept
_SLAB_BYTES, _SLAB_BYTES_PER_COLUMN = 1 << 22, 2000  # a slab costs time for each of its columns


class NotARectangle(Exception):
    """Some line is empty, has a cell more or fewer, or ends inside quotation marks."""


@dataclass
class Rectangle:
    """A `Slab` of lines with equally many cells. Only the text of the `worded` columns is kept."""

    utf8: memoryview
    parsing: arrow_csv.ParseOptions
    decimal: str
    gap: str
    worded: np.ndarray
    lines: np.ndarray
    widths: np.ndarray
    words: TextSlab | None = None

    def fill(self, name: str, numbers: np.ndarray, kinds: np.ndarray, spelling: Spelling) -> None:
        table = self._with_numbers(numbers, kinds)
        if table is None:  # a word, or another spelling of missing, where the first rows have none
            self.worded = np.ones_like(self.worded)
            table = self._read(dict.fromkeys(range(len(self.worded)), pa.string()))
        worded = np.flatnonzero(self.worded)
        self.words = self._as_text(table.select(worded.tolist()))
        shape = (len(self.lines), len(worded))
        of_words = np.empty(shape, order="F"), np.empty(shape, np.int8, order="F")
        self.words.fill(name, *of_words, spelling)
        numbers[:, as_slice(worded)], kinds[:, as_slice(worded)] = of_words

    def texts(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.words is not None and self.worded[columns].all():
            return self.words.texts(rows, np.cumsum(self.worded)[columns] - 1)
        # The text of a number is seldom asked for, so it is read again.
        distinct, places = np.unique(columns, return_inverse=True)
        return self._as_text(self._read(dict.fromkeys(distinct.tolist(), pa.string()))).texts(rows, places)

    def _with_numbers(self, numbers: np.ndarray, kinds: np.ndarray) -> pa.Table | None:
        """Fill in the columns that are not worded, if they hold only finite numbers and the usual gap."""
        plain = np.flatnonzero(~self.worded)
        types = dict(enumerate(np.where(self.worded, pa.string(), pa.float64()).tolist()))
        with suppress(NotARectangle):
            table = self._read(types) if len(plain) else None
            if table is not None:
                (batch,) = table.select(plain.tolist()).combine_chunks().to_batches()
                values = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                gaps = ~np.isfinite(values)
                numbers[:, as_slice(plain)] = values
                kinds[:, as_slice(plain)] = NUMBER - gaps * np.int8(NUMBER - (MISSING if self.gap else EMPTY))
                # Arrow reads inf and nan as numbers, and those need a closer look.
                if np.count_nonzero(gaps) == sum(column.null_count for column in batch.columns):
                    return table
        return None

    def _read(self, types: Mapping[int, pa.DataType]) -> pa.Table:
        names, named = list(map(str, range(len(self.worded)))), {str(j): kind for j, kind in types.items()}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self.utf8),
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(self.utf8) + 1),
                self.parsing,
                arrow_csv.ConvertOptions(
                    column_types=named,
                    include_columns=list(named),
                    null_values=[self.gap],
                    decimal_point=self.decimal,
                ),
            )
        except pa.ArrowInvalid:
            raise NotARectangle from None
        if len(table) != len(self.lines):
            raise NotARectangle
        return table

    def _as_text(self, table: pa.Table) -> TextSlab:
        cells = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
        if self.decimal == ",":  # as `swap_marks` does, by way of a character that no cell has
            for old, new in ((",", "\x1f"), (".", ","), ("\x1f", ".")):
                cells = pc.replace_substring(cells, old, new)
        return TextSlab(cells, self.lines, self.widths)


def rectangles(
    utf8: bytes, start: int, stop: int, line: int, delimiter: str, top: Grid
) -> Iterator[Rectangle]:
    """The text between two bytes, from row `line` on. It is expected to be like the last rows of `top`."""
    assert top.widths is not None
    width = int(top.widths[-1])
    # Arrow does not pass over spaces, between cells or before a quotation mark.
    has_quotes = b'"' in utf8
    spaced_quotes = has_quotes and b" " in utf8 and f'{delimiter} "'.encode() in utf8
    if width < 2 or delimiter == " " or spaced_quotes:
        raise NotARectangle
    parsing = arrow_csv.ParseOptions(delimiter=delimiter, quote_char='"' if has_quotes else False)
    kinds = top.kinds[:, :width]
    worded = (kinds != NUMBER).all(axis=0) | (kinds[-_EXAMPLE_ROWS:] == TEXT).any(axis=0)
    worded[:_EDGE_COLUMNS] = worded[-_EDGE_COLUMNS:] = True
    gap = _usual_gap(top, np.flatnonzero(~worded))

    size = max(_SLAB_BYTES, _SLAB_BYTES_PER_COLUMN * width)
    while start < stop:
        end = utf8.find(b"\n", start + size, stop) + 1 or stop
        text = memoryview(utf8)[start:end]
        n_rows = int(np.count_nonzero(np.frombuffer(text[:-1], np.uint8) == ord("\n"))) + 1
        if n_rows * (width - 1) > len(text):  # too few bytes for the delimiters alone
            raise NotARectangle
        yield Rectangle(
            text, parsing, top.decimal, gap, worded, np.arange(n_rows) + line, np.full(n_rows, width)
        )
        start, line = end, line + n_rows


def _usual_gap(top: Grid, columns: np.ndarray) -> str:
    """How the first rows most often spell a missing value."""
    counts = Counter[str]()
    for row in range(len(top.lines))[-_EXAMPLE_ROWS:]:
        counts.update(top.spell([row], columns[top.kinds[row, columns] <= MISSING]))
    return max(counts, key=counts.__getitem__, default="")
