"""The feature test with covariates, against textbook refits of the same permutations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from gpuperm import OPLS, OPLSR, PLS, PLSDA
from gpuperm.data.dataset import collect
from gpuperm.data.design import make_design
from gpuperm.data.permutations import Stream
from gpuperm.resampling.marginal import MarginalNull
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.cpu.device import CpuDevice
from tests.analysis import textbook
from tests.analysis.support import (
    as_matrix,
    confounded,
    drawn,
    example,
    feature_test,
)
from tests.analysis.test_feature_nulls import assert_null_summary, table

N_DRAWS = 9
SHAPES = pytest.mark.parametrize(
    "shape", [(18, 22), (30, 6), (24, 20)], ids=["wide", "tall", "nearly square"]
)
REFITS = pytest.mark.parametrize(
    ("model", "response", "statistic", "refit_osc"),
    [
        (OPLSR(), "number", "studentized", True),
        (OPLSR(ridge=0), "two classes", "studentized", True),
        (OPLSR(3, 2, scale="pareto"), "number", "beta_b", True),
        (OPLSR(), "number", "beta_b", False),
        (OPLSR(ridge=0), "number", "beta_a", False),
        (OPLSR(tol=2.6), "number", "beta_b", True),
        (OPLSR(), "two numbers", "studentized", True),
        (PLSDA(3), "three classes", "beta_b", True),
        (OPLS(2), "number", "beta_b", True),
    ],
    ids=str,
)


class Adjusted:
    """X and Y with the `terms` projected out, and their refits."""

    def __init__(self, X, y, model, terms):
        self.model, self.terms = model, terms
        self.Z, self.Y = textbook.prepared(textbook.residuals(X, terms), y, model)
        self.Y = textbook.residuals(self.Y, terms)
        self.Y /= self.Y.std(axis=0, ddof=1) if textbook.scales_y(y, model) else 1
        self.n_directions = len(X) - np.linalg.matrix_rank(terms)

    def rearranged(self, order):
        """Freedman and Lane's: shuffled, projected again, and brought back to its length."""

        def move(column):
            left = textbook.residuals(column[order], self.terms)
            return left * np.linalg.norm(column) / np.linalg.norm(left)

        return move

    def refit(self, orders, statistic, refit_osc=True):
        moves = {feature: self.rearranged(order) for feature, order in orders.items()}
        return textbook.refit(self.Z, self.Y, self.model, moves, statistic, refit_osc, self.n_directions)


@SHAPES
@REFITS
def test_feature_null(shape, model, response, statistic, refit_osc):
    X, y, covariates, terms = confounded(shape, response)
    options = {"statistic": statistic, "refit_osc": refit_osc}
    result = feature_test(
        X, y, model, covariates=covariates, n_permutations=N_DRAWS, filter_alpha=1, **options
    )
    plain, features = Adjusted(X, y, model, terms), [4, 0]
    orders = drawn(Stream.COLUMN, N_DRAWS, len(X))
    null = np.array([[plain.refit({j: order}, **options)[j] for j in features] for order in orders])
    observed, coef = plain.refit({}, statistic), plain.refit({}, statistic.replace("studentized", "beta_b"))
    assert_allclose(table(result, "coef"), coef, atol=1e-10)
    assert_null_summary(result, null, observed[features], (coef / observed)[features], features)


@SHAPES
@REFITS
def test_subset_null(shape, model, response, statistic, refit_osc):
    X, y, covariates, terms = confounded(shape, response)
    options = {"statistic": statistic, "refit_osc": refit_osc, "filter_alpha": 1, "subset_fraction": 0.5}
    result = feature_test(X, y, model, covariates=covariates, null="subset", n_permutations=5, **options)
    plain, n_features = Adjusted(X, y, model, terms), X.shape[1]
    orders, null = (
        iter(drawn(Stream.COLUMN, 5 * n_features, len(X))),
        np.empty((5, n_features, plain.Y.shape[1])),
    )
    for draw, order in enumerate(drawn(Stream.SUBSET, 5, n_features)):
        for subset in order.reshape(2, -1):
            null[draw, subset] = plain.refit({j: next(orders) for j in subset}, statistic, refit_osc)[subset]
    observed = plain.refit({}, statistic)
    assert_allclose(table(result, "p_permutation"), textbook.sampled_p(null, observed))
    assert_allclose(table(result, "z"), (observed - null.mean(axis=0)) / null.std(axis=0), rtol=1e-7)


@SHAPES
@pytest.mark.parametrize(
    ("model", "response"),
    [(OPLSR(), "number"), (OPLSR(), "three classes"), (OPLS(2), "two classes"), (PLS(3), "two numbers")],
    ids=str,
)
def test_response_null(shape, model, response):
    X, y, covariates, terms = confounded(shape, response)
    result = feature_test(X, y, model, covariates=covariates, null="response", n_permutations=N_DRAWS)
    plain = Adjusted(X, y, model, terms)
    observed, *null = (
        textbook.fit(plain.Z, textbook.residuals(plain.Y[order], terms), model, None, plain.n_directions)[0]
        for order in [slice(None), *drawn(Stream.RESPONSE, N_DRAWS, len(X))]
    )
    scale = np.linalg.norm(observed, axis=0)
    assert_null_summary(result, null / np.linalg.norm(null, axis=1, keepdims=True), observed / scale, scale)


@pytest.mark.parametrize("response", ["number", "two classes"])
def test_the_marginal_statistic_is_that_of_statsmodels_hc2(response):
    X, y, covariates, terms = confounded((30, 6), response)
    blocks, y = np.arange(30) // 10, as_matrix(y)
    design = make_design(collect(X, y, blocks, covariates=covariates), 0, True)
    null = MarginalNull(
        HeldColumns(design.residualize(X).T), design.residualize(y), design.nuisance, None, False
    )
    exog = np.column_stack([y, terms, textbook.indicators(blocks)[:, 1:]])
    expected = [sm.OLS(x, exog).fit(cov_type="HC2").tvalues[0] for x in X.T]
    assert_allclose(null.read(CpuDevice(), np.arange(6), [null.responses])[:, 0, 0], expected)


@pytest.mark.parametrize("response", ["number", "two numbers"])
def test_the_marginal_null_permutes_what_the_design_leaves_of_y(response):
    X, y, covariates, terms = confounded((30, 12), response)
    blocks = np.arange(30) // 15
    result = feature_test(X, y, blocks=blocks, covariates=covariates, n_permutations=99)
    left = textbook.residuals(as_matrix(y), np.hstack([terms, textbook.indicators(blocks)]))
    observed, *null = (
        textbook.marginal(X, left[order], blocks, terms)
        for order in [slice(None), *drawn(Stream.RESPONSE, 99, 15, 15)]
    )
    assert_allclose(table(result, "p_marginal"), textbook.sampled_p(np.array(null), observed))


def test_pairs_that_cross_batches_all_move():
    X, _ = example((16, 5))
    subjects, visit = np.arange(16) // 2, np.arange(16) % 2
    blocks = np.array([0, 1, 0, 1, 1, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0, 1])
    X += np.outer(blocks, [5, -5, 3, 2, 1])
    result = feature_test(X, visit + 0.1 * np.sin(np.arange(16)), groups=subjects, blocks=blocks)
    terms = np.column_stack([blocks, textbook.indicators(subjects)])
    left = textbook.residuals((visit + 0.1 * np.sin(np.arange(16)))[:, None], terms)
    swaps = np.arange(256)[:, None] >> subjects & 1
    null = np.array(
        [textbook.marginal(X, left[np.arange(16) ^ swap], subjects, blocks[:, None]) for swap in swaps]
    )
    assert_allclose(result.p_marginal, textbook.exceeds(null, null[0]).mean(axis=0)[:, 0])


def test_whole_groups_are_averaged_with_their_covariates():
    X, y, covariates, _ = confounded((40, 12), "two classes")
    groups, options = np.arange(40) // 2, {"n_permutations": 99}
    covariates = covariates.drop(columns="site")
    rows = feature_test(X, y, groups=groups, covariates=covariates, **options)
    X, covariates = X.reshape(20, 2, -1).mean(axis=1), covariates.groupby(groups).mean()
    means = feature_test(X, y[::2], covariates=covariates, **options)
    for name in ("p_marginal", "p_permutation", "coef", "effect"):
        assert_allclose(getattr(rows, name), getattr(means, name), err_msg=name)


def test_only_the_span_of_the_covariates_matters():
    X, y, covariates, terms = confounded((30, 40), "number")
    expected = feature_test(X, y, covariates=covariates, n_permutations=99)
    mixed = terms @ np.random.default_rng(0).normal(size=(terms.shape[1], 7)) * 1e6 + 1e8
    shifted = X + 10 * terms @ np.random.default_rng(1).normal(size=(terms.shape[1], 40))
    joined = covariates.sample(frac=1, random_state=0)
    for arguments in [(X, y, mixed), (shifted, y, covariates), (pd.DataFrame(X), y, joined)]:
        result = feature_test(*arguments[:2], covariates=arguments[2], n_permutations=99)
        for name in ("p_marginal", "p_permutation", "coef", "selected"):
            assert_allclose(getattr(result, name), getattr(expected, name), rtol=1e-6, err_msg=name)
