"""What a summary says: bounds, directions, errors by class, and notes on the input."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ttest_ind

import gpuperm
from gpuperm import PLS, PLSDA
from tests.defaults.support import case, feature_test, model_test, notes, two_classes, write

both_tests = pytest.mark.parametrize("test", [feature_test, model_test], ids=["features", "model"])


def suppressed():
    """m1 is higher in B, but the model subtracts it from m0 to cancel what they share."""
    X, y = two_classes(100, 4)
    shared, is_b = 2 * X.pop("m3"), y == "B"
    return X.assign(m0=shared + 0.1 * X["m0"] + 4 * is_b, m1=shared + 0.1 * X["m1"] + 2 * is_b), y


def test_a_p_value_that_more_draws_would_lower_is_marked():
    X, y = two_classes(40, 30, 10, shift=np.linspace(0.5, 3, 10))
    result, longer = feature_test(X, y, estimate_tails=False), feature_test(X, y, n_permutations=20_000)
    for name in ("p_marginal", "p_permutation", "p_adjusted"):
        is_far_above = getattr(result, name) > 4 * getattr(longer, name)
        assert is_far_above.any()
        assert getattr(result, f"{name}_is_bound")[is_far_above].all()
        assert result.p_is_bound[is_far_above].all()
    assert not result.p_is_bound[result.p_marginal > 0.2].any()


def test_a_feature_that_is_only_associated_has_its_bound_marked():
    X, y = two_classes(60, 20)
    X += 2.0 * (y == "B").to_numpy()[:, None] + 2 * np.random.default_rng(1).normal(size=(60, 1))
    result = feature_test(X, y, estimate_tails=False)
    welch = ttest_ind(X[y == "A"], X[y == "B"], equal_var=False)
    only_associated = result.associated & ~result.selected & (result.p_marginal > 5 * welch.pvalue)
    assert only_associated.any()
    assert result.p_marginal_is_bound[only_associated].all()


def test_a_fixed_count_that_no_draw_exceeds_gives_a_bound():
    result = feature_test(*two_classes(40, 30, 3, shift=3), n_permutations=199)
    assert_array_equal(result.p_marginal_is_bound, result.p_marginal == 1 / 200)
    assert result.p_marginal_is_bound[:3].all()


def test_an_enumerated_p_value_is_no_bound():
    result = feature_test(*two_classes(8, 5, 2, shift=10))
    assert_allclose(result.p_marginal[:2], 2 / 70)
    assert not result.p_is_bound.any()


def test_bounds_are_marked_wherever_they_are_shown(run):
    X, y = two_classes(40, 30, 3, shift=3)
    assert re.search(r"\nm0 .* <= ", repr(feature_test(X, y, estimate_tails=False)))
    assert "p <= 0.01)" in repr(model_test(X, y))
    write(X, y)
    printed = run("features table.csv --response group --no-estimate-tails --model-permutations 99 --out out")
    assert "p <= 0.01)" in printed
    assert printed[: printed.index("Model test")].count("<=") == 6  # both p-values of three features
    assert pd.read_csv("out/features.csv")["p_marginal_is_bound"][:3].all()


def test_higher_in_follows_the_means(run):
    X, y = suppressed()
    result = feature_test(X, y)
    assert result.coef[1] < 0
    assert result.selected[1]
    assert_array_equal(result.higher_in, X.groupby(y).mean().idxmax())
    assert_array_equal(feature_test(X, y, positive_class="A").higher_in, result.higher_in)
    assert re.search(r"\nm1 +B ", repr(result))
    write(X, y)
    assert " m1 B " in run("features table.csv --response group --no-model-test --out out")
    assert_array_equal(pd.read_csv("out/features.csv")["higher_in"], result.higher_in)


def test_higher_in_with_three_classes_and_with_numbers():
    X, _ = two_classes(30, 6)
    y = np.repeat(["a", "b", "c"], 10)
    X.iloc[10:20, 0] += 5
    assert list(feature_test(X, y).higher_in[0]) == ["others", "b", "others"]
    assert set(feature_test(X, np.arange(30.0)).higher_in) == {""}


def test_errors_are_counted_for_each_class():
    X, y = case("no-per-class-errors")
    result = model_test(X, y, n_repeats=1, boundary="half")
    is_wrong = (result.cv_predictions[:, 0] > 0.5) != (y == "control")
    assert_array_equal(result.class_errors, is_wrong.groupby(y).sum())
    assert result.misclassified == is_wrong.sum()
    assert_allclose(result.balanced_error, is_wrong.groupby(y).mean().mean())


def test_the_boundary_does_not_favour_the_larger_class(run):
    X, y = case("no-per-class-errors")
    balanced, half = (model_test(X, y, n_repeats=5, **options) for options in ({}, {"boundary": "half"}))
    assert half.class_errors[0] > 3 > balanced.class_errors[0]
    assert balanced.balanced_error < half.balanced_error
    command = "model no-per-class-errors.csv --response group --n-permutations 99"
    for option, result in (("", balanced), ("--boundary half", half)):
        cases, controls = result.class_errors
        printed = run(f"{command} {option}")
        assert re.search(rf"{cases:g} of 6 \D*case\D*{controls:g} of 54 \D*control", printed)
        assert f"balanced error rate is {result.balanced_error:.1%}" in printed


@pytest.mark.parametrize("sizes", [(6, 54), (6, 12, 42)])
def test_guessing_has_the_balanced_error_of_chance(sizes):
    y = np.repeat(list("abc")[: len(sizes)], sizes)
    result = model_test(two_classes(60, 8)[0], y, PLSDA(), n_permutations=999)
    assert abs(result.null_balanced_error.mean() - (1 - 1 / len(sizes))) < 0.05


def test_a_numeric_response_has_no_class_errors():
    result = model_test(two_classes(20, 8)[0], np.arange(20.0))
    assert result.class_errors is result.balanced_error is None


@both_tests
def test_a_reordered_y_is_said(test):
    X, y = two_classes(20, 8, 2)
    in_order, reordered = test(X, y), test(X, y[::-1])
    pd.testing.assert_frame_equal(reordered.to_frame(), in_order.to_frame())
    assert "y was in another order" in notes(reordered)
    assert "another order" not in notes(in_order)


@both_tests
@pytest.mark.parametrize("nothing", [np.nan, 0])
@pytest.mark.parametrize("log", [False, True])
def test_an_empty_sample_is_named(test, nothing, log):
    X, y = two_classes(20, 8)
    X = 2**X
    assert "empty" not in notes(test(gpuperm.prepare(X, log=log).X, y))
    X.loc["s7"] = nothing
    assert "Sample 's7' is empty" in notes(test(gpuperm.prepare(X, log=log).X, y))


def test_the_command_line_names_an_empty_sample(run):
    X, y = two_classes(20, 8)
    X = 2**X
    X.loc["s7"] = 0
    write(X, y)
    assert "Sample 's7' is empty" in run("features table.csv --response group --log --no-model-test")


@pytest.mark.parametrize(("shift", "is_said"), [(0, False), (12, True)])
def test_a_normalising_factor_that_differs_with_y_is_said(run, shift, is_said):
    X, y = two_classes(30, 60, 10, shift)
    X = 1000 * 2 ** (X / 4)
    prepared = gpuperm.prepare(X, normalize="sum", log=True).X
    write(X, y)
    printed = run("features table.csv --response group --normalize sum --log --no-model-test")
    for text in (notes(feature_test(prepared, y)), notes(model_test(prepared, y)), printed):
        assert ("normalising factor itself differs" in text) == is_said


@both_tests
def test_a_polars_frame_keeps_its_names(test):
    polars = pytest.importorskip("polars")
    X, y = two_classes(20, 8, 2)
    frame = polars.from_pandas(X)
    result = test(frame, polars.from_pandas(y))
    assert list(result.features) == list(gpuperm.prepare(frame).X.columns) == list(X.columns)
    assert_allclose(*(each.to_frame().select_dtypes(float) for each in (result, test(X.to_numpy(), y))))


@both_tests
def test_control_characters_in_names_are_not_printed(test):
    X, y = two_classes(20, 12, 2, shift=4)
    X.loc["s7"] = np.nan
    X = X.rename(columns={"m0": "m0\x1b[2J\nforged\x9b"}, index={"s7": "s7\x07"})
    printed = str(test(X, y.replace("B", "B\x1b[31m\r").to_numpy(), PLS(1)))
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\nforged", printed)
    assert "s7" in printed
    assert "B?[31m?" in printed
