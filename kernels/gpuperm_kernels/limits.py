"""Numerical limits of the fused loop, shared by its Numba and CUDA forms.

A refit that passes one is reported as unsettled, and the stacked core takes it.
"""

SECULAR_STEPS = 64
"""Newton needs three to six; the rest are for bisection."""

SECULAR_TOLERANCE = 1e-13
"""Residual of a DOSC score, relative to its eigenvalue, at which the iteration stops."""

SECULAR_CHECK = 2e-11
"""The same residual, recomputed from the finished score, so that it includes rounding."""

PIVOT_SQUARES = 16.0
"""The solver picks a new pivot once the old one holds less than the inverse of this share of the score."""

CANCELLATION = 1e-8
"""A PLS score this small beside |x|² |direction| has lost too many digits to the subtraction of aa'."""

RANK_DROP = 1e-12
"""A permuted column this close (in squares) to the span of the others may have lowered the rank."""

LEFT_BY_COVARIATES = 1e-4
"""With less than this share of a permuted column's squares left, its new length has lost too many digits."""

SQUARINGS = 60
"""Repeated squarings that may be spent on the leading mix of several responses."""

SPENT = 1e-26
"""A vector with this share of its sum of squares left after orthogonalisation is rounding error."""
