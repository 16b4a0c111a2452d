"""The inputs of the column refits, rounded to float32 after all that is delicate was done in float64."""

import numpy as np

from gpuperm_kernels.arrays import Array
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan
from gpuperm_kernels.recipe import Readout

MOST_CONDITION = 1e12
"""Of K. The loop squares its inverse, which beyond this leaves the range of float32."""

LEAST_OUTSIDE = 1e-2, 1e-6
"""The share of a column's squares outside X that float32 can find by subtraction, and by projection."""


def fits_single(frame: ColumnFrame, plan: Plan) -> bool:
    """A cut on singular values is all or nothing, so rounding could change a refit by any amount."""
    return not plan.cuts and frame.eigenvalues[0] * frame.inverses.max() < MOST_CONDITION


class SingleColumns:
    """X is divided by its largest singular value and Y by its length, to stay within range."""

    def __init__(self, frame: ColumnFrame, plan: Plan) -> None:
        self.x_unit, self.y_unit = float(frame.eigenvalues[0]) ** 0.5, float(np.linalg.norm(frame.fitted))
        square, basis, starts = self.x_unit**2, frame.basis.copy(), frame.starts.copy()
        rank = len(frame.eigenvalues) - plan.n_extra
        n_known = rank + plan.n_extra * len(frame.fitted)
        basis[rank:n_known] /= self.y_unit
        starts[:, [0, 2, 3, 4]] /= square
        # Whether a column lies exactly within X is left to float64, so the first limit is never met.
        limits = np.array([-np.inf, LEAST_OUTSIDE[len(basis) - plan.n_covariates > n_known], 0])
        scaled = frame.eigenvalues / square, frame.inverses * square, frame.fitted / self.y_unit
        parts = basis, *scaled, starts, frame.cut_starts, limits
        self.frame = ColumnFrame(*(part.astype(np.float32) for part in parts))

    def batch(self, batch: ColumnBatch) -> ColumnBatch:
        unit = self.x_unit
        units = ColumnBatch(values=unit, coordinates=unit, squares=unit**2, slack=1, gains=1, probes=unit)
        return ColumnBatch(*((part / by).astype(np.float32) for part, by in zip(batch, units, strict=True)))

    def restore(self, values: Array, statistic: Readout) -> Array:
        """As float64, in the units of the data."""
        values = values.astype(np.float64)
        values *= self.y_unit if statistic == Readout.STUDENTIZED else self.y_unit / self.x_unit
        return values
