"""A file or folder that is to be read, opened in whichever form its layout needs."""

import bz2
import gzip
import lzma
import re
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from gpuperm.tables.cells import TEXT, Spelling
from gpuperm.tables.delimited import grid_from_text
from gpuperm.tables.fields import Fields
from gpuperm.tables.grid import Grid, grid_from_frame
from gpuperm.tables.header import Page, find_page
from gpuperm.tables.refusals import refuse_by_content, refuse_by_name, refusing_damage
from gpuperm.tables.variables import Variables, grid_from_variables, load_variables
from gpuperm.tables.workbooks import Workbook

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_KINDS = {
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    **dict.fromkeys([".npy", ".npz", ".mat"], "arrays"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
_TOP_ROWS = 60
_CONTROL_CHARACTERS = re.compile(rb"[\x01-\x08\x0e-\x19]")


@dataclass(frozen=True)
class Source:
    """`part` is the sheet or the variable of ``FILE::NAME``. Each form is made once, when first asked for."""

    path: Path
    part: str
    spelling: Spelling
    encoding: str | None = None
    header_line: int | None = None

    @classmethod
    def named(cls, name: str | PathLike[str], spelling: Spelling, encoding: str | None) -> "Source":
        file, _, part = str(name).partition("::")
        source = cls(Path(file).expanduser(), part, spelling, encoding)
        if not source.path.exists():
            raise ValueError(f"There is no file {file}. Check its name and folder.")
        if source.kind != "folder":
            refuse_by_name(source.path)
        if part and source.kind not in {"workbook", "arrays"}:
            raise ValueError(f"{source.path.name} has no sheets or variables. Leave out ::{part}.")
        return source

    def sibling(self, path: Path) -> "Source":
        """Another file of the same study."""
        return Source.named(path, self.spelling, self.encoding)

    @property
    def kind(self) -> str:
        return "folder" if self.path.is_dir() else _KINDS.get(self.path.suffix.lower(), "text")

    @cached_property
    def utf8(self) -> bytes:
        """A text file's content, in one encoding."""
        opener = _OPENERS.get(self.path.suffix.lower(), open)
        with refusing_damage(self.path), opener(self.path, "rb") as file:
            content = file.read()
        refuse_by_content(self.path, content)
        stated, usual = [self.encoding] if self.encoding else [], ["utf-8", "windows-1252"]
        utf8 = content  # ASCII is UTF-8 already, and decoding it would take a tenth of the time
        if stated or not content.isascii():
            utf8 = (UnicodeDammit(content, stated, user_encodings=usual).unicode_markup or "").encode()
        if len(_CONTROL_CHARACTERS.findall(utf8[:4000])) > len(utf8[:4000]) / 100:
            raise ValueError(
                f"{self.path.name} is not text, but a binary format that cannot be read. "
                "Export the table from the program that wrote it, as .csv or .xlsx."
            )
        return utf8

    @cached_property
    def workbook(self) -> Workbook:
        return Workbook(self.path)

    @cached_property
    def variables(self) -> Variables:
        return load_variables(self.path)

    @cached_property
    def grid(self) -> Grid:
        match self.kind:
            case "folder":
                raise ValueError(f"{self.path} is a folder. Name the file in it.")
            case "workbook":
                return self.workbook.grid(self.part, self.spelling)
            case "arrays":
                return grid_from_variables(self.variables, self.part, self.spelling)
            case "parquet":
                with refusing_damage(self.path):
                    frame = pd.read_parquet(self.path)
                    counted = frame.index.name is None and isinstance(frame.index, pd.RangeIndex)
                    frame = frame if counted else frame.reset_index(allow_duplicates=True)
                return grid_from_frame(self.path.name, frame, self.spelling)
        return grid_from_text(self.path.name, self.utf8, self.spelling)

    @cached_property
    def page(self) -> Page:
        return find_page(self.grid, self.header_line)

    def as_sheet(self) -> Fields:
        """The file as a list of samples or features, in which a row may end early."""
        return find_page(self.grid, short_rows=True).body

    def line_with(self, *words: str) -> int | None:
        """The first row near the top that has a cell for each of these regular expressions."""
        patterns = [re.compile(f"^(?:{word})$", re.IGNORECASE | re.MULTILINE) for word in words]
        return next((line for line, row in self._top.items() if all(p.search(row) for p in patterns)), None)

    def page_headed(self, *headers: str, top_is_known: bool = False) -> Page | None:
        """The page whose header is `line_with` these. If it is declined, it leaves no notes behind."""
        line = self.line_with(*headers)
        if line is None or self.header_line not in {None, line}:
            return None
        return find_page(replace(self.grid, notes=list(self.grid.notes)), line, top_is_known=top_is_known)

    @cached_property
    def _top(self) -> dict[int, str]:
        """The words of each row that may be the header, a line for each."""
        grid = self.grid
        rows = np.arange(len(grid.lines))[: _TOP_ROWS if grid.header_row is None else 1]
        return {
            int(grid.lines[row]): "\n".join(grid.texts([row], np.flatnonzero(grid.kinds[row] == TEXT)))
            for row in rows.tolist()
        }
