"""Stand-ins for a matrix of rows in `rows @ columns`, so that one formula serves three ways to compute it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuperm_kernels.arrays import Array, namespace

type RowForm = Callable[[Array], Any]


def plain_rows(rows: Array) -> Array:
    return rows


class SingleRows:
    """The product is taken in float32."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows.astype(np.float32)

    def __matmul__(self, columns: Array) -> Array:
        return self.rows @ columns.astype(np.float32)


class PairedRows:
    """Row k meets column k alone: (k, n) @ (..., n, k) gives the diagonal of the product, as (..., 1, k)."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def __matmul__(self, columns: Array) -> Array:
        return namespace(columns).sum(self.rows.T * columns, axis=-2, keepdims=True)
