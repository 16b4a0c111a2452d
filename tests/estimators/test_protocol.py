"""What holds for every estimator: scikit-learn's protocol, and the handling of input."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from gpuperm import OPLS, OPLSDA, OPLSR, OSC, PLS, PLSDA
from tests.estimators.support import ESTIMATORS, MODELS, assert_close, latent_data, two_class_data

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


@every_estimator
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_scikit_learn_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ):
        check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_grid_search_over_a_pipeline(model):
    X, y = two_class_data(60)
    pipeline = make_pipeline(OSC("fearn"), clone(model)).set_output(transform="pandas")
    grid = {f"{pipeline.steps[1][0]}__n_components": [1, 2], "osc__n_components": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(pd.DataFrame(X).add_prefix("x"), y)
    by_hand = cross_val_score(pipeline.set_params(**search.best_params_), X, y, cv=3)
    assert_close(search.best_score_, by_hand.mean())
    assert len(set(search.cv_results_["mean_test_score"])) > 1
    assert list(search.best_estimator_[-1].feature_names_in_[:2]) == ["x0", "x1"]


@every_estimator
@pytest.mark.parametrize("gap", [1.0, np.nan])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_inputs_are_neither_modified_nor_kept(estimator, gap, container):
    X, y = two_class_data()
    X[0, 0] = gap
    given_X, given_y = container(X.copy()), y.copy()
    fitted = clone(estimator).fit(given_X, given_y)
    np.testing.assert_array_equal(given_X, X)
    np.testing.assert_array_equal(given_y, y)
    given_X *= 2
    assert_close(fitted.fill_values_, clone(estimator).fit(X, y).fill_values_)
    fitted.transform(given_X)
    np.testing.assert_array_equal(given_X, 2 * X)


@every_estimator
@pytest.mark.parametrize("shape", [(4000, 10), (12, 4000)])
def test_no_square_of_the_long_side_is_formed(estimator, shape):
    X, y = two_class_data(*shape)
    tracemalloc.start()
    clone(estimator).fit(X, y).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * X.nbytes


def test_a_pickle_holds_the_summaries_and_not_the_samples():
    X, y = latent_data(300, 300)
    model = PLS().fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 5
    restored = pickle.loads(stored)
    assert_close(restored.distance_to_model(X), model.distance_to_model(X))
    assert_close(restored.fill_values_, model.fill_values_)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_constant_columns_change_nothing(model, shape):
    X, y = two_class_data(*shape)
    padded = np.column_stack([np.tile([0, 0.1, 1e9 / 3, np.nan], (len(X), 1)), X])
    plain, model = clone(model).fit(X, y), clone(model).fit(padded, y)
    for name in ("coef_", "vip_", "contributions_"):
        assert not getattr(model, name)[..., :4].any()
        assert_close(getattr(model, name)[..., 4:], getattr(plain, name))
    padded[:, :4] = 7
    assert_close(model.transform(padded), plain.transform(X))
    assert_close(model.distance_to_model(padded), plain.distance_to_model(X))
    assert_close(model.distance_to_model_limit(method="f"), plain.distance_to_model_limit(method="f"))


@pytest.mark.parametrize("gap_in_training", [False, True])
@pytest.mark.parametrize("scale", ["unit", "center"])
def test_new_samples_are_filled_from_the_training_samples(gap_in_training, scale):
    X, y = latent_data(30, 4)
    X = np.column_stack(
        [np.abs(X[:, 0]), X[:, 1] - X[:, 1].mean(), X[:, 2] - X[:, 2].min(), np.full(30, 3.0)]
    )
    fills = [X[:, 0].min() / 2, np.median(X[:, 1]), np.median(X[:, 2]), 1.5]
    if gap_in_training:
        X[X[:, 0].argmax(), 0] = np.nan
    model = PLS(scale=scale).fit(X, y)
    assert_close(model.fill_values_, fills, 1e-14)
    assert_close(model.predict(np.full((1, 4), np.nan)), model.predict([fills]))
    assert_close(model.coef_, PLS(scale=scale).fit(np.where(np.isnan(X), fills, X), y).coef_)


def test_missing_values_can_be_refused():
    X, y = latent_data(20, 5)
    model = PLS(missing="error").fit(X, y)
    X[3, 3] = np.nan
    with pytest.raises(ValueError, match='missing="error"'):
        model.predict(X)
    with pytest.raises(ValueError, match='missing="error"'):
        model.fit(X, y)


@pytest.mark.parametrize("model", [PLS(), PLSDA()], ids=repr)
def test_pandas_y_is_joined_by_index(model):
    X, y = two_class_data()
    X = pd.DataFrame(X).rename(index="sample {}".format)
    y = pd.Series(y, X.index)
    expected, joined = clone(model).fit(X, y), clone(model).fit(X, y[::-1])
    assert_close(joined.coef_, expected.coef_)
    assert joined.score(X, y[::-1]) == expected.score(X, y)
    with pytest.raises(ValueError, match="joined to X by index"):
        joined.fit(X, y.reset_index(drop=True))


@pytest.mark.parametrize(
    "estimator",
    [PLS(5), PLSDA(5), OPLS(4), OPLSDA(4), OPLSR(3, 2), OSC("fearn", 4), OSC("opls", 4)],
    ids=repr,
)
@pytest.mark.parametrize("limit", ["samples", "features", "repeated columns", "repeated rows"])
def test_more_components_than_the_rank_are_refused(estimator, limit):
    X, y = two_class_data(20, 10)
    X, y = {
        "samples": (X[:5], [0, 1, 0, 1, 1]),
        "features": (X[:, :4], y),
        "repeated columns": (X[:, :4] @ X[:4] + 1e4, y),
        "repeated rows": (np.tile(X[:5], (4, 1)), y),
    }[limit]
    with pytest.raises(ValueError, match=r"needs 5 components in all, but X has rank 4.*fewer"):
        clone(estimator).fit(X, y)


@pytest.mark.parametrize(("n_features", "counts"), [(1, (1, 0)), (2, (2, 0)), (3, (2, 1))])
def test_default_counts_shrink_to_very_few_features(n_features, counts):
    model = OPLSR().fit(*latent_data(20, n_features))
    assert (model.n_components_, model.n_orthogonal_) == counts


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (PLS(0), "n_components must be a whole number"),
        (PLS(None), "n_components must be a whole number"),
        (OPLS(1.5), "n_orthogonal must be a whole number"),
        (PLS(algorithm="svd"), "algorithm must be one of"),
        (PLS(scale=True), "scale must be one of"),
        (PLS(scale_y="no"), "scale_y must be True or False"),
        (PLSDA(missing="mean"), "missing must be one of"),
        (OPLSR(tol=-1), "tol must be"),
        (OPLSR(tol=1e6), "cuts too many singular values"),
        (OSC("wise"), "method must be one of"),
        (OSC("fearn", tol=1e-3), "tol belongs to"),
        (OSC("wold", n_inner_components=0), "n_inner_components must be"),
    ],
    ids=repr,
)
def test_bad_options_are_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*two_class_data())


def test_bad_data_is_refused():
    X, y = latent_data(20, 5)
    for bad_X, bad_y, message in [
        (X, y[1:], "inconsistent numbers of samples"),
        (np.where(X > 10, np.inf, X), y, "infinity"),
        (X, np.where(y > 5, np.nan, y), "NaN"),
        (X, np.full(20, 0.1), "y is constant"),
        (X, np.column_stack([y, np.ones(20)]), "Column 1 of y is constant"),
        (np.ones((20, 5)), y, "Every feature of X is constant"),
        (X[:1], y[:1], "1 sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            OPLSR().fit(bad_X, bad_y)


@pytest.mark.parametrize("has_gap", [False, True])
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_a_value_that_cannot_be_squared_is_named(value, has_gap):
    X, y = latent_data(20, 5)
    X[3, 2] = value
    if has_gap:
        X[4, 2] = np.nan
    given = X.copy()
    with pytest.raises(ValueError, match="too large to square, in the features '2';"):
        PLS().fit(X, y)
    assert np.array_equal(X, given, equal_nan=True)


@pytest.mark.parametrize("estimator", [PLS(), OPLS(), OPLSR()], ids=repr)
def test_autoscaling_removes_extreme_units(estimator):
    X, y = latent_data(20, 5)
    units = np.array([1e-130, 1e-20, 1, 1e20, 1e130])
    assert_close(clone(estimator).fit(X * units, y).coef_ * units, clone(estimator).fit(X, y).coef_)
