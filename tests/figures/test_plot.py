import io
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from gpuperm.output.figures import kinds_of, marks, to_files
from gpuperm.spectra import axis_of
from tests.figures.examples import (
    KINDS_OF_DATA,
    VERSION_1,
    feature_result,
    model_result,
    resized,
    with_settings,
)


def words(figure):
    """The text of the figure's SVG."""
    svg = ElementTree.fromstring(to_files(figure)["svg"])
    return [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]


def layer(axes, label):
    (artist,) = [artist for artist in axes.get_children() if artist.get_label() == label]
    return artist


@pytest.mark.parametrize("make", [feature_result, model_result])
@pytest.mark.parametrize("data", KINDS_OF_DATA)
def test_every_figure_is_drawn_in_both_formats_without_a_warning(make, data, recwarn):
    result = make(data)
    recwarn.clear()
    for kind in kinds_of(result):
        files = to_files(result.plot(kind))
        assert ElementTree.fromstring(files["svg"]).tag.endswith("svg")
        assert Image.open(io.BytesIO(files["png"])).width in (1050, 2100)  # a column or a page at 300 dpi
    assert not recwarn.list


def test_the_main_figure_suits_the_data():
    assert kinds_of(feature_result("spectrum")) == ["coefficients", "ranked", "null"]
    assert kinds_of(feature_result()) == ["ranked", "coefficients", "volcano", "boxes", "null"]
    assert "heatmap" in kinds_of(feature_result("three_classes"))
    assert kinds_of(model_result())[:5] == ["permutation", "components", "scores", "roc", "confusion"]
    assert "s_plot" not in kinds_of(model_result())
    assert "s_plot" in kinds_of(with_settings(model_result(), model={"scale": "pareto"}))
    assert "predictions" in kinds_of(model_result("spectrum"))


def test_a_spectrum_shows_coefficients_nulls_and_selected_bands_where_they_are():
    result = feature_result("spectrum")
    axis, selected = axis_of(result.features), (np.arange(60) >= 20) & (np.arange(60) < 27)
    (axes,) = replace(result, selected=selected).plot().axes
    assert axes.get_xlabel() == "Spectral position (nm)"
    np.testing.assert_array_equal(layer(axes, "Observed").get_xydata()[::2], np.c_[axis, result.coef])
    np.testing.assert_array_equal(layer(axes, "Selected").get_xdata(), axis[selected])
    (band,) = layer(axes, "Selected ranges").get_paths()
    assert tuple(band.get_extents().intervalx) == (1139, 1153)
    assert [text.get_text() for text in axes.texts] == ["1140–1152"]
    heights = np.concatenate([path.vertices[:, 1] for path in layer(axes, "95% null interval").get_paths()])
    assert (heights.min(), heights.max()) == (np.nanmin(result.null_low), np.nanmax(result.null_high))


def test_ranked_puts_each_name_beside_its_own_value_strongest_first():
    result = resized(feature_result(), [f"m{j}" for j in range(60)])
    best = result.to_frame().query("selected").sort_values("z", key=np.abs, ascending=False).head(3)
    (axes,) = result.plot("ranked", top=3).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == list(best.index)
    np.testing.assert_array_equal(layer(axes, "Selected").get_xydata(), np.c_[best["coef"], range(3)])


def test_vip_is_drawn_on_the_scale_of_its_null():
    result = with_settings(replace(feature_result(), statistic=np.full(60, 7.0)), statistic="vip")
    (axes,) = result.plot("coefficients").axes
    assert axes.get_ylabel() == "VIP"
    assert set(layer(axes, "Selected").get_ydata()) == {7}


def test_the_null_histogram_recovers_the_distribution_from_its_quantiles():
    null = stats.beta(2, 5)
    result = replace(feature_result(), null_quantiles=np.tile(null.ppf(np.linspace(0, 1, 101)), (60, 1)))
    percent, edges, _ = layer(result.plot("null", feature="=1+1").axes[0], "Null").get_data()
    np.testing.assert_allclose(percent, 100 * np.diff(null.cdf(edges)), atol=1)  # one quantile's share


def test_each_response_gets_a_panel_and_one_can_be_chosen():
    result = feature_result("three_classes")
    assert len(result.plot("coefficients").axes) == len(result.plot("ranked").axes) == 3
    (axes,) = result.plot("coefficients", response=result.responses[2]).axes
    np.testing.assert_array_equal(layer(axes, "Selected").get_ydata(), result.coef[result.selected[:, 2], 2])


def test_scores_are_held_out_unless_asked_and_split_by_class():
    result = model_result()
    positive = result.y[:, 0] == 1
    for options, scores in (({}, result.cv_scores), ({"held_out": False}, result.scores)):
        figure = result.plot("scores", **options)
        np.testing.assert_array_equal(figure.axes[0].lines[-1].get_xdata(), scores[positive, 0])
        assert figure.legends[0].get_texts()[-1].get_text() == result.positive_class


def test_a_single_score_is_drawn_against_the_sample_order():
    result = model_result()
    single = replace(result, cv_scores=result.cv_scores[:, :1], score_names=result.score_names[:1])
    assert "Sample, in input order" in words(single.plot("scores"))


def test_the_roc_curve_encloses_the_share_of_rightly_ordered_pairs():
    result = model_result()
    noisy = result.y + np.random.default_rng(0).normal(size=result.y.shape)
    across, up = replace(result, cv_predictions=noisy).plot("roc").axes[0].lines[-1].get_data()
    assert np.trapezoid(up, across) == pytest.approx(
        (noisy[result.y == 1][:, None] > noisy[result.y == 0]).mean()
    )


def test_a_wild_permutation_does_not_flatten_the_plot_and_is_still_counted():
    null_q2 = np.r_[-500, np.linspace(-1, 0, 998)]
    others = np.zeros(999)
    result = replace(
        model_result(), null_q2=null_q2, null_r2y=others, null_correlation=others, q2_intercept=-0.5
    )
    cloud, histogram = result.plot().axes
    assert cloud.get_ylim()[0] > -3
    assert layer(histogram, "Permuted Q²").get_data().values.sum() == 999
    assert "includes 1 lower" in histogram.get_xlabel()


def test_names_stay_text():
    result = feature_result()
    assert {"<script>alert(1)</script>", "=1+1", "$x_1^$", "_β 乳酸"} <= set(words(result.plot("ranked")))
    assert "$x_1^$" in words(result.plot("null", feature="$x_1^$"))
    assert set(model_result("three_classes").classes) <= set(
        words(model_result("three_classes").plot("scores"))
    )


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_when_users_save_in_their_own_style():
    buffer = io.StringIO()
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "none"}):
        feature_result().plot("ranked").savefig(buffer, format="svg")
    assert ">$x_1^$<" in buffer.getvalue()


def test_ten_features_are_all_named():
    names = [f"acid {j}" for j in range(10)]
    for kind in ("coefficients", "ranked"):
        assert set(names) <= set(words(resized(feature_result(), names).plot(kind)))


@pytest.mark.parametrize(
    ("make", "kind", "spelling"),
    [
        (feature_result, "coefficients", "m{}"),
        (feature_result, "coefficients", "{}.5"),
        (model_result, "s_plot", "m{}"),
    ],
)
def test_a_hundred_thousand_features_make_small_files(make, kind, spelling):
    files = to_files(resized(make(), [spelling.format(j) for j in range(100_000)]).plot(kind))
    assert max(map(len, files.values())) < 1_000_000


def test_merging_crowded_ranges_keeps_a_lone_spike():
    x, low, high = np.arange(100_000.0), np.full(100_000, np.nan), np.zeros(100_000)
    low[54_321] = -9
    merged_x, merged_low, _ = marks.envelope(x, low, high)
    assert len(merged_x) < 1300
    assert np.nanmin(merged_low) == -9
    assert merged_x[np.nanargmin(merged_low)] == pytest.approx(54_321, abs=100)


def test_plotting_leaves_matplotlib_alone_and_shows_in_a_notebook():
    before = matplotlib.rcParams.copy()
    assert feature_result().plot()._repr_png_().startswith(b"\x89PNG")
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_pyplot_is_never_imported():
    script = (
        "import sys, gpuperm; from gpuperm.output.figures import kinds_of;"
        "result = gpuperm.load(sys.argv[1]);"
        "[result.plot(kind)._repr_png_() for kind in kinds_of(result)];"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, VERSION_1]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("roc", {}, "no 'roc' figure. Choose from ranked, coefficients, volcano"),
        ("ranked", {"colour": "red"}, "no option 'colour'. It takes response, top"),
        ("ranked", {"top": 0}, "at least one"),
        ("ranked", {"response": "age"}, "no response 'age'"),
        ("null", {"feature": "lactate"}, "no feature 'lactate'"),
        ("null", {"feature": 59}, "its status is 'constant'"),
    ],
)
def test_a_bad_request_names_the_cause(kind, options, message):
    with pytest.raises(ValueError, match=message):
        feature_result().plot(kind, **options)
