"""The model test with blocks, subjects and covariates, against a design fitted afresh in each fold."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuperm import OPLS, OPLSDA, OPLSR, PLS, PLSDA
from gpuperm.crossval import training
from gpuperm.data.permutations import Stream
from tests.analysis import textbook
from tests.analysis.support import as_matrix, confounded, model_test
from tests.analysis.test_model_measures import assert_measures, folds_of

BETTER = "the model is better than chance"
MODELS = pytest.mark.parametrize(
    ("model", "response"),
    [
        (PLS(3), "number"),
        (OPLS(1, scale="pareto"), "two classes"),
        (OPLSR(), "number"),
        (OPLSR(ridge=0, scale="center"), "two classes"),
        (PLS(2), "two numbers"),
        (PLSDA(2), "three classes"),
        (OPLSDA(1), "three classes"),
    ],
    ids=str,
)


def check(X, y, model, terms, subjects=None, cv=4, **design):
    """Freedman and Lane's null: the design's residuals of y are permuted."""
    result = model_test(X, y, model, cv=cv, n_repeats=2, n_permutations=3, **design)
    folds = folds_of(X, y, cv, 2, **design)
    rows, units = folds.design.rows, folds.design.units
    X, y, terms, subjects = X[rows], y[rows], terms[rows], None if subjects is None else subjects[rows]
    Y, all_terms = (
        as_matrix(y),
        terms if subjects is None else np.hstack([terms, textbook.indicators(subjects)]),
    )
    means = np.linalg.pinv(textbook.indicators(units))
    left = textbook.residuals(means @ Y, means @ all_terms)
    left /= left.std(axis=0, ddof=1) if textbook.scales_y(y, model) else 1
    orders = folds.design.strata.shuffles(0, Stream.RESPONSE).on_host(0, 3)
    observed, *permuted = (
        textbook.adjusted_measures(
            X,
            y,
            left[order][units],
            model,
            folds.labels,
            terms,
            subjects,
            (means @ Y).round()[order][units] if y.dtype.kind == "U" else None,
        )
        for order in [slice(None), *orders]
    )
    assert_measures(result, observed, permuted)
    return result, folds


@MODELS
@pytest.mark.parametrize("shape", [(28, 40), (36, 6)], ids=["wide", "tall"])
def test_covariates(shape, model, response):
    X, y, covariates, terms = confounded(shape, response)
    check(X, y, model, terms, covariates=covariates)


@MODELS
def test_blocks_and_covariates(model, response):
    X, y, covariates, terms = confounded((36, 12), response)
    blocks = np.arange(36) // 2 % 2
    check(X, y, model, np.column_stack([terms, blocks]), blocks=blocks, covariates=covariates)


@MODELS
@pytest.mark.parametrize("crosses_batches", [False, True])
def test_pairs_get_multilevel_pls(model, response, crosses_batches):
    X, y, _, _ = confounded((48, 30), response)
    subjects, blocks = np.arange(48) % 24, np.random.default_rng(0).integers(2, size=48) * crosses_batches
    check(X, y, model, 1.0 * blocks[:, None], subjects, groups=subjects, blocks=blocks)


def test_whole_groups():
    X, y, covariates, terms = confounded((48, 12), "two classes")
    check(X, y, PLS(2), terms, groups=np.arange(48) // 2, covariates=covariates)


@pytest.mark.parametrize("is_paired", [False, True])
def test_supplied_folds(is_paired):
    X, y, covariates, terms = confounded((48, 12), "number")
    subjects = np.arange(48) % 24 if is_paired else None
    result, _ = check(
        X, y, OPLSR(), terms, subjects, np.arange(48) % 4, groups=subjects, covariates=covariates
    )
    assert result.settings["folds"] == "supplied"


@MODELS
@pytest.mark.parametrize("is_paired", [False, True])
def test_very_tall_rows_are_rotated_with_their_terms(model, response, is_paired, monkeypatch):
    X, y, covariates, terms = confounded((180, 4), response)
    subjects, rotate = np.arange(180) % 90 if is_paired else None, Mock(wraps=training.rotate)
    monkeypatch.setattr(training, "rotate", rotate)
    check(X, y, model, terms, subjects, groups=subjects, covariates=covariates)
    assert rotate.called


def test_automatic_counts_are_chosen_on_adjusted_inner_folds():
    X, y, covariates, terms = confounded((40, 5), "number")
    result = model_test(X, y, PLS("auto"), cv=4, n_repeats=1, n_permutations=1, covariates=covariates)
    (folds,), Y = folds_of(X, y, 4, covariates=covariates).labels, as_matrix(y)

    def errors(rows, count):
        given = X[rows], y, Y[rows], PLS(count), folds[rows], terms[rows]
        return np.subtract(*textbook.adjusted_cross_predict(*given))

    expected = np.empty_like(Y)
    for fold in range(4):
        count = 1 + np.argmin([np.sum(errors(folds != fold, count) ** 2) for count in range(1, 6)])
        expected[folds == fold] = (Y - errors(slice(None), count))[folds == fold]
    assert_allclose(result.cv_predictions, expected)


def test_what_the_covariates_predict_alone():
    X, y, covariates, terms = confounded((36, 6), "number")
    result, folds = check(X, y, PLS(2), terms, covariates=covariates)
    press = [
        sum(np.sum(textbook.residuals(y, terms, labels != fold)[labels == fold] ** 2) for fold in range(4))
        for labels in folds.labels
    ]
    assert result.q2_covariates == pytest.approx(1 - np.mean(press) / np.sum((y - y.mean()) ** 2))
    assert model_test(X, y, n_permutations=1).q2_covariates is None


def test_a_declared_batch_predicts_nothing():
    rng, blocks, y = np.random.default_rng(0), np.arange(60) // 30, np.repeat([0, 1, 0, 1], [26, 4, 4, 26])
    X = rng.normal(size=(60, 40)) + 3 * np.outer(blocks, rng.normal(size=40))
    assert model_test(X, y, n_permutations=1).q2 > 0.3
    assert model_test(X, y, blocks=blocks, n_permutations=1).q2 < 0


def test_a_shift_within_every_pair_is_found_under_large_differences_between_subjects():
    rng, subjects, visit = np.random.default_rng(0), np.arange(32) // 2, np.arange(32) % 2
    X = rng.normal(size=(32, 30)) + 20 * rng.normal(size=(16, 30))[subjects]
    X[:, :3] += 3 * visit[:, None]
    assert model_test(X, visit, groups=subjects, n_permutations=199).verdict == BETTER
    assert model_test(X, visit, n_permutations=199).verdict != BETTER
