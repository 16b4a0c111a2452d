from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

from gpuperm import PLS, SparsePLS, SparsePLSCV
from tests import oracle
from tests.estimators.support import assert_close, latent_data
from tests.public_data import load
from tests.selection.support import plain_sparse_pls

THREE = ["y1", "y2", "y3"]


@pytest.mark.parametrize(
    ("key", "response"),
    [
        ("wide.y1.default", ["y1"]),
        ("wide.y1.center", ["y1"]),
        ("wide.Y3.default", THREE),
        ("tall.y1.default", ["y1"]),
        ("tall.Y3.default", THREE),
        ("gasoline.octane.default", ["octane"]),
        ("corn_m5.moisture.default", ["moisture"]),
        ("corn_m5.Y3.default", ["moisture", "oil", "protein"]),
    ],
)
def test_matches_r(shared, key, response):
    reference = np.load(shared / "reference" / "spls.npz")
    X, others = load(shared, key.partition(".")[0])
    scale = "center" if key.endswith("center") else "unit"
    for (i, eta), (j, count) in product(enumerate([0.3, 0.6, 0.9, 0.97]), enumerate([1, 2, 3, 5])):
        model = SparsePLS(count, eta, scale=scale, scale_y=False).fit(X, others[response])
        assert_array_equal(model.support_, reference[f"{key}.selected"][i, j])
        assert_close(model.beta_.T, reference[f"{key}.coef"][i, j], 1e-8)


@pytest.mark.parametrize("n_responses", [1, 3])
def test_no_threshold_is_plain_pls(n_responses):
    X, y = latent_data(25, 40, n_responses)
    sparse, plain = SparsePLS(3, 0).fit(X, y), PLS(3).fit(X, y)
    assert_close(sparse.coef_, plain.coef_)
    assert_close(sparse.predict(X), plain.predict(X))


@pytest.mark.parametrize("shape", [(25, 40), (50, 10)])
def test_the_grid_matches_separate_fits(shape):
    X, y = latent_data(*shape)
    etas, splits = [0.0, 0.2, 0.5, 0.8, 0.99], list(KFold(4).split(X))
    press = np.zeros((5, 6))
    for (train, held), row, column in product(splits, range(5), range(6)):
        coef = plain_sparse_pls(oracle.scaled(X[train]), y[train] - y[train].mean(), etas[row], column + 1)
        predictions = y[train].mean() + oracle.scaled(X[held], like=X[train]) @ coef
        press[row, column] += np.sum((y[held] - predictions) ** 2)
    model = SparsePLSCV(6, etas, cv=splits).fit(X, y)
    assert_close(model.mse_path_, press / len(y), 1e-10)
    assert press[etas.index(model.eta_), model.n_components_ - 1] == pytest.approx(press.min())
    assert_close(model.coef_, SparsePLS(model.n_components_, model.eta_).fit(X, y).coef_)


def test_the_grid_of_several_responses_matches_one_threshold_at_a_time():
    X, Y = latent_data(25, 40, 3)
    etas = [0.1, 0.5, 0.7, 0.9]
    alone = [SparsePLSCV(4, eta, cv=3).fit(X, Y).mse_path_[0] for eta in etas]
    assert_close(SparsePLSCV(4, etas, cv=3).fit(X, Y).mse_path_, alone)


@pytest.mark.parametrize("mix", [3.0, [3.0, -1.0]])
def test_an_exact_fit_adds_no_more_features(mix):
    X = np.random.default_rng(0).normal(size=(40, 20))
    assert SparsePLS(5, 0.9).fit(X, np.multiply.outer(X[:, 7], mix)).get_support(indices=True).tolist() == [7]


def test_features_that_cancel_in_pairs_still_give_a_direction():
    X, Y = latent_data(20, 1, 2)
    assert SparsePLS(1).fit(np.hstack([X, -X]), Y).support_.all()
