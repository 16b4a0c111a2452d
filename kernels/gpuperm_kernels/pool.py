"""The columns that a test will permute, and the model they are refitted in."""

from dataclasses import dataclass, replace

import numpy as np

from gpuperm_kernels.columns import Columns, hold
from gpuperm_kernels.observed import FilteredColumns, Observed
from gpuperm_kernels.recipe import Statistic
from gpuperm_kernels.spectrum import Spectrum
from gpuperm_kernels.stacked.pls import project_out


@dataclass(frozen=True)
class FixedFilter:
    """W and P of the pool's columns (pool x k), and (ZP)' (k x n).

    With the filter fixed, beta_b = beta_a - WP'beta_a: column j reads it off alpha by z - (ZP)W[j], not by z.
    """

    weights: np.ndarray
    loadings: np.ndarray
    images: np.ndarray


@dataclass(frozen=True)
class Pool:
    """`columns` are the `features` of the matrix that is permuted: X, or Z where the filter is fixed."""

    observed: Observed
    features: np.ndarray
    columns: Columns
    statistic: Statistic
    fixed_filter: FixedFilter | None


def make_pool(observed: Observed, features: np.ndarray, statistic: Statistic, refit_osc: bool) -> Pool:
    fixed_filter = None
    if observed.recipe.n_orthogonal and not refit_osc:
        if statistic == Statistic.BETA_B:
            fixed_filter = _fixed_filter(observed, features)
        observed = _filtered_model(observed)
    if observed.recipe.n_orthogonal == 0 and statistic == Statistic.BETA_B:
        statistic = Statistic.BETA_A
    return Pool(observed, features, hold(observed.columns, features), statistic, fixed_filter)


def _fixed_filter(observed: Observed, features: np.ndarray) -> FixedFilter:
    vectors, eigenvalues, removed = (
        observed.spectrum.vectors,
        observed.spectrum.eigenvalues[:, None],
        observed.removed,
    )
    both = observed.spectrum.weights(observed.columns, np.hstack([removed / eigenvalues, removed]))
    weights, loadings = np.hsplit(both[features], 2)
    return FixedFilter(weights, loadings, (vectors @ project_out(eigenvalues * removed, removed)).T)


def _filtered_model(observed: Observed) -> Observed:
    """PLS alone on Z. A ridge stays on every direction, the removed ones included."""
    spectrum, removed, ridge = observed.spectrum, observed.removed, observed.spectrum.ridge
    plain_values = np.pad(observed.plain_spectrum.singular_values, (0, spectrum.rank))[: spectrum.rank]
    basis, values, _ = np.linalg.svd(project_out(np.diag(plain_values), removed))
    rank = spectrum.rank if ridge else spectrum.rank - removed.shape[1]
    values = np.hypot(values[:rank], ridge**0.5)
    return Observed(
        FilteredColumns(observed.columns, spectrum.vectors @ removed),
        Spectrum(spectrum.vectors @ basis[:, :rank], values, spectrum.cutoff, ridge=ridge),
        observed.responses,
        replace(observed.recipe, n_orthogonal=0, ridges=()),
        observed.firsts,
    )
