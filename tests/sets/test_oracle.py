"""The set test against cross-validations written the slow way, and against the model test."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuperm import OPLS, OPLSR, PLS
from gpuperm.crossval.folds import random_ranks
from gpuperm.data.permutations import Stream
from tests.analysis import textbook
from tests.analysis.support import as_matrix, drawn, every_permutation, example, model_test
from tests.sets.support import set_test, spectra

N_FOLDS, N_DRAWS = 3, 14
MEMBERS = {"signal": [0, 1, 2, 3], "overlapping": [3, 4, 5], "single": [5], "wide": list(range(2, 40))}


def folds_of(n_samples):
    return random_ranks(np.arange(n_samples), 1, 0)[0] % N_FOLDS


def unexplained(X, y, folds, most=3, scale="unit"):
    """1 - Q² with 1, 2, ... components."""
    Y, model = as_matrix(y), PLS(scale=scale)
    Y = Y / Y.std(axis=0, ddof=1) if textbook.scales_y(y, model) else Y
    least = Y.shape[1] - 1 if y.dtype.kind == "U" and Y.shape[1] > 1 else 1
    counts = range(min(least, X.shape[1]), min(most, X.shape[1]) + 1)
    errors = [Y - textbook.cross_predict(X, y, Y, model, folds, (count, 0)) for count in counts]
    return np.sum(np.square(errors), axis=(1, 2)) / np.sum((Y - Y.mean(axis=0)) ** 2)


@pytest.mark.parametrize(
    ("response", "n_samples", "scale"),
    [
        ("number", 16, "unit"),
        ("number", 16, "center"),
        ("two classes", 16, "pareto"),
        ("three classes", 18, "unit"),
        ("two numbers", 16, "unit"),
        ("number", 90, "unit"),  # narrow sets are rotated into fewer rows
    ],
)
def test_each_set_alone(response, n_samples, scale):
    X, y = example((n_samples, 40), response)
    result = set_test(
        X, y, MEMBERS, PLS("auto", scale=scale), cv=N_FOLDS, n_permutations=N_DRAWS, max_components=3
    )
    orders, folds = [slice(None), *drawn(Stream.RESPONSE, N_DRAWS, n_samples)], folds_of(n_samples)
    gains = -np.log(
        [
            [unexplained(X[:, columns], y[order], folds, scale=scale).min() for order in orders]
            for columns in MEMBERS.values()
        ]
    )
    assert_allclose(result.q2, 1 - np.exp(-gains[:, 0]), atol=1e-9)
    assert_allclose(result.p_value, np.mean(gains >= gains[:, :1] - 1e-9, axis=1))
    tails = np.sort(gains)[:, -10:]
    scaled = (gains - tails[:, :1]) / (tails.mean(axis=1) - tails[:, 0])[:, None]
    scaled += 1 - scaled.min()  # the textbook's step-down takes sizes
    assert_allclose(
        result.p_adjusted, (1 + textbook.step_down(scaled[:, 1:].T, scaled[:, 0])) / (1 + N_DRAWS)
    )


def test_few_arrangements_are_all_tried():
    X, y = example((8, 6), "two classes")
    result = set_test(X, y, [0, 0, 0, 1, 1, 1], PLS(1), cv=N_FOLDS)
    labels = np.unique(y[every_permutation(np.zeros(8))], axis=0)
    null = np.array([unexplained(X[:, :3], each, folds_of(8), 1)[0] for each in labels])
    assert (result.n_permutations, result.settings["exact"]) == (70, True)
    assert_allclose(result.p_value[0], np.mean(null <= 1 - result.q2[0] + 1e-9))


SUBJECT = np.arange(36) // 2


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (PLS(2), None, {"blocks": SUBJECT % 3}),
        (OPLS(1), None, {"covariates": np.sin(np.arange(36.0))}),
        (OPLSR(), None, {"cv": "loo"}),
        (PLS(2), SUBJECT % 2, {"groups": SUBJECT}),
        (PLS(2), np.arange(36) % 2, {"groups": SUBJECT, "covariates": np.sin(np.arange(36.0))}),
        (PLS(2), None, {"cv": SUBJECT % 2}),
    ],
    ids=["blocks", "covariate", "leave one out", "whole groups", "pairs", "supplied folds"],
)
def test_a_set_has_the_model_test_of_its_features(model, y, options):
    X, numbers = example((36, 12))
    X[3, 1], y = np.nan, numbers if y is None else y
    result = set_test(X, y, np.arange(12) // 6, model, **options)
    for place, columns in enumerate(result.members):
        alone = model_test(X[:, columns], y, model, n_repeats=1, n_permutations=99, **options)
        assert_allclose(
            [result.q2[place], result.rmsecv[place], result.p_value[place]],
            [alone.q2, alone.rmsecv, alone.p_q2],
        )


@pytest.mark.parametrize(
    "options", [{}, {"cv": 2}, {"groups": SUBJECT}, {"covariates": np.sin(np.arange(36.0))}]
)
def test_all_features_have_the_q2_of_the_model_test(options):
    X, y = example((36, 12))
    whole = model_test(X, y, n_repeats=1, n_permutations=1, **options)
    result = set_test(X, y, 2, **options)
    assert_allclose([result.q2_all, result.rmsecv_all], [whole.q2, whole.rmsecv])


def test_the_search_and_its_q2_on_samples_that_it_never_saw():
    frame, y = spectra()
    result = set_test(frame, y, 6, PLS("auto"), cv=N_FOLDS, max_components=3)
    assert result.sets[result.ranking()[:2]].tolist() == ["1020–1038", "1080–1098"]
    assert_array_equal(result.step, [0, 1, 0, 0, 2, 0])
    assert_array_equal(result.p_step <= 0.05, result.selected)
    # Among just these two, every fold must keep both, and its search is then a nested choice of counts.
    result = set_test(frame, y, [(1020, 1038), (1080, 1098)], PLS("auto"), cv=N_FOLDS, max_components=3)
    assert_array_equal(result.fold_share, 1)
    X, folds = frame.to_numpy()[:, result.in_any(result.selected)], folds_of(len(y))
    candidates = [(count, 0) for count in (1, 2, 3)]
    predicted = textbook.nested_predict(X, y, y[:, None], PLS(), folds, folds, candidates)[:, 0]
    assert_allclose(result.q2_selected, 1 - np.mean((y - predicted) ** 2) / y.var())
