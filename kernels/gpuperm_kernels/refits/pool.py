"""The columns that a test will permute, and the model they are refitted in."""

from dataclasses import dataclass, replace

import numpy as np

from gpuperm_kernels.columns import Columns, hold
from gpuperm_kernels.factorization import Factorization
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.refits.observed import FilteredColumns, Observed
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
    statistic: Readout
    fixed_filter: FixedFilter | None


def make_pool(observed: Observed, features: np.ndarray, statistic: Readout, refit_osc: bool) -> Pool:
    fixed_filter = None
    if observed.recipe.n_orthogonal and not refit_osc:
        if statistic == Readout.BETA_B:
            fixed_filter = _fixed_filter(observed, features)
        observed = _filtered_model(observed)
    if observed.recipe.n_orthogonal == 0 and statistic == Readout.BETA_B:
        statistic = Readout.BETA_A
    return Pool(observed, features, hold(observed.columns, features), statistic, fixed_filter)


def _fixed_filter(observed: Observed, features: np.ndarray) -> FixedFilter:
    vectors, eigenvalues, removed = (
        observed.factorization.vectors,
        observed.factorization.eigenvalues[:, None],
        observed.removed,
    )
    both = observed.factorization.weights(observed.columns, np.hstack([removed / eigenvalues, removed]))
    weights, loadings = np.hsplit(both[features], 2)
    return FixedFilter(weights, loadings, (vectors @ project_out(eigenvalues * removed, removed)).T)


def _filtered_model(observed: Observed) -> Observed:
    """PLS alone on Z. A ridge stays on every direction, the removed ones included."""
    factorization, removed, ridge = observed.factorization, observed.removed, observed.factorization.ridge
    plain_values = np.pad(observed.plain_factorization.singular_values, (0, factorization.rank))[
        : factorization.rank
    ]
    basis, values, _ = np.linalg.svd(project_out(np.diag(plain_values), removed))
    rank = factorization.rank if ridge else factorization.rank - removed.shape[1]
    values = np.hypot(values[:rank], ridge**0.5)
    return Observed(
        FilteredColumns(observed.columns, factorization.vectors @ removed),
        Factorization(factorization.vectors @ basis[:, :rank], values, factorization.cutoff, ridge=ridge),
        observed.responses,
        replace(observed.recipe, n_orthogonal=0, ridges=()),
        observed.nuisance,
    )
