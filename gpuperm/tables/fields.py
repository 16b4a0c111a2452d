"""Named fields by records: the part of a grid under its header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gpuperm.tables.cells import DASHES, EMPTY, MISSING, NUMBER, TEXT, Spelling, looks_like_number, tidy
from gpuperm.tables.grid import Grid, Positions, as_slice, grid_from_frame

_WHOLE = re.compile(r"(?<=\d)\.0+$")
_FIRST_RECORDS = 100  # most fields show a number among these
# Among words these are labels, not gaps: no treatment, normal diet, sodium.
_MEANINGFUL = frozenset({"none", "None", "NONE", "ND", "Nd", "NF", "Na"})


@dataclass(frozen=True, eq=False)
class Fields:
    """Field j of record i is the grid's cell ``[rows[i], columns[j]]``."""

    grid: Grid
    rows: np.ndarray
    columns: np.ndarray
    names: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def records(self, which: Positions) -> "Fields":
        rows = self.rows[which]
        return self if np.array_equal(rows, self.rows) else replace(self, rows=rows)  # keeps what is cached

    def select(self, which: Positions) -> "Fields":
        picked = np.arange(len(self.names))[np.asarray(which) if len(which) else slice(0)]
        return replace(self, columns=self.columns[picked], names=[self.names[j] for j in picked.tolist()])

    @cached_property
    def kinds(self) -> np.ndarray:
        return self.grid.kinds[as_slice(self.rows)][:, as_slice(self.columns)]

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.grid.numbers[as_slice(self.rows)][:, as_slice(self.columns)]

    @cached_property
    def has_numbers(self) -> np.ndarray:
        if self.grid.all_numbers:
            return np.ones(len(self.names), dtype=bool)
        found = (self.kinds[:_FIRST_RECORDS] == NUMBER).any(axis=0)
        found[~found] = (self.kinds[:, ~found] == NUMBER).any(axis=0)
        return found

    @cached_property
    def has_text(self) -> np.ndarray:
        if self.grid.all_numbers:
            return np.zeros(len(self.names), dtype=bool)
        return self.kinds.max(axis=0, initial=EMPTY) == TEXT

    @cached_property
    def textual(self) -> np.ndarray:
        """Which fields hold words, rather than measurements with a fault in them."""
        textual = self.has_text & ~self.has_numbers
        worded = np.flatnonzero(textual)
        first_words = np.array([np.argmax(self.kinds[:, j] == TEXT) for j in worded], dtype=int)
        for i in np.unique(first_words):
            found = worded[first_words == i]
            words = self.grid.texts([self.rows[i]], self.columns[found])
            textual[found] = [not looks_like_number(word) for word in words]
        return textual

    def text(self, i: int, j: int) -> str:
        return self.grid.texts([self.rows[i]], [self.columns[j]])[0]

    def place(self, i: int, j: int) -> str:
        return f"{self.grid.place(self.rows[i], self.columns[j])} ({self.names[j] or 'no name'})"

    @cached_property
    def first_texts(self) -> list[str]:
        return self._texts(0)

    def texts(self, j: int) -> list[str]:
        """A field as written, except that 12.0 is 12."""
        return list(self.first_texts) if j == 0 else self._texts(j)

    def _texts(self, j: int) -> list[str]:
        kinds = self.grid.kinds[self.rows, self.columns[j]]
        if (kinds == EMPTY).all():
            return [""] * len(self)
        texts = self.grid.texts(self.rows, [self.columns[j]])
        for i in np.flatnonzero(kinds == NUMBER).tolist():
            texts[i] = _WHOLE.sub("", texts[i]) if texts[i].endswith("0") else texts[i]
        return texts

    def labels(self, j: int) -> list[str]:
        """A field as names or classes; empty where missing."""
        kinds, texts = self.grid.kinds[self.rows, self.columns[j]], self.texts(j)
        meaningful = _MEANINGFUL | DASHES if "+" in texts else _MEANINGFUL if TEXT in kinds else set()
        for i in np.flatnonzero(kinds == MISSING).tolist():
            if texts[i] not in meaningful:
                texts[i] = ""
        return texts

    def series(self, j: int) -> pd.Series:
        """A field as whole numbers, numbers or text, whichever loses nothing."""
        field = self.select([j])
        if field.has_text[0]:
            return pd.Series([label or None for label in self.labels(j)], name=self.names[j])
        numbers = field.numbers[:, 0].astype(float)
        whole = ((np.abs(numbers) < 2**53) & (numbers == np.round(numbers)) | np.isnan(numbers)).all()
        return pd.Series(numbers, name=self.names[j]).astype("Int64" if whole else float)

    def frame(self) -> pd.DataFrame:
        if not self.names:
            return pd.DataFrame(index=range(len(self)))
        return pd.concat([self.series(j) for j in range(len(self.names))], axis=1)

    def reread(self, spelling: Spelling) -> None:
        """Read the cells that hold text once more, as the program that wrote them spells its numbers."""
        for j in np.flatnonzero(self.has_text).tolist():
            rows, column = self.rows[self.kinds[:, j] == TEXT], self.columns[j]
            readings = np.array([spelling.read(text) for text in self.grid.texts(rows, [column])])
            self.grid.numbers[rows, column], self.grid.kinds[rows, column] = readings.T


def fields_of(name: str, columns: Mapping[str, Sequence[object] | np.ndarray], spelling: Spelling) -> Fields:
    """Fields that a file does not hold as cells, such as the factors in its heading."""
    frame = pd.DataFrame({label: pd.Series(values) for label, values in columns.items()})
    grid = grid_from_frame(name, frame, replace(spelling, decimal="."))
    return Fields(grid, np.arange(1, len(frame) + 1), np.arange(len(columns)), list(map(tidy, columns)))
