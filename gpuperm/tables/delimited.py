"""Delimited text to a grid."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from gpuperm.tables.bulk import ESCAPE, UNUSED, read_padded
from gpuperm.tables.cells import Spelling, count_by_mark
from gpuperm.tables.grid import Grid, Positions

_PROBE_LINES, _PROBE_CHARACTERS = 30, 4000


def grid_from_lines(name: str, lines: list[str], spelling: Spelling) -> Grid:
    """Find the delimiter and the decimal mark, and read every cell. `lines` is used up."""
    delimiter, probe = _find_delimiter(lines)
    spelling = spelling.suited_to(probe, undecided="," if delimiter == ";" else ".")
    starts, rows = zip(*_unquoted_rows(name, lines, delimiter), strict=True)
    return _grid_of(name, list(rows), np.array(starts), delimiter, spelling)


def grid_from_cells(name: str, rows: list[list[str]], spelling: Spelling) -> Grid:
    """The grid of a worksheet, where a short row is no fault."""
    joined = [UNUSED.join(row) for row in rows] or [""]
    return replace(_grid_of(name, joined, np.arange(len(joined)) + 1, UNUSED, spelling), widths=None)


def _find_delimiter(lines: list[str]) -> tuple[str, list[str]]:
    """The delimiter that gives the most numbers, then the most even rows; and the cells it gave."""
    spread = lines[:_PROBE_LINES] + lines[_PROBE_LINES :: len(lines) // _PROBE_LINES + 1]
    probe = [line[:_PROBE_CHARACTERS] for line in spread if line.strip()]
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
        return UNUSED, probe
    best = max(scores, key=scores.__getitem__)
    if "\t" in scores and scores["\t"][1] >= scores[best][1]:
        best = "\t"  # a cell may hold a list of numbers, but hardly a tab
    return best, cells[best]


def _unquoted_rows(name: str, lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    """Each row's line number, and its cells without quotes, joined by `delimiter`."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if delimiter == " ":
            line = re.sub(" +", " ", line.strip())
        # R quotes only the row's name, so the long tail of numbers need not be taken apart.
        end = line.find('"', 1)
        if end > 0 and line[0] == '"' and line.find('"', end + 1) < 0 and delimiter not in line[:end]:
            line = line.replace('"', "", 2)
        elif end > 0 or line.startswith('"'):
            line = _unquoted(line, (more for _, more in numbered), delimiter, f"{name}, row {number}")
        lines[number - 1] = ""  # so that the table is not held twice
        yield number, line


def _unquoted(line: str, following: Iterator[str], delimiter: str, place: str) -> str:
    """A row without its quotes. It takes as many `following` lines as a quoted cell spans."""
    last = line.rindex('"')
    cut = line.find(delimiter, last) if line.count('"', 0, last) % 2 else -1
    head, tail = (line[:cut], line[cut:]) if cut > 0 else (line, "")
    lines = (each + "\n" for each in chain([head], following))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        cells = next(reader)
        swallowed_rows = reader.line_num > 1 and any(cell.count(delimiter) > len(cells) for cell in cells)
        if not swallowed_rows:
            return delimiter.join(cell.replace(delimiter, ESCAPE) for cell in cells) + tail
    raise ValueError(f"{place}: a quotation mark is never closed. Remove it.")


def _grid_of(name: str, rows: list[str], starts: np.ndarray, delimiter: str, spelling: Spelling) -> Grid:
    # Counting every row's cells would take a tenth of the time, so the first rows' width is tried first.
    width = max(row.count(delimiter) for row in rows[:_PROBE_LINES]) + 1
    numbers, kinds, widths = read_padded(rows, width, delimiter, spelling)
    if widths.max() > width:
        width = int(widths.max())
        numbers, kinds, widths = read_padded(rows, width, delimiter, spelling)
    for row in np.flatnonzero(widths < width):
        rows[row] += delimiter * int(width - widths[row])

    def spell(at_rows: Positions, at_columns: Positions) -> list[str]:
        columns = np.asarray(at_columns, dtype=int)
        if columns.tolist() == [0] and width > 1:  # the usual request, met without copying the rows
            return [rows[row][: rows[row].index(delimiter)].replace(ESCAPE, delimiter) for row in at_rows]
        first, last = int(columns.min(initial=width)), int(columns.max(initial=0))
        # Split from the nearer end: the rows are long, and text lies at their ends.
        split, count, picks = (
            (str.split, last + 1, columns)
            if last < width - first
            else (str.rsplit, width - first, columns - width)
        )
        wanted = picks.tolist()
        parts = (split(rows[row], delimiter, count) for row in at_rows)
        return [cells[column].replace(ESCAPE, delimiter) for cells in parts for column in wanted]

    return Grid(name, numbers, kinds, spell, starts, decimal=spelling.decimal, widths=widths)
