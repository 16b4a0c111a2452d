"""Setting up the fused loop for the columns of one observed model."""

import numpy as np

from gpuperm_kernels.columns import feature_blocks
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.plan import ColumnFrame, secular_starts

LEAST_SLACK = 1e-6
"""A column with less slack dwarfs the others along its direction, and subtracting aa' would erase them."""


def n_outside(observed: Observed) -> int:
    """The number of directions that a permuted column can take outside the span of X."""
    return len(observed.firsts) - len(np.unique(observed.firsts)) - observed.spectrum.rank


def column_frame(observed: Observed) -> ColumnFrame:
    vectors, eigenvalues = observed.spectrum.vectors, observed.spectrum.eigenvalues
    basis, limits, n_extra = [vectors], (1e-10, 1e-4), min(n_outside(observed), 1)
    if n_extra:
        basis.append(observed.responses - vectors @ observed.fitted)
    if 0 < n_outside(observed) <= max(16, len(vectors) // 8):
        # Little of a column then lies outside, and |x|² - |U'x|² would lose its digits.
        known = np.column_stack([vectors, observed.firsts[:, None] == np.unique(observed.firsts)])
        basis.append(np.linalg.qr(known, mode="complete")[0][:, known.shape[1] :])
        limits = (1e-20, 1e-10)
    removed = observed.removed
    starts = secular_starts(
        eigenvalues, eigenvalues @ removed**2, np.abs(removed).argmax(axis=0), observed.fitted.shape[1] + 1
    )
    return ColumnFrame(
        basis=np.ascontiguousarray(np.concatenate([part.T for part in basis])),
        eigenvalues=np.pad(eigenvalues, (0, n_extra)),
        inverses=np.pad(1 / eigenvalues, (0, n_extra)),
        fitted=np.ascontiguousarray(np.pad(observed.fitted.T, [(0, 0), (0, n_extra)])),
        starts=starts,
        outside_limits=np.array(limits),
    )


def column_slack(observed: Observed, features: np.ndarray) -> np.ndarray:
    """1 - x'K⁺x of those columns: 0 if X loses rank without one, NaN if the fused loop is unfit for it."""
    columns, spectrum = observed.columns, observed.spectrum
    if spectrum.rank == columns.shape[1]:
        slack = np.zeros(len(features))
    else:
        slack = 1 - observed.coordinate_norms(features, 1 / spectrum.singular_values) ** 2
        if (doubtful := slack < LEAST_SLACK).any():
            slack[doubtful] = np.where(_is_essential(observed, features[doubtful]), 0.0, np.nan)
    if (tol := observed.recipe.tol) is not None and observed.recipe.cuts:
        # Slack times the smallest eigenvalue bounds that of every refit, if refits add no direction.
        uncut = slack * spectrum.eigenvalues[-1] > tol**2
        slack[~uncut | (n_outside(observed) > 0)] = np.nan
    return slack


def _is_essential(observed: Observed, features: np.ndarray) -> np.ndarray:
    """Whether the other columns have only rounding error along K⁺x."""
    columns, spectrum = observed.columns, observed.spectrum
    directions = spectrum.vectors @ (observed.coordinates(features) / spectrum.eigenvalues).T
    directions /= np.linalg.norm(directions, axis=0)
    squares = np.zeros(len(features))
    for others in feature_blocks(np.arange(columns.shape[1]), columns.shape[0]):
        squares += np.square((columns.take(others) @ directions) * (others[:, None] != features)).sum(axis=0)
    return squares <= spectrum.cutoff**2
