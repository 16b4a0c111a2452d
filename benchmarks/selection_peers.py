"""The other selection methods as users would run them without gpuperm: a name, and seconds for one fit.

Where the folds cost alike, one is timed and counted ten times.
"""

import warnings

import numpy as np
from ikpls.numpy import PLS as IKPLS
from sklearn import linear_model
from sklearn.feature_selection import SelectFdr, f_regression
from sklearn.model_selection import KFold

from benchmarks import peers
from benchmarks.timing import best_time, seconds
from tests import oracle


def _first_fold(data, n_folds=10):
    train, held = next(KFold(n_folds, shuffle=True, random_state=0).split(data.X))
    X, y = data.X[train], data.y[train]
    mean, sd = X.mean(axis=0), X.std(axis=0) + 1e-300
    return (X - mean) / sd, y - y.mean(), (data.X[held] - mean) / sd, data.y[held] - y.mean()


def _coefficients(X, y, n_components):
    """Components x features."""
    with warnings.catch_warnings(action="ignore"):  # of spent components
        return IKPLS(**peers.AS_GIVEN, copy=False).fit(X, y, n_components).B[..., 0]


def fdr(data, model):
    return "scikit-learn", best_time(lambda: SelectFdr(f_regression).fit(data.X, data.y))


def ranking(data, model):
    def fold():
        X, y, X_held, y_held = _first_fold(data)
        if model.method == "pcr":
            U, values, Vt = np.linalg.svd(X, full_matrices=False)
            predictions = np.cumsum(X_held @ Vt.T * (y @ U / (values + 1e-300)), axis=1).T
        else:
            predictions = _coefficients(X, y, min(15, len(X) - 1)) @ X_held.T
        return np.square(y_held - predictions).sum(axis=1)

    return "textbook" if model.method == "pcr" else "ikpls", 11 * best_time(fold)


def _net(X, y, n_penalties):
    """scikit-learn's cross-validation of the lasso, by LARS or coordinate descent; and of its elastic net."""
    X, ratios = oracle.scaled(X), [0.99, 0.9, 0.5, 0.1, 0.01][: n_penalties - 1]
    with warnings.catch_warnings(action="ignore"):
        lasso = seconds(lambda: linear_model.LassoLarsCV(cv=10, max_iter=50 * len(X)).fit(X, y))
        if len(X) > X.shape[1]:
            lasso = min(lasso, seconds(lambda: linear_model.LassoCV(cv=10).fit(X, y)))
        rows = len(X) * 9 // 10
        fold = X[:rows] - X[:rows].mean(axis=0), y[:rows] - y[:rows].mean()
        return lasso + 10 * sum(
            seconds(lambda r=r: linear_model.enet_path(*fold, l1_ratio=r)) for r in ratios
        )


def elastic_net(data, model):
    return "scikit-learn", _net(data.X, data.y, np.size(model.lambda2))


def sparse_pls_press(X, y, X_held, y_held, etas, n_components):
    """One fit a step: the path to each number of components serves all smaller ones."""
    press = np.zeros((len(etas), n_components))
    for errors, eta in zip(press, etas, strict=True):
        active, residual = np.zeros(X.shape[1], dtype=bool), y
        for step in range(n_components):
            weights = np.abs(residual @ X)
            active |= weights > eta * weights.max()
            used = X[:, active]
            coefficients = _coefficients(used, y, min(step + 1, active.sum()))[-1]
            residual = y - used @ coefficients
            errors[step] = np.square(y_held - X_held[:, active] @ coefficients).sum()
    return press


def sparse_pls(data, model):
    """Every tenth threshold is timed."""
    fold, most = _first_fold(data), min(15, len(data.X) * 9 // 10 - 1)
    return "ikpls", 100 * seconds(lambda: sparse_pls_press(*fold, np.arange(5, 100, 10) / 100, most))


def sparse_pls_elastic_net(data, model):
    refine = _net(data.X[:, model.sparse_pls_.support_], data.y, len(model.lambda2))
    return "ikpls, scikit-learn", sparse_pls(data, model)[1] + refine


def genetic_fitness(data, masks, n_components):
    """Seconds for each subset, in seven folds that are scaled beforehand."""
    X, y, X_held, y_held = _first_fold(data, 7)

    def rate():
        for mask in masks[:10]:
            predictions = _coefficients(X[:, mask], y, n_components) @ X_held[:, mask].T
            np.square(y_held - predictions).sum(axis=1)

    return "ikpls", 7 * best_time(rate) / 10


def permutation(data, model):
    """Only the refits, as plain PLS: no marginal test."""
    return "ikpls", max(1, model.result_.n_refits) * peers.ikpls_refit(data, "y", 3)


PEERS = {
    "fdr": fdr,
    "vip": ranking,
    "pls": ranking,
    "pcr": ranking,
    "lasso": elastic_net,
    "elastic_net": elastic_net,
    "sparse_pls": sparse_pls,
    "sparse_pls_elastic_net": sparse_pls_elastic_net,
    "permutation": permutation,
}
