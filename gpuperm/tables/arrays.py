"""A matrix from a NumPy or MATLAB file, with the variables beside it that fit its rows or columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperm.tables.cells import Spelling
from gpuperm.tables.fields import Fields, fields_of
from gpuperm.tables.grid import grid_from_frame, grid_from_matrix
from gpuperm.tables.in_rows import naming_field, samples_in_rows
from gpuperm.tables.layout import Layout, Request, chosen_by
from gpuperm.tables.naming import positions_of
from gpuperm.tables.source import Source
from gpuperm.tables.variables import MAPPED_FROM, spelled


def array_layout(source: Source, request: Request) -> Layout:
    """The variable that the source names, or else the largest."""
    variables = source.variables
    name = variables.find(source.part)
    matrix = variables.table(name)
    if matrix.ndim == 1:  # one feature, or NumPy's record array
        return samples_in_rows(source.page, request)

    def holds_a_role(turned: bool) -> bool:
        names = list(variables.per_sample(name, matrix.shape[turned], turned))
        return any(positions_of(role, names) for role in request.roles)

    turned = request.samples_in == "columns"
    if request.samples_in is None and holds_a_role(True) and not holds_a_role(False):
        turned = True
    matrix = matrix.T if turned else matrix
    n_samples, n_features = matrix.shape
    axis = variables.axis(n_features) if n_features != n_samples else None
    headers = spelled(variables.arrays[axis]) if axis else None
    beside = variables.per_sample(name, n_samples, turned)
    layout = matrix_layout(variables.place(name), matrix, headers, beside, source.spelling, request)
    layout.fields.grid.notes.extend([f"The features are named by the variable {axis}."] if axis else [])
    layout.fields.grid.notes.extend(["The samples are in columns."] if turned else [])
    return replace(layout, advice="If the samples are in columns, add --samples-in columns.")


def matrix_layout(
    where: str,
    matrix: np.ndarray,
    headers: Sequence[str] | None,
    beside: Mapping[str, Sequence[object] | np.ndarray],
    spelling: Spelling,
    request: Request,
) -> Layout:
    """A matrix with a sample in each row. `beside` holds what else is known of each sample."""
    n_samples, n_features = matrix.shape
    if matrix.dtype.kind in "biuf":
        is_mapped = isinstance(matrix, np.memmap) and matrix.nbytes >= MAPPED_FROM
        grid = grid_from_matrix(where, matrix if is_mapped else matrix.astype(float, copy=False))
        rows = np.arange(n_samples)
    else:
        grid = replace(grid_from_frame(where, pd.DataFrame(matrix), spelling), bare=True)
        rows = np.arange(n_samples) + 1
    fields = Fields(grid, rows, np.arange(n_features), list(headers or (f"x{j}" for j in range(n_features))))
    known = fields_of(where, beside, spelling) if beside else None
    samples = None
    if known is not None:
        id_field = naming_field(known, request)
        grid.notes.extend(known.grid.notes)
        if id_field is not None:
            samples, known = known.labels(id_field), known.select(np.arange(len(beside)) != id_field)
    measured = np.ones(n_features, dtype=bool)
    if request.data:
        measured = np.isin(np.arange(n_features), list(chosen_by(fields, request.data)))
    # Without headers, nothing tells one column from the next, and the whole matrix is what the user saved.
    return Layout(
        fields, samples, measured, known=known, may_hold_metadata=bool(headers and not request.data)
    )
