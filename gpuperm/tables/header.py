"""Find a grid's header and body among titles, empty rows and footers."""

import re
from dataclasses import dataclass

import numpy as np

from gpuperm.tables.cells import EMPTY, TEXT
from gpuperm.tables.fields import Fields
from gpuperm.tables.grid import Grid
from gpuperm.tables.naming import listing, repeated

_SEARCHED_ROWS = 200
_FOOTER_ROWS = 30
_SUMMARY = re.compile(r"((grand )?total|sum|mean|average|median|stdev|summe|gesamt|mittelwert)s?:?", re.I)
_BESIDE_A_SUMMARY = {"sd", "std", "min", "max", "n", "count", "cv", "rsd"}  # alone, these may be names


@dataclass(frozen=True)
class Page:
    """A table's body, and the label rows that MS-DIAL writes above the header, by name."""

    body: Fields
    above: dict[str, tuple[int, int]]  # the row, and the column that holds the name
    header: int


def find_page(
    grid: Grid, header_line: int | None = None, short_rows: bool = False, top_is_known: bool = False
) -> Page:
    """Split `grid` at its header. What is passed over goes to the grid's notes.

    With `top_is_known`, the rows above the header are left to the caller.
    """
    filled = grid.kinds != EMPTY
    rows = np.flatnonzero(filled.any(axis=1))
    if not len(rows):
        raise ValueError(f"{grid.name} is empty. Check the export.")
    header = _header_row(grid, filled, rows, header_line)
    top = rows[:0] if top_is_known else rows[rows < header]
    above = _label_rows(grid, filled, top)
    titles = np.setdiff1d(top, [row for row, _ in above.values()])
    body = rows[rows > header]
    remarks = _remarks(grid, body, filled, header)
    body = np.setdiff1d(body, remarks)
    for what, skipped in (("above the header", titles), ("with remarks or totals", remarks)):
        if len(skipped):
            shown = skipped if len(skipped) < 10 else np.r_[skipped[:5], skipped[-5:]]
            quoted = [f"{grid.lines[row]} ({_first_text(grid, row)[:30]})" for row in shown.tolist()]
            grid.notes.append(f"Rows of {grid.name} {what} were passed over: {listing(quoted)}.")
    if not len(body):
        raise ValueError(f"{grid.name} has a header and no rows of data. Check the export.")

    names = grid.texts([header], np.arange(filled.shape[1]))
    filled[np.r_[: header + 1, remarks]] = False
    used = filled.any(axis=0)
    if grid.widths is not None:
        names = _aligned_header(grid, names, header, body, used, short_rows)
    columns = np.flatnonzero(used | np.array([bool(name) for name in names]))
    fields = Fields(grid, body, columns, [names[j] for j in columns.tolist()])
    return Page(fields, above, header)


def section(grid: Grid, header: int, rows: np.ndarray, checked: bool = True) -> Page:
    """One of several tables in a file. If `checked`, it must have rows, and none longer than the header."""
    names = grid.texts([header], np.arange(grid.kinds.shape[1]))
    width = max((j for j, name in enumerate(names, 1) if name), default=1)
    if checked and not len(rows):
        raise ValueError(f"{grid.name} has a header and no rows of data. Check the export.")
    if checked and (too_long := (grid.kinds[rows, width:] != EMPTY).any(axis=1)).any():
        raise ragged_row(grid, rows[np.argmax(too_long)], header, width)
    return Page(Fields(grid, rows, np.arange(width), names[:width]), {}, header)


def _header_row(grid: Grid, filled: np.ndarray, rows: np.ndarray, header_line: int | None) -> int:
    """The first row that names most of the columns that are in use."""
    if grid.header_row is not None:
        return grid.header_row
    if header_line is not None:
        if header_line not in grid.lines[rows]:
            raise ValueError(f"Row {header_line} of {grid.name} is empty. Check --header-row.")
        return int(np.searchsorted(grid.lines, header_line))
    top = filled[rows[:_SEARCHED_ROWS]]
    fullest = top[top.sum(axis=1) > top.sum(axis=1).max() / 2]
    dense = np.flatnonzero(fullest.mean(axis=0) >= 0.5)
    for row, cells in zip(rows, top[:, dense], strict=False):
        corner_only = len(cells) > 1 and not cells[0] and cells[1:].all()
        if corner_only or (cells.mean() > 0.5 and cells[:2].any() and not _is_comment(grid, row)):
            return int(row)
    return int(rows[0])


def _is_comment(grid: Grid, row: int) -> bool:
    """A remark with a delimiter in it, as opposed to a header such as ``#SampleID``."""
    short = grid.widths is not None and grid.widths[row] < np.median(grid.widths[row:][:_SEARCHED_ROWS])
    return short and _first_text(grid, row).startswith("#")


def _label_rows(grid: Grid, filled: np.ndarray, rows: np.ndarray) -> dict[str, tuple[int, int]]:
    """Rows that start with empty cells, then give their name, then a label per column."""
    found = {}
    for row in rows.tolist():
        columns = np.flatnonzero(filled[row])
        name, *labels = grid.texts([row], columns)
        if columns[0] > 0 and len(labels) > max(1, (filled.shape[1] - columns[0]) / 2) and name not in labels:
            found[name] = (row, int(columns[0]))
    return found


def _remarks(grid: Grid, body: np.ndarray, filled: np.ndarray, header: int) -> np.ndarray:
    """Lines of a single cell, and the totals and footnotes under the table."""
    if filled[header].sum() < 2:
        return body[:0]
    lone = ~filled[:, 1:].any(axis=1) & (grid.kinds[:, 0] == TEXT)
    remark = lone & (grid.widths == 1) if grid.widths is not None else np.zeros_like(lone)
    footer = body[-_FOOTER_ROWS:] if grid.header_row is None else body[:0]
    firsts = grid.texts(footer, [0])
    summarised = False
    for row, first in zip(footer, firsts, strict=True):
        is_summary = _SUMMARY.fullmatch(first) is not None
        summarised |= is_summary
        remark[row] |= is_summary or (summarised and first.lower() in _BESIDE_A_SUMMARY)
    for row, first in zip(footer[::-1], firsts[::-1], strict=True):
        # A row with a name and nothing else may be a sample or a feature; a closing sentence is not.
        remark[row] |= lone[row] and (first.count(" ") > 1 or first.startswith(("#", "*")))
        if not remark[row]:
            break
    return body[remark[body]]


def _aligned_header(
    grid: Grid, names: list[str], header: int, body: np.ndarray, used: np.ndarray, short_rows: bool
) -> list[str]:
    """Refuse rows that have lost or gained a cell, and mend R's header, which is one cell short."""
    assert grid.widths is not None
    widths, header_width = grid.widths[body], grid.widths[header]
    usual = int(np.bincount(widths).argmax())
    if names[0] == "#" and header_width == usual + 1:  # as NumPy's savetxt marks a header
        names, header_width = [*names[1:], ""], usual
    names[0] = names[0].removeprefix("# ")
    if usual == header_width + 1 and used[usual - 1] and not repeated(grid.texts(body, [0])):
        grid.notes.append(f"The header of {grid.name} is one cell short, so its first column holds names.")
        names, header_width = ["", *names[:-1]], usual
    named = max((j for j, name in enumerate(names, 1) if name), default=0)
    padded = (widths > header_width) & ~used[header_width:].any() & (widths == usual)
    fits = ((widths >= named) | short_rows) & (widths <= header_width) | padded
    if not fits.all():
        row = body[np.argmin(fits)]
        raise ragged_row(grid, row, header, header_width)
    return names


def ragged_row(grid: Grid, row: int, header: int, header_width: int) -> ValueError:
    assert grid.widths is not None
    remedy = "Mend the row, or export the table again if it was cut short."
    if row == header + 1:
        remedy = "Mend the row, or give --header-row if that is not the header."
    return ValueError(
        f"{grid.name}, row {grid.lines[row]} has {grid.widths[row]} cells, but the header in row "
        f"{grid.lines[header]} has {header_width}. {remedy}"
    )


def _first_text(grid: Grid, row: int) -> str:
    return grid.texts([row], [int(np.argmax(grid.kinds[row] != EMPTY))])[0]
