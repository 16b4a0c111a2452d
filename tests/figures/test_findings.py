"""The figures of effects and of predictions show the result's own numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose

import gpuperm
from gpuperm.output.figures import kinds_of, to_files
from gpuperm.output.figures.style import p_in_words
from tests.figures.examples import data, feature_result, model_result, with_settings


@pytest.mark.parametrize(("scale", "field"), [("log2", "difference"), (None, "effect")])
def test_the_volcano_compares_differences_only_on_a_common_scale(scale, field):
    result = with_settings(feature_result(), measured_as=scale)
    (line,) = [line for line in result.plot("volcano").axes[0].lines if line.get_label() == "Selected"]
    assert_allclose(line.get_xdata(), getattr(result, field)[result.selected])
    assert_allclose(line.get_ydata(), -np.log10(result.p_marginal[result.selected]))


def test_the_volcano_draws_benjamini_and_hochbergs_threshold():
    result = feature_result()
    (line,) = [line for line in result.plot("volcano").axes[0].lines if line.get_label() == "Threshold"]
    assert 10 ** -line.get_ydata()[0] == pytest.approx(0.05 * result.n_associated / 59)  # one is constant


def test_boxes_show_every_sample_in_its_class():
    (X, y), result = data("classes"), feature_result()
    lines = result.plot("boxes", features=["=1+1"]).axes[0].lines
    for line, name in zip(lines, result.classes, strict=False):
        assert_allclose(np.sort(line.get_ydata()), np.sort(X.loc[y == name, "=1+1"]))
        assert np.isclose(lines[-1].get_ydata(), X.loc[y == name, "=1+1"].median()).any()


def test_the_heat_map_gathers_each_class():
    (X, y), result = data("three_classes"), feature_result("three_classes")
    (row,) = result.plot("heatmap", features=["=1+1"]).axes[0].images[0].get_array()
    scaled = (X["=1+1"] - X["=1+1"].mean()) / X["=1+1"].std()
    assert_allclose(row.reshape(3, -1).mean(axis=1), scaled.groupby(y).mean()[list(result.classes)])


def test_the_confusion_matrix_counts_the_saved_predictions():
    result = model_result("three_classes")
    result = replace(result, cv_predictions=np.roll(result.cv_predictions, 1, axis=1) ** 3)
    saved = result.predictions_frame()
    expected = pd.crosstab(saved["class"], saved["predicted"]).to_numpy().ravel()
    assert [int(text.get_text()) for text in result.plot("confusion").axes[0].texts] == list(expected)


def test_rmsecv_passes_through_that_of_a_fixed_model():
    result = gpuperm.model_test(
        *data("spectrum"), gpuperm.PLS(3), n_permutations=1, n_repeats=1, random_state=0
    )
    curve = dict(result.plot("rmsecv").axes[0].lines[0].get_xydata())
    assert curve[3] == pytest.approx(np.sqrt(np.mean((result.y - result.cv_predictions) ** 2)))


def test_an_ellipse_holds_95_percent_of_a_normal_class():
    points = np.random.default_rng(0).normal(size=(8000, 2)) @ [[2, 1], [0, 1]]
    y = np.arange(8000.0)[:, None] % 2
    result = replace(model_result(), cv_scores=points, y=y, score_names=("one", "two"))
    outline = Path(result.plot("scores").axes[0].patches[0].get_xy())
    assert outline.contains_points(points[::2]).mean() == pytest.approx(0.95, abs=0.01)


def test_the_s_plot_is_saved_only_where_it_is_no_straight_line():
    pareto = model_result().settings["model"] | {"scale": "pareto"}
    assert "s_plot" not in kinds_of(model_result())
    assert "s_plot" in kinds_of(with_settings(model_result(), model=pareto))


@pytest.mark.parametrize("make", [feature_result, model_result])
def test_long_names_are_not_clipped(make):
    result = make("three_classes")
    names = np.array([f"N-acetyl-4-hydroxymethyl metabolite, isomer {j}" for j in range(60)])
    result = replace(result, features=names, responses=tuple(names[:3]), classes=tuple(names[:3]))
    for kind in kinds_of(result):
        to_files(figure := result.plot(kind))
        for title in (text for axes in figure.axes for text in (axes.title, axes._left_title)):
            assert all(figure.bbox.contains(*corner) for corner in title.get_window_extent().corners()), kind


def test_small_p_values_keep_one_digit():
    assert p_in_words(1.26e-13, False) == "p = 1 × 10⁻¹³"
    assert p_in_words(1e-4, True) == "p ≤ 0.0001"
