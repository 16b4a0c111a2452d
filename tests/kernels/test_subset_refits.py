import numpy as np
import pytest

from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.refits.pool import make_pool
from gpuperm_kernels.refits.subset import SubsetRefits
from gpuperm_kernels.refits.subset_routes import Change, GramRoute
from tests.kernels.cases import MATRICES, STATISTICS, assert_close, observe, permutations, problem, textbook

POOL = np.array([0, 1, 2, 5, 7, 8, 11])
SUBSETS = np.array([[0, 3, 4], [6, 1, 2], [5, 2, 3]])


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize(
    ("recipe", "n_responses", "refit_osc"),
    [
        (Recipe(2, 1), 1, True),
        (Recipe(3, 0), 1, True),
        (Recipe(8, 3), 1, True),
        (Recipe(3, 2), 3, True),
        (Recipe(3, 2), 1, False),
        (Recipe(3, 1, tol=0.3), 1, True),
        (Recipe(2, 1, ridges=(0.03,)), 1, True),
        (Recipe(3, 2, ridges=(0.03,)), 3, True),
        (Recipe(3, 2, ridges=(0.03,)), 1, False),
    ],
    ids=str,
)
@pytest.mark.parametrize("is_crowded", [False, True], ids=["Lanczos", "LAPACK"])
def test_matches_the_textbook(device, name, recipe, n_responses, refit_osc, is_crowded, monkeypatch):
    monkeypatch.setattr(GramRoute, "is_crowded", is_crowded)
    if name in ("wide", "tall") and refit_osc and not recipe.tol:  # these must not need the SVD
        monkeypatch.delattr(SubsetRefits, "_refit_exactly")
    X, Y, tolerance = problem(name, n_responses)
    if recipe.tol:
        recipe = Recipe(3, 1, tol=recipe.tol * np.linalg.svd(X, compute_uv=False)[1])
    check(device, X, Y, recipe, POOL, SUBSETS, tolerance, refit_osc)


@pytest.mark.parametrize("name", ["wide", "noise", "spectra", "unscaled spectra", "one huge column"])
def test_subsets_of_more_columns_than_samples(device, name):
    X, Y, tolerance = problem(name)
    subsets = np.array([np.arange(35), np.arange(20, 55)])
    check(device, X, Y, Recipe(2, 1), np.arange(55), subsets, tolerance, True)


def check(device, X, Y, recipe, features, subsets, tolerance, refit_osc):
    orders = permutations(len(X), subsets.size + 1)[1:].reshape(*subsets.shape, -1)
    refits = [
        textbook(X, Y, recipe, dict(zip(features[subset], order, strict=True)), refit_osc)
        for subset, order in zip(subsets, orders, strict=True)
    ]
    observed = observe(X, Y, recipe)
    for statistic in refits[0].keys() - ({"studentized"} if recipe.tol else set()):
        pool = make_pool(observed, features, STATISTICS[statistic], refit_osc)
        rows = pool.columns.take(np.arange(len(features)))
        new = np.take_along_axis(rows[subsets], orders, 2)
        values = SubsetRefits(pool)(device, Change(subsets, *map(device.upload, (rows, subsets, new))))
        expected = np.array(
            [refit[statistic][features[subset]] for refit, subset in zip(refits, subsets, strict=True)]
        )
        assert_close(values, expected, tolerance)
