from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, cross_val_predict

from gpuperm.selection import ElasticNet, ElasticNetCV, SparsePLSCV, SparsePLSElasticNet
from gpuperm.selection.net_path import net_path
from tests import oracle
from tests.estimators.support import assert_close, latent_data
from tests.public_data import load


def assert_optimal(X, y, lambda2, fractions):
    """The conditions for a minimum: the gradient is largest, and equal in size, on the features in use."""
    unit = X / np.sqrt(len(X) - 1)
    path = net_path(X, y, lambda2, fractions) * np.sqrt(len(X) - 1) / (1 + lambda2)
    assert_close(np.abs(path).sum(axis=1) / np.abs(path[-1]).sum(), fractions)
    for b in path:
        gradient = unit.T @ (y - unit @ b) - lambda2 * b
        errors = gradient[b != 0] - np.abs(gradient).max() * np.sign(b[b != 0])
        assert np.abs(errors).max() < 1e-8 * np.abs(unit.T @ y).max()


@pytest.mark.parametrize(("name", "response"), [("wide", "y1"), ("tall", "y1"), ("gasoline", "octane")])
def test_matches_r(shared, name, response):
    reference = np.load(shared / "reference" / "elasticnet.npz")
    X, others = load(shared, name)
    for (i, lambda2), (j, fraction) in product(enumerate([0, 0.01, 1, 100]), enumerate([0.1, 0.3, 0.6])):
        model, expected = (
            ElasticNet(lambda2, fraction).fit(X, others[response]),
            reference[f"{name}.coef"][i, j],
        )
        assert_close(model.coef_, expected, 1e-6)
        assert_close(model.intercept_, reference[f"{name}.intercept"][i, j], 1e-6)
        assert_array_equal(model.support_, np.abs(expected) > 1e-10)


@pytest.mark.parametrize("shape", [(20, 50), (50, 10)])
@pytest.mark.parametrize("lambda2", [0, 1e-6, 0.1, 100])
@pytest.mark.parametrize("units", [1e-9, 1e9])
def test_the_whole_path_is_optimal(shape, lambda2, units):
    X, y = latent_data(*shape)
    assert_optimal(oracle.scaled(X), units * (y - y.mean()), lambda2, np.arange(1, 21) / 20)


@pytest.mark.parametrize("lambda2", [0, 1e-7, 1e-4, 0.01])
def test_the_path_is_optimal_on_spectra(shared, lambda2):
    X, others = load(shared, "corn_m5")
    y = others["oil"].to_numpy()[:45]
    assert_optimal(oracle.scaled(X.to_numpy()[:45]), y - y.mean(), lambda2, np.arange(1, 101) / 100)


def test_unscaled_features_give_the_same_model_in_any_units():
    X, y = latent_data(20, 50)
    small, large = (ElasticNet(scale="center").fit(X * units, y).coef_ * units for units in (1e-6, 1e6))
    assert_close(small, large)


def test_copies_of_a_feature_share_its_weight():
    X, y = latent_data(20, 6)
    coef = ElasticNet(0.1, 0.4).fit(np.tile(X, 2), y).coef_
    assert_close(coef[:6], coef[6:])


def test_each_response_is_tuned_by_its_own_held_out_error():
    X, Y = latent_data(24, 30, 2)
    penalties, fractions = [0, 1], [0, 0.2, 0.6, 1]
    model = ElasticNetCV(penalties, fractions, cv=KFold(3)).fit(X, Y)
    for (i, lambda2), (j, fraction) in product(enumerate(penalties), enumerate(fractions)):
        predictions = cross_val_predict(ElasticNet(lambda2, fraction), X, Y, cv=KFold(3))
        assert_close(model.mse_path_[:, i, j], np.mean((Y - predictions) ** 2, axis=0))
    for index, errors in enumerate(model.mse_path_):
        lambda2, fraction = model.lambda2_[index], model.fraction_[index]
        assert errors[penalties.index(lambda2), fractions.index(fraction)] == errors.min()
        assert_close(model.coef_[index], ElasticNet(lambda2, fraction).fit(X, Y[:, index]).coef_)


def test_two_steps_are_sparse_pls_then_the_elastic_net():
    X, y = latent_data(24, 30)
    both = SparsePLSElasticNet(3, [0.7, 0.9], 0.1, cv=4).fit(X, y)
    kept = SparsePLSCV(3, [0.7, 0.9], cv=4).fit(X, y).support_
    assert not both.support_[~kept].any()
    assert_close(both.predict(X), ElasticNetCV(0.1, cv=4).fit(X[:, kept], y).predict(X[:, kept]))


def duality_gap(X, y, lambda2):
    """A bound on how far the path is from optimal, as a share of the squares of y."""
    unit, y = oracle.scaled(X) / np.sqrt(len(X) - 1), y - y.mean()
    path = net_path(unit, y, lambda2, np.arange(11) / 10) / (1 + lambda2)
    gradients = (y - path @ unit.T) @ unit - lambda2 * path
    gaps = np.abs(path).sum(axis=1) * np.abs(gradients).max(axis=1) - np.sum(gradients * path, axis=1)
    return gaps.max() / (y @ y)


@pytest.mark.parametrize("shape", [(100, 8), (30, 60)])
@pytest.mark.parametrize("lambda2", [0, 1e-9, 1e-6, 0.01])
@pytest.mark.parametrize("seed", range(4))
def test_copied_features_and_tiny_penalties_are_solved(shape, lambda2, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    X[:, 1], X[:, 3], X[:, 5] = X[:, 0], 1 - 2 * X[:, 2], X[:, 0]
    y = X[:, :6] @ rng.normal(size=6) + rng.normal(size=len(X))
    assert duality_gap(X, y, lambda2) < (1e-15 / lambda2 + 1e-12 if lambda2 else 1e-12)


def test_a_penalty_too_small_to_solve_for_is_refused():
    with pytest.raises(ValueError, match="lambda2=1e-12 is too small"):
        ElasticNet(1e-12).fit(*latent_data(20, 6))
