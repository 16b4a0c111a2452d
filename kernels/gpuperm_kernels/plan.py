"""The inputs of the fused loop, as its Numba and CUDA forms both take them."""

from typing import NamedTuple

import numpy as np

from gpuperm_kernels.arrays import Array
from gpuperm_kernels.recipe import Readout, Recipe


class Plan(NamedTuple):
    """A recipe in plain integers.

    With `cuts`, the DOSC scores lose their part along the small singular vectors. On a diagonal kernel,
    those are the coordinates from `n_kept` on. `has_ridge` says that each draw of the responses has a ridge
    of its own, and `n_extra` is 1 if the `ColumnFrame` has the extra coordinate. The frame's basis ends
    with `n_covariates` rows.
    """

    n_components: int
    n_orthogonal: int
    opls: int
    simpls: int
    cuts: int
    n_kept: int
    statistic: int
    has_ridge: int = 0
    n_extra: int = 0
    n_covariates: int = 0

    @classmethod
    def of(cls, recipe: Recipe, statistic: Readout, n_kept: int) -> "Plan":
        fields = (
            recipe.n_components,
            recipe.n_orthogonal,
            recipe.opls,
            recipe.simpls,
            recipe.cuts,
            n_kept,
            statistic,
        )
        return cls(*map(int, fields))


class ColumnFrame(NamedTuple):
    """The observed model in its eigenbasis, shared by the refits of all columns.

    Where the r singular vectors U do not span every permuted column, there is one more coordinate,
    for the part of it outside them; then size is r + 1.

    basis : (r, n), U'. With the extra coordinate, the q responses' parts outside U follow, and then,
        if it is small, an orthonormal basis of all that is outside U. Last come the covariates.
    eigenvalues, inverses : (size,), which in the extra coordinate are those of the ridge, or 0.
    fitted : (q, size), U'Y.
    starts : (n_orthogonal, 5), from `secular_starts`.
    cut_starts : (m, 5), the same for the eigenvectors of K, from number `Plan.n_kept` on, that `tol` may cut.
    limits : (3,). The share of a column's squares outside U counts as 0 below the first, and is too
        inexact to use below the second. The third is the square of `tol`.
    """

    basis: Array
    eigenvalues: Array
    inverses: Array
    fitted: Array
    starts: Array
    cut_starts: Array
    limits: Array


class ColumnBatch(NamedTuple):
    """The m columns to permute.

    values : (m, n).
    coordinates : (m, size), a = U'x.
    squares : (m,), |x|².
    slack : (m,), 1 - x'K⁺x; exactly 0 for a column without which X loses rank.
    gains, probes : (m,) and (m, size). Readout BETA_A is (gain b + probe)' alpha.
    """

    values: Array
    coordinates: Array
    squares: Array
    slack: Array
    gains: Array
    probes: Array


def secular_starts(
    eigenvalues: np.ndarray, orders: np.ndarray, shifts: np.ndarray, pivots: np.ndarray, depth: int
) -> np.ndarray:
    """For the eigenvalues with `orders` others above them: shift, pivot, and a lower and two upper bounds.

    By interlacing, each constraint or removed column (`depth` counts them) moves an eigenvalue down one
    place at most. The new column moves it up by at most its squares, and by at most one place.
    """
    padded = np.r_[np.inf, eigenvalues, np.zeros(depth)]
    low, own, above = padded[orders + 1 + depth], padded[orders + 1], padded[orders]
    return np.column_stack([shifts, pivots, low * (1 - 1e-6), own * (1 + 1e-6), above * (1 + 1e-6)])
