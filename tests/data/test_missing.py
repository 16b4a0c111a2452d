import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpuperm import OPLSR
from tests.analysis.support import assert_same, example, feature_test, model_test


def with_gaps():
    """Column 0 is positive, and column 1 has both signs."""
    X, y = example((16, 20))
    X[:, 0], X[:, 1] = np.exp(X[:, 0] / 5), X[:, 1] - X[:, 1].mean()
    X[[2, 5], 0] = X[7, 1] = np.nan
    return X, y


@pytest.mark.parametrize(("missing", "n_columns"), [("auto", 2), ("median", 2), ("half_min", 1)])
def test_gaps_are_filled_feature_by_feature(missing, n_columns):
    X, y = with_gaps()
    X = np.delete(X, range(n_columns, 2), axis=1)
    fills = np.nanmedian(X, axis=0)
    if missing != "median":
        fills[0] = np.nanmin(X[:, 0]) / 2
    filled, model = np.where(np.isnan(X), fills, X), OPLSR(missing=missing)
    result = feature_test(X, y, model)
    assert_same(result, feature_test(filled, y, model), but=["n_missing", "top_detected"])
    assert_array_equal(result.n_missing, np.isnan(X).sum(axis=0))
    assert result.settings["imputation"] == missing
    assert_same(model_test(X, y, model, n_permutations=9), model_test(filled, y, model, n_permutations=9))


@pytest.mark.parametrize("spell", [np.ma.masked_invalid, lambda X: pd.DataFrame(X).astype("Float64")])
def test_masks_and_nullable_columns_are_missing_values(spell):
    X, y = with_gaps()
    assert_same(feature_test(spell(X), y), feature_test(X, y), but=["features"])


def test_a_marker_absent_from_all_controls_is_found():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(0, 0.3, (30, 40)), np.arange(30) >= 15
    X[:15, 3] = np.nan
    result = feature_test(X, y)
    assert result.selected[3]
    assert result.coef[3] > 0


@pytest.mark.parametrize(("missing", "words"), [("error", "has missing values"), ("half_min", "negative")])
@pytest.mark.parametrize("run", [feature_test, model_test])
def test_refusals(run, missing, words):
    with pytest.raises(ValueError, match=words):
        run(*with_gaps(), OPLSR(missing=missing))
