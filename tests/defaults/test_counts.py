"""Automatic component counts, leaving one out, and counts that a training set cannot hold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from gpuperm import OPLS, OPLSR, PLS, load
from gpuperm.data.design import Design
from gpuperm.data.permutations import Arrangements, Strata
from tests.defaults.support import case, feature_test, model_test, named, notes, two_classes, write


@pytest.fixture(scope="module")
def deep():
    """Sixteen factors of falling size, on all of which y depends alike."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(80, 16))
    X = named(factors * 0.7 ** np.arange(16) @ rng.normal(size=(16, 40)) + 1e-4 * rng.normal(size=(80, 40)))
    return X, pd.Series(factors.sum(axis=1) + 0.05 * rng.normal(size=80), X.index, name="y")


@pytest.mark.parametrize("model", [PLS("auto"), OPLS("auto")], ids=repr)
def test_the_search_goes_past_ten_while_the_model_improves(deep, model):
    free, held = (
        model_test(*deep, model, n_permutations=19, **limit) for limit in ({}, {"max_components": 10})
    )
    assert free.n_components + free.n_orthogonal >= 16
    assert free.rmsecv < held.rmsecv / 2
    assert free.notes == ()
    assert held.n_components + held.n_orthogonal == 10
    assert "max_components=10" in notes(held)


def test_an_estimator_searches_as_far(deep):
    assert PLS("auto").fit(*deep).n_components_ >= 16


def test_the_search_stops_at_ten_on_a_simple_table():
    assert model_test(*two_classes(60, 40, 10), PLS("auto")).curve_components.max() == 10


def test_each_permutation_repeats_the_search(deep, monkeypatch):
    """Only two pairs of close samples can swap, so each of the four arrangements can be the real y."""
    X = deep[0].iloc[:48].copy()
    swaps = Arrangements(np.arange(48), Strata.of(np.r_[0, 0, 1, 1, 2:46]).starts, 4)
    monkeypatch.setattr(Design, "permute", lambda *arguments: swaps)
    y = deep[1].to_numpy(copy=True)[:48]
    orders = [[*first, *second, *range(4, 48)] for first in ([0, 1], [1, 0]) for second in ([2, 3], [3, 2])]
    y[[1, 3]] = y[[0, 2]] + 0.01
    X.iloc[[1, 3]] = X.iloc[[0, 2]].to_numpy() + 1e-4 * np.random.default_rng(1).normal(size=(2, 40))
    results = [model_test(X, y[order], PLS("auto")) for order in orders]
    assert min(result.n_components for result in results) > 10
    assert_allclose(np.sort(results[0].null_q2), sorted(result.q2 for result in results), rtol=1e-9)


def test_the_command_line_searches_as_far(run, deep):
    write(*deep)
    command = "model table.csv --response y --model pls --n-permutations 19 --n-repeats 2"
    count = model_test(*deep, PLS("auto"), n_permutations=19).n_components
    assert f"PLS with {count} components" in run(command)
    assert "PLS with 10 components" in run(f"{command} --max-components 10")


@pytest.mark.parametrize("model", [PLS("auto"), OPLSR("auto", "auto")], ids=repr)
def test_the_feature_test_takes_automatic_counts(model):
    X, y = two_classes(30, 20, 5)
    y = 1.0 * (y == "B")
    result, fitted = feature_test(X, y, model), type(model)(**model.get_params()).fit(X, y)
    assert result.settings["model"]["n_components"] == fitted.n_components_
    assert_allclose(result.coef, fitted.beta_b_, rtol=1e-7)
    counts = {name: getattr(fitted, f"{name}_") for name in model.get_params() if name.startswith("n_")}
    assert_array_equal(result.p_value, feature_test(X, y, type(model)(**counts)).p_value)


def test_automatic_counts_are_refused_where_no_marginal_test_guards_them(run):
    X, y = two_classes(30, 20, 5)
    write(X, y)
    command = "features table.csv --response group --n-components auto --no-model-test"
    run(f"{command} --out out")
    assert load("out").settings["model"] == feature_test(X, y, OPLSR("auto")).settings["model"]
    assert "Give fixed counts" in run(f"{command} --null response", status=2)
    with pytest.raises(ValueError, match="Give fixed counts"):
        feature_test(X, y, OPLSR("auto"), null="response")


def test_leave_one_out(run):
    X, y = two_classes(16, 10, 3)
    codes = 1.0 * (y == "B")
    expected = cross_val_predict(PLSRegression(2), X, codes, cv=LeaveOneOut())
    result = model_test(X, y, PLS(2), cv="loo")
    assert_allclose(result.cv_predictions[:, 0], expected, rtol=1e-7)
    write(X, y)
    printed = run(
        "model table.csv --response group --model pls --n-components 2 --cv loo --n-permutations 99"
    )
    assert f"Q² = {1 - np.square(codes - expected).sum() / 4:.3f}," in printed


def test_leave_one_out_holds_out_whole_groups():
    X, y = two_classes(24, 10, 3)
    groups = np.arange(24) % 12
    left_out, labelled = (model_test(X, y, PLS(2), cv=cv, groups=groups) for cv in ("loo", 12))
    assert left_out.settings["n_folds"] == 12
    assert_array_equal(left_out.cv_predictions, labelled.cv_predictions)


def test_a_count_that_the_training_sets_cannot_hold_is_said(run):
    X, y = case("components-capped-unsaid")
    assert "only 8 components, not the 11" in notes(model_test(X, y, PLS(11), cv=4))
    assert "components" not in notes(model_test(X, y, PLS(8), cv=4))
    options = "--response group --model pls --n-components 11 --cv 4 --n-permutations 99"
    assert "only 8 components, not the 11" in run(f"model components-capped-unsaid.csv {options}")
