"""The variables of NumPy and MATLAB files."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.tables.cells import Spelling, tidy
from gpuperm.tables.grid import Grid, grid_from_frame, spell_value
from gpuperm.tables.limits import check_padding
from gpuperm.tables.matlab import load_matlab
from gpuperm.tables.naming import as_argument, find_name, listing
from gpuperm.tables.refusals import refusing_damage

MAPPED_FROM = 16 << 20  # bytes; a smaller .npy is loaded, and can then be changed or deleted at will
_WIDEST_COMPANION = 20  # a wider matrix with the same rows is a second data set, not responses


@dataclass(frozen=True)
class Variables:
    """`stored` is what the file holds. `arrays` are those of numbers or text, with ``struct.field`` too."""

    path: Path
    stored: Mapping[str, Any]
    arrays: dict[str, np.ndarray]

    def find(self, name: str) -> str:
        """The variable `name`, or else the largest."""
        names = list(self.arrays)
        if name:
            return names[find_name(name, names, "variable", self.path.name)]
        return self.largest({name: values.size for name, values in self.arrays.items()})

    def largest(self, sizes: Mapping[str, int]) -> str:
        file = self.path.name
        if not sizes:
            raise ValueError(f"{file} holds no array. Save the data as a plain matrix.")
        largest = [name for name, size in sizes.items() if size == max(sizes.values())]
        if len(largest) > 1:
            example = as_argument(f"{file}::{largest[0]}")
            raise ValueError(f"{file} holds {listing(largest)}. Name one, as in {example}.")
        return largest[0]

    def place(self, name: str) -> str:
        return self.path.name if self.path.suffix.lower() == ".npy" else f"{self.path.name}::{name}"

    def table(self, name: str) -> np.ndarray:
        """The variable, if it is a vector or a matrix."""
        values = self.arrays[name]
        if values.ndim > 2:
            shape = values.shape
            raise ValueError(f"{self.place(name)} has the shape {shape}. Unfold it to samples x features.")
        if values.dtype.kind == "c":
            raise ValueError(f"{self.place(name)} holds complex numbers. Save their real part or modulus.")
        return values

    def per_sample(self, but: str, n_samples: int, turned: bool = False) -> dict[str, np.ndarray]:
        """The vectors with an entry per sample. The columns of a narrow matrix ``Y`` are ``Y1``, ``Y2``."""
        found = {}
        for name, stored in self.arrays.items():
            values = stored.T if turned and stored.shape[-1] == n_samples else stored
            if name == but or len(values) != n_samples or values.dtype.names:
                continue
            if values.ndim == 1:
                found[name] = values
            elif values.ndim == 2 and values.shape[1] <= _WIDEST_COMPANION:
                found |= {f"{name}{j}": column for j, column in enumerate(values.T, 1)}
        return found

    def axis(self, n_features: int) -> str | None:
        """The only vector of names, or failing that the only monotone one, with an entry per feature."""
        vectors = {name: values for name, values in self.arrays.items() if values.shape == (n_features,)}
        found = [name for name, values in vectors.items() if values.dtype.kind in "UO"] or [
            name for name, values in vectors.items() if values.dtype.kind in "iuf" and is_monotone(values)
        ]
        return found[0] if len(found) == 1 else None


def is_monotone(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def spelled(values: np.ndarray) -> list[str]:
    """A vector of names or of positions on an axis, as text."""
    return [tidy(spell_value(value, ".")) for value in values.tolist()]


def load_variables(path: Path) -> Variables:
    stored = load_matlab(path) if path.suffix.lower() == ".mat" else _load_numpy(path)
    return Variables(path, stored, dict(_flatten(path, stored)))


def _load_numpy(path: Path) -> dict[str, Any]:
    remedy = "Objects cannot be loaded safely: save plain arrays of numbers or text."
    with refusing_damage(path, remedy), warnings.catch_warnings(action="ignore"):
        # Mapping also checks the shape in the header against the file's size, before any memory is taken.
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {path.stem: loaded if loaded.nbytes >= MAPPED_FROM else np.array(loaded)}
        with loaded:
            return dict(loaded)


def _flatten(path: Path, stored: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in stored.items():
        if hasattr(value, "toarray"):
            n_rows, n_columns = value.shape
            check_padding(path.name, n_rows, n_columns, value.nnz, f"Save {name} as full({name}).")
            with refusing_damage(path):
                value.tocsc().check_format()
            value = value.toarray()
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:  # a struct
            fields = {field: value[field].item() for field in value.dtype.names}
            yield from _flatten(path, fields, f"{prefix}{name}.")
        elif value.size > 1:
            yield prefix + name, plain_array(value)


def plain_array(value: np.ndarray) -> np.ndarray:
    """An array without MATLAB's extra axes and nested cells, in this machine's byte order."""
    if value.dtype.kind == "O":  # a cell array, in which an empty cell is an empty array
        value = np.vectorize(_content, otypes="O")(value)
    if value.dtype.kind == "S":
        value = np.char.decode(value, "utf-8", "replace")
    return np.atleast_1d(value.astype(value.dtype.newbyteorder("="), copy=False).squeeze())


def _content(cell: Any) -> Any:
    is_single = isinstance(cell, np.ndarray) and cell.size == 1 and cell.dtype.kind in "biufU"
    return cell.item() if is_single else None


def grid_from_variables(variables: Variables, name: str, spelling: Spelling) -> Grid:
    """One variable as a sheet: a vector, NumPy's record array, or a matrix with the vectors that fit it."""
    name = variables.find(name)
    values = variables.table(name)
    if values.dtype.names:
        with refusing_damage(variables.path):
            return grid_from_frame(variables.place(name), pd.DataFrame(values), spelling)
    columns = {name: values}
    if values.ndim == 2:
        axis = variables.axis(values.shape[1]) if values.shape[1] != len(values) else None
        headers = spelled(variables.arrays[axis]) if axis else [f"x{j}" for j in range(values.shape[1])]
        columns = variables.per_sample(name, len(values)) | dict(zip(headers, values.T, strict=True))
    return replace(grid_from_frame(variables.place(name), pd.DataFrame(columns), spelling), bare=True)
