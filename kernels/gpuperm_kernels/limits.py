"""Numerical limits of the fused loop, shared by its Numba and CUDA forms.

A refit that passes one is reported as unsettled. One in float32 is then repeated in float64, and one in
float64 goes to the stacked core.
"""

from typing import NamedTuple

PIVOT_SQUARES = 16.0
"""The solver picks a new pivot once the old one holds less than the inverse of this share of the score."""

SQUARINGS = 60
"""Repeated squarings that may be spent on the leading mix of several responses."""

SPENT = 1e-26
"""A vector with this share of its sum of squares left after orthogonalisation is rounding error."""


class Limits(NamedTuple):
    """Those that depend on the number type.

    secular_steps : Newton needs three to six; the rest are for bisection.
    secular_tolerance : the residual of a DOSC score, relative to its eigenvalue, that ends the iteration.
    secular_check : the same, recomputed from the finished score, so that it includes rounding.
    cancellation : a PLS score this small beside |x|² |direction| has lost too many digits to subtracting aa'.
    least_new : so has one of which less than this share of the squares is outside the earlier scores.
    rank_drop : a permuted column this close (in squares) to the span of the others may have lowered the rank.
    left_by_covariates : with less than this share of its squares left, a column's length is too inexact.
    impurity : the squarings end when the other mixes of the responses hold less than this share.
    """

    secular_steps: int
    secular_tolerance: float
    secular_check: float
    cancellation: float
    least_new: float
    rank_drop: float
    left_by_covariates: float
    impurity: float


LIMITS = {
    "float64": Limits(64, 1e-13, 2e-11, 1e-8, 0.0, 1e-12, 1e-4, 1e-9),
    "float32": Limits(24, 5e-7, 4e-6, 1e-3, 1e-6, 1e-4, 1e-2, 1e-4),
}
