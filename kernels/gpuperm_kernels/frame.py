"""Setting up the fused loop for the columns of one observed model."""

import numpy as np

from gpuperm_kernels.columns import feature_blocks
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.plan import ColumnFrame, secular_starts

LEAST_SLACK = 1e-6
"""Below this, 1 - x'K⁺x has lost too many digits, and the slack is summed over the other columns."""


def n_outside(observed: Observed) -> int:
    """The number of directions that a permuted column can take outside the observed basis."""
    return observed.n_directions - observed.spectrum.rank


def column_frame(observed: Observed, n_uncut: int) -> ColumnFrame:
    vectors, eigenvalues = observed.spectrum.vectors, observed.spectrum.eigenvalues
    basis, limits, n_extra = [vectors], (1e-10, 1e-4), min(n_outside(observed), 1)
    if n_extra:
        basis.append(observed.responses - vectors @ observed.fitted)
    if 0 < n_outside(observed) <= max(16, len(vectors) // 8):
        # Little of a column then lies outside, and |x|² - |U'x|² would lose its digits.
        known = np.column_stack([vectors, observed.firsts[:, None] == np.unique(observed.firsts)])
        basis.append(np.linalg.qr(known, mode="complete")[0][:, known.shape[1] :])
        limits = (1e-20, 1e-10)
    removed, size = observed.removed, len(eigenvalues) + n_extra
    starts = secular_starts(
        eigenvalues,
        np.arange(removed.shape[1]),
        eigenvalues @ removed**2,
        np.abs(removed).argmax(axis=0),
        observed.fitted.shape[1] + 1,
    )
    # The last eigenvalue is 0 in every refit of tall X of full rank.
    cut = np.arange(n_uncut, size - (n_extra and len(eigenvalues) == observed.columns.shape[1]))
    padded = np.pad(eigenvalues, (0, n_extra), constant_values=observed.spectrum.ridge)
    shifts = (padded[cut] + np.r_[2 * padded[0], padded][cut]) / 2
    return ColumnFrame(
        basis=np.ascontiguousarray(np.concatenate([part.T for part in basis])),
        eigenvalues=padded,
        inverses=1 / np.where(padded > 0, padded, np.inf),
        fitted=np.ascontiguousarray(np.pad(observed.fitted.T, [(0, 0), (0, n_extra)])),
        starts=starts,
        cut_starts=secular_starts(padded, cut, shifts, cut, 1),
        limits=np.array([*limits, (observed.recipe.tol or 0) ** 2]),
    )


def count_uncut(observed: Observed, slack: np.ndarray) -> int:
    """How many of the largest singular values stay above `tol` in every refit of columns with that slack."""
    eigenvalues, size = observed.spectrum.eigenvalues, observed.spectrum.rank + min(n_outside(observed), 1)
    if not observed.recipe.cuts:
        return size
    # Without the column, an eigenvalue falls by one place at most, and to no less than its slack's share.
    lowest = np.maximum(np.append(eigenvalues[1:], 0), np.nanmin(slack, initial=1) * eigenvalues)
    return int(np.count_nonzero(lowest > (observed.recipe.tol or 0) ** 2))


def column_slack(observed: Observed, features: np.ndarray) -> np.ndarray:
    """1 - x'K⁺x of those columns: 0 if X loses rank without one, NaN if the fused loop is unfit for it."""
    spectrum = observed.spectrum
    if spectrum.rank == observed.columns.shape[1] and not spectrum.ridge:
        return np.zeros(len(features))
    slack = 1 - observed.coordinate_norms(features, 1 / spectrum.singular_values) ** 2
    for part in feature_blocks(np.flatnonzero(slack < LEAST_SLACK), len(observed.firsts)):
        slack[part] = _small_slack(observed, features[part]) / (1 - slack[part])
    if observed.recipe.cuts and n_outside(observed):  # only some columns would have an eigenvalue of 0
        slack[slack == 0] = np.nan
    return slack


def _small_slack(observed: Observed, features: np.ndarray) -> np.ndarray:
    """slack (1 - slack), which is the sum of squares of the other columns and the ridge along K⁺x."""
    columns, spectrum = observed.columns, observed.spectrum
    directions = spectrum.vectors @ (observed.coordinates(features) / spectrum.eigenvalues).T
    lengths = np.square(directions).sum(axis=0)
    squares = spectrum.ridge * lengths
    for others in feature_blocks(np.arange(columns.shape[1]), columns.shape[0]):
        squares += np.square((columns.take(others) @ directions) * (others[:, None] != features)).sum(axis=0)
    return np.where(spectrum.ridge or squares > spectrum.cutoff**2 * lengths, squares, 0)
