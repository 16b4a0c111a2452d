import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from gpuperm import OPLS, OPLSR, PLS
from tests import oracle
from tests.estimators.support import REGRESSORS, assert_close, latent_data


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    shape=st.sampled_from([(15, 40), (60, 9), (20, 19), (20, 20), (20, 21)]),
    n_responses=st.integers(1, 3),
    n_components=st.integers(1, 5),
    n_orthogonal=st.integers(0, 3),
    scale=st.sampled_from(["unit", "pareto", "center"]),
    repeats=st.booleans(),
    seed=st.integers(0, 10**6),
)
def test_models_match_the_textbook(shape, n_responses, n_components, n_orthogonal, scale, repeats, seed):
    X, y = latent_data(*shape, n_responses, seed)
    if repeats:
        X[:, 1] = X[:, 0]
        X[1] = X[0]
    scaled = oracle.scaled(X, scale)
    Y = oracle.scaled(y.reshape(len(y), -1), "unit" if n_responses > 1 else "center")
    units = y.std(axis=0, ddof=1) if n_responses > 1 else 1
    ridge = oracle.likeliest_ridge(scaled, Y, np.logspace(-9, 2, 45) if n_orthogonal else [])
    dosc = oracle.oplsr(scaled, Y, n_components, n_orthogonal, ridge=ridge)
    for model, expected in [
        (PLS(n_components), oracle.pls(scaled, Y, n_components)[0]),
        (PLS(n_components, "nipals"), oracle.nipals(scaled, Y, n_components)[0]),
        (
            OPLS(n_orthogonal, n_components=n_components),
            oracle.opls(scaled, Y, n_components, n_orthogonal)[0],
        ),
        (
            OPLSR(n_components, n_orthogonal, ridge=0),
            oracle.oplsr(scaled, Y, n_components, n_orthogonal)["beta_b"],
        ),
        (OPLSR(n_components, n_orthogonal), dosc["beta_b"]),
    ]:
        model.set_params(scale=scale).fit(X, y)
        assert_close(np.atleast_2d(model.beta_b_).T, expected * units)
        assert_close(model.predict(X), X @ model.coef_.T + model.intercept_)
        assert_close(model.transform(X), model.x_scores_)
    assert_close(np.atleast_2d(model.beta_a_).T, dosc["beta_a"] * units)
    assert model.ridge_ == pytest.approx(ridge * (len(X) - 1) / np.sum(scaled**2))
    assert model.r2y_ == pytest.approx(1 - np.sum((Y - scaled @ dosc["beta_b"]) ** 2) / np.sum(Y**2))


@pytest.mark.parametrize("n_orthogonal", [0, 1, 4])
def test_opls_predicts_as_pls_with_as_many_components(n_orthogonal):
    X, y = latent_data(40, 25)
    opls, pls = OPLS(n_orthogonal).fit(X[:30], y[:30]), PLS(n_orthogonal + 1).fit(X[:30], y[:30])
    assert_close(opls.predict(X[30:]), pls.predict(X[30:]))


def test_opls_takes_a_predictive_component_per_independent_response():
    X, Y = latent_data(30, 20, 2)
    Y = np.column_stack([Y, Y @ [2, -1]])
    model = OPLS(2, scale_y=False).fit(X, Y)
    assert model.n_components_ == 2
    assert_close(model.beta_b_.T, oracle.opls(oracle.scaled(X), Y - Y.mean(axis=0), 2, 2)[0])


@pytest.mark.parametrize("model", [PLS(8), PLS(8, "nipals"), OPLS(5), OPLSR(6, 2, ridge=0)], ids=repr)
@pytest.mark.parametrize("n_responses", [1, 3])
def test_all_components_give_least_squares(model, n_responses):
    X, y = latent_data(50, 8, n_responses)
    model = OPLS(8 - n_responses) if isinstance(model, OPLS) else clone(model)
    assert_close(model.fit(X, y).coef_, LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize("model", [PLS(3), OPLS(2), OPLSR(ridge=0)], ids=repr)
def test_a_factorial_design_needs_one_component_and_the_rest_add_nothing(model):
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=4))) * [1, 2, 3, 0.7] + 0.1
    y = X @ [1, 2, 3, 4] + np.random.default_rng(0).normal(size=16)
    model = clone(model).fit(X, y)
    assert_close(model.coef_, LinearRegression().fit(X, y).coef_)
    assert not model.transform(X)[:, 1:].any()
    assert np.isfinite(model.hotelling_t2(X)).all()
    assert_close(np.mean(model.vip_**2), 1)


@pytest.mark.parametrize("model", [PLS(30), OPLS(29), OPLSR(28, 2, ridge=0)], ids=repr)
@pytest.mark.parametrize("shape", [(3000, 30), (32, 3000)])
def test_components_past_convergence_do_no_harm(model, shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    expected = np.linalg.lstsq(oracle.scaled(X), y - y.mean())[0]
    assert_close(clone(model).fit(X, y).beta_b_, expected)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing(model, unit):
    X, Y = latent_data(20, 30, 2)
    model = clone(model).set_params(scale="center", scale_y=False)
    expected = model.fit(X, Y).coef_
    assert_close(model.fit(X * unit, Y / unit).coef_ * unit**2, expected)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_results_take_the_shape_of_y(model):
    X, y = latent_data(20, 7)
    vector, column = clone(model).fit(X, y), clone(model).fit(X, y[:, None])
    assert vector.coef_.shape == vector.beta_a_.shape == vector.contributions_.shape == (7,)
    assert column.coef_.shape == column.beta_a_.shape == column.contributions_.shape == (1, 7)
    assert (vector.predict(X).shape, column.predict(X).shape) == ((20,), (20, 1))
    assert vector.transform(X)[:, 0] @ (y - y.mean()) > 0
