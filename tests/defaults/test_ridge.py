"""The default model holds up where DOSC's exact inverse fits noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import zscore

import gpuperm
from gpuperm import OPLS, OPLSR, OSC, PUBLISHED
from tests.defaults.support import case, feature_test, model_test, two_classes, write

WIDTHS = [30, 59, 60, 61, 120]
"""Numbers of features for 60 samples."""


def test_the_table_that_collapsed():
    X, y = case("default-model-collapses")
    X = gpuperm.prepare(X, log=True).X
    verdict, features = model_test(X, y, OPLSR()), feature_test(X, y)
    assert model_test(X, y, OPLSR(ridge=0)).q2 < 0
    assert verdict.significant
    assert verdict.q2 > model_test(X, y).q2 - 0.1
    assert features.associated.all()
    assert set(features.higher_in) == {"B"}
    assert (features.coef[features.selected] > 0).all()


@pytest.mark.parametrize("n_features", WIDTHS)
def test_oplsr_predicts_as_well_as_opls(n_features):
    X, y = two_classes(60, n_features, 10)
    oplsr, opls = (model_test(X, y, model, n_permutations=1).q2 for model in (OPLSR(), OPLS("auto")))
    assert oplsr > opls - 0.1


@pytest.mark.parametrize("n_features", WIDTHS)
def test_strong_markers_are_selected(n_features):
    selected = feature_test(*two_classes(60, n_features, 10)).selected
    assert selected[:10].sum() >= 8
    assert selected[10:].sum() <= 2


@pytest.mark.parametrize("n_features", WIDTHS)
def test_strong_markers_in_smooth_spectra_are_selected(n_features):
    X, y = two_classes(60, n_features)
    bands = np.exp(-np.square(8 * np.subtract.outer(np.linspace(0, 1, 8), np.linspace(0, 1, n_features))))
    X = zscore(np.random.default_rng(1).normal(size=(60, 8)) @ bands + 0.01 * X.to_numpy())
    markers = np.arange(10) * (n_features // 10)
    X[np.ix_(y == "B", markers)] += 2
    assert feature_test(X, y).selected[markers].sum() >= 8


def test_a_near_copy_does_not_inflate_z():
    X, y = two_classes(40, 400, 20)
    without = feature_test(X.drop("s2"), y.drop("s2"))
    X.iloc[2] = X.iloc[0] + 1e-3 * np.random.default_rng(1).normal(size=400)
    assert np.nanmax(abs(feature_test(X, y).z)) < 2 * np.nanmax(abs(without.z))


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_sample_repeated_under_the_other_label_hides_no_marker(noise):
    X, y = two_classes(60, 120, 10)
    X.iloc[1] = X.iloc[0] + noise * np.random.default_rng(1).normal(size=120)
    result = feature_test(X, y)
    assert result.selected[:10].sum() >= 8
    assert result.settings["statistic"] == "moderated"


@pytest.mark.parametrize("n_features", [8, 50])
def test_the_ridge_is_the_papers_model_with_columns_appended(n_features):
    X, y = two_classes(20, n_features, 3)
    X, y = zscore(X.to_numpy(), ddof=1), 1.0 * (y == "B").to_numpy()
    model = OPLSR().fit(X, y)
    appended = np.sqrt(model.ridge_ * np.square(X).sum() / 19) * np.eye(20)
    papers = OPLSR(ridge=0, scale="center").fit(np.hstack([X, appended]), y)
    assert model.ridge_ > 0
    assert_allclose(model.beta_b_, papers.beta_b_[:n_features], rtol=1e-7)


def test_the_ridge_does_not_depend_on_the_units():
    X, y = two_classes(30, 30, 5)
    small, large = (OPLSR(scale="center").fit(X * unit, 1.0 * (y == "B")) for unit in (1e-4, 1e4))
    assert_allclose(small.predict(X * 1e-4), large.predict(X * 1e4), rtol=1e-7)


def test_the_filter_alone_has_the_models_ridge():
    X, y = two_classes(30, 29, 5)
    y = 1.0 * (y == "B")
    alone, exact = (OSC(scale="unit", **options).fit(X, y).scores_[:, 0] for options in ({}, {"ridge": 0}))
    in_model = OPLSR().fit(X, y).orthogonal_scores_[:, 0]
    assert_allclose(abs(np.corrcoef(alone, in_model)[0, 1]), 1)
    assert abs(np.corrcoef(exact, y)[0, 1]) < 1e-9 < abs(np.corrcoef(alone, y)[0, 1])


def test_the_model_test_chooses_the_ridge_in_each_training_set():
    X, y = two_classes(24, 24, 5)
    y, folds = 1.0 * (y == "B"), np.arange(24) % 3
    models = [OPLSR().fit(X[folds != fold], y[folds != fold]) for fold in range(3)]
    held_out = model_test(X, y, OPLSR(), cv=folds).cv_predictions[:, 0]
    assert len({model.ridge_ for model in models}) > 1
    for fold, model in enumerate(models):
        assert_allclose(held_out[folds == fold], model.predict(X[folds == fold]), rtol=1e-7)


@pytest.mark.parametrize(
    ("shape", "statistic", "count"), [((30, 30), "moderated", 4), ((30, 29), "beta_b", 2)]
)
def test_the_default_statistic_and_count(shape, statistic, count):
    X, y = two_classes(*shape, 5)
    default, spelled_out = feature_test(X, y), feature_test(X, y, OPLSR(count), statistic=statistic)
    assert_array_equal(default.statistic, spelled_out.statistic)
    assert_array_equal(default.statistic, feature_test(X, y, OPLSR(None)).statistic)


@pytest.mark.parametrize("model", [None, OPLSR()])
def test_published_has_no_ridge_and_permutes_the_covariance(model):
    X, y = two_classes(20, 30, 5)
    result = feature_test(X, y, model, **PUBLISHED)
    assert_allclose(result.coef, OPLSR(2, ridge=0).fit(X, 1.0 * (y == "B")).beta_b_, rtol=1e-7)
    plain = feature_test(X, y, equal_variance=True, n_permutations=999)
    assert_array_equal(result.p_marginal, plain.p_marginal)


@pytest.mark.parametrize(
    ("option", "arguments"),
    [("--published", PUBLISHED), ("--ridge 0", {"model": OPLSR(ridge=0)}), ("--ridge 0.5", {"ridge": 0.5})],
)
def test_the_command_line_sets_the_ridge(run, option, arguments):
    X, y = two_classes(20, 30, 5)
    write(X, y)
    run(f"features table.csv --response group --no-model-test --out out {option}")
    saved, expected = gpuperm.load("out"), feature_test(X, y, **arguments)
    assert_allclose(saved.coef, expected.coef, rtol=1e-9)
    assert_array_equal(saved.p_value, expected.p_value)


def test_both_commands_give_one_verdict(run):
    table = "default-model-collapses.csv --response group --log"
    features = run(f"features {table} --model-permutations 99 --out out")
    model = run(f"model {table} --n-permutations 99")
    assert "Model test: the model is better than chance" in model
    assert model[model.index("Model test:") :] in features
    with open("out/report.html", encoding="utf-8") as file:
        report = file.read()
    assert "Prediction was tested with orthogonal projections to latent structures" in report
    assert "Features were tested in direct orthogonal signal correction" in report
