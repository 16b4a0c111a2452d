"""The model test's measures, observed and permuted, against a model fitted afresh in each fold."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, StratifiedKFold

from gpuperm import OPLS, OPLSDA, OPLSR, PLS, PLSDA
from gpuperm.crossval import training
from gpuperm.crossval.folds import make_folds
from gpuperm.data.dataset import collect
from gpuperm.data.permutations import Stream
from gpuperm.options import ValidationOptions
from tests.analysis import textbook
from tests.analysis.support import TALL, WIDE, assert_same, drawn, every_permutation, example, model_test
from tests.public_data import load

SHAPES = pytest.mark.parametrize("shape", [WIDE, TALL], ids=["wide", "tall"])


def folds_of(X, y, cv, n_repeats=1, **design):
    return make_folds(collect(X, y, **design), ValidationOptions(cv=cv, n_repeats=n_repeats), 0, X)


def assert_measures(result, observed, permuted, is_exact=False):
    for name, value in observed.items():
        null = np.array([measures[name] for measures in permuted])
        actual = getattr(result, f"null_{name}")
        assert getattr(result, name) == pytest.approx(value, abs=1e-8), name
        if is_exact:  # the same arrangements, in another order and each as often
            actual, null = np.sort(np.repeat(actual, len(null) // len(actual))), np.sort(null)
        assert_allclose(actual, null, rtol=1e-8, atol=1e-8, err_msg=name)
        as_good = (
            value - null if name in ("rmsecv", "misclassified", "balanced_error") else null - value
        ) >= -1e-9
        expected = as_good.mean() if is_exact else (1 + as_good.sum()) / (1 + len(null))
        assert getattr(result, f"p_{name}") == pytest.approx(expected), name


def check(X, y, model, cv=4, n_repeats=2, n_draws=3, candidates=None):
    result = model_test(X, y, model, cv=cv, n_repeats=n_repeats, n_permutations=n_draws)
    folds = folds_of(X, y, cv, n_repeats)
    parts = [folds.parts(turn) for turn in range(len(folds.labels))]
    observed, *permuted = (
        textbook.model_measures(X, y[order], model, folds.labels, parts, candidates)
        for order in [slice(None), *drawn(Stream.RESPONSE, n_draws, len(X))]
    )
    assert_measures(result, observed, permuted)
    return result, folds.labels


@SHAPES
@pytest.mark.parametrize(
    ("model", "response"),
    [
        (OPLS(2), "number"),
        (OPLS(1, scale="pareto"), "two classes"),
        (OPLS(2), "two numbers"),
        (OPLS(1, scale_y=False), "two numbers"),
        (PLS(3, scale="center"), "number"),
        (PLS(3), "two numbers"),
        (PLS(1), "two numbers"),
        (PLS(3, "nipals"), "two numbers"),
        (PLS(3, scale_y=False), "two numbers"),
        (PLS(3, "nipals", scale_y=False), "two numbers"),
        (OPLSR(), "number"),
        (OPLSR(ridge=0), "number"),
        (OPLSR(ridge=0.3), "two classes"),
        (OPLSR(1, 2, scale="center"), "two classes"),
        (OPLSR(tol=2.6), "number"),
        (OPLSR(), "two numbers"),
        (OPLSR(tol=2.6), "two numbers"),
        (OPLSR(3), "three classes"),
        (PLSDA(2), "two classes"),
        (PLSDA(3, "nipals"), "three classes"),
        (OPLSDA(1), "two classes"),
        (OPLSDA(2), "three classes"),
    ],
    ids=str,
)
def test_fixed_counts(shape, model, response):
    check(*example(shape, response), model)


@pytest.mark.parametrize("scale", ["unit", "pareto", "center"])
def test_very_wide(scale):
    check(*example((12, 200)), OPLSR(scale=scale))


@pytest.mark.parametrize(
    ("shape", "model", "response", "cv", "candidates"),
    [
        ((28, 30), OPLS("auto"), "number", 4, [(1, k) for k in range(10)]),
        ((24, 5), OPLSDA("auto"), "two classes", 4, [(1, k) for k in range(5)]),
        ((24, 5), PLS("auto"), "two numbers", 3, [(k, 0) for k in range(1, 6)]),
        ((24, 5), PLSDA("auto"), "three classes", 4, [(k, 0) for k in range(2, 6)]),
        ((24, 5), OPLSDA("auto"), "three classes", 4, [(2, k) for k in range(4)]),
        (
            (24, 4),
            OPLSR("auto", "auto"),
            "number",
            3,
            [(k, n - k) for n in range(1, 5) for k in range(1, n + 1)],
        ),
        ((24, 4), PLS("auto"), "number", 2, [(k, 0) for k in range(1, 5)]),
        ((13, 3), PLS("auto"), "number", 13, [(k, 0) for k in range(1, 4)]),
    ],
    ids=str,
)
def test_automatic_counts_are_chosen_inside_each_fold(shape, model, response, cv, candidates):
    X, y = example(shape, response)
    result, repeats = check(X, y, model, cv, n_draws=2, candidates=candidates)
    Y = textbook.as_matrix(y) / (y.std(axis=0, ddof=1) if y.ndim == 2 else 1)
    assert (result.n_components, result.n_orthogonal) == textbook.best_counts(
        X, y, Y, model, repeats, candidates
    )


def test_the_search_goes_past_ten_components_only_while_the_model_improves(monkeypatch):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(90, 26))
    X = scores * 0.75 ** np.arange(26) @ np.linalg.qr(rng.normal(size=(26, 26)))[0]
    y = scores[:, :16].sum(axis=1) + 0.3 * rng.normal(size=90)
    monkeypatch.setattr(textbook, "least_press", textbook.least_press_by_stages)
    model = PLS("auto", scale="center")
    result, _ = check(X, y, model, 3, 1, n_draws=4, candidates=[(k, 0) for k in range(1, 27)])
    assert result.n_components > 12
    assert result.curve_components[-1] >= result.n_components
    short = model_test(X, y, model, cv=3, n_repeats=1, n_permutations=4, max_components=10)
    assert short.rmsecv > 2 * result.rmsecv
    assert "ended at max_components=10" in short.notes[0]


def test_the_fewest_components_win_a_tie():
    # With orthogonal columns of one length, in every training set, one component is already least squares.
    design = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    y = np.random.default_rng(0).normal(size=16)
    result = model_test(np.tile(design, (4, 1)), y, PLS("auto"), cv=np.arange(16) // 4, n_permutations=9)
    assert result.curve_q2[0] == pytest.approx(result.curve_q2[1])
    assert result.n_components == 1


@pytest.mark.parametrize(
    ("model", "response", "counts"),
    [
        (OPLS(1), "number", [(1, k) for k in range(6)]),
        (PLS(2), "two numbers", [(k, 0) for k in range(1, 7)]),
        (OPLSR(2, 1), "number", [(k, 1) for k in range(1, 6)]),
    ],
    ids=str,
)
def test_curve_predictions_and_repeats(model, response, counts):
    X, y = example(TALL, response)
    result, repeats = check(X, y, model)
    sd = y.std(axis=0, ddof=1) if y.ndim == 2 else 1
    Y = textbook.as_matrix(y) / sd

    def q2(folds, pair=None):
        return textbook.held_out_measures(Y, textbook.cross_predict(X, y, Y, model, folds, pair), False)["q2"]

    assert_array_equal(result.curve_components, np.sum(counts, axis=1))
    assert_allclose(result.curve_q2, [np.mean([q2(folds, pair) for folds in repeats]) for pair in counts])
    assert_allclose(result.curve_r2y, [textbook.fitted_measures(X, Y, model, pair)["r2y"] for pair in counts])
    assert_allclose(result.q2_repeats, [q2(folds) for folds in repeats])
    assert_allclose(result.cv_predictions, textbook.cross_predict(X, y, Y, model, repeats[0]) * sd)


def test_intercepts_are_of_lines_through_the_real_model():
    X, y = example(WIDE)
    result = model_test(X, y, PLS(2), n_permutations=19)
    correlation = np.abs([np.corrcoef(y, y[order])[0, 1] for order in drawn(Stream.RESPONSE, 19, len(y))])
    assert_allclose(result.null_correlation, correlation)
    for name, intercept in [("r2y", result.r2_intercept), ("q2", result.q2_intercept)]:
        rise = getattr(result, f"null_{name}") - getattr(result, name)
        (slope,) = np.linalg.lstsq(correlation[:, None] - 1, rise)[0]
        assert intercept == pytest.approx(getattr(result, name) - slope)


def test_a_feature_that_is_constant_in_a_training_set():
    X, y = example(TALL)
    X[:, 4], X[5, 4] = 0.1, 7.3
    X[:, 5], X[6, 5] = 1e6 / 3, 1e6
    check(X, y, OPLS(1))


@pytest.mark.parametrize("model", [PLSDA(2), OPLSR(2, 1), OPLSDA(1, n_components=2)], ids=str)
def test_a_class_that_is_absent_from_a_training_set(model):
    X, y = example(WIDE, "two classes")
    (folds,) = folds_of(X, y, 4).labels
    y[np.flatnonzero(folds == 0)[:2]] = "c"
    check(X, y, model, n_repeats=1)


@pytest.mark.parametrize("model", [PLSDA(2), OPLSR(), OPLSDA(1)], ids=str)
def test_a_training_set_of_one_class(model):
    X, y = example(WIDE, "two classes")
    (folds,) = folds_of(X, y, 4).labels
    check(X, np.where(folds == 0, "a", "b"), model, n_repeats=1)


@pytest.mark.parametrize("model", [PLS(2), OPLSR(), OPLS(1, n_components=3)], ids=str)
def test_one_of_three_responses_is_constant_in_a_training_set(model):
    X, y = example(WIDE, "two numbers")
    check(X, np.c_[y, np.arange(14) == 3], model)


def test_eight_samples_are_enumerated():
    X, y = example((8, 20), "two classes")
    result = model_test(X, y, OPLS(1), n_repeats=1)
    folds = folds_of(X, y, 7).labels
    labellings = np.unique(y[every_permutation(np.zeros(8))], axis=0)
    permuted = [textbook.model_measures(X, labels, OPLS(1), folds) for labels in labellings]
    assert (result.n_permutations, result.settings["exact"]) == (70, True)
    assert_measures(result, textbook.model_measures(X, y, OPLS(1), folds), permuted, is_exact=True)


@pytest.mark.parametrize("cv", [2, 3, 7, 8])
@pytest.mark.parametrize("model", [None, OPLSR(3, 3), OPLSR("auto", "auto"), PLS(7)], ids=str)
def test_eight_samples_take_any_model_that_their_rank_holds(model, cv):
    result = model_test(*example((8, 20), "two classes"), model, cv=cv, n_repeats=1)
    assert np.isfinite(result.to_frame()).all(axis=None)
    assert np.isclose(result.null_q2, result.q2).sum() >= 2


@pytest.mark.parametrize("kind", ["blocks", "pairs", "whole groups", "supplied folds"])
def test_designs_permute_only_what_may_be_exchanged(kind):
    X, y = example((8, 10))
    y[1], halves, cv = y[0], np.array([1, 0, 0, 1, 1, 1, 0, 0]), 3
    pairs = np.array([3, 1, 0, 0, 2, 1, 3, 2])
    if kind == "blocks":
        y, design, orders = np.array(list("aabbabab")), {"blocks": halves}, every_permutation(halves)
    elif kind == "pairs":
        design, orders = {"groups": pairs}, every_permutation(pairs)
    elif kind == "whole groups":
        first = np.unique(pairs, return_index=True)[1]
        y, design, orders = y[2:6][pairs], {"groups": pairs}, first[every_permutation(np.zeros(4))][:, pairs]
    else:
        design, cv, orders = {}, pairs, every_permutation(pairs)
    result = model_test(X, y, PLS(2), cv=cv, n_repeats=1, **design)
    folds = folds_of(X, y, cv, **design)
    labels = folds.labels[:, np.argsort(folds.design.rows)]
    if kind != "blocks":
        assert len(set(zip(pairs, labels[0], strict=True))) == 4
    terms = textbook.indicators(halves if kind == "blocks" else np.zeros(8))
    subjects = pairs if kind == "pairs" else None

    def measures(moved):
        if kind in ("whole groups", "supplied folds"):
            return textbook.model_measures(X, moved, PLS(2), labels)
        Y = textbook.as_matrix(moved)
        members = Y if kind == "blocks" else None
        return textbook.adjusted_measures(X, moved, Y, PLS(2), labels, terms, subjects, members)

    assert_measures(result, measures(y), list(map(measures, np.unique(y[orders], axis=0))), is_exact=True)
    assert_array_equal(result.y, textbook.as_matrix(y))
    if kind != "blocks":
        left, predicted = textbook.adjusted_cross_predict(X, y, result.y, PLS(2), labels[0], terms, subjects)
        assert_allclose(result.cv_predictions, result.y - left + predicted)


@pytest.mark.parametrize(
    "splitter",
    [KFold(4, shuffle=True, random_state=0), StratifiedKFold(3), GroupKFold(3), LeaveOneOut()],
    ids=str,
)
def test_splitters_splits_and_labels_are_used_as_given(splitter):
    X, y = example(TALL, "two classes")
    design = {"groups": np.arange(24) // 2} if isinstance(splitter, GroupKFold) else {}
    splits, labels = list(splitter.split(X, y, **design)), np.empty(24, int)
    for fold, (_, test) in enumerate(splits):
        labels[test] = fold
    first, *others = (
        model_test(X, y, PLS(2), cv=cv, n_permutations=9, **design) for cv in (splitter, splits, labels)
    )
    assert first.q2 == pytest.approx(textbook.model_measures(X, y, PLS(2), [labels])["q2"])
    assert first.settings["n_repeats"] == 1
    for other in others:
        assert_same(other, first)


@pytest.mark.parametrize(("name", "columns"), [("gasoline", "octane"), ("wide", "y1"), ("wide", "Y3")])
@pytest.mark.parametrize(("scaling", "scale"), [("center", "center"), ("xscale", "unit")])
@pytest.mark.parametrize(("method", "algorithm"), [("simpls", "simpls"), ("oscorespls", "nipals")])
def test_press_matches_r_pls(shared, name, columns, scaling, scale, method, algorithm):
    X, known = load(shared, name)
    y = known[["y1", "y2", "y3"] if columns == "Y3" else [columns]]
    with np.load(shared / "reference/pls_cv.npz") as reference:
        press, predictions = (
            reference[f"{name}.{columns}.{scaling}.{method}.{key}"] for key in ("press", "pred")
        )
    model = PLS(3, algorithm, scale=scale, scale_y=False)
    result = model_test(X, y, model, cv=np.arange(len(X)) % 7, n_permutations=1)
    squares = np.sum(np.var(y.to_numpy(), axis=0)) * len(y)
    assert_allclose((1 - result.curve_q2[: press.shape[1]]) * squares, press.sum(axis=0), rtol=1e-8)
    assert_allclose(result.cv_predictions, predictions[..., 2], atol=1e-8 * np.abs(predictions).max(), rtol=0)


@pytest.mark.parametrize("response", ["gender", "age"])
@pytest.mark.parametrize(("key", "model"), [("p1o1", OPLS(1)), ("p1o2", OPLS(2)), ("p3o0", PLS(3))])
def test_fit_matches_ropls(shared, response, key, model):
    X, known = load(shared, "sacurine")
    result = model_test(X, known[response], model, n_repeats=1, n_permutations=1)
    with np.load(shared / "reference/ropls.npz") as reference:
        expected = [reference[f"sacurine.{response}.standard.{key}.{name}"].item() for name in ("R2X", "R2Y")]
    assert_allclose([result.r2x, result.r2y], expected, rtol=1e-8)


def test_verdicts():
    X, y = example((30, 10))
    assert model_test(X, y, n_permutations=99).verdict == "the model is better than chance"
    weak = model_test(X[:, 3:], y, n_permutations=99)
    assert weak.q2 < 0
    assert weak.verdict == "no evidence that the model is better than chance"


@pytest.mark.parametrize(
    ("model", "response", "cv", "candidates"),
    [
        (PLS(3), "number", 4, None),
        (PLS(2, scale="pareto"), "two numbers", 4, None),
        (OPLSR(scale="center"), "two numbers", 3, None),
        (OPLSDA(1), "three classes", 4, None),
        (OPLSDA("auto"), "two classes", 4, [(1, k) for k in range(5)]),
        (PLS("auto"), "two numbers", 2, [(k, 0) for k in range(1, 6)]),
        (PLS("auto"), "number", 12, [(k, 0) for k in range(1, 6)]),
    ],
    ids=str,
)
def test_very_tall_rows_are_rotated_without_changing_a_result(model, response, cv, candidates, monkeypatch):
    X, y = example((170, 5), response)
    rotate = Mock(wraps=training.rotate)
    monkeypatch.setattr(training, "rotate", rotate)
    rotated, _ = check(X, y, model, cv, n_draws=2, candidates=candidates)
    assert rotate.call_count == 2
    monkeypatch.setattr(training, "ROTATED_SHARE", 0)
    plain = model_test(X, y, model, cv=cv, n_repeats=2, n_permutations=2)
    for name in ("cv_predictions", "cv_scores", "curve_q2", "n_components", "n_orthogonal"):
        assert_allclose(getattr(rotated, name), getattr(plain, name), atol=1e-10, err_msg=name)


@pytest.mark.parametrize("offset", [0, 1e6 / 3])
@pytest.mark.parametrize("model", [PLS(3), OPLSR()], ids=str)
def test_very_tall_with_copies_and_features_that_some_training_sets_hold_constant(model, offset):
    X, y = example((200, 7), "number")
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], offset + 0.1, offset + 0.7
    X[5, 2], X[[7, 90], 3] = offset + 3, offset - 1
    check(X, y, model)


def test_very_tall_with_a_class_that_most_folds_lack():
    X, y = example((160, 4), "three classes")
    y[y == y[0]] = y[y != y[0]][0]
    y[[3, 4]] = "z"
    check(X, y, PLSDA(2), cv=5)


@pytest.mark.parametrize("outlier", [1e9, 1e15])
@pytest.mark.parametrize("response", ["two classes", "three classes"])
def test_auroc_survives_a_wild_prediction(outlier, response):
    X, y = example((40, 6), response)
    X[np.argmax(y == max(y)), 0] = outlier
    result = model_test(X, y, PLSDA(2), n_repeats=1, n_permutations=9)
    assert result.auroc == pytest.approx(roc_auc_score(result.y, result.cv_predictions))


@pytest.mark.parametrize("rotated_share", [0, 0.6])
def test_a_feature_that_is_constant_in_a_large_training_set_is_left_out(rotated_share, monkeypatch):
    monkeypatch.setattr(training, "ROTATED_SHARE", rotated_share)
    (X, y), labels = example((3000, 4), "number"), np.arange(3000) % 3
    X = np.column_stack([X, np.eye(3)[labels]])
    result = model_test(X, y, PLS(3), cv=labels, n_permutations=1)
    assert result.q2 == pytest.approx(textbook.model_measures(X, y, PLS(3), [labels])["q2"])
