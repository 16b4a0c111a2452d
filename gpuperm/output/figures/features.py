"""The figures of a feature test."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpuperm.analysis.results import FeatureResult
from gpuperm.output.figures import marks
from gpuperm.output.figures.response_view import (
    MOST_LABELS,
    ResponseView,
    column_of,
    views_of,
)
from gpuperm.output.figures.spectrum import draw_spectrum
from gpuperm.output.figures.style import (
    INK,
    PAGE_WIDTH,
    PALE,
    VERMILION,
    legend_below,
    p_in_words,
    panels,
    short,
)
from gpuperm.spectra import axis_label, axis_of

_MOST_NAMED_TICKS = 30


def coefficients(result: FeatureResult, *, response: str | None = None, xlabel: str | None = None) -> Figure:
    """Every coefficient with its null interval, along the spectral axis or in column order."""
    shown, axis = views_of(result, response), axis_of(result.features)
    figure, grid = panels(len(shown), size=(PAGE_WIDTH, 3.4 if len(shown) == 1 else 2.3))
    for axes, one in zip(grid, shown, strict=True):
        marks.zero_line(axes)
        axes.set(title=f"{one.title}, of {len(result.features):,}", ylabel=one.quantity)
        if axis is None:
            _draw_columns(axes, one)
        else:
            draw_spectrum(axes, one, axis)
    if xlabel is None:
        xlabel = "Feature, in input order" if axis is None else axis_label(result.features[0])
    grid[-1].set_xlabel(xlabel)
    legend_below(figure)
    return figure


def ranked(result: FeatureResult, *, response: str | None = None, top: int | None = None) -> Figure:
    """The `top` features by name, strongest first, each against its null interval."""
    if top is not None and top < 1:
        raise ValueError(f"top is {top}: ask for at least one feature.")
    shown = views_of(result, response)
    alone = len(shown) == 1
    top = min(top or (25 if alone else 12), len(result.features))
    size = (PAGE_WIDTH if alone else PAGE_WIDTH / 2, 1.1 + 0.16 * top)
    figure, grid = panels(len(shown), size=size, columns=2)
    for axes, one in zip(grid, shown, strict=True):
        best = one.order()[:top]
        places = np.arange(len(best))
        marks.zero_line(axes, vertical=True)
        low, high = one["null_low"][best], one["null_high"][best]
        axes.hlines(places, low, high, color=PALE, linewidth=5, zorder=0.9, label=one.null_label)
        one.draw_outcomes(axes, one.observed[best], places, best)
        axes.set_yticks(places, [short(name, 48 if alone else 20) for name in result.shown_names[best]])
        axes.set(xlabel=one.quantity, ylim=(len(best) - 0.4, -0.6), axisbelow=True)
        axes.set_title(one.title, loc="left" if alone else "right")
        axes.xaxis.set_major_locator(MaxNLocator(7 if alone else 4, steps=[1, 2, 5, 10]))
        axes.grid(axis="y", color="#EEEEEE", linewidth=0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    legend_below(figure)
    return figure


def null(result: FeatureResult, *, feature: str | int | None = None, response: str | None = None) -> Figure:
    """One feature's null distribution: by name or column position, or else the strongest."""
    candidates = [one for one in views_of(result, response) if np.isfinite(one["null_low"]).any()]
    if not candidates:
        raise ValueError(
            "No feature passed the filter, so none has a null distribution. Plot 'coefficients'."
        )
    one = max(candidates, key=lambda one: one["selected"].sum())
    tested = np.isfinite(one["null_low"])
    column = next(j for j in one.order() if tested[j]) if feature is None else column_of(result, feature)
    if not tested[column]:
        raise ValueError(
            f"Feature '{result.features[column]}' has no null distribution for {one.name}: its status "
            f"is '{one['status'][column]}'. Choose one whose status is 'tested'."
        )
    figure, (axes,) = panels()
    shares, edges = _histogram(one["null_quantiles"][column])
    axes.stairs(100 * shares, edges, fill=True, color=PALE, label="Null")
    interval = [one["null_low"][column], one["null_high"][column]]
    height = axes.get_xaxis_transform()
    axes.vlines(
        interval, 0, 1, transform=height, color=INK, linewidth=0.7, linestyle="--", label=one.null_label
    )
    axes.axvline(one.observed[column], color=VERMILION, linewidth=1.6, label="Observed")
    which = f"{short(one.name, 10)}: " * (len(result.responses) > 1)
    p_value = p_in_words(one["p_adjusted"][column], one["p_adjusted_is_bound"][column])
    axes.set(
        title=f"{which}{short(result.shown_names[column], 40)}\n"
        f"z = {one['z'][column]:.3g}, adj. {p_value} for selection",
        xlabel=one.quantity,
        ylabel="Share of refits (%)",
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    legend_below(figure)
    return figure


def _histogram(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of the null in bins of equal width, read off its distribution function."""
    edges = np.histogram_bin_edges(quantiles, bins=int(np.clip(len(quantiles) // 3, 5, 25)))
    cumulative = np.interp(edges[1:], quantiles, np.linspace(0, 1, len(quantiles)))
    return np.diff(cumulative, prepend=0), edges


def _draw_columns(axes: Axes, one: ResponseView) -> None:
    names, values = one.result.shown_names, one.observed
    positions = np.arange(1, len(names) + 1)
    width = float(np.clip(300 / len(names), 0.6, 7))
    low, high = one["null_low"], one["null_high"]
    marks.bars(axes, positions, low, high, color=PALE, linewidth=width, zorder=0.9, label=one.null_label)
    one.draw_outcomes(axes, positions, values, slice(None))
    axes.margins(x=0.02, y=0.08)
    if len(names) <= _MOST_NAMED_TICKS:
        labels = [short(name, 18) for name in names]
        axes.set_xticks(positions, labels, rotation=45, horizontalalignment="right", rotation_mode="anchor")
        axes.set_xlim(0.4, len(names) + 0.6)
    else:
        best = [j for j in one.order()[:MOST_LABELS] if one["selected"][j]]
        points = [(positions[j], values[j], short(names[j], 40)) for j in best]
        marks.name_points(axes, points, avoid=(positions, values))
