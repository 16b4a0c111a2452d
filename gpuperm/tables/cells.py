"""Decide what each cell holds: nothing, a spelling of "missing", a number or text."""

import re
import unicodedata
from collections.abc import Iterable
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
_IN_SIGN_OR_EXPONENT = np.isin(np.arange(256), list(b"+-eE"))
_SWAP_MARKS = str.maketrans(".,", ",.")
_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([, '’])[0-9]{3}(\1[0-9]{3})*(\.[0-9]*)?")
_AMBIGUOUS = re.compile(r"[-+]?[0-9]+,[0-9]{3}")
_LIKE_NUMBER = re.compile(r"([<>≤≥]=? ?)?[-+$€£(]*[0-9]+([ ,.'][0-9]{3})*([.,][0-9]+)? ?[-%)$€£]?")


def tidy(cell: str) -> str:
    """One spelling for texts that look the same."""
    if cell.isascii() and cell.isalnum():
        return cell
    return unicodedata.normalize("NFC", " ".join(cell.translate(_INVISIBLE).split()))


def looks_like_number(text: str) -> bool:
    """Whether text that could not be read, such as ``<0.5`` or ``12%``, was meant as a quantity."""
    return _LIKE_NUMBER.fullmatch(text) is not None


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers.

    `stated` is whether the user gave the decimal mark. Only then is the other mark in ``1,234`` taken
    for a thousands separator.
    """

    decimal: str = "."
    stated: bool = False
    missing: frozenset[str] = MISSING_SPELLINGS

    def suited_to(self, cells: Iterable[str], undecided: str = ".") -> "Spelling":
        """With the decimal mark under which more of `cells` are numbers."""
        if self.stated:
            return self
        point, comma = Spelling(".", stated=True), Spelling(",", stated=True)
        marked = [cell for cell in cells if "." in cell or "," in cell]
        lead = sum((point.read(cell)[1] == NUMBER) - (comma.read(cell)[1] == NUMBER) for cell in marked)
        return replace(self, decimal=undecided if lead == 0 else "." if lead > 0 else ",")

    def read(self, cell: str) -> tuple[float, int]:
        """One cell's value and kind."""
        cell = tidy(cell)
        if cell.casefold() in self.missing:
            return np.nan, MISSING if cell else EMPTY
        cell = cell.replace("−", "-")
        if self.decimal == ",":
            cell = cell.translate(_SWAP_MARKS)
        grouped = _GROUPED.fullmatch(cell)
        if grouped and (self.stated or not _AMBIGUOUS.fullmatch(cell)):
            cell = cell.replace(grouped[1], "")
        return (float(cell), NUMBER) if _PLAIN.fullmatch(cell) else (np.nan, TEXT)

    def read_all(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """`read` for many cells: Arrow converts plain numbers exactly; the rest is read once each."""
        plain = self._has_only_number_characters(cells)
        try:
            converted = self._convert(cells.filter(plain))
        except pa.ArrowInvalid:  # made of a number's characters, like 2024-01-31 or E5
            pattern = f"^{_PLAIN.pattern}$".replace(r"\.", re.escape(self.decimal))
            plain = pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
            converted = self._convert(cells.filter(plain))
        numbers, kinds = np.empty(len(cells)), np.full(len(cells), NUMBER, dtype=np.int8)
        numbers[plain] = converted
        others = np.flatnonzero(~plain)
        if len(others):
            distinct = cells.take(others).dictionary_encode()
            readings = np.array([self.read(cell) for cell in distinct.dictionary.to_pylist()])
            numbers[others], kinds[others] = readings[distinct.indices.to_numpy()].T
        return numbers, kinds

    def _has_only_number_characters(self, cells: pa.Array) -> np.ndarray:
        """Works on the array's bytes, at a tenth of the cost of a regular expression."""
        offsets = np.frombuffer(cells.buffers()[1], dtype=np.int32, count=len(cells) + 1)
        data = np.frombuffer(cells.buffers()[2], dtype=np.uint8, count=offsets[-1])
        foreign = np.flatnonzero((data - np.uint8(ord("0")) > 9) & (data != ord(self.decimal)))
        foreign = foreign[~_IN_SIGN_OR_EXPONENT[data[foreign]]]
        plain = offsets[1:] > offsets[:-1]
        plain[np.searchsorted(offsets, foreign.astype(np.int32), side="right") - 1] = False
        return plain

    def _convert(self, cells: pa.Array) -> np.ndarray:
        if self.decimal == ",":
            cells = pc.replace_substring(cells, ",", ".")
        return cells.cast(pa.float64()).to_numpy()
