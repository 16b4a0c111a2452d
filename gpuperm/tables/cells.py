"""Decide what each cell holds: nothing, a spelling of "missing", a number or text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EMPTY, MISSING, NUMBER, TEXT = range(4)

DASHES = frozenset({"-", "--", "–", "—"})
MISSING_SPELLINGS = DASHES | {
    *("", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "-nan", "null", "missing", "?", "."),
    *("none", "nd", "n.d.", "n/d", "nf", "n/f"),
}

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\ufeff"))
_ONE_DIGIT = str.maketrans("23456789", "1" * 8)
_SWAP_MARKS = str.maketrans(".,", ",.")
_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([, '’])[0-9]{3}(\1[0-9]{3})*(\.[0-9]*)?")
_AMBIGUOUS = re.compile(r"[-+]?[0-9]+,[0-9]{3}")
_LIKE_NUMBER = re.compile(r"[<>≤≥].*|#.*[!?]|[-+$€£(]*[0-9]+([ ,.'][0-9]{3})*([.,][0-9]+)? ?[-%)$€£]?")


def tidy(cell: str) -> str:
    """One spelling for texts that look the same."""
    if cell.isascii() and cell.isalnum():
        return cell
    return unicodedata.normalize("NFC", " ".join(cell.translate(_INVISIBLE).split()))


def swap_marks(text: str, decimal: str) -> str:
    """Exchange points and commas where the decimal mark is a comma. Doing it twice restores the text."""
    return text.translate(_SWAP_MARKS) if decimal == "," else text


def looks_like_number(text: str) -> bool:
    """Whether text that could not be read, such as ``<0.5`` or ``12%``, was meant as a quantity."""
    return _LIKE_NUMBER.fullmatch(text) is not None


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers.

    `stated` is whether the user gave the decimal mark. Only then is the other mark in ``1,234`` taken
    for a thousands separator. A cell that begins with one of `missing_starts` is missing too.
    """

    decimal: str = "."
    stated: bool = False
    missing: frozenset[str] = MISSING_SPELLINGS
    missing_starts: tuple[str, ...] = ()

    def suited_to(self, cells: Iterable[str], undecided: str = ".") -> "Spelling":
        """With the decimal mark under which more of `cells` are numbers."""
        if self.stated:
            return self
        counts = count_by_mark(cell for cell in cells if "." in cell or "," in cell)
        lead = counts["."] - counts[","]
        return replace(self, decimal=undecided if lead == 0 else "." if lead > 0 else ",")

    def read(self, cell: str) -> tuple[float, int]:
        """One cell's value and kind."""
        cell = tidy(cell)
        if (folded := cell.casefold()) in self.missing or folded.startswith(self.missing_starts):
            return np.nan, MISSING if cell else EMPTY
        if cell[0].isalpha():
            return np.nan, TEXT
        cell = swap_marks(cell.replace("−", "-"), self.decimal)
        grouped = _GROUPED.fullmatch(cell)
        if grouped and (self.stated or not _AMBIGUOUS.fullmatch(cell)):
            cell = cell.replace(grouped[1], "")
        return (
            (float(cell), NUMBER)
            if _PLAIN_NUMBER.fullmatch(cell) and math.isfinite(float(cell))
            else (np.nan, TEXT)
        )

    def read_many(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """`read` for cells that have been through `swap_marks`. Arrow converts plain numbers, exactly."""
        # Nearly every cell that starts like a number is one, and that test is far cheaper than a pattern.
        plain = pc.and_(pc.greater_equal(cells, "+"), pc.less(cells, ":"))
        plain, values = pc.and_(plain, pc.not_equal(cells, "-")), None
        if plain.true_count > len(cells) / 4:
            with suppress(pa.ArrowInvalid):  # a date, perhaps, or a name such as 1-methylurate
                values = cells.filter(plain).cast(pa.float64())
        if values is None:
            cells = pc.ascii_trim(cells, " ")
            plain = pc.match_substring_regex(cells, f"^{_PLAIN_NUMBER.pattern}$")
            values = cells.filter(plain).cast(pa.float64())

        numbers, kinds = np.full(len(cells), np.nan), np.full(len(cells), NUMBER, dtype=np.int8)
        numbers[plain.to_numpy(zero_copy_only=False)] = values.to_numpy()
        others = np.flatnonzero(~np.isfinite(numbers))
        if len(others):
            distinct = cells.take(others).dictionary_encode()
            at = distinct.indices.to_numpy()
            numbers[others], kinds[others] = (part[at] for part in self._read_distinct(distinct.dictionary))
        return numbers, kinds

    def _read_distinct(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        numbers, kinds = np.full(len(cells), np.nan), np.full(len(cells), TEXT, dtype=np.int8)
        # Most are names, which need no closer look.
        is_word = pc.match_substring_regex(cells, r"^[A-Za-z][\w:/()+-]*$").to_numpy(zero_copy_only=False)
        is_gap = pc.is_in(pc.ascii_lower(cells), pa.array([*self.missing])).to_numpy(zero_copy_only=False)
        doubtful = np.flatnonzero(~is_word | is_gap | bool(self.missing_starts))
        for i, cell in zip(doubtful.tolist(), cells.take(doubtful).to_pylist(), strict=True):
            numbers[i], kinds[i] = self.read(swap_marks(cell, self.decimal))
        return numbers, kinds


def count_by_mark(cells: Iterable[str]) -> Counter[str]:
    """How many cells are numbers with a decimal ".", with ",", with either (".,") and with neither ("")."""
    counts, spellings = Counter[str](), [Spelling(mark, stated=True) for mark in ".,"]
    # Cells that differ only in their digits read alike, and few shapes are left.
    for shape, count in Counter(cell.translate(_ONE_DIGIT) for cell in cells).items():
        marks = "".join(spelling.decimal for spelling in spellings if spelling.read(shape)[1] == NUMBER)
        counts[marks] += count
    return counts
