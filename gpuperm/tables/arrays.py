"""NumPy and MATLAB files: a matrix, and the variables beside it that fit its rows or columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.tables.cells import Spelling
from gpuperm.tables.grid import Grid, grid_from_frame, spell_value
from gpuperm.tables.naming import find_name, listing

_WIDEST_COMPANION = 20  # a wider matrix with the same rows is a second data set, not responses


def grid_from_arrays(path: Path, name: str, spelling: Spelling, samples_in_columns: bool) -> Grid:
    """The matrix `name`, or else the largest, with samples in rows."""
    variables = dict(_flatten(_load(path)))
    names = list(variables)
    name = names[find_name(name, names, "variable", path.name)] if name else _largest(path, variables)
    matrix = variables.pop(name)
    where = path.name if path.suffix.lower() == ".npy" else f"{path.name}::{name}"
    if matrix.ndim > 2:
        raise ValueError(f"{where} has the shape {matrix.shape}. Unfold it to samples x features.")
    if matrix.ndim == 1:  # a response, or NumPy's record array
        frame = pd.DataFrame(matrix if matrix.dtype.names else {name: matrix})
        return replace(grid_from_frame(where, frame, spelling), bare=not matrix.dtype.names)

    matrix = matrix.T if samples_in_columns else matrix
    n_samples, n_features = matrix.shape
    beside = {}
    for label, values in variables.items():
        values = values.T if samples_in_columns else values
        if values.shape == (n_samples,):
            beside[label] = values
        elif values.ndim == 2 and len(values) == n_samples and values.shape[1] <= _WIDEST_COMPANION:
            beside |= {f"{label}{j}": column for j, column in enumerate(values.T, 1)}
    axis = _axis(variables, n_features) if n_features != n_samples else None
    header = (
        [spell_value(value, spelling.decimal) for value in variables[axis].tolist()]
        if axis
        else [f"x{j}" for j in range(n_features)]
    )
    frame = pd.concat([pd.DataFrame(beside), pd.DataFrame(matrix, columns=header, copy=False)], axis=1)
    notes = [f"The features are named by the variable {axis}."] if axis else []
    return replace(grid_from_frame(where, frame, spelling), matrix_start=len(beside), bare=True, notes=notes)


def _load(path: Path) -> Mapping[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with open(path, "rb") as file:
            if path.suffix.lower() == ".mat":
                return loadmat(file, simplify_cells=True)
            loaded = np.load(file, allow_pickle=False)
            return {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except NotImplementedError:
        raise ValueError(f"{path.name} is a MATLAB 7.3 file. Save it again with save(..., '-v7').") from None
    except (ValueError, IndexError, TypeError, MatReadError):
        raise ValueError(
            f"{path.name} is damaged, or holds objects that cannot be loaded safely. "
            "Save plain arrays of numbers or text."
        ) from None


def _flatten(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The arrays of numbers or text; a struct's fields are named ``struct.field``."""
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif hasattr(value, "toarray"):
            yield prefix + name, value.toarray()
        elif isinstance(value, np.ndarray) and value.size > 1:
            if value.dtype.kind == "O":  # a cell array, in which an empty cell is an empty array
                value = np.vectorize(lambda cell: cell if np.isscalar(cell) else None, otypes="O")(value)
            native = value.astype(
                str if value.dtype.kind == "S" else value.dtype.newbyteorder("="), copy=False
            )
            yield prefix + name, native.squeeze()


def _largest(path: Path, variables: dict[str, np.ndarray]) -> str:
    if not variables:
        raise ValueError(f"{path.name} holds no array. Save the data as a plain matrix.")
    size = max(values.size for values in variables.values())
    largest = [name for name, values in variables.items() if values.size == size]
    if len(largest) > 1:
        raise ValueError(f"{path.name} holds {listing(largest)}. Name one, as in {path.name}::{largest[0]}.")
    return largest[0]


def _axis(variables: dict[str, np.ndarray], n_features: int) -> str | None:
    """The only vector of names, or failing that the only monotone one, with an entry per feature."""
    vectors = {name: values for name, values in variables.items() if values.shape == (n_features,)}
    found = [name for name, values in vectors.items() if values.dtype.kind in "UO"] or [
        name
        for name, values in vectors.items()
        if values.dtype.kind in "iuf"
        and ((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())
    ]
    return found[0] if len(found) == 1 else None
