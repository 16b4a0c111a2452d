"""The figures of the findings themselves: how large the effects are, and the values behind them."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpuperm.analysis.results import FeatureResult
from gpuperm.analysis.results.feature_summary import adjusted_for, shown_effect
from gpuperm.data.fold_changes import LOG_BASES
from gpuperm.options import check_count
from gpuperm.output.figures import marks
from gpuperm.output.figures.response_view import MOST_LABELS, ResponseView, column_of, views_of
from gpuperm.output.figures.style import (
    BLUE,
    COLUMN_WIDTH,
    INK,
    MOST_KEYS,
    PAGE_WIDTH,
    class_look,
    legend_below,
    p_in_words,
    panels,
    short,
    slant,
)
from gpuperm.wording import in_words

_GOLDEN = (5**0.5 - 1) / 2
_COLOUR_LIMIT = 2.5


def volcano(result: FeatureResult, *, response: str | None = None) -> Figure:
    """Each feature's marginal p-value against its fold change, or else its slope or correlation."""
    shown, (field, quantity) = views_of(result, response), shown_effect(result)
    if field == "difference" and result.settings.get("measured_as") not in LOG_BASES:
        field, quantity = "effect", "correlation"  # differences would only rank the features' units
    alone, level = len(shown) == 1, -np.log10(_threshold(result))
    figure, grid = panels(len(shown), size=(PAGE_WIDTH, 4) if alone else (COLUMN_WIDTH, 2.8), columns=2)
    for axes, one in zip(grid, shown, strict=True):
        across, up = one[field], -np.log10(one["p_marginal"])
        marks.zero_line(axes, vertical=True)
        one.draw_outcomes(axes, across, up, slice(None))
        is_found = one["associated"]
        if np.isfinite(level) and not (up[~is_found] > level).any():
            axes.axhline(level, color=INK, linewidth=0.5, linestyle="--", zorder=1, label="Threshold")
        reach = 1.12 * np.max(np.abs(across), initial=0, where=np.isfinite(across)) or 1
        axes.set(
            title=one.title,
            xlabel=_effect_label(one, quantity, 24 if alone else 12),
            ylabel="−log10 p"
            + " (at least)" * bool(is_found.any() and one["p_marginal_is_bound"][is_found].all()),
            xlim=(-reach, reach),
            ylim=(0, 1.14 * max(np.nanmax(up), 2)),
        )
        found = np.flatnonzero((is_found | one["selected"]) & np.isfinite(across))
        found = found[np.lexsort((-np.abs(across[found]), -up[found], ~one["selected"][found]))]
        rises = across[found] > 0
        turns = np.where(rises, np.cumsum(rises), np.cumsum(~rises))  # both sides get names
        best = found[np.argsort(turns, kind="stable")][: MOST_LABELS if alone else 4]
        points = [(across[j], up[j], short(result.shown_names[j], 40 if alone else 24)) for j in best]
        marks.name_points(axes, points, avoid=(across, up))
    legend_below(figure)
    return figure


def _threshold(result: FeatureResult) -> float:
    """The p-value that the correction turns into alpha, judged by the weakest associated feature."""
    if not result.associated.any():
        return np.nan
    p_values, adjusted = result.p_marginal[result.associated], result.p_marginal_adjusted[result.associated]
    return float(result.settings["alpha"] * p_values.max() / adjusted.max())


def _effect_label(one: ResponseView, quantity: str, width: int) -> str:
    classes, quantity = one.result.classes, quantity if quantity.startswith("log") else quantity.capitalize()
    if not classes:
        return f"{quantity} {'on' if quantity == 'Slope' else 'with'} {one.name}"
    own, rival = (classes[1], classes[0]) if len(classes) == 2 else (classes[one.index], "the rest")
    if quantity == "Correlation":
        return f"Correlation with class {short(own, width)}"
    return f"{quantity}, {short(own, width)} against {short(rival, width)}"


def boxes(result: FeatureResult, *, top: int = 8, features: Sequence[str | int] | None = None) -> Figure:
    """Every sample's value of the strongest features: in a box per class, or against a numeric response."""
    places = _kept(result, top, features)
    assert result.top_features is not None
    assert result.top_values is not None
    assert result.top_detected is not None
    assert result.y is not None
    n_classes = len(result.classes)
    columns = min(len(places), 4 if n_classes <= 4 else 2 if n_classes <= 2 * MOST_KEYS else 1)
    width = (PAGE_WIDTH if len(places) > 1 or n_classes > MOST_KEYS else COLUMN_WIDTH) / columns
    figure, grid = panels(len(places), size=(width, 2.15), columns=columns)
    for axes, place in zip(grid, places, strict=True):
        column, values = result.top_features[place], result.top_values[:, place]
        one = min(views_of(result, None, most=None), key=lambda one: one["p_marginal"][column])
        if n_classes:
            _draw_boxes(axes, values, result.top_detected[:, place], result.class_codes(result.y))
            names = [short(name, 12) for name in result.classes]
            axes.set_xticks(range(n_classes), names, **slant(names, width - 0.45))
        else:
            y = result.y[:, one.index]
            _draw_samples(axes, y, values, result.top_detected[:, place], BLUE)
            ends = np.array([y.min(), y.max()])
            axes.plot(
                ends, np.polyval(np.polyfit(y - y.mean(), values, 1), ends - y.mean()), color=INK, lw=0.8
            )
            axes.set_xlabel(one.name)
            axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        p_value = p_in_words(one["p_marginal_adjusted"][column], one["p_marginal_is_bound"][column])
        adjusted = "" if result.settings["correction"] == "none" else "adj. "
        letters = int(17 * (width - 0.35))
        name = textwrap.fill(short(result.shown_names[column], 2 * letters - 8), letters)
        axes.set_title(f"{name}\n{adjusted}{p_value}", loc="center", fontsize=7)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.tick_params(labelsize=7)
    figure.supylabel(_value_label(result, 1 + (len(places) > columns)), fontsize=8)
    return figure


def _value_label(result: FeatureResult, n_rows: int) -> str:
    scale = result.settings["measured_as"]
    label = f"Value ({scale})" if scale in ("log2", "log10", "ln") else "Value"
    if result.settings["grouping"] == "whole" and n_rows > 1:
        label += f", mean of each {short(in_words(result.settings['groups']), 18)}"
    if terms := adjusted_for(result):
        label += f", adjusted for {short(in_words(terms), 28)}" if n_rows > 1 else ", adjusted"
    return label


def _draw_boxes(axes: Axes, values: np.ndarray, detected: np.ndarray, codes: np.ndarray) -> None:
    """Tukey's boxes. They are one broken line, which is far quicker to draw than Matplotlib's own."""
    outlines = []
    for code in range(codes.max() + 1):
        own = values[codes == code]
        low, middle, high = np.percentile(own, [25, 50, 75])
        inside = np.r_[low, high, own[np.abs(own - (low + high) / 2) <= 2 * (high - low)]]
        across = code + 0.33 * np.array([0, 0, 1, 1, 0, 0, 0, -1, -1, 1, -1, -1, 0, np.nan])
        heights = [
            inside.min(),
            low,
            low,
            high,
            high,
            inside.max(),
            high,
            high,
            middle,
            middle,
            middle,
            low,
            low,
            0,
        ]
        outlines.append([across, np.where(np.isnan(across), np.nan, heights)])
        spread = code + 0.5 * (np.arange(1, len(own) + 1) * _GOLDEN % 1 - 0.5)
        _draw_samples(axes, spread, own, detected[codes == code], class_look(code)[0])
    axes.plot(*np.hstack(outlines), color=INK, linewidth=0.7)
    axes.set_xlim(-0.6, codes.max() + 0.6)


def _draw_samples(axes: Axes, x: np.ndarray, y: np.ndarray, detected: np.ndarray, colour: str) -> None:
    size = 0.75 * marks.dot_size(2 * len(x))
    marks.dots(axes, x[detected], y[detected], size=size, color=colour, alpha=0.65)
    hollow = {"markerfacecolor": "none", "markeredgewidth": 0.5}
    marks.dots(axes, x[~detected], y[~detected], size=size, color=colour, **hollow)


def heatmap(result: FeatureResult, *, top: int = 40, features: Sequence[str | int] | None = None) -> Figure:
    """The strongest features, each in its own standard deviations, over the samples sorted by response."""
    places = _kept(result, top, features)
    assert result.top_features is not None
    assert result.top_values is not None
    assert result.y is not None
    values, key = (
        result.top_values[:, places],
        result.class_codes(result.y) if result.classes else result.y[:, 0],
    )
    values = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    covariances = values.T @ (result.y - result.y.mean(axis=0)) / result.y.std(axis=0)
    peak = np.abs(covariances).argmax(axis=1)
    rows = np.lexsort((peak, covariances[np.arange(len(places)), peak] < 0))
    figure, (axes,) = panels(size=(PAGE_WIDTH, 1.3 + 0.115 * max(len(places), 8)))
    image = axes.imshow(
        values[np.argsort(key, kind="stable")][:, rows].T,
        cmap="RdBu_r",
        vmin=-_COLOUR_LIMIT,
        vmax=_COLOUR_LIMIT,
        aspect="auto",
        interpolation="none",
    )
    names = [short(name, 32) for name in result.shown_names[result.top_features[places[rows]]]]
    axes.set_yticks(range(len(names)), names, fontsize=6.5)
    if result.classes:
        sizes, names = np.bincount(key), [short(name, 14) for name in result.classes]
        ends = np.cumsum(sizes) - 0.5
        axes.vlines(ends[:-1], -0.5, len(places) - 0.5, color=INK, linewidth=0.8)
        axes.set_xticks(ends - sizes / 2, names, **slant(names, 4.5 * sizes.min() / sizes.mean()))
    else:
        axes.set(xticks=[], xlabel=f"Samples, by rising {short(result.responses[0])}")
    axes.set_title("The strongest features")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="SD from the mean", fraction=0.025, pad=0.02, extend="both")
    return figure


def _kept(result: FeatureResult, top: int, features: Sequence[str | int] | None) -> np.ndarray:
    """Places among the features whose values the result keeps. Unasked, only findings are shown."""
    assert result.top_features is not None
    check_count("top", top)
    kept = result.top_features.tolist()
    if features is None:
        n_found = result.for_any_response(result.associated | result.selected).sum()
        return np.arange(min(top, len(kept), n_found or top))
    columns = [
        column_of(result, name) for name in ([features] if isinstance(features, str | int) else features)
    ]
    if not columns or not set(columns) <= set(kept):
        raise ValueError(
            f"A result keeps the values of its {len(kept)} strongest features only. Give one or more of "
            "result.features[result.top_features]."
        )
    return np.array([kept.index(column) for column in columns])
