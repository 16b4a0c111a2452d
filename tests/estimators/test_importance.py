import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from gpuperm import OPLS, OPLSR, PLS
from tests import oracle
from tests.estimators.support import assert_close, latent_data


@pytest.mark.parametrize("algorithm", ["simpls", "nipals"])
def test_vip_of_pls_is_the_textbook_one(algorithm):
    X, Y = latent_data(25, 40, 3)
    assert_close(
        PLS(4, algorithm).fit(X, Y).vip_, oracle.vip(oracle.scaled(X), oracle.scaled(Y), 4, algorithm)
    )


def test_vip_variants_of_opls():
    X, y = latent_data(25, 40)
    model = OPLS(2).fit(X, y)
    assert_close(model.vip("weights"), PLS(1).fit(X, y).vip_)
    # The predictive part holds all of y's share and its own of X's, out of a total of 2.
    share = (1 + model.r2x_components_[-1] / model.r2x_) / 2
    assert_close(model.vip("total") ** 2, share * model.vip_**2 + (1 - share) * model.vip("orthogonal") ** 2)
    with pytest.raises(ValueError, match="variant must be one of"):
        model.vip("vip4")
    with pytest.raises(ValueError, match="needs a model with orthogonal components"):
        PLS().fit(X, y).vip("orthogonal")


def test_s_plot_is_covariance_and_correlation_with_the_score():
    X, y = latent_data(25, 8)
    table = pd.DataFrame(X, columns=list("abcdefgh"))
    model = OPLS(scale="pareto").fit(table, y)
    values, score = model.s_plot_values(), model.x_scores_[:, 0]
    assert list(values.index) == list(table)
    assert_close(values["covariance"], np.cov(score, oracle.scaled(X, "pareto").T)[0, 1:])
    assert_close(values["correlation"], np.corrcoef(score, X.T)[0, 1:])
    with pytest.raises(ValueError, match="below 1"):
        model.s_plot_values(1)


@pytest.mark.parametrize("model", [PLS(3), OPLS(), OPLSR(scale="pareto")], ids=repr)
def test_contributions_and_fitted_shares(model):
    X, Y = latent_data(25, 8, 2)
    model.fit(X, Y)
    assert_close(model.contributions_, model.coef_ * np.ptp(X, axis=0) / np.ptp(Y, axis=0)[:, None])
    assert_close(model.r2y_, r2_score(Y, model.predict(X)))
    scaled = oracle.scaled(X, model.scale)
    scores = np.hstack([model.transform(X), model.transform_orthogonal(X)])
    assert_close(model.r2x_, 1 - np.linalg.lstsq(scores, scaled)[1].sum() / np.sum(scaled**2))
