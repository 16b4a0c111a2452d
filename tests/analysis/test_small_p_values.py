"""P-values beyond the reach of counting, against brute force and against values known exactly."""

import math
import re
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from gpuperm.data.permutations import Stream
from gpuperm.resampling.corrections import adjust
from gpuperm.resampling.counter import EARLY_PRICE, early_p_values
from gpuperm.resampling.decisions import MARGINAL_EXCEEDANCES
from tests import oracle
from tests.analysis import tails, textbook
from tests.analysis.support import assert_same, drawn, example, feature_test, null_coefficients
from tests.execution.support import ctrl_c_at

CASES = tails.cases()


def assert_close(values, errors, truth, factor, n_counted=math.inf):
    """Nine in ten are within the factor, as far as so few can show, and the stated errors are honest.

    A truth from brute force has an error of its own, by the exceedances that it counted.
    """
    errors = np.hypot(errors, n_counted**-0.5 / np.log(10))
    misses = np.abs(np.log10(values / truth))
    assert np.count_nonzero(misses > np.log10(factor)) <= binom.ppf(0.995, len(misses), 0.1)
    assert np.sqrt(np.mean((misses / errors) ** 2)) < 1.7


def with_noise(column, n_features=10):
    return np.column_stack([column, np.random.default_rng(0).normal(size=(len(column), n_features))])


def over_seeds(X, y, n_seeds=12, **options):
    results = [feature_test(X, y, random_state=seed, **options) for seed in range(n_seeds)]
    return np.array([[result.p_marginal[0], result.p_marginal_error[0]] for result in results]).T


@pytest.mark.parametrize("kind", ["marginal", "refit"])
@pytest.mark.parametrize("name", ["tall", "ties", "blocks", "groups", "covariates", "three classes"])
def test_estimates_agree_with_brute_force(name, kind):
    null = tails.nulls_of(*CASES[name])[kind]
    threshold, p_value = tails.brute_force(null, 400_000, 200)
    assert_close(*tails.estimates(null, threshold, 12)[:2], p_value, 2, 200)


def test_a_statistic_that_no_guide_follows_is_split_on_its_own():
    null = tails.nulls_of(*CASES["square, no ridge"])["refit"]
    threshold, p_value = tails.brute_force(null, 600_000, 30)
    values, errors, readings = tails.estimates(null, threshold, 5)
    assert readings.max() > 10_000
    assert_close(values, errors, p_value, 2, 30)


def test_a_whole_call_agrees_with_a_long_run_of_null_coefficients():
    X, y, _ = CASES["tall"]
    results = [feature_test(X, y, random_state=seed) for seed in range(8)]
    null = null_coefficients(X, y, features=range(4), permutations=drawn(Stream.COLUMN, 200_000, len(y)))
    counts = textbook.exceeds(null, results[0].statistic[:4]).sum(axis=0)
    feature = np.argmin(np.where(counts >= 30, counts, np.inf))
    assert counts[feature] < 1000
    found = np.array([[each.p_permutation, each.p_permutation_error] for each in results])
    values, errors = found[..., feature].T
    assert_close(values, errors, counts[feature] / len(null), 2, counts[feature])


@pytest.mark.parametrize(("n_cases", "n_controls"), [(12, 12), (20, 20), (12, 40)])
def test_classes_that_are_wholly_apart(n_cases, n_controls):
    y = np.repeat([1, 0], [n_cases, n_controls])
    X = with_noise(y + np.random.default_rng(1).uniform(0, 0.1, len(y)))
    truth = (1 + (n_cases == n_controls)) / math.comb(len(y), n_cases)
    values, errors = over_seeds(X, y)
    assert values.min() >= truth * (1 - 1e-9)
    assert_close(values, errors, truth, 2 if truth > 1e-7 else 3)


@pytest.mark.parametrize(
    ("cases", "controls"), [((3, 8, 19), (19, 8, 3)), ((1, 5, 24), (30, 8, 2)), ((20, 30, 150), (90, 30, 80))]
)
def test_a_column_of_three_values(cases, controls):
    x = np.repeat([0.0, 1, 3] * 2, cases + controls)
    is_case = np.arange(len(x)) < sum(cases)
    truth = tails.exact_welch(x, is_case)
    assert 1e-17 < truth < 1e-5
    assert_close(*over_seeds(with_noise(x), is_case, join_identical=False), truth, 2 if truth > 1e-7 else 3)


def test_pairs():
    differences = np.random.default_rng(2).integers(-3, 12, 60)
    x = np.column_stack([np.arange(60), np.arange(60) + differences]).ravel()
    truth = tails.exact_paired(differences)
    assert truth < 1e-8
    assert_close(*over_seeds(with_noise(x), np.arange(120) % 2, groups=np.arange(120) // 2), truth, 3)


def test_the_floor_is_reported_as_a_bound():
    y = np.arange(300) % 2
    result = feature_test(with_noise(y + np.random.default_rng(1).normal(0, 0.2, 300), 400), y)
    assert result.p_marginal[0] == result.p_permutation[0] == 1e-30
    assert result.p_marginal_is_bound[0] & result.p_permutation_is_bound[0] & result.p_adjusted_is_bound[0]
    assert np.isnan(result.p_marginal_error[0])


@pytest.mark.parametrize("level", [0.05, 0.01, 0.002])
def test_stopping_early_keeps_p_values_valid(level):
    """Under the null, the draw after n with k exceedances is one with chance (k + 1) / (n + 2), exactly."""
    counts, chances, rejected = np.arange(MARGINAL_EXCEEDANCES), np.eye(MARGINAL_EXCEEDANCES)[0], 0.0
    for n_draws in range(1, round(1.1 * MARGINAL_EXCEEDANCES / level)):
        rising = chances * (counts + 1) / (n_draws + 1)
        chances = chances - rising + np.r_[0, rising[:-1]]
        usual = MARGINAL_EXCEEDANCES / (n_draws + MARGINAL_EXCEEDANCES - counts)
        early = early_p_values(counts, n_draws, MARGINAL_EXCEEDANCES)
        stops = EARLY_PRICE * np.minimum(usual, early) <= level
        rejected, chances = rejected + chances[stops].sum(), chances * ~stops
    assert not chances.any()
    assert 0.99 * level < rejected <= level


@pytest.mark.parametrize("correction", ["fdr_bh", "holm"])
@pytest.mark.parametrize("response", ["number", "two numbers"])
def test_decisions_rest_on_counted_marginal_p_values(response, correction):
    X, y = example((30, 8), response)
    result = feature_test(X, y, correction=correction)
    Z, Y = oracle.scaled(X), oracle.scaled(textbook.as_matrix(y))
    null = np.array([textbook.marginal(Z, Y[order]) for order in drawn(Stream.RESPONSE, 6000, 30)])
    counts = textbook.exceeds(null, textbook.marginal(Z, Y)).reshape(len(null), -1).cumsum(axis=0)
    n_draws = np.arange(1, len(null) + 1)[:, None]
    usual = np.where(counts < 50, 50 / (n_draws + 50 - counts), 1)
    best = EARLY_PRICE * np.minimum(usual, early_p_values(counts, n_draws, 50)).min(axis=0)
    assert_array_equal(result.associated.ravel(), adjust(np.minimum(best, 1), correction) <= 0.05)
    counted = np.maximum(np.minimum(best, 1), np.nan_to_num(result.p_permutation.ravel(), nan=1))
    assert_array_equal(result.selected.ravel(), adjust(counted, correction) <= 0.05)
    assert result.selected.any()
    assert_array_equal(result.selected, result.p_adjusted <= 0.05)
    assert not result.p_is_bound[result.associated].any()


def test_a_lone_hit_among_thousands_takes_few_refits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 7000)), rng.normal(size=30)
    X[:, 7] = y + 0.1 * X[:, 7]
    result = feature_test(X, y)
    assert list(np.flatnonzero(result.selected)) == [7]
    assert result.p_value[7] < 1e-15
    assert set(result.n_permutations) == {0, 199, 999}
    assert (result.p_marginal[result.n_permutations == 199] >= 0.01).all()


@pytest.mark.parametrize("null", ["subset", "response"])
def test_other_nulls_estimate_the_marginal_p_value(null):
    X, y, _ = CASES["tall"]
    result, usual = feature_test(X, y, null=null), feature_test(X, y)
    strongest = np.argmin(usual.p_marginal)
    assert result.p_marginal[strongest] == usual.p_marginal[strongest] < 1e-5


def test_many_classes_are_each_tested_against_the_rest():
    rng, codes = np.random.default_rng(0), np.arange(60) % 6
    X = rng.normal(size=(60, 80))
    X[:, :6] += 4 * np.eye(6)[codes]
    result = feature_test(X, np.array(list("abcdef"))[codes], n_permutations=199)
    assert result.settings["separate_responses"]
    for place in (0, 5):
        alone = feature_test(X, codes == place, n_permutations=199, statistic=result.settings["statistic"])
        for name in ("coef", "p_marginal", "p_permutation", "z", "null_high"):
            assert_allclose(getattr(result, name)[:, place], getattr(alone, name), rtol=1e-7, err_msg=name)
    deep = feature_test(X, np.array(list("abcdef"))[codes])
    assert deep.selected.diagonal().all()
    assert (deep.p_value.diagonal() < 1e-5).all()


def test_too_many_responses_are_refused():
    X, Y = np.random.default_rng(0).normal(size=(2, 20, 101))
    with pytest.raises(ValueError, match=r"101 classes or responses.* at most 100"):
        feature_test(X, Y)


def test_a_long_run_says_so_before_it_starts(capsys):
    X, y = example((30, 8))
    feature_test(X, y)
    assert not capsys.readouterr().err
    for progress, n_lines in ((None, 1), (False, 0)):
        with ctrl_c_at(1), pytest.raises(KeyboardInterrupt):
            feature_test(X, y, n_permutations=10**10, progress=progress)
        assert (
            len(re.findall(r"will take roughly \d+ (minutes|hours|days)", capsys.readouterr().err)) == n_lines
        )


def test_separate_models_and_their_estimates_resume(tmp_path):
    codes = np.arange(40) % 5
    X = with_noise(3 * np.eye(5)[codes] + np.random.default_rng(1).normal(size=(40, 5)))
    y, path = codes.astype(str), tmp_path / "run.npz"
    for n_interruptions in range(100):
        with suppress(KeyboardInterrupt), ctrl_c_at(2):
            resumed = feature_test(X, y, checkpoint=path, n_jobs=1 + n_interruptions % 3)
            break
    assert 5 < n_interruptions < 99
    assert_same(resumed, feature_test(X, y))
