"""Open a file of any supported format as a grid."""

import bz2
import gzip
import lzma
import warnings
import zlib
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit

from gpuperm.tables.arrays import grid_from_arrays
from gpuperm.tables.cells import Spelling
from gpuperm.tables.delimited import grid_from_cells, grid_from_lines
from gpuperm.tables.grid import Grid, grid_from_frame, spell_value
from gpuperm.tables.naming import find_name, listing

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNSUPPORTED = {".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rdata", ".pkl", ".h5", ".zip", ".json"}
_DAMAGED = (
    OSError,
    EOFError,
    BadZipFile,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
    KeyError,
    SyntaxError,
)


def open_grid(
    source: str | PathLike[str], spelling: Spelling, encoding: str | None, samples_in_columns: bool = False
) -> Grid:
    """Read ``FILE`` or ``FILE::NAME``. A bare matrix is turned so that its samples are in rows."""
    file, _, part = str(source).partition("::")
    path = Path(file).expanduser()
    suffix = path.suffix.lower()
    if not path.exists() or path.is_dir():
        raise ValueError(f"There is no file {file}. Check its name and folder.")
    if suffix in _UNSUPPORTED:
        raise ValueError(f"{path.name}: {suffix} files cannot be read. Save the table as .xlsx or .csv.")
    try:
        if suffix in {".xlsx", ".xlsm"}:
            return _worksheet(path, part, spelling)
        if suffix in {".npy", ".npz", ".mat"}:
            return grid_from_arrays(path, part, spelling, samples_in_columns)
        if part:
            raise ValueError(f"{path.name} has no sheets or variables. Leave out ::{part}.")
        if suffix in {".parquet", ".pq"}:
            frame = pd.read_parquet(path)
            counted = frame.index.name is None and isinstance(frame.index, pd.RangeIndex)
            frame = frame if counted else frame.reset_index(allow_duplicates=True)
            return grid_from_frame(path.name, frame, spelling)
        return grid_from_lines(path.name, _lines(path, encoding), spelling)
    except _DAMAGED as error:
        raise ValueError(
            f"{path.name} cannot be read as a {suffix or 'text'} file ({error}). Export it again."
        ) from None


def _lines(path: Path, encoding: str | None) -> list[str]:
    stated, usual = [encoding] if encoding else [], ["utf-8", "windows-1252"]
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        text = UnicodeDammit(file.read(), stated, user_encodings=usual).unicode_markup or ""
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def _worksheet(path: Path, title: str, spelling: Spelling) -> Grid:
    title, others, rows = _sheet_values(path, title, computed=False)
    if any(isinstance(cell, str) and cell.startswith("=") for row in rows for cell in row):
        computed = _sheet_values(path, title, computed=True)[2]
        pairs = (pair for both in zip(rows, computed, strict=True) for pair in zip(*both, strict=True))
        # A workbook that was never calculated has no results; its formulas then stay text, not blanks.
        if any(result is not None for cell, result in pairs if cell != result):
            rows = computed
    spelling = spelling.suited_to(cell for row in rows[1:100] for cell in row[:500] if isinstance(cell, str))
    cells = [[spell_value(cell, spelling.decimal) for cell in row] for row in rows]
    grid = grid_from_cells(f"{path.name}::{title}", cells, spelling)
    if others:
        grid.notes.append(f"The sheet {title} was read. For another ({listing(others)}), add ::NAME.")
    return grid


def _sheet_values(path: Path, title: str, computed: bool) -> tuple[str, list[str], list[tuple[Any, ...]]]:
    """The sheet's title, the sheets passed over unasked, and its rows."""
    from openpyxl import load_workbook

    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):  # of styles it does not know
        book = load_workbook(file, read_only=True, data_only=computed)
        sheets = [sheet for sheet in book.worksheets if title or sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record too small a range
        if title:
            sheets = [sheets[find_name(title, [sheet.title for sheet in sheets], "sheet", path.name)]]
        sheet = next(filter(_holds_a_table, sheets), sheets[0])
        others = [other.title for other in sheets if other is not sheet]
        return sheet.title, others, list(sheet.iter_rows(values_only=True))


def _holds_a_table(sheet: Any) -> bool:
    """As opposed to a cover sheet."""
    top = sheet.iter_rows(max_row=30, values_only=True)
    return sum(len(row) - row.count(None) > 1 for row in top) > 3
