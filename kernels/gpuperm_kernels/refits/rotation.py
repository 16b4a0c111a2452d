"""Tall X in few rows. Rotating the rows of a cell among themselves changes no fit and no squared error.

A cell is a set of rows that every fold either trains on or holds out. It becomes the few rows that span
X and the design's terms there, and q rows in which X is 0, for what is left of the q responses.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuperm_kernels import draws
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import Columns, HeldColumns
from gpuperm_kernels.device import Device
from gpuperm_kernels.refits.training_set import RowTerms


class Cell(NamedTuple):
    """`basis` takes the `rows` to the rotated rows `inside`; the `outside` ones follow."""

    rows: np.ndarray
    basis: np.ndarray
    inside: slice
    outside: slice


@dataclass(frozen=True)
class Rotation:
    cells: list[Cell]
    n_rows: int

    @property
    def sources(self) -> np.ndarray:
        """For each rotated row, one of the rows that it came from."""
        return np.concatenate([np.full(c.outside.stop - c.inside.start, c.rows[0]) for c in self.cells])

    def forward(self, device: Device, responses: Array) -> Array:
        """(q, n, draws) -> (q, rotated rows, draws)."""
        n_responses, _, n_draws = responses.shape
        rotated = namespace(responses).empty((n_responses, self.cells[-1].outside.stop, n_draws))
        for cell in self.cells:
            part = responses[:, device.resident(cell.rows)]
            rotated[:, cell.inside] = inside = device.resident(cell.basis) @ part
            rotated[:, cell.outside] = draws.outside_coordinates(draws.cross_products(part), inside)
        return rotated

    def back(self, device: Device, predictions: Array) -> Array:
        """The inverse, for whatever lies in the span of X and the terms within each cell."""
        out = namespace(predictions).empty((len(predictions), self.n_rows, predictions.shape[-1]))
        for cell in self.cells:
            out[:, device.resident(cell.rows)] = device.resident(cell.basis).T @ predictions[:, cell.inside]
        return out


def rotate(
    columns: Columns, row_terms: RowTerms, labels: np.ndarray, n_responses: int
) -> tuple[Rotation, Columns, RowTerms]:
    """The rotation of the cells with these `labels`, and what it makes of X and of the design's terms."""
    n_features = columns.shape[1]
    X = np.vstack([columns.take(np.arange(n_features)), row_terms.terms.T])
    cells, start = [], 0
    parts: list[Any] = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        part = np.vstack([np.ones(len(rows)), X[:, rows]])
        # Centred, so that a feature which is constant here has no rounding error to be scaled up.
        origin = part[:, 0] * (np.arange(len(part)) > 0)
        basis, triangle = np.linalg.qr((part - origin[:, None]).T)
        triangle[0] += triangle[0, 0] * origin
        parts += [triangle, np.zeros((n_responses, len(part)))]
        middle = start + len(triangle)
        stop = middle + n_responses
        cells.append(Cell(rows, np.ascontiguousarray(basis.T), slice(start, middle), slice(middle, stop)))
        start = stop
    rotated = np.ascontiguousarray(np.concatenate(parts).T)
    totals = np.zeros((2, start))
    for cell in cells:
        totals[:, cell.inside.start] = row_terms.counts[cell.rows].sum(), row_terms.degrees[cell.rows].sum()
    terms = RowTerms(rotated[1 + n_features :].T, *totals)
    return Rotation(cells, len(labels)), HeldColumns(rotated[1 : 1 + n_features]), terms
