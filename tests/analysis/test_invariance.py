"""What must not change a result."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from gpuperm import OPLSR, PLS
from gpuperm.data import matrix
from gpuperm.resampling import counting
from gpuperm_kernels import columns
from gpuperm_kernels.cpu.device import CpuDevice
from tests.analysis.support import (
    TALL,
    WIDE,
    assert_same,
    drawn,
    example,
    feature_test,
    model_test,
    null_coefficients,
)

quick_model_test = partial(model_test, cv=4, n_repeats=2, n_permutations=39)
BOTH = pytest.mark.parametrize("run", [feature_test, quick_model_test], ids=["features", "model"])
RUNS = {
    "sequential": feature_test,
    "fixed": partial(feature_test, n_permutations=1200),
    "subset": partial(feature_test, null="subset", n_permutations=39, filter_alpha=0.3),
    "response": partial(feature_test, null="response"),
    "max_t": partial(feature_test, null="response", correction="max_t", n_permutations=199),
    "enumerated": partial(feature_test, blocks=np.arange(14) % 7, filter_alpha=1),
    "model": quick_model_test,
}
PER_SAMPLE = ("samples", "y", "cv_predictions", "scores", "cv_scores")
PROPERTY = settings(derandomize=True, database=None, deadline=None, max_examples=40)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("response", ["number", "three classes"])
def test_batch_size_and_threads(monkeypatch, name, response):
    X, y = example(WIDE, response)
    expected = RUNS[name](X, y)
    assert_same(RUNS[name](X, y, n_jobs=2), expected)
    monkeypatch.setattr(CpuDevice, "batch_values", 2000)
    assert_same(RUNS[name](X, y), expected)
    monkeypatch.setattr(CpuDevice, "batch_flops", 2e7)
    monkeypatch.setattr(counting, "INTERVAL_TESTS", 4)
    assert_same(RUNS[name](X, y, n_jobs=3), expected)


@BOTH
def test_streamed_columns(monkeypatch, run):
    X, y = example(WIDE)
    X[2, 1], X[:, 5] = np.nan, 4
    expected = run(X, y)
    for module in (matrix, columns):
        monkeypatch.setattr(module, "HELD_VALUES", 0)
    monkeypatch.setattr(columns, "CHUNK_VALUES", 60)
    assert_same(run(X, y), expected)


@BOTH
@pytest.mark.parametrize("design", ["none", "blocks", "within groups", "whole groups", "unequal groups"])
def test_row_order_of_a_named_table(run, design):
    X, y = example((24, 30), "two classes")
    rows = np.arange(24)
    labels = {"whole groups": rows // 2, "unequal groups": np.where(rows < 12, rows // 3, rows)}.get(
        design, rows % 4
    )
    X = pd.DataFrame(X, [f"s{row}" for row in rows])
    options = {} if design == "none" else {design.split()[-1]: pd.Series(labels, X.index)}
    y = pd.Series(y, X.index)
    expected = run(X, y, **options)
    actual = run(X.sample(frac=1, random_state=0), y.iloc[::-1], **options)
    assert_same(actual, expected, but=(*PER_SAMPLE, "notes"))
    assert actual.notes[0].startswith("y was in another order")
    if run is quick_model_test:
        places = pd.Index(actual.samples).get_indexer(expected.samples)
        for name in PER_SAMPLE:
            assert_array_equal(getattr(actual, name)[places], getattr(expected, name))


@pytest.mark.parametrize("shape", [WIDE, (8, 7)])
@pytest.mark.parametrize("name", ["sequential", "subset", "max_t", "model"])
def test_unusable_columns_keep_their_row_and_change_nothing_else(shape, name):
    X, y = example(shape)
    X = pd.DataFrame(X)
    padded = X.copy()
    padded.insert(0, "flat", 0.1)
    padded.insert(3, "rounding", np.resize([0.3, 0.1 + 0.2], len(X)))
    padded.insert(5, "empty", np.nan)
    padded["sparse"] = np.r_[1, 2, np.full(len(X) - 2, np.nan)]
    actual, expected = RUNS[name](padded, y), RUNS[name](X, y)
    if name == "model":
        assert_same(actual, expected, but=("features", "score_covariance", "score_correlation", "vip"))
        assert_allclose(actual.vip[padded.columns.isin(X.columns)], expected.vip)
        return
    frame = actual.to_frame()
    added = frame.loc[["flat", "rounding", "empty", "sparse"]]
    assert_frame_equal(frame.drop(added.index), expected.to_frame())
    assert list(added["status"]) == ["constant"] * 2 + ["too_few_values"] * 2
    assert not added[["selected", "associated", "coef"]].any(axis=None)


@BOTH
@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("scale", ["unit", "center"])
@pytest.mark.parametrize("shape", [WIDE, TALL])
def test_units(run, unit, scale, shape):
    X, y = example(shape)
    actual, expected = run(X * unit, y / unit, OPLSR(scale=scale)), run(X, y, OPLSR(scale=scale))
    names = ["p_marginal", "p_value", "z"] if run is feature_test else ["q2", "p_q2", "p_r2y", "p_rmsecv"]
    for name in names:
        assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-8)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("response", ["number", "two numbers"])
def test_inputs_are_not_modified(order, response):
    X, y = example(WIDE, response)
    X[0, 0] = np.nan
    inputs = np.array(X, order=order), y, np.arange(14) % 2, drawn(0, 2, 14)
    X, y, blocks, orders = copies = [values.copy("K") for values in inputs]
    for run in (feature_test, quick_model_test):
        run(X, y, blocks=blocks)
    null_coefficients(X, y, features=[0], permutations=orders)
    for after, before in zip(copies, inputs, strict=True):
        assert_array_equal(after, before)


@BOTH
def test_a_drawn_seed_is_recorded(run):
    X, y = example(WIDE)
    first = run(X, y, random_state=None)
    assert_same(run(X, y, random_state=first.seed), first)


def test_the_positive_class_changes_only_signs():
    X, y = example(WIDE, "two classes")
    X = np.exp(X / 5)
    later, earlier = (feature_test(X, y, positive_class=label, measured_as="linear") for label in (None, "a"))
    assert (later.positive_class, earlier.positive_class) == ("b", "a")
    assert_allclose(later.log2_fold_change, np.log2(X[y == "b"].mean(axis=0) / X[y == "a"].mean(axis=0)))
    assert later.coef[1] > 0
    assert_array_equal(earlier.p_value, later.p_value)
    for name in ("coef", "z", "effect", "log2_fold_change"):
        assert_allclose(getattr(earlier, name), -getattr(later, name))


@st.composite
def coarse_tables(draw):
    """Small counts: full of ties, repeated rows, copied and constant columns."""
    n_samples, n_features = draw(st.integers(4, 12)), draw(st.integers(1, 14))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    X = rng.integers(0, draw(st.integers(2, 4)), (n_samples, n_features)).astype(float)
    X[:2, 0] = 0, 1
    y = rng.permutation(n_samples) % draw(st.integers(2, 4))
    rank = np.linalg.matrix_rank(X - X.mean(axis=0))
    n_orthogonal = draw(st.integers(0, min(2, rank - 1)))
    return X, y, OPLSR(draw(st.integers(1, min(3, rank - n_orthogonal))), n_orthogonal)


@PROPERTY
@given(coarse_tables(), st.sampled_from(["feature", "subset", "response"]))
def test_feature_results_are_coherent(case, null):
    result = feature_test(*case, null=null, n_permutations=49, filter_alpha=0.6, alpha=0.3)
    tested = result.to_frame().query("status == 'tested'")
    assert np.isfinite(tested[["coef", "statistic", "null_low", "null_high"]]).all(axis=None)
    assert ((tested["p_value"] > 0) & (tested["p_value"] <= tested["p_adjusted"] + 1e-15)).all()
    assert (tested["p_adjusted"] <= 1).all()
    assert (tested["null_low"] <= tested["null_high"]).all()
    assert null == "response" or not (result.selected & ~result.associated).any()


@PROPERTY
@given(coarse_tables())
def test_the_identity_refits_to_the_observed_model(case):
    X = case[0]
    same = null_coefficients(*case, features=range(X.shape[1]), permutations=[np.arange(len(X))])
    assert_allclose(same[0], feature_test(*case, n_permutations=1).coef, atol=1e-8)


@PROPERTY
@given(coarse_tables(), st.integers(2, 12), st.sampled_from([None, PLS("auto"), "given"]))
def test_model_results_are_coherent(case, cv, model):
    X, y, drawn_model = case
    result = model_test(
        X, y, drawn_model if model == "given" else model, cv=cv, n_repeats=1, n_permutations=30
    )
    frame = result.to_frame()
    assert np.isfinite(frame).all(axis=None)
    assert frame["p_value"].between(1 / 31, 1).all()
    shares = np.r_[result.null_r2x, result.null_r2y, result.r2x, result.r2y]
    assert ((shares >= 0) & (shares <= 1 + 1e-9)).all()
    assert result.q2 == pytest.approx(
        1 - np.sum((result.y - result.cv_predictions) ** 2) / np.var(result.y) / len(y)
    )
