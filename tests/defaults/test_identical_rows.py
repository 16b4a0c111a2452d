"""A row that is in the table twice is one sample."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuperm import PLS
from tests.defaults.support import feature_test, model_test, named, notes, two_classes, write


def doubled(n_markers=0, noise=0.0):
    """Row i + 20 repeats row i."""
    X, y = two_classes(20, 60, n_markers)
    X = named(np.vstack([X, X + noise * np.random.default_rng(1).normal(size=X.shape)]))
    return X, pd.Series(np.tile(y, 2), X.index, name="group")


DESIGNS = {
    "plain": {},
    "blocks": {"blocks": np.arange(40) % 20 // 10},
    "whole groups": {"groups": np.arange(40) % 10},
    "pairs": {"groups": np.arange(40) % 20 // 2},
}
SPLIT_DESIGNS = {
    "the copy in another block": {"blocks": np.arange(40) // 20},
    "the copy in another group": {"groups": np.arange(40) % 10 + np.arange(40) // 20 * 10},
    "the copy in another pair": {"groups": np.arange(40) // 2},
}


@pytest.mark.parametrize("design", DESIGNS | SPLIT_DESIGNS)
def test_noise_with_every_row_twice_does_not_predict(design):
    result = model_test(*doubled(), **(DESIGNS | SPLIT_DESIGNS)[design])
    assert result.q2 < 0.2
    assert "identical" in notes(result)
    if result.n_samples == 40:
        assert_allclose(result.cv_predictions[:20], result.cv_predictions[20:], rtol=1e-9)
    else:
        assert list(result.samples) == [f"s{i}" for i in range(20)]
        assert "left out" in notes(result)


@pytest.mark.parametrize("design", DESIGNS)
def test_every_row_twice_gives_the_p_values_of_every_row_once(design):
    X, y = doubled(3)
    once = feature_test(X[:20], y[:20], **{name: labels[:20] for name, labels in DESIGNS[design].items()})
    twice = feature_test(X, y, **DESIGNS[design])
    assert_array_equal(twice.p_marginal, once.p_marginal)
    assert_array_equal(twice.selected, once.selected)
    assert "identical" in notes(twice)


@pytest.mark.parametrize("design", SPLIT_DESIGNS)
def test_a_copy_elsewhere_in_the_design_adds_no_evidence(design):
    """Counted twice, a sixth of the noise would pass at 5%."""
    X, y = two_classes(20, 600)
    result = feature_test(np.vstack([X, X]), np.tile(y, 2), n_permutations=199, **SPLIT_DESIGNS[design])
    assert (result.p_marginal <= 0.05).mean() < 0.09


def test_copies_under_different_labels_stay_in_one_fold():
    X, y = doubled()
    y.iloc[20:] = np.roll(y.iloc[20:], 1)
    y.iloc[30:] = y.iloc[10:20].to_numpy()
    held_out = model_test(X, y, PLS(2)).cv_predictions
    assert_allclose(held_out[:20], held_out[20:], rtol=1e-9)


def test_in_supplied_folds_a_copy_follows_its_original():
    apart, together = (model_test(*doubled(), cv=rows % 7) for rows in (np.arange(40), np.arange(40) % 20))
    assert apart.q2 < 0.2
    assert_array_equal(apart.cv_predictions, together.cv_predictions)
    assert_array_equal(apart.null_q2, together.null_q2)


def test_leave_one_out_leaves_the_copy_out_too():
    result = model_test(*doubled(), PLS(2), cv="loo")
    assert result.settings["n_folds"] == 20
    assert result.q2 < 0.2


def test_copies_with_gaps_are_identical():
    X, y = doubled()
    X.iloc[[3, 23], 5] = np.nan
    assert model_test(X, y).settings["n_identical"] == 40


def test_joining_can_be_switched_off(run):
    X, y = doubled()
    assert model_test(X, y, join_identical=False).q2 > 0.5
    write(X, y)
    command = "model table.csv --response group --n-permutations 99"
    joined = run(command)
    assert "identical" in joined
    assert "Model test: no evidence" in joined
    assert "Model test: the model is better than chance" in run(f"{command} --no-join-identical")


@pytest.mark.parametrize(("n_factors", "n_levels", "n_runs"), [(3, 2, 3), (2, 3, 2), (6, 2, 2)])
@pytest.mark.parametrize("test", [feature_test, model_test], ids=["features", "model"])
def test_the_repeated_runs_of_a_designed_experiment_are_not_joined(test, n_factors, n_levels, n_runs):
    X = np.tile(list(product(np.linspace(-1, 1, n_levels), repeat=n_factors)), (n_runs, 1))
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X)) > 0
    default, apart = (test(X, y, PLS(1), **options) for options in ({}, {"join_identical": False}))
    pd.testing.assert_frame_equal(default.to_frame(), apart.to_frame())
    assert "identical" not in notes(default)
    assert "duplicates" not in notes(default)


@pytest.mark.parametrize("test", [feature_test, model_test], ids=["features", "model"])
def test_near_copies_are_named(test):
    X, y = two_classes(20, 60)
    assert "duplicates" not in notes(test(X, y))
    X.iloc[14] = X.iloc[2] + 0.01 * np.random.default_rng(1).normal(size=60)
    assert "Samples 's2', 's14' are near-duplicates" in notes(test(X, y))
    assert "duplicates" not in notes(test(X, y, groups=np.where(np.arange(20) == 14, 2, np.arange(20))))


def test_the_command_line_names_near_copies_once(run):
    write(*doubled(noise=0.01))
    assert run("features table.csv --response group --model-permutations 19").count("near-duplicates") == 1
