"""Delimited text to a grid.

The `csv` module reads the first and the last rows, where titles and footnotes lie. Arrow reads the rest if it
is a plain rectangle, several times faster; if not, `csv` reads it all.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gpuperm.tables.cells import Spelling, count_by_mark, swap_marks
from gpuperm.tables.grid import Grid
from gpuperm.tables.limits import LONGEST_CELL
from gpuperm.tables.rectangle import NotARectangle, rectangles
from gpuperm.tables.slabs import grid_from_slabs, overlong_cell, slabs_of

_PROBE_LINES, _PROBE_BYTES = 30, 4000
_FIRST_LINES = 32
_NO_DELIMITER = "\x1e"  # for a file of one column


def grid_from_text(name: str, utf8: bytes, spelling: Spelling) -> Grid:
    """Find the delimiter and the decimal mark, and read every cell."""
    delimiter, probe = _find_delimiter(_probe(utf8))
    spelling = spelling.suited_to(probe, undecided="," if delimiter == ";" else ".")
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with suppress(NotARectangle):
        return _grid_of_rectangle(name, utf8, delimiter, spelling)
    return grid_from_slabs(name, list(slabs_of(_rows(name, utf8, delimiter, spelling.decimal))), spelling)


def _grid_of_rectangle(name: str, utf8: bytes, delimiter: str, spelling: Spelling) -> Grid:
    line_ends = [found.end() for found in islice(re.finditer(b"\n", utf8), 2 * _FIRST_LINES)]
    if len(line_ends) < 2 * _FIRST_LINES:
        raise NotARectangle
    start = line_ends[_FIRST_LINES - 1]
    rows = list(_rows(name, utf8[:start], delimiter, spelling.decimal))
    last, cells = rows[-1]
    if not cells or cells[-1].endswith("\n"):  # an empty line, or a quoted cell that goes on
        raise NotARectangle
    top = list(slabs_of(rows))
    stop = _start_of_footer(utf8, delimiter, len(cells))
    body = list(rectangles(utf8, start, stop, last + 1, delimiter, grid_from_slabs(name, top, spelling)))
    if not body:
        raise NotARectangle
    footer = slabs_of(_rows(name, utf8[stop:], delimiter, spelling.decimal, int(body[-1].lines[-1]) + 1))
    return grid_from_slabs(name, [*top, *body, *footer], spelling)


def _start_of_footer(utf8: bytes, delimiter: str, width: int) -> int:
    """Where the last few lines begin that are too short to be rows, such as footnotes."""
    stop = len(utf8)
    for _ in range(_FIRST_LINES):
        start = utf8.rfind(b"\n", 0, stop - 1) + 1
        if utf8.count(delimiter.encode(), start, stop) >= width - 1:
            break
        stop = start
    return stop


def _probe(utf8: bytes) -> list[str]:
    """The beginnings of the first lines, and of as many more from all over the file."""
    line_end = b"\n" if b"\n" in utf8 else b"\r"
    starts = [0]
    for _ in range(_PROBE_LINES - 1):
        starts.append(utf8.find(line_end, starts[-1]) + 1)
    starts += [utf8.find(line_end, at) + 1 for at in range(0, len(utf8), len(utf8) // _PROBE_LINES + 1)]
    beginnings = (utf8[start : start + _PROBE_BYTES].splitlines() for start in sorted(set(starts)))
    return [lines[0].decode(errors="ignore") for lines in beginnings if lines and lines[0].strip()]


def _find_delimiter(probe: list[str]) -> tuple[str, list[str]]:
    """The delimiter that gives the most numbers, then the most even rows; and the cells it gave."""
    scores: dict[str, tuple[int, int, tuple[int, int]]] = {}
    cells = {}
    for delimiter in [mark for mark in "\t;,| " if any(mark in line for line in probe)]:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in probe]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if 2 * widths.total() < len(rows) - 1 or not widths or (delimiter == " " and scores):
            continue
        cells[delimiter] = [cell for row in rows for cell in row[:8] + row[8:-8:40] + row[8:][-8:]]
        n_numbers = len(cells[delimiter]) - count_by_mark(cells[delimiter])[""]
        scores[delimiter] = (n_numbers, widths.total(), widths.most_common(1)[0][::-1])
    if not scores:
        return _NO_DELIMITER, probe
    best = max(scores, key=scores.__getitem__)
    if "\t" in scores and scores["\t"][1] >= scores[best][1]:
        best = "\t"  # a cell may hold a list of numbers, but hardly a tab
    return best, cells[best]


def _rows(
    name: str, utf8: bytes, delimiter: str, decimal: str, first: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Each row's number, and its cells as they are after `swap_marks`."""
    if decimal == ",":  # at once for the whole text, which is far faster than cell by cell
        utf8, delimiter = utf8.translate(bytes.maketrans(b".,", b",.")), swap_marks(delimiter, ",")
    lines = io.TextIOWrapper(io.BytesIO(utf8), "utf-8")
    trimmed = (line.strip() + "\n" for line in lines) if delimiter == " " else lines
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True)
    number, lines_read = first - 1, 0
    try:
        for number, cells in enumerate(reader, first):
            spans_lines, lines_read = reader.line_num > lines_read + 1, reader.line_num
            if spans_lines and any(_holds_rows(cell, delimiter, len(cells)) for cell in cells):
                raise ValueError(f"{name}, row {number}: a quotation mark is never closed. Remove it.")
            yield number, cells
    except csv.Error:
        raise overlong_cell(name, number + 1) from None


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether a quoted cell has swallowed rows of the table, as opposed to holding a line break."""
    return "\n" in cell and cell.count(delimiter) >= max(width - 1, 1)
