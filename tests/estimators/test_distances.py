import numpy as np
import pytest

from gpuperm import OPLS, OPLSR, PLS
from tests import oracle
from tests.estimators.support import assert_close, latent_data


@pytest.mark.parametrize("model", [PLS(3), OPLS(2), OPLSR()], ids=repr)
def test_distances_follow_their_definitions(model):
    X, y = latent_data(40, 15)
    model.fit(X[:30], y[:30])
    scaled = oracle.scaled(X, like=X[:30])
    scores = np.hstack([model.transform(X), model.transform_orthogonal(X)])
    assert_close(
        model.hotelling_t2(X), np.sum(scores @ np.linalg.inv(np.cov(scores[:30].T)) * scores, axis=1)
    )
    squares = np.sum((scaled - scores @ np.linalg.lstsq(scores[:30], scaled[:30])[0]) ** 2, axis=1)
    assert_close(model.distance_to_model(X), np.sqrt(squares / (squares[:30].sum() / (30 - 3 - 1))))


def assert_flags_five_percent(flags):
    assert abs(np.mean(flags) - 0.05) < 4 * np.sqrt(0.05 * 0.95 / np.size(flags))


def test_t2_limits_hold_their_level_with_few_samples():
    rng = np.random.default_rng(0)
    training, new = [], []
    for _ in range(1000):
        X = rng.normal(size=(13, 3))
        model = PLS(3).fit(X[:12], rng.normal(size=12))
        t2 = model.hotelling_t2(X)
        training.append(t2[:12] > model.hotelling_t2_limit(new_samples=False))
        new.append(t2[12] > model.hotelling_t2_limit())
    assert_flags_five_percent(training)
    assert_flags_five_percent(new)


@pytest.mark.parametrize("method", ["moments", "f"])
def test_distance_limits_hold_their_level_on_independent_noise(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 30))
    model = PLS().fit(X, rng.normal(size=4000))
    assert_flags_five_percent(model.distance_to_model(X) > model.distance_to_model_limit(method=method))


def test_only_the_moment_limit_allows_for_correlated_residuals():
    X, y = latent_data(2000, 200)
    model = PLS(1).fit(X, y)
    distances = model.distance_to_model(X)
    assert_flags_five_percent(distances > model.distance_to_model_limit())
    assert np.mean(distances > model.distance_to_model_limit(method="f")) > 0.2


def test_each_distance_finds_its_own_kind_of_outlier():
    X, y = latent_data(60, 30)
    model = OPLS(3, scale="center").fit(X, y)
    along = X.mean(axis=0) + 8 * model.x_scores_.std() * model.x_loadings_[:, 0]
    across = X.mean(axis=0) + 30 * np.linalg.svd(oracle.scaled(X, "center"))[2][-1]
    assert list(model.hotelling_t2([along, across]) > model.hotelling_t2_limit()) == [True, False]
    assert list(model.distance_to_model([along, across]) > model.distance_to_model_limit()) == [False, True]


def test_a_model_without_residuals_has_no_distances():
    X, y = latent_data(20, 3)
    X = np.hstack([X, X])
    with pytest.raises(ValueError, match="fewer components"):
        PLS(3).fit(X, y).distance_to_model(X)
