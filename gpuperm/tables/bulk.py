"""`Spelling.read` for millions of cells: Arrow converts plain numbers, exactly, where they lie."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuperm.tables.cells import NUMBER, PLAIN_NUMBER, Spelling

ESCAPE = "\x1f"  # stands for a delimiter inside a cell
UNUSED = "\x1e"  # a delimiter for cells that have none
_IN_SIGN_OR_EXPONENT = np.isin(np.arange(256), list(b"+-eE"))


def read_cells(cells: Sequence[str], spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """The number and kind of each cell."""
    return read_rows([cell.replace(UNUSED, " ") for cell in cells], UNUSED, spelling)[:2]


def read_rows(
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
            return read_rows(stripped, delimiter, spelling)

    # Cells and delimiters alternate in one Arrow array over the same bytes, so nothing is copied.
    offsets = np.zeros(2 * len(ends) + 1, dtype=np.int32)
    offsets[1::2], offsets[2::2] = ends, ends + 1
    plain = offsets[1::2] > offsets[:-1:2]
    plain[np.searchsorted(ends, foreign)] = False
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
