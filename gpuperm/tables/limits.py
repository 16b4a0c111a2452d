"""The limits that keep the memory for a file in proportion to what it holds."""

from collections.abc import Iterator, Sequence

import numpy as np

LONGEST_CELL = 1_000_000  # a cell can hold a fragment spectrum, or the ids of all the evidence for a protein
LONGEST_NAME = 1_000  # stored results pad every name to the longest
_ALWAYS_ALLOWED_CELLS, _MOST_PADDING = 10_000_000, 50
_PART_CELLS = 1 << 20


def check_padding(where: str, n_rows: int, n_columns: int, n_written: int, remedy: str) -> None:
    """Refuse a large rectangle that the file leaves nearly empty, before it is allocated."""
    if n_rows * n_columns > max(_ALWAYS_ALLOWED_CELLS, _MOST_PADDING * n_written):
        raise ValueError(
            f"{where} spreads {n_written:,} cells over {n_rows:,} rows and {n_columns:,} columns. A table of "
            f"more than {_ALWAYS_ALLOWED_CELLS:,} cells must fill 1 in {_MOST_PADDING}. {remedy}"
        )


def check_names(names: Sequence[str], noun: str, where: str, remedy: str = "Shorten it.") -> None:
    if len(longest := max(names, key=len, default="")) > LONGEST_NAME:
        raise ValueError(
            f"{where}: the {noun} '{longest[:30]}...' has {len(longest):,} characters, and the limit for a "
            f"name is {LONGEST_NAME:,}. {remedy}"
        )


def in_parts(values: np.ndarray) -> Iterator[np.ndarray]:
    """Views of a matrix in the order of its memory, so that a mapped one is never held whole."""
    rows = values if abs(values.strides[0]) >= abs(values.strides[1]) else values.T
    step = _PART_CELLS // max(rows.shape[1], 1) + 1
    return (rows[start : start + step] for start in range(0, len(rows), step))
