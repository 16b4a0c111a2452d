"""Matrices that have broken fast refits, and the comparison of each route with the textbook."""

import numpy as np

from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.factorization import decompose
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.refits.column import ColumnRefits
from gpuperm_kernels.refits.observed import Observed
from gpuperm_kernels.refits.pool import make_pool
from tests import oracle


def _factors(rng, n, p):
    return rng.standard_normal((n, 4)) @ (
        rng.standard_normal((4, p)) * [[3], [2], [1], [1]]
    ) + rng.standard_normal((n, p))


def _nearly_collinear(rng, n, p):
    X = _factors(rng, n, p)
    X[:, -1] = X[:, -2] + X[:, -3] + 1e-4 * rng.standard_normal(n)
    return X


def _spectra(rng, n, p):
    peaks = np.exp(-(((np.linspace(0, 1, p) - rng.random((12, 1))) / 0.08) ** 2))
    return rng.random((n, 12)) @ peaks + 1e-4 * rng.standard_normal((n, p))


# name: (matrix, scaling, tolerance)
MATRICES = {
    "wide": (lambda rng: _factors(rng, 24, 60), "unit", 1e-8),
    "tall": (lambda rng: _factors(rng, 70, 15), "unit", 1e-8),
    "n = p": (lambda rng: _factors(rng, 20, 20), "unit", 1e-8),
    "n = p + 1": (lambda rng: _factors(rng, 21, 20), "unit", 1e-8),
    "n = p + 2": (lambda rng: _factors(rng, 22, 20), "unit", 1e-8),
    "noise": (lambda rng: rng.standard_normal((30, 60)), "unit", 1e-8),
    "one repeated row": (lambda rng: _factors(rng, 23, 60)[np.r_[0, :23]], "unit", 1e-8),
    "every row twice": (lambda rng: np.repeat(_factors(rng, 20, 60), 2, axis=0), "unit", 1e-8),
    "duplicate columns, tall": (lambda rng: _factors(rng, 50, 15)[:, np.r_[0, 1, :15]], "unit", 1e-8),
    "duplicate columns, wide": (lambda rng: _factors(rng, 20, 40)[:, np.r_[0, 1, :40]], "unit", 1e-8),
    "binary, wide": (lambda rng: (rng.random((20, 50)) < 0.3) * 1.0, "unit", 1e-8),
    "binary, tall": (lambda rng: np.hstack([np.eye(40)[:, :3], rng.random((40, 13)) < 0.4]), "unit", 1e-8),
    "constant column": (lambda rng: np.insert(_factors(rng, 40, 16), 3, 7.0, axis=1), "unit", 1e-8),
    "units of 1e-9": (lambda rng: 1e-9 * _factors(rng, 24, 60), "center", 1e-8),
    "units of 1e9": (lambda rng: 1e9 * _factors(rng, 50, 16), "center", 1e-8),
    "one huge column": (lambda rng: _factors(rng, 24, 60) * np.r_[1e4, np.ones(59)], "center", 1e-5),
    "nearly collinear": (lambda rng: _nearly_collinear(rng, 60, 16), "unit", 1e-8),
    "spectra": (lambda rng: _spectra(rng, 30, 80), "unit", 1e-8),
    "unscaled spectra": (lambda rng: _spectra(rng, 30, 80), "center", 1e-5),
}

STATISTICS = {"beta_a": Readout.BETA_A, "beta_b": Readout.BETA_B, "studentized": Readout.STUDENTIZED}


def problem(name, n_responses=1, seed=0):
    rng = np.random.default_rng(seed)
    make, scale, tolerance = MATRICES[name]
    X = oracle.scaled(make(rng), scale)
    signal = oracle.scaled(X[:, 4 : 4 + n_responses]) * (name != "noise")
    return X, oracle.scaled(signal + rng.standard_normal(signal.shape), "center"), tolerance


def observe(X, Y, recipe):
    columns = HeldColumns(X.T)
    return Observed(columns, decompose(columns), Y, recipe, Nuisance.of_mean(len(X)))


def permutations(n_samples, count, seed=1):
    """Random ones, after the identity."""
    rows = np.random.default_rng(seed).permuted(
        np.tile(np.arange(n_samples, dtype=np.int32), (count, 1)), axis=1
    )
    rows[0] = np.arange(n_samples)
    return rows


def textbook(X, Y, recipe, replaced, refit_osc=True):
    algorithm = "simpls" if recipe.simpls else "nipals"
    ridge = oracle.likeliest_ridge(X, Y, recipe.ridges)
    return oracle.refit(
        X, Y, replaced, recipe.n_components, recipe.n_orthogonal, recipe.tol, refit_osc, algorithm, ridge
    )


def assert_close(actual, expected, tolerance):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def check_column_refits(device, X, Y, recipe, tolerance, *, refit_osc=True, n_draws=9, statistics=STATISTICS):
    """Compare with the textbook, and return the share of refits that the fused loop settled."""
    features, orders = np.array([0, 2, 5]), permutations(len(X), n_draws)
    refits = [[textbook(X, Y, recipe, {j: order}, refit_osc) for order in orders] for j in features]
    observed, members, shares = observe(X, Y, recipe), np.arange(len(features)), []
    for name in refits[0][0].keys() & set(statistics):
        engine = ColumnRefits(make_pool(observed, features, STATISTICS[name], refit_osc))
        values = device.download(engine(device, members, device.upload(orders)))
        for j, actual, expected in zip(features, values, refits, strict=True):
            assert_close(actual.T, np.array([refit[name][j] for refit in expected]), tolerance)
        fused = engine.fused(device, members, device.upload(orders[1:]))
        shares.append(np.isfinite(device.download(fused)).mean())
    return min(shares)
