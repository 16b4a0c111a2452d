"""Sparse PLS and genetic fitness, against a loop of scikit-learn fits that gives the same numbers."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

from benchmarks.timing import QUICK, best_time
from gpuperm import SparsePLSCV
from gpuperm.selection.genetic import Fitness
from gpuperm.selection.training import Training
from tests.public_data import load


def arrays(shared, name, response):
    X, others = load(shared, name)
    return np.ascontiguousarray(X), others[response].to_numpy()


def looped_grid(X, y, splits, etas, n_components):
    """One fit a step: the path to each number of components serves all smaller ones."""
    press = np.zeros((len(etas), n_components))
    for train, held in splits:
        scaled = (X - X[train].mean(axis=0)) / X[train].std(axis=0, ddof=1)
        X_train, X_held, y_train = scaled[train], scaled[held], y[train]
        for errors, eta in zip(press, etas, strict=True):
            active, residual = np.zeros(X.shape[1], dtype=bool), y_train - y_train.mean()
            for step in range(n_components):
                weights = np.abs(residual @ X_train)
                active |= weights > eta * weights.max()
                used = X_train[:, active]
                model = PLSRegression(min(step + 1, active.sum()), scale=False).fit(used, y_train)
                residual = y_train - y_train.mean() - used @ model.coef_[0]
                errors[step] += np.sum((y[held] - y_train.mean() - X_held[:, active] @ model.coef_[0]) ** 2)
    return press / len(y)


def looped_fitness(X, y, splits, masks, n_components):
    """One fit for each subset and fold, from which all smaller numbers of components are read."""
    fitness = []
    for mask in masks:
        subset, press = X[:, mask], 0.0
        for train, held in splits:
            model = PLSRegression(min(n_components, mask.sum())).fit(subset[train], y[train])
            parts = model.transform(subset[held]) * model.y_loadings_ * y[train].std(ddof=1)
            press += np.sum((y[held, None] - model.intercept_ - parts.cumsum(axis=1)) ** 2, axis=0)
        fitness.append(1 - press.min() / np.sum((y - y.mean()) ** 2))
    return fitness


@pytest.mark.parametrize("response", ["moisture"] if QUICK else ["moisture", "oil"])
def test_sparse_pls_grid(shared, report, response):
    X, y = arrays(shared, "corn_m5", response)
    splits = list(KFold(10, shuffle=True, random_state=0).split(X))
    etas = np.arange(0, 100, 33 if QUICK else 1) / 100
    model, looped = SparsePLSCV(15, etas, cv=splits), []
    # The folds cost alike, so two of the ten are timed; the loop over all of them takes half a minute.
    slow = 5 * best_time(lambda: looped.append(looped_grid(X, y, splits[:2], etas, 15)))
    fast = best_time(lambda: model.fit(X, y))
    np.testing.assert_allclose(SparsePLSCV(15, etas, cv=splits[:2]).fit(X, y).mse_path_, 5 * looped[0], 1e-6)
    report(f"Sparse PLS grid on corn ({response}), times faster than scikit-learn", slow / fast, 20)


@pytest.mark.parametrize(
    ("name", "response", "target"), [("selwood", "activity", 50), ("gasoline", "octane", 20)]
)
@pytest.mark.parametrize("n_components", [10, 5])
def test_genetic_fitness(shared, report, name, response, target, n_components):
    X, y = arrays(shared, name, response)
    splits = list(KFold(7, shuffle=True, random_state=0).split(X))
    masks = np.random.default_rng(0).random((10 if QUICK else 100, X.shape[1])) < 0.5
    fitness = Fitness(Training(X, y[:, None], None, "unit", "auto"), splits, None, n_components, "cpu", 0)
    np.testing.assert_allclose(fitness(masks), looped_fitness(X, y, splits, masks, n_components), atol=1e-8)
    slow = best_time(lambda: looped_fitness(X, y, splits, masks, n_components))
    label = f"Genetic fitness on {name}, up to {n_components} components, times faster than scikit-learn"
    report(label, slow / best_time(lambda: fitness(masks)), target)
