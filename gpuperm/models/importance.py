"""Variable importance in projection (VIP), from the factorisation that a test has made anyway."""

import numpy as np

from gpuperm_kernels.arrays import inverse_root
from gpuperm_kernels.columns import Columns
from gpuperm_kernels.factorization import Factorization
from gpuperm_kernels.stacked.pls import Components


def vip(
    columns: Columns, factorization: Factorization, fit: tuple[np.ndarray, Components], is_opls: bool
) -> np.ndarray:
    """As the estimators' `vip_`: Wold's from the weights, and for O-PLS from the predictive loadings.

    `fit` is the orthogonal scores and the components, in the basis of the `factorization`.
    """
    removed, components = fit
    shares = _shares(np.square(components.loadings).sum(axis=1))
    if is_opls:
        x_squares = factorization.eigenvalues @ np.square(np.hstack([components.scores, removed]))
        shares = shares + _shares(x_squares)[: len(shares)]
    squares = factorization.weights(columns, components.scores if is_opls else components.directions) ** 2
    return np.sqrt(len(squares) * (squares * inverse_root(squares.sum(axis=0)) ** 2) @ _shares(shares))


def _shares(parts: np.ndarray) -> np.ndarray:
    return parts / (parts.sum() or 1)
