"""Each statistic and null of the feature test, against textbook refits of the same permutations."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control, norm

from gpuperm import OPLS, OPLSDA, OPLSR, PLS, PLSDA
from gpuperm.data.permutations import Stream
from tests import oracle
from tests.analysis import textbook
from tests.analysis.support import (
    TALL,
    WIDE,
    drawn,
    every_permutation,
    example,
    feature_test,
    null_coefficients,
)
from tests.public_data import load

N_DRAWS = 19
SHAPES = pytest.mark.parametrize("shape", [WIDE, TALL], ids=["wide", "tall"])
COLUMN_CASES = pytest.mark.parametrize(
    ("model", "response", "statistic", "refit_osc"),
    [
        (OPLSR(), "number", "studentized", True),
        (OPLSR(ridge=0), "number", "studentized", True),
        (OPLSR(4, ridge=0.5), "two classes", "studentized", True),
        (OPLSR(ridge=0), "number", "beta_b", False),
        (OPLSR(3, 2, scale="pareto"), "number", "beta_b", True),
        (OPLSR(scale="center"), "two classes", "beta_a", True),
        (OPLSR(), "number", "beta_b", False),
        (OPLSR(1, 2), "number", "beta_a", False),
        (OPLSR(tol=2.6), "number", "beta_b", True),
        (OPLSR(tol=2.6), "number", "beta_b", False),
        (OPLSR(), "two numbers", "studentized", True),
        (OPLSR(3, scale_y=False), "two numbers", "beta_b", False),
        (OPLSR(), "three classes", "beta_b", True),
        (PLS(3, "nipals"), "two numbers", "beta_b", True),
        (PLSDA(3), "three classes", "studentized", True),
        (OPLS(2), "number", "beta_b", True),
    ],
    ids=str,
)


def table(result, name):
    return getattr(result, name).reshape(len(result.features), -1)


def assert_null_summary(result, null, observed, scale, features=slice(None)):
    """`scale` takes the statistic to the units of the coefficient."""
    z = (observed - null.mean(axis=0)) / null.std(axis=0)
    low, high = np.quantile(null, [0.025, 0.975], axis=0) * scale
    expected = {
        "statistic": observed,
        "p_permutation": textbook.sampled_p(null, observed),
        "z": z,
        "p_approx": 2 * norm.sf(np.abs(z)),
        "null_low": low,
        "null_high": high,
    }
    for name, values in expected.items():
        actual = table(result, name)[features]
        assert_allclose(actual, np.broadcast_to(values, actual.shape), rtol=1e-7, atol=1e-10, err_msg=name)


@SHAPES
@COLUMN_CASES
def test_feature_null(shape, model, response, statistic, refit_osc):
    X, y = example(shape, response)
    options = {"statistic": statistic, "refit_osc": refit_osc}
    result = feature_test(X, y, model, n_permutations=N_DRAWS, filter_alpha=1, **options)
    Z, Y = textbook.prepared(X, y, model)
    orders, features = drawn(Stream.COLUMN, N_DRAWS, len(X)), [4, 0, 2]
    null = textbook.column_null(Z, Y, model, orders, features=features, **options)
    observed = textbook.refit(Z, Y, model, {}, statistic)[features]
    coef = textbook.refit(Z, Y, model, {}, "beta_a" if statistic == "beta_a" else "beta_b")
    assert_allclose(table(result, "coef"), coef, atol=1e-10)
    assert_null_summary(result, null, observed, coef[features] / observed, features)
    assert result.n_refits == N_DRAWS * X.shape[1]

    bare = null_coefficients(X, y, model, features=features, permutations=orders, **options)
    assert_allclose(bare, null.squeeze(), atol=1e-10)


def test_the_moderated_statistic_caps_the_standard_error_at_that_of_a_shuffled_copy():
    X, y = example((40, 60))
    X[:, :8] = X[:, :1] + 0.05 * X[:, 8:16]
    model = OPLSR(4, ridge=1e-3)
    result = feature_test(X, y, model, statistic="moderated", n_permutations=N_DRAWS, filter_alpha=1)
    Z, Y = textbook.prepared(X, y, model)
    kernel = Z @ Z.T + textbook.ridge(Z, Y, model) * np.eye(40)
    own = np.linalg.norm(np.linalg.solve(kernel, Z), axis=0)
    shuffled = [np.linalg.solve(kernel + np.outer(b, b), b) for b in Z[drawn(Stream.COLUMN, 999, 40), 0]]
    cap = np.median(np.linalg.norm(shuffled, axis=1))
    used = result.coef / result.statistic
    assert (own < 0.9 * cap).any()
    assert (own > 1.1 * cap).any()
    assert_allclose(used[own < 0.9 * cap], own[own < 0.9 * cap])
    assert_allclose(used[own > 1.1 * cap], cap, rtol=0.1)  # the cap comes from a first-order formula
    null = textbook.column_null(
        Z, Y, model, drawn(Stream.COLUMN, N_DRAWS, 40), "studentized", features=[0, 9]
    )
    assert_allclose(result.p_permutation[[0, 9]], textbook.sampled_p(null[..., 0], result.statistic[[0, 9]]))


@SHAPES
@COLUMN_CASES
def test_subset_null(shape, model, response, statistic, refit_osc):
    X, y = example(shape, response)
    options = {"statistic": statistic, "refit_osc": refit_osc, "filter_alpha": 0.4, "subset_fraction": 0.4}
    result = feature_test(X, y, model, null="subset", n_permutations=9, **options)
    Z, Y = textbook.prepared(X, y, model)
    passed = table(result, "status") == "tested"
    pool = np.flatnonzero(passed.any(axis=1))
    size = max(1, round(0.4 * len(pool)))
    n_subsets = -(-len(pool) // size)
    orders = iter(drawn(Stream.COLUMN, 9 * n_subsets * size, len(X)))
    null = np.empty((9, *passed.shape))
    for draw, order in enumerate(drawn(Stream.SUBSET, 9, len(pool))):
        subsets = np.resize(pool[order], (n_subsets, size))
        refits = [
            textbook.refit(Z, Y, model, {j: next(orders) for j in s}, statistic, refit_osc) for s in subsets
        ]
        for place, feature in enumerate(pool[order]):
            null[draw, feature] = refits[place // size][feature]
    observed, null = textbook.refit(Z, Y, model, {}, statistic)[passed], null[:, passed]
    assert_allclose(table(result, "p_permutation")[passed], textbook.sampled_p(null, observed))
    assert_allclose(table(result, "z")[passed], (observed - null.mean(axis=0)) / null.std(axis=0), rtol=1e-7)
    assert result.n_refits == 9 * n_subsets


@SHAPES
@pytest.mark.parametrize(
    ("model", "response", "statistic"),
    [
        (OPLSR(), "number", "beta_b"),
        (OPLSR(2, 2), "two classes", "beta_a"),
        (OPLSR(tol=2.6), "number", "beta_b"),
        (OPLSR(tol=2.6), "number", "beta_a"),
        (OPLSR(), "number", "vip"),
        (OPLSR(), "three classes", "beta_b"),
        (OPLS(2), "number", "beta_b"),
        (OPLSDA(1), "three classes", "beta_b"),
        (PLS(3), "two numbers", "vip"),
        (PLS(3, "nipals"), "two numbers", "vip"),
        (PLS(3, "nipals", scale_y=False), "two numbers", "beta_b"),
    ],
    ids=str,
)
def test_response_null_and_max_t(shape, model, response, statistic):
    X, y = example(shape, response)
    options = {"null": "response", "correction": "max_t", "n_permutations": 39}
    result = feature_test(X, y, model, statistic=statistic, **options)
    Z, Y = textbook.prepared(X, y, model)
    given = textbook.parameters(model)

    def read(Y):
        """The statistic, and its scale."""
        if statistic == "vip":
            filtered = oracle.dosc(oracle.appended(Z, textbook.ridge(Z, Y, model)), Y, given["n_orthogonal"])[
                0
            ]
            return oracle.vip(filtered, Y, model.n_components, given["algorithm"], Z.shape[1])[:, None], 1
        beta = (
            textbook.fit(Z, Y, model)[0]
            if statistic == "beta_b"
            else textbook.refit(Z, Y, model, {}, statistic)
        )
        return beta / np.linalg.norm(beta, axis=0), np.linalg.norm(beta, axis=0)

    null = np.array([read(Y[order])[0] for order in drawn(Stream.RESPONSE, 39, len(X))])
    observed, scale = read(Y)
    assert_null_summary(result, null, observed, scale)
    assert_array_equal(result.p_value, result.p_permutation)
    adjusted = (1 + textbook.step_down(null, observed).reshape(observed.shape)) / 40
    assert_allclose(table(result, "p_adjusted") - adjusted, 0, atol=1e-15)


@pytest.mark.parametrize("response", ["number", "two classes", "three classes", "two numbers"])
@pytest.mark.parametrize("correction", ["fdr_bh", "fdr_by", "bonferroni", "none"])
@pytest.mark.parametrize("equal_variance", [False, True])
def test_filter_and_selection(response, correction, equal_variance):
    X, y = example((30, 12), response)
    result = feature_test(
        X,
        y,
        correction=correction,
        n_permutations=999,
        alpha=0.2,
        filter_alpha=0.1,
        equal_variance=equal_variance,
    )
    Z, Y = oracle.scaled(X), oracle.scaled(textbook.as_matrix(y))
    statistic = (lambda Z, Y: Z.T @ Y) if equal_variance else textbook.marginal
    null = np.array([statistic(Z, Y[order]) for order in drawn(Stream.RESPONSE, 999, len(X))])
    p_marginal, p_refit = textbook.sampled_p(null, statistic(Z, Y)), table(result, "p_permutation")
    passed = p_marginal < 0.1
    p_value = np.where(passed, np.fmax(p_marginal, p_refit), 1)

    def adjusted(p):
        if correction.startswith("fdr"):
            return false_discovery_control(p, axis=None, method=correction[-2:]).reshape(p.shape)
        return p if correction == "none" else np.minimum(p * p.size, 1)

    assert_allclose(table(result, "effect"), Z.T @ Y / (len(X) - 1))
    assert_allclose(table(result, "p_marginal"), p_marginal)
    assert_array_equal(np.isnan(p_refit), ~passed)
    assert_array_equal(table(result, "status"), np.where(passed, "tested", "filtered"))
    assert_array_equal(table(result, "n_permutations"), 999 * passed)
    assert_allclose(table(result, "p_value"), p_value)
    assert_allclose(table(result, "p_adjusted"), adjusted(p_value))
    is_none = correction == "none"
    assert_array_equal(table(result, "associated"), passed if is_none else adjusted(p_marginal) <= 0.2)
    assert_array_equal(table(result, "selected"), p_refit < 0.2 if is_none else adjusted(p_value) <= 0.2)
    assert result.selected.any()
    assert_array_equal(table(result, "p_marginal_is_bound"), p_marginal == 1 / 1000)
    assert_array_equal(table(result, "p_permutation_is_bound"), p_refit == 1 / 1000)


def with_ties(n_samples):
    """Columns with no ties, with one, and with two values in different patterns."""
    X, y = example((n_samples, 8))
    X[1, 1], X[:, 2], X[:, 3] = X[0, 1], np.arange(n_samples) % 2, np.arange(n_samples) // 2 % 2
    return X, y


@pytest.mark.parametrize(
    ("blocks", "keyword", "n_features"),
    [
        ([0] * 5, "blocks", 8),
        ([0] * 5, "blocks", 4),
        ([1, 0, 0, 1, 0, 1, 0], "blocks", 8),
        ([0, 1, 2, 3, 4] * 2, "groups", 8),
    ],
)
@pytest.mark.parametrize("statistic", ["studentized", "beta_b"])
def test_tiny_designs_are_enumerated(blocks, keyword, n_features, statistic):
    blocks, model = np.array(blocks), OPLSR()
    X, y = with_ties(len(blocks))
    X, y[2] = X[:, :n_features], y[1]
    result = feature_test(X, y, model, statistic=statistic, filter_alpha=1, **{keyword: blocks})
    Z, Y = textbook.prepared(X, y, model, blocks)
    orders = every_permutation(blocks)
    n_directions = len(X) - len(np.unique(blocks))
    null = textbook.column_null(Z, Y, model, orders, statistic, features=range(4), n_directions=n_directions)
    observed = textbook.refit(Z, Y, model, {}, statistic, n_directions=n_directions)[:4]
    marginal = np.array([textbook.marginal(Z, Y[order], blocks)[:, 0] for order in orders])
    assert result.settings["exact"]
    assert_allclose(
        result.p_marginal, textbook.exceeds(marginal, textbook.marginal(Z, Y, blocks)[:, 0]).mean(axis=0)
    )
    assert_allclose(result.p_permutation[:4], textbook.exceeds(null, observed).mean(axis=0)[:, 0])
    assert_allclose(result.z[:4], ((observed - null.mean(axis=0)) / null.std(axis=0))[:, 0], atol=1e-7)
    assert list(result.n_permutations) == [len(np.unique(column[orders], axis=0)) for column in Z.T.round(9)]


def test_enumerated_and_sampled_features_share_a_run():
    X, y = example((12, 20))
    for column, n_ones in enumerate([1, 2, 2, 3]):
        X[:, column] = np.roll(np.arange(12) < n_ones, column)
    result = feature_test(X, y, OPLSR(), statistic="studentized", filter_alpha=1)
    assert list(result.n_permutations[:4]) == [12, 66, 66, 220]
    assert (result.n_permutations[4:] >= 999).all()
    Z, Y = textbook.prepared(X, y, OPLSR())
    orders = [np.roll(np.arange(12), shift) for shift in range(12)]
    null = textbook.column_null(Z, Y, OPLSR(), orders, "studentized", features=[0])
    assert result.p_permutation[0] == pytest.approx(textbook.exceeds(null, null[0]).mean())


def test_max_t_matches_multtest(shared):
    # One PLS component gives the correlation, but at unit length; the marginal test has it unscaled.
    X, known = load(shared, "tiny")
    reference = json.loads((shared / "reference/maxt.json").read_text())["results"]["t.equalvar"]["abs"]
    adjusted = np.array(reference["adjp"])
    for level in np.unique(adjusted[adjusted < 1]):
        for alpha in level + np.array([-1e-6, 1e-6]):
            result = feature_test(X, known["label"], PLS(1), null="response", correction="max_t", alpha=alpha)
            assert_array_equal(result.associated, adjusted <= alpha)
    assert_allclose(result.p_marginal, reference["rawp"], rtol=1e-12)


def test_null_coefficients_takes_names_repeats_and_constant_columns(shared):
    X, known = load(shared, "wide")
    X = X.assign(flat=1.0).iloc[::-1]
    orders = drawn(Stream.COLUMN, 3, 24)
    values = null_coefficients(X, known["y1"], features=["x3", "flat", "x1", "x3"], permutations=orders)
    Z, Y = textbook.prepared(X.to_numpy()[:, :-1], known["y1"].to_numpy()[::-1], OPLSR())
    assert_allclose(
        values[:, [0, 2, 3]], textbook.column_null(Z, Y, OPLSR(), orders, "beta_b", True, [2, 0, 2])[..., 0]
    )
    assert_array_equal(values[:, 1], 0)
