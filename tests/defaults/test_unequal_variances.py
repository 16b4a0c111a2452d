"""The marginal test is studentized. Its error rate is in `tests/analysis/test_calibration.py`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import permutation_test, ttest_ind

import gpuperm
from gpuperm.output import methods_paragraph
from tests.defaults.support import feature_test, named, write


def exact_p(samples, statistic, kind):
    """SciPy's p-value of an absolute statistic over every arrangement."""
    options = {"permutation_type": kind, "n_resamples": np.inf, "alternative": "greater", "vectorized": True}
    return permutation_test(samples, lambda *both, axis: abs(statistic(*both)), axis=-1, **options).pvalue


def noisy_cases(n_features=1000):
    """Ten cases with three times the SD of forty controls, and equal means."""
    X = named(np.random.default_rng(0).normal(size=(50, n_features)))
    X.iloc[:10] *= 3
    return X, pd.Series(np.repeat(["case", "control"], [10, 40]), X.index, name="group")


@pytest.mark.parametrize("equal_variance", [False, True])
def test_two_classes_get_the_permutation_p_of_the_t_test(equal_variance):
    X = np.random.default_rng(0).normal(size=(13, 12))
    X[:4] = 3 * X[:4] + np.linspace(0, 6, 12)
    expected = exact_p(
        (X[:4].T, X[4:].T),
        lambda a, b: ttest_ind(a, b, axis=-1, equal_var=equal_variance).statistic,
        "independent",
    )
    result = feature_test(X, np.arange(13) < 4, equal_variance=equal_variance)
    assert_allclose(result.p_marginal, expected, rtol=1e-12)


def test_a_numeric_response_gets_the_permutation_p_of_the_hc2_slope():
    rng = np.random.default_rng(0)
    y = rng.exponential(size=7)
    X = rng.normal(size=(7, 6)) * y[:, None] + np.outer(y, np.arange(6))

    def hc2_t(x, y):
        design = np.stack([np.ones_like(y), y], axis=-1)
        inverse = np.linalg.pinv(design)
        hat = design @ inverse
        squares = np.square(x - hat @ x) / (1 - np.diagonal(hat, axis1=-2, axis2=-1))
        return inverse[..., 1, :] @ x / np.sqrt(np.sum(inverse[..., 1, :] ** 2 * squares, axis=-1))

    expected = [exact_p((y,), lambda y, x=x: hc2_t(x, y), "pairings") for x in X.T]
    assert_allclose(feature_test(X, y).p_marginal, expected, rtol=1e-12)


def test_each_of_three_classes_is_set_against_the_rest():
    X, y = np.random.default_rng(0).normal(size=(9, 5)), np.repeat(["a", "b", "c"], [2, 3, 4])
    result = feature_test(X, y)
    for place, label in enumerate("abc"):
        expected = exact_p(
            (X[y == label].T, X[y != label].T),
            lambda a, b: ttest_ind(a, b, axis=-1, equal_var=False).statistic,
            "independent",
        )
        assert_allclose(result.p_marginal[:, place], expected, rtol=1e-12)


def test_a_noisier_class_is_not_called_higher():
    X, y = noisy_cases()
    result = feature_test(X, y)
    assert result.associated.sum() <= 1
    assert (result.p_marginal < 0.05).mean() < 0.085
    assert (feature_test(X, y, equal_variance=True, n_permutations=199).p_marginal < 0.05).mean() > 0.2
    assert "Welch's t" in methods_paragraph(result)
    assert "differed in spread" in methods_paragraph(result)


def test_a_small_noisier_class_is_guarded_when_its_arrangements_are_enumerated():
    X, y = noisy_cases()
    assert feature_test(X[5:25], y[5:25]).associated.sum() <= 1


def test_a_real_shift_in_the_noisier_class_is_found():
    X, y = noisy_cases(100)
    X.iloc[:10, :5] += 9
    result = feature_test(X, y)
    assert result.selected[:5].all()
    assert set(result.higher_in[:5]) == {"case"}


def test_equal_spread_gets_no_floor():
    X, y = noisy_cases(200)
    X.iloc[:10] /= 3
    assert "differed in spread" not in methods_paragraph(feature_test(X, y))


@pytest.mark.parametrize("option", ["", "--equal-variance"])
def test_the_command_line(run, option):
    X, y = noisy_cases(40)
    write(X, y)
    run(f"features table.csv --response group --no-model-test --out out {option}")
    assert_array_equal(
        gpuperm.load("out").p_marginal, feature_test(X, y, equal_variance=bool(option)).p_marginal
    )
