"""The inputs of the fused loop, as its Numba and CUDA forms both take them."""

from typing import NamedTuple

import numpy as np

from gpuperm_kernels.arrays import Array
from gpuperm_kernels.recipe import Recipe, Statistic


class Plan(NamedTuple):
    """A recipe in plain integers. DOSC scores keep only their first `n_kept` coordinates."""

    n_components: int
    n_orthogonal: int
    opls: int
    simpls: int
    n_kept: int
    statistic: int

    @classmethod
    def of(cls, recipe: Recipe, statistic: Statistic, n_kept: int) -> "Plan":
        fields = recipe.n_components, recipe.n_orthogonal, recipe.opls, recipe.simpls, n_kept, statistic
        return cls(*map(int, fields))


class ColumnFrame(NamedTuple):
    """The observed model in its eigenbasis, shared by the refits of all columns.

    Where the r singular vectors U do not span every permuted column, there is one more coordinate,
    for the part of it outside them; then size is r + 1.

    basis : (r, n), U'. With the extra coordinate, the q responses' parts outside U follow, and then,
        if it is small, an orthonormal basis of all that is outside U.
    eigenvalues, inverses : (size,), 0 in the extra coordinate.
    fitted : (q, size), U'Y.
    starts : (n_orthogonal, 4), from `secular_starts`.
    outside_limits : (2,). The share of a column's squares outside U counts as 0 below the first, and
        is too inexact to use below the second.
    """

    basis: Array
    eigenvalues: Array
    inverses: Array
    fitted: Array
    starts: Array
    outside_limits: Array


class ColumnBatch(NamedTuple):
    """The m columns to permute.

    values : (m, n).
    coordinates : (m, size), a = U'x.
    squares : (m,), |x|².
    slack : (m,), 1 - x'K⁺x; exactly 0 for a column without which X loses rank.
    gains, probes : (m,) and (m, size). Statistic BETA_A is (gain b + probe)' alpha.
    """

    values: Array
    coordinates: Array
    squares: Array
    slack: Array
    gains: Array
    probes: Array


def secular_starts(eigenvalues: np.ndarray, shifts: np.ndarray, pivots: np.ndarray, depth: int) -> np.ndarray:
    """Shift, pivot and bracket for each DOSC score.

    By interlacing, each constraint or removed column moves an eigenvalue down one place at most;
    `depth` counts them.
    """
    count = len(shifts)
    low = np.append(eigenvalues, np.zeros(depth))[depth : depth + count]
    return np.column_stack([shifts, pivots, low * (1 - 1e-6), eigenvalues[:count] * (1 + 1e-6)])
