"""`Spelling.read` for millions of cells: Arrow converts plain numbers, exactly, where they lie."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuperm.tables.cells import EMPTY, NUMBER, PLAIN_NUMBER, Spelling

ESCAPE = "\x1f"  # stands for a delimiter inside a cell
UNUSED = "\x1e"  # a delimiter for cells that have none
_BLOCK_CELLS = 1 << 16  # a block and its temporaries stay in the cache
_MOST_THREADS = 8
_IN_SIGN_OR_EXPONENT = np.isin(np.arange(256), list(b"+-eE"))


def read_cells(cells: Sequence[str], spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """The number and kind of each cell."""
    return _read_rows([cell.replace(UNUSED, " ") for cell in cells], UNUSED, spelling)[:2]


def read_padded(
    rows: Sequence[str], width: int, delimiter: str, spelling: Spelling
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Numbers and kinds, rows x `width`, and each row's count of cells. They are void if a row is wider."""
    numbers, kinds = np.empty((len(rows), width)), np.empty((len(rows), width), dtype=np.int8)
    widths, step = np.empty(len(rows), dtype=int), _BLOCK_CELLS // width + 1

    def read_block(start: int) -> None:
        block = slice(start, start + step)
        values, their_kinds, widths[block] = _read_rows(rows[block], delimiter, spelling)
        if (widths[block] == width).all():
            numbers[block], kinds[block] = values.reshape(-1, width), their_kinds.reshape(-1, width)
        elif widths[block].max() <= width:
            present = np.arange(width) < widths[block, None]
            numbers[block], kinds[block] = np.nan, EMPTY
            numbers[block][present], kinds[block][present] = values, their_kinds

    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        list(pool.map(read_block, range(0, len(rows), step)))
    return numbers, kinds, widths


def _read_rows(
    rows: Sequence[str], delimiter: str, spelling: Spelling
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The number and kind of each cell, row after row, and each row's count of cells."""
    encoded = [row.encode() for row in rows]
    data = np.frombuffer(delimiter.encode().join([*encoded, b""]), dtype=np.uint8)
    is_delimiter = data == ord(delimiter)
    ends = np.flatnonzero(is_delimiter)
    widths = np.diff(np.searchsorted(ends, np.cumsum([len(row) + 1 for row in encoded])), prepend=0)

    # Looking for bytes that no number has costs a tenth of a regular expression.
    is_mark = data == ord(spelling.decimal)
    foreign = np.flatnonzero((data - np.uint8(ord("0")) > 9) ^ (is_mark | is_delimiter))
    foreign = foreign[~_IN_SIGN_OR_EXPONENT[data[foreign]]]
    if np.count_nonzero(data[foreign] == ord(" ")) > len(ends) / 2:
        stripped = [delimiter.join(cell.strip(" ") for cell in row.split(delimiter)) for row in rows]
        if stripped != rows:
            return _read_rows(stripped, delimiter, spelling)

    # Cells and delimiters alternate in one Arrow array over the same bytes, so nothing is copied.
    offsets = np.zeros(2 * len(ends) + 1, dtype=np.int32)
    offsets[1::2], offsets[2::2] = ends, ends + 1
    plain = offsets[1::2] > offsets[:-1:2]
    word_starts = foreign[np.diff(foreign, prepend=-2) > 1]
    plain[np.searchsorted(ends, word_starts)] = False
    pointed = data if spelling.decimal == "." else data + is_mark * np.uint8(ord(".") - ord(","))
    try:
        numbers = _convert(pointed, offsets, plain)
    except pa.ArrowInvalid:  # made of a number's bytes, like 2024-01-31 or E5
        matches = pc.match_substring_regex(_strings(pointed, offsets), f"^{PLAIN_NUMBER.pattern}$")
        plain &= matches.to_numpy(zero_copy_only=False)[::2]
        numbers = _convert(pointed, offsets, plain)

    kinds = np.full(len(ends), NUMBER, dtype=np.int8)
    others = np.flatnonzero(~plain | np.isinf(numbers))
    if len(others):
        distinct = _strings(data, offsets).take(2 * others).dictionary_encode()
        readings = [
            spelling.read(cell.replace(ESCAPE, delimiter)) for cell in distinct.dictionary.to_pylist()
        ]
        numbers[others], kinds[others] = np.array(readings)[distinct.indices.to_numpy()].T
    return numbers, kinds, widths


def _strings(data: np.ndarray, offsets: np.ndarray, valid: pa.Buffer | None = None) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data), valid)


def _convert(data: np.ndarray, offsets: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """The values of the plain cells; the others are left undefined."""
    # As a 16-bit integer, each flag is followed by a zero byte: the delimiter's.
    valid = np.packbits(plain.astype("<u2").view(np.uint8), bitorder="little")
    values = _strings(data, offsets, pa.py_buffer(valid)).cast(pa.float64())
    return np.frombuffer(values.buffers()[1], count=len(values))[::2].copy()
