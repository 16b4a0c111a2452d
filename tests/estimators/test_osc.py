import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from gpuperm import OPLSR, OSC, PLS
from gpuperm.estimators import osc_scores
from tests import oracle
from tests.estimators.support import OSC_METHODS, assert_close, latent_data

every_shape = pytest.mark.parametrize("shape", [(30, 50), (60, 14)])
every_width = pytest.mark.parametrize("n_responses", [1, 2])


def less_projection(vectors, onto):
    return vectors - onto @ np.linalg.lstsq(onto, vectors)[0]


def principal_weight(X):
    return np.linalg.svd(X)[2][:1].T


def textbook_weight(method, X, Y, n_inner):
    """As in Trygg's descriptions of the filters, on the samples themselves."""
    if method == "fearn":
        return principal_weight(less_projection(X.T, X.T @ Y).T)
    if method == "posc":
        B = oracle.pls(X, Y, n_inner)[0]
        P = np.linalg.lstsq(X @ B, X)[0]
        weight = principal_weight(X - X @ B @ P)
        return weight - B @ P @ weight
    weight = principal_weight(X)
    for _ in range(2000):
        target = less_projection(X @ weight, Y)
        target /= np.linalg.norm(target)
        weight = X.T @ target if method == "sjoblom" else oracle.pls(X, target, n_inner)[0]
        if method == "wold" and np.linalg.norm(X @ weight - target) < 1e-3:
            break
    return oracle.pls(X, target, n_inner)[0]


@every_shape
@every_width
@pytest.mark.parametrize("method", ["fearn", "wold", "sjoblom", "posc"])
def test_filters_match_the_textbook_on_new_samples(method, shape, n_responses):
    X, y = latent_data(*shape, n_responses)
    osc = OSC(method, 2, n_inner_components=6).fit(X[5:], y[5:])
    left, Y = oracle.scaled(X, like=X[5:]), oracle.scaled(y[5:].reshape(-1, n_responses))
    for _ in range(2):
        score = left @ textbook_weight(method, left[5:], Y, 6)
        left = left - score @ np.linalg.lstsq(score[5:], left[5:])[0]
    assert_close(oracle.scaled(osc.transform(X), like=X[5:]), left)


@every_shape
@every_width
@pytest.mark.parametrize("method", OSC_METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_the_three_requirements(method, shape, n_responses, seed):
    """The component is large, is found again in new samples, and is orthogonal to y."""
    rng = np.random.default_rng(seed)
    n, p = shape
    Y = rng.normal(size=(2 * n, n_responses))
    nuisance = 5 * rng.normal(size=(2 * n, 1))
    nuisance[:n] = less_projection(nuisance[:n], np.column_stack([Y[:n], np.ones(n)]))
    X = np.hstack([Y, nuisance]) @ rng.normal(size=(n_responses + 1, p)) + 0.1 * rng.normal(size=(2 * n, p))
    osc = OSC(method, ridge=0, scale="center").fit(X[:n], Y[:n])
    assert osc.r2x_ > 0.7
    assert abs(np.corrcoef(osc.transform_orthogonal(X[n:]).T, nuisance[n:].T)[0, 1]) > 0.99
    limit = 1e-10 if method in ("fearn", "opls", "dosc") else 1e-2
    assert np.abs(np.corrcoef(osc.scores_.T, Y[:n].T)[0, 1:]).max() < limit
    assert_close(np.linalg.norm(osc.weights_), 1)
    assert_close(osc.transform_orthogonal(X[:n]), osc.scores_)
    assert_close(X[:n] - osc.transform(X[:n]), osc.scores_ @ osc.loadings_.T)


def test_dosc_then_pls_is_oplsr():
    X, y = latent_data(30, 40)
    osc = OSC(n_components=2, ridge=0, scale="center").fit(X[:20], y[:20])
    pls = PLS(scale="center").fit(osc.transform(X[:20]), y[:20])
    whole = OPLSR(2, 2, ridge=0, scale="center").fit(X[:20], y[:20])
    assert_close(pls.predict(osc.transform(X)), whole.predict(X))


@every_shape
def test_a_ridge_is_dosc_with_columns_appended(shape):
    X, y = latent_data(*shape)
    osc, centred = OSC(n_components=2, ridge=0.2, scale="center").fit(X, y), X - X.mean(axis=0)
    wide = oracle.appended(centred, 0.2 * np.sum(centred**2) / (len(X) - 1))
    _, W, P = (part[: shape[1]] for part in oracle.dosc(wide, (y - y.mean())[:, None], 2))
    assert_close(osc.transform(X), X - centred @ W @ P.T)
    assert_close(osc.r2x_, 1 - np.sum((centred - centred @ W @ P.T) ** 2) / np.sum(centred**2))


@pytest.mark.parametrize("method", OSC_METHODS)
def test_text_labels_are_indicators_and_constant_columns_pass_through(method):
    X, _ = latent_data(30, 20)
    codes = np.arange(30) % 3
    expected = OSC(method, scale_y=False).fit_transform(X, np.eye(3)[codes])
    corrected = OSC(method).fit_transform(
        np.column_stack([X, np.full(30, 0.3)]), np.array(list("abc"))[codes]
    )
    assert_close(corrected[:, :-1], expected)
    assert (corrected[:, -1] == 0.3).all()


def test_wold_says_when_it_has_not_converged(monkeypatch):
    monkeypatch.setattr(osc_scores, "WOLD_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="raise n_inner_components"):
        OSC("wold", n_inner_components=1).fit(*latent_data(30, 20))
