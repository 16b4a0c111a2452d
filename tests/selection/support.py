"""Plain versions of the selection methods, on the textbook oracle."""

import numpy as np

from tests import oracle


def plain_press(X, Y, splits, n_components, algorithm="simpls"):
    """The held-out squared error of autoscaled PLS with 1 to `n_components`, capped by the features."""
    press = np.zeros(n_components)
    for train, held in splits:
        mean = Y[train].mean(axis=0)
        for count in range(1, n_components + 1):
            coef = oracle.pls(oracle.scaled(X[train]), Y[train] - mean, min(count, X.shape[1]), algorithm)[0]
            press[count - 1] += np.sum((Y[held] - mean - oracle.scaled(X[held], like=X[train]) @ coef) ** 2)
    return press


def plain_sparse_pls(X, y, eta, n_components):
    """One centred response on scaled X."""
    active, coef = np.zeros(X.shape[1], dtype=bool), np.zeros(X.shape[1])
    for count in range(1, n_components + 1):
        weights = np.abs(X.T @ (y - X @ coef))
        active |= weights > eta * weights.max()
        coef[active] = oracle.pls(X[:, active], y[:, None], min(count, active.sum()))[0][:, 0]
    return coef
