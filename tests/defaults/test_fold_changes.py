"""Fold changes need a known scale, which `prepare` hands on with the gaps that it filled."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gmean

import gpuperm
from tests.defaults.support import feature_test, notes, two_classes, write

LOGS = {"log2": np.log2, "log10": np.log10, "ln": np.log}


def intensities():
    """The first three features are about eight times as high in class B."""
    X, y = two_classes(20, 12, 3, shift=3)
    return 1000 * 2**X, y


def with_gaps():
    """Also a constant feature, and one with two values."""
    X, y = intensities()
    X.iloc[[0, 2, 5], 1] = X.iloc[4, 6] = X.iloc[2:, 10] = np.nan
    X["m11"] = 500.0
    return X, y


def log2_ratio(X, y, mean):
    return np.log2(mean(X[y == "B"], axis=0) / mean(X[y == "A"], axis=0))


def fold_changes(X, y, **options):
    return feature_test(X, y, n_permutations=39, **options).log2_fold_change


@pytest.mark.parametrize("scale", LOGS)
def test_logarithms_give_the_ratio_of_geometric_means(scale):
    X, y = intensities()
    assert_allclose(fold_changes(LOGS[scale](X), y, measured_as=scale), log2_ratio(X, y, gmean))


def test_a_logarithm_that_gpuperm_took_is_known():
    X, y = intensities()
    logged = gpuperm.prepare(X, log=True).X
    assert_allclose(fold_changes(logged, y), log2_ratio(X, y, gmean))
    assert_allclose(fold_changes(logged, y, positive_class="A"), -log2_ratio(X, y, gmean))
    with pytest.raises(ValueError, match="took the logarithm"):
        fold_changes(logged, y, measured_as="log10")


@pytest.mark.parametrize(("unit", "options"), [(1, {}), (1e-4, {"measured_as": "linear"})])
def test_linear_values_give_the_ratio_of_means(unit, options):
    X, y = intensities()
    assert_allclose(fold_changes(X * unit, y, **options), log2_ratio(X, y, np.mean))


@pytest.mark.parametrize(
    "extra", [{}, {"weight": np.linspace(120, 220, 20)}], ids=["alone", "beside a weight"]
)
def test_values_that_could_be_logarithms_give_none(extra):
    X, y = intensities()
    result = feature_test(np.log10(X).assign(**extra), y, n_permutations=39)
    assert np.isnan(result.log2_fold_change).all()
    assert "measured_as" in notes(result)


@pytest.mark.parametrize("steps", [{"snv": True}, {"derivative": 1, "window": 5}], ids=["snv", "derivative"])
def test_values_whose_ratios_mean_nothing_give_none(steps):
    X, y = intensities()
    assert np.isnan(fold_changes(gpuperm.prepare(X, **steps).X, y)).all()


def test_normalising_does_not_make_logarithms_linear():
    X, y = intensities()
    assert np.isnan(fold_changes(gpuperm.prepare(np.log10(X), normalize="pqn").X, y)).all()


def test_the_command_line_takes_the_scale(run):
    X, y = intensities()
    write(np.log10(X), y)
    command = "features table.csv --response group --no-model-test"
    unknown = run(command)
    assert "--measured-as" in unknown
    assert "log2_fold_change" not in unknown
    run(f"{command} --measured-as log10 --out out")
    assert_allclose(pd.read_csv("out/features.csv")["log2_fold_change"], log2_ratio(X, y, gmean))


@pytest.mark.parametrize(
    ("options", "steps"),
    [("", {}), ("--log", {"log": True}), ("--normalize pqn --log", {"normalize": "pqn", "log": True})],
)
def test_prepare_and_then_the_test_is_the_command_line(run, options, steps):
    X, y = with_gaps()
    write(X, y)
    run(f"features table.csv --response group --no-model-test --out out {options}")
    result = feature_test(gpuperm.prepare(X, **steps).X, y)
    pd.testing.assert_frame_equal(result.to_frame(), gpuperm.load("out").to_frame(), rtol=1e-9)
    assert_array_equal(result.n_missing, X.isna().sum())
    assert list(result.status[10:]) == ["too_few_values", "constant"]
    assert np.isfinite(result.log2_fold_change[:10]).all()


def test_some_columns_of_a_prepared_table_keep_their_history():
    X, y = with_gaps()
    logged, columns = gpuperm.prepare(X, log=True).X, ["m6", "m1", "m10", "m0", "m4"]
    whole, part = (
        feature_test(table, y, n_permutations=39).to_frame() for table in (logged, logged[columns])
    )
    assert list(part["n_missing"]) == [1, 3, 18, 0, 0]
    assert part["status"]["m10"] == "too_few_values"
    assert_allclose(part["log2_fold_change"], whole["log2_fold_change"][columns])


def test_some_rows_of_a_prepared_table_keep_their_scale():
    X, y = intensities()
    assert_allclose(fold_changes(gpuperm.prepare(X, log=True).X[4:], y[4:]), log2_ratio(X[4:], y[4:], gmean))


def test_reordered_rows_keep_the_whole_history():
    X, y = with_gaps()
    logged = gpuperm.prepare(X, log=True).X
    forward, backward = (feature_test(table, y).to_frame() for table in (logged, logged[::-1]))
    pd.testing.assert_frame_equal(forward, backward, rtol=1e-9)


CHANGES = {
    "scaled": lambda X: X / X.std(),
    "to another base": lambda X: X * np.log10(2),
    "cut both ways": lambda X: X.iloc[4:, :8],
    "prepared again": lambda X: gpuperm.prepare(X, impute=True).X,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_table_that_is_no_longer_recognised_asks_for_its_scale(change):
    X, y = intensities()
    result = feature_test(CHANGES[change](gpuperm.prepare(X, log=True).X), y, n_permutations=39)
    assert np.isnan(result.log2_fold_change).all()
    assert "measured_as" in notes(result)


def test_a_table_changed_in_place_loses_its_history():
    X, y = intensities()
    table = gpuperm.prepare(X, log=True).X
    table.iloc[:] = X.to_numpy()
    assert_allclose(fold_changes(table, y), log2_ratio(X, y, np.mean))
