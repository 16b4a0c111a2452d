"""The fast way through a large table: Arrow's CSV reader, which keeps no text for plain numbers."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from gpuperm.tables.cells import EMPTY, MISSING, NUMBER, TEXT, Spelling, swap_marks
from gpuperm.tables.grid import Grid, as_slice
from gpuperm.tables.slabs import TextSlab

FIRST_ROWS = 40
_EXAMPLE_ROWS = 10  # the last of the first rows, which show what the columns hold
_EDGE_COLUMNS = 6  # names and annotations lie at the ends of a row, so the text of these is kept


@dataclass
class Rectangle:
    """A `Slab` of equally long rows. The `worded` columns are in `words`, and the others in `batches`."""

    words: TextSlab
    worded: np.ndarray
    batches: list[pa.RecordBatch]
    gap_kind: int
    read_as_text: Callable[[list[int]], pa.Table]

    @property
    def lines(self) -> np.ndarray:
        return self.words.lines

    @property
    def widths(self) -> np.ndarray:
        return self.words.widths

    def fill(self, name: str, numbers: np.ndarray, kinds: np.ndarray, spelling: Spelling) -> None:
        shape = (len(self.lines), np.count_nonzero(self.worded))
        of_words = np.empty(shape, order="F"), np.empty(shape, np.int8, order="F")
        self.words.fill(name, *of_words, spelling)
        numbers[:, : len(self.worded)][:, self.worded], kinds[:, : len(self.worded)][:, self.worded] = (
            of_words
        )
        columns = as_slice(np.flatnonzero(~self.worded))
        starts = np.cumsum([0, *map(len, self.batches)])

        def copy(k: int) -> bool:
            """Whether the batch holds only finite numbers and gaps. Arrow reads inf and nan as numbers."""
            rows, batch = slice(starts[k], starts[k + 1]), self.batches[k]
            values = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            gaps = ~np.isfinite(values)
            numbers[rows, columns] = values
            kinds[rows, columns] = NUMBER - gaps * np.int8(NUMBER - self.gap_kind)
            return np.count_nonzero(gaps) == sum(column.null_count for column in batch.columns)

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            is_plain = all(list(pool.map(copy, range(len(self.batches)))))
        self.batches.clear()
        if not is_plain:
            doubtful = np.flatnonzero(~self.worded & (kinds[:, : len(self.worded)] != NUMBER).any(axis=0))
            found = spelling.read_many(_stacked(self.read_as_text(doubtful.tolist()).columns))
            numbers[:, doubtful], kinds[:, doubtful] = (part.reshape(len(doubtful), -1).T for part in found)

    def texts(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.worded[columns].all():
            return self.words.texts(rows, np.cumsum(self.worded)[columns] - 1)
        # The text of a number is seldom asked for, so it is read again.
        distinct, places = np.unique(columns, return_inverse=True)
        cells = _stacked(self.read_as_text(distinct.tolist()).columns)
        return TextSlab(cells, self.lines, self.widths).texts(rows, places)


def read_rectangle(utf8: bytes, delimiter: str, top: Grid) -> Rectangle | None:
    """The rows below `top`, if all are lines of one width, with words only where `top` has them."""
    assert top.widths is not None
    width, ending = int(top.widths[-1]), utf8[-1000:]
    n_rows = utf8.count(b"\n") - ending[len(ending.rstrip(b"\r\n")) :].count(b"\n") + 1 - FIRST_ROWS
    spaced_quotes = b'"' in utf8 and b" " in utf8 and f'{delimiter} "'.encode() in utf8
    if n_rows < FIRST_ROWS or width < 2 or delimiter == " " or spaced_quotes:
        return None
    examples = top.kinds[-_EXAMPLE_ROWS:, :width]
    worded = (top.kinds[:, :width] != NUMBER).all(axis=0) | (examples == TEXT).any(axis=0)
    worded[:_EDGE_COLUMNS] = worded[-_EDGE_COLUMNS:] = True
    gap = _usual_gap(top, np.flatnonzero(~worded))

    read = partial(_read, utf8, delimiter, width, gap)
    try:
        table = read(
            {j: pa.string() if is_text else pa.float64() for j, is_text in enumerate(worded.tolist())}
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != n_rows:  # an empty line, or a quoted line break
        return None
    cells = _stacked(table.select(np.flatnonzero(worded).tolist()).columns)
    words = TextSlab(cells, np.arange(n_rows) + FIRST_ROWS + 1, np.full(n_rows, width))
    batches = [] if worded.all() else table.select(np.flatnonzero(~worded).tolist()).to_batches()
    return Rectangle(
        words,
        worded,
        [batch for batch in batches if len(batch)],
        MISSING if gap else EMPTY,
        lambda columns: read(dict.fromkeys(columns, pa.string())),
    )


def _usual_gap(top: Grid, columns: np.ndarray) -> str:
    """How the first rows most often spell a missing value."""
    counts = Counter[str]()
    for row in range(len(top.lines))[-_EXAMPLE_ROWS:]:
        counts.update(top.spell([row], columns[top.kinds[row, columns] <= MISSING]))
    return swap_marks(max(counts, key=counts.__getitem__, default=""), top.decimal)


def _read(utf8: bytes, delimiter: str, width: int, gap: str, types: dict[int, pa.DataType]) -> pa.Table:
    # A batch costs time for each of its columns, so a wide table gets batches of more bytes.
    size = int(np.clip(2000 * width, 1 << 22, 1 << 30))
    named = {str(j): kind for j, kind in types.items()}
    return arrow_csv.read_csv(
        pa.BufferReader(utf8),
        arrow_csv.ReadOptions(
            column_names=list(map(str, range(width))), skip_rows=FIRST_ROWS, block_size=size
        ),
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(column_types=named, include_columns=list(named), null_values=[gap]),
    )


def _stacked(columns: Iterable[pa.ChunkedArray]) -> pa.Array:
    return pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
