"""Delimited text to a grid."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuperm.tables.cells import NUMBER, Spelling
from gpuperm.tables.grid import Grid, Positions

_ESCAPE = "\x1f"  # stands for a delimiter inside a cell
_UNUSED = "\x1e"  # a delimiter for files that have none
_BLOCK_CELLS = 1 << 15  # a block and its temporaries stay in the cache
_PROBE_LINES, _PROBE_CHARACTERS = 30, 4000


def grid_from_text(name: str, text: str, spelling: Spelling) -> Grid:
    """Find the delimiter and the decimal mark, and read every cell."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    delimiter, probe = _find_delimiter(lines)
    spelling = spelling.suited_to(probe, undecided="," if delimiter == ";" else ".")
    starts, rows = zip(*_unquoted_rows(name, lines, delimiter), strict=True)
    return _read_rows(name, list(rows), np.array(starts), delimiter, spelling)


def grid_from_cells(name: str, rows: list[list[str]], spelling: Spelling) -> Grid:
    """The grid of a worksheet, where a short row is no fault."""
    joined = [_UNUSED.join(row) for row in rows] or [""]
    return replace(_read_rows(name, joined, np.arange(len(joined)) + 1, _UNUSED, spelling), widths=None)


def _find_delimiter(lines: list[str]) -> tuple[str, list[str]]:
    """The delimiter that gives the most numbers, then the most even rows; and the cells it gave."""
    spread = lines[:_PROBE_LINES] + lines[_PROBE_LINES :: len(lines) // _PROBE_LINES + 1]
    probe = [line[:_PROBE_CHARACTERS] for line in spread if line.strip()]
    point, comma = Spelling(".", stated=True), Spelling(",", stated=True)
    scores: dict[str, tuple[int, int, tuple[int, int]]] = {}
    cells = {}
    for delimiter in "\t;,| ":
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in probe]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if 2 * widths.total() < len(rows) - 1 or not widths or (delimiter == " " and scores):
            continue
        cells[delimiter] = [cell for row in rows for cell in row[:8] + row[8:-8:40] + row[8:][-8:]]
        n_numbers = sum(NUMBER in (point.read(cell)[1], comma.read(cell)[1]) for cell in cells[delimiter])
        scores[delimiter] = (n_numbers, widths.total(), widths.most_common(1)[0][::-1])
    if not scores:
        return _UNUSED, probe
    best = max(scores, key=scores.__getitem__)
    return best, cells[best]


def _unquoted_rows(name: str, lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    """Each row's line number, and its cells without quotes, joined by `delimiter`."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if delimiter == " ":
            line = re.sub(" +", " ", line.strip())
        if '"' in line:
            # R quotes only the row's name, so the long tail of numbers need not be taken apart.
            cut = line.find(delimiter, line.rindex('"')) if line.count('"') % 2 == 0 else -1
            head, tail = (line[:cut], line[cut:]) if cut > 0 else (line, "")
            following = (more + "\n" for _, more in numbered)
            try:
                reader = csv.reader(
                    chain([head + "\n"], following), delimiter=delimiter, skipinitialspace=True
                )
                cells = next(reader)
                if reader.line_num > 1 and any(cell.count(delimiter) > len(cells) for cell in cells):
                    raise csv.Error
            except csv.Error:
                raise ValueError(
                    f"{name}, row {number}: a quotation mark is never closed. Remove it."
                ) from None
            line = delimiter.join(cell.replace(delimiter, _ESCAPE) for cell in cells) + tail
        yield number, line


def _read_rows(name: str, rows: list[str], starts: np.ndarray, delimiter: str, spelling: Spelling) -> Grid:
    widths = np.array([row.count(delimiter) + 1 for row in rows])
    width = int(widths.max())
    rows = [row + delimiter * short for row, short in zip(rows, (width - widths).tolist(), strict=True)]
    numbers, kinds = np.empty((len(rows), width)), np.empty((len(rows), width), dtype=np.int8)
    step = _BLOCK_CELLS // width + 1
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        numbers[block].ravel()[:], kinds[block].ravel()[:] = spelling.read_all(_split(rows[block], delimiter))

    def spell(at_rows: Positions, at_columns: Positions) -> list[str]:
        columns = np.asarray(at_columns, dtype=int)
        first, last = int(columns.min(initial=width)), int(columns.max(initial=0))
        # Split from the nearer end: the rows are long, and text lies at their ends.
        split, count, picks = (
            (str.split, last + 1, columns)
            if last < width - first
            else (str.rsplit, width - first, columns - width)
        )
        wanted = picks.tolist()
        parts = (split(rows[row], delimiter, count) for row in at_rows)
        return [cells[column].replace(_ESCAPE, delimiter) for cells in parts for column in wanted]

    return Grid(name, numbers, kinds, spell, starts, decimal=spelling.decimal, widths=widths)


def _split(rows: list[str], delimiter: str) -> pa.Array:
    """All cells of `rows`, trimmed. Marking the delimiters in place is thrice as fast as Arrow's split."""
    data = delimiter.join([*rows, ""]).encode()
    ends = np.flatnonzero(np.frombuffer(data, dtype=np.uint8) == ord(delimiter))
    offsets = np.concatenate([[0], ends + 1], dtype=np.int32)
    cells = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(data))
    cells = pc.ascii_trim(cells, delimiter + " ")
    return pc.replace_substring(cells, _ESCAPE, delimiter) if _ESCAPE.encode() in data else cells
