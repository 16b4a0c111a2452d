"""Differences, fold changes, class means and VIP against SciPy, statsmodels and the estimators."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpuperm

N = 36


def run(X, y, *model, **options):
    return gpuperm.feature_test(X, y, *model, n_permutations=19, random_state=0, n_jobs=1, **options)


def study(n_classes=2, n_features=12):
    rng = np.random.default_rng(0)
    codes = np.r_[np.zeros(9, int), np.arange(N - 9) % n_classes]
    X = (
        10
        + rng.normal(size=(N, n_features)) * (1 + codes[:, None])
        + codes[:, None] * rng.normal(size=n_features)
    )
    return X, np.array(list("abcd"))[codes], rng


def interval(result, name="difference"):
    return np.array([getattr(result, f"{name}_{end}") for end in ("low", "high")])


@pytest.mark.parametrize(("equal_variance", "alpha"), [(False, 0.05), (False, 0.01), (True, 0.05)])
def test_two_classes_get_the_interval_of_the_t_test(equal_variance, alpha):
    X, y, _ = study()
    result = run(X, y, equal_variance=equal_variance, alpha=alpha, measured_as="log10")
    expected = stats.ttest_ind(X[y == "b"], X[y == "a"], equal_var=equal_variance).confidence_interval(
        1 - alpha
    )
    assert_allclose(interval(result), expected)
    assert_allclose(interval(result, "log2_fold_change"), np.log2(10) * np.array(expected))
    assert_allclose(result.class_means, pd.DataFrame(X).groupby(y).mean().T)
    assert_allclose(result.to_frame().eval("mean_b - mean_a"), result.difference)


def test_class_codes_do_not_change_the_difference():
    X, y, _ = study()
    assert_allclose(run(X, 10 * (y == "b")).difference, run(X, y).difference)


def test_pairs_get_the_interval_of_the_paired_t_test():
    X = study()[0]
    result = run(X, np.tile(["a", "b"], N // 2), groups=np.arange(N) // 2)
    assert_allclose(interval(result), stats.ttest_rel(X[1::2], X[::2]).confidence_interval())


def test_whole_groups_count_once():
    X, y = study()[0], np.repeat(["a", "b"], [15, 21])
    means = X.reshape(-1, 3, X.shape[1]).mean(axis=1)
    expected = stats.ttest_ind(means[5:], means[:5], equal_var=False).confidence_interval()
    assert_allclose(interval(run(X, y, groups=np.arange(N) // 3)), expected)


@pytest.mark.parametrize("is_class", [True, False])
@pytest.mark.parametrize("equal_variance", [True, False])
def test_adjusted_effects_are_those_of_least_squares(is_class, equal_variance):
    X, labels, rng = study()
    y = 1.0 * (labels == "b") if is_class else rng.normal(50, 9, N)
    age, batch = rng.normal(size=N) + y / y.std(), np.arange(N) % 3
    X += np.outer(age + batch, rng.normal(size=X.shape[1]))
    result = run(X, y, covariates=age, blocks=batch, equal_variance=equal_variance)
    terms = np.column_stack([y, age, np.eye(3)[batch]])
    weights = np.linalg.pinv(terms)[0]
    for feature, column in enumerate(X.T):
        fit = sm.OLS(column, terms).fit()
        expected = fit.conf_int()[0]
        if not equal_variance:
            free, classes = (
                1 - fit.get_influence().hat_matrix_diag,
                [y == 0, y == 1] if is_class else [y == y],
            )
            parts = np.array([np.sum((weights**2 * fit.resid**2 / free)[c]) for c in classes])
            each = np.array([np.sum(weights[c] ** 2) ** 2 / np.sum((weights**4 / free)[c]) for c in classes])
            expected = stats.t.interval(
                0.95, parts.sum() ** 2 / np.sum(parts**2 / each), fit.params[0], fit.HC2_se[0]
            )
        assert_allclose(interval(result)[:, feature], expected)
        if is_class:
            at_average = [fit.predict(np.column_stack([np.full(N, k), terms[:, 1:]])).mean() for k in (0, 1)]
            assert_allclose(result.class_means[feature], at_average)
        shown = result.top_values[:, list(result.top_features).index(feature)]
        adjusted = column - (terms - terms.mean(axis=0))[:, 1:] @ fit.params[1:]
        assert_allclose(shown, adjusted[result.samples.astype(int)])


def test_a_ratio_of_amounts_gets_the_delta_methods_interval():
    X, y, _ = study()
    X = 1000 * np.exp(X / 5)
    parts = np.array([stats.sem(X[y == name]) ** 2 / X[y == name].mean(axis=0) ** 2 for name in "ab"])
    degrees = parts.sum(axis=0) ** 2 / (
        parts[0] ** 2 / ((y == "a").sum() - 1) + parts[1] ** 2 / ((y == "b").sum() - 1)
    )
    ratio = np.log(X[y == "b"].mean(axis=0) / X[y == "a"].mean(axis=0))
    expected = stats.t.interval(0.95, degrees, ratio, np.sqrt(parts.sum(axis=0)))
    assert_allclose(interval(run(X, y), "log2_fold_change"), np.array(expected) / np.log(2))


@pytest.mark.parametrize("is_class", [True, False])
def test_adjusted_intervals_cover_the_truth_despite_unequal_noise(is_class):
    rng = np.random.default_rng(1)
    y = 1.0 * (np.arange(N) < 10) if is_class else rng.normal(size=N)
    age = y + rng.normal(size=N)
    X = (0.7 * y + age)[:, None] + rng.normal(size=(N, 4000)) * (1 + np.abs(y))[:, None]
    low, high = interval(run(X, y, covariates=age, blocks=np.arange(N) % 3, filter_alpha=0.01))
    assert 0.935 < np.mean((low < 0.7) & (high > 0.7)) < 0.97


def test_several_classes_have_a_row_each_and_one_overall():
    X, y, _ = study(3)
    X[:, -1] = 1
    result = gpuperm.feature_test(X, y, n_permutations=999, random_state=0, n_jobs=1, measured_as="log2")
    overall, X = result.overall(), X[:, :-1]
    for place, name in enumerate("abc"):
        expected = stats.ttest_ind(X[y == name], X[y != name], equal_var=False).confidence_interval()
        assert_allclose(interval(result, "log2_fold_change")[:, :-1, place], expected)
    means = pd.DataFrame(X).groupby(y).mean().T
    assert_allclose(overall.filter(like="mean_")[:-1], means)
    assert list(overall["highest_in"]) == [*means.idxmax(axis=1), ""]
    simes = stats.false_discovery_control(result.p_marginal[:-1], axis=1).min(axis=1)
    assert_allclose(overall["p_overall"], [*simes, np.nan])
    assert_allclose(overall["p_overall_adjusted"][:-1], stats.false_discovery_control(simes))


def test_the_overall_test_holds_its_level():
    X = np.exp(np.random.default_rng(0).normal(size=(24, 1500)))
    result = gpuperm.feature_test(
        X, np.repeat(["a", "b", "c"], 8), n_permutations=999, filter_alpha=0.002, random_state=0
    )
    assert 0.02 < np.mean(result.overall()["p_overall"] <= 0.05) < 0.065


@pytest.mark.parametrize("steps", [{}, {"log": True}])
def test_gaps_and_zeros_are_not_detected(steps):
    X, y, rng = study()
    X = pd.DataFrame(1000 * np.abs(X) * rng.choice([1, 0, np.nan], X.shape, p=[0.8, 0.1, 0.1]))
    assert_allclose(run(gpuperm.prepare(X, **steps).X, y).class_detected, (X > 0).groupby(y).mean().T)


@pytest.mark.parametrize("n_features", [12, 80])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (gpuperm.OPLS(2), 2),
        (gpuperm.OPLS(0, scale="pareto"), 2),
        (gpuperm.PLSDA(3, scale="center"), 3),
        (gpuperm.OPLSR(2, 1), 2),
        (gpuperm.OPLSR(2, 1, ridge=0), 2),
    ],
)
def test_vip_is_that_of_the_estimator(model, n_classes, n_features):
    X, labels, _ = study(n_classes, n_features)
    y = labels if n_classes > 2 else 1.0 * (labels == "b")
    expected = model.fit(X, y).vip_
    assert_allclose(run(X, y, model).vip.reshape(n_features, -1)[:, 0], expected, rtol=1e-6)
    verdict = gpuperm.model_test(X, y, model, n_permutations=1, n_repeats=1, random_state=0)
    assert_allclose(verdict.vip, expected, rtol=1e-6)


def test_a_noiseless_feature_has_an_interval_of_no_width():
    X, y, _ = study()
    X[:, 0] = 3 * (y == "b")
    result = run(X, y)
    assert_allclose(interval(result)[:, 0], 3)
    assert_array_equal(result.class_detected[0], [0, 1])


def test_classes_with_a_model_each_have_a_vip_each():
    X, y = np.random.default_rng(0).normal(size=(N, 8)), np.arange(N) % 6
    result = run(X, pd.Categorical(y))
    assert result.settings["separate_responses"]
    expected = np.column_stack([gpuperm.OPLSR(2, 1).fit(X, 1.0 * (y == k)).vip_ for k in range(6)])
    assert_allclose(result.vip, expected, rtol=1e-6)
    assert_allclose(np.mean(result.overall()["vip"] ** 2), 1)


def test_some_rows_of_a_prepared_table_claim_no_share_detected():
    X, y, _ = study()
    X[0, 0] = np.nan
    assert np.isnan(run(gpuperm.prepare(pd.DataFrame(X), log=True).X[:30], y[:30]).class_detected).all()
