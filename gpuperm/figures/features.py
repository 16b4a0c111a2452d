"""The figures of a feature test."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpuperm.figures import marks
from gpuperm.figures.style import BLUE, GREY, INK, PAGE_WIDTH, PALE, VERMILION, legend_below, panels, short
from gpuperm.results import FeatureResult
from gpuperm.spectra import axis_of, gaps, intervals, spell, unit_of

MOST_RESPONSES = 6
_MOST_NAMED_TICKS = 30
_MOST_LABELS = 8


def ranking(selected: np.ndarray, associated: np.ndarray, z: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """Indices from the strongest feature to the weakest. Those without a z go by their correlation."""
    strength, tie_break = (np.nan_to_num(np.abs(values), nan=-1) for values in (z, effect))
    return np.lexsort((-tie_break, -strength, ~associated, ~selected))


@dataclass(frozen=True)
class _Response:
    """One response's share of a result."""

    result: FeatureResult
    index: int

    def __getitem__(self, field: str) -> np.ndarray:
        values = getattr(self.result, field)
        return values if len(self.result.responses) == 1 else values[:, self.index]

    @property
    def observed(self) -> np.ndarray:
        """The values on whose scale the null is given."""
        return self["statistic" if self.result.settings["statistic"] == "vip" else "coef"]

    @property
    def quantity(self) -> str:
        if self.result.settings["statistic"] == "vip":
            return "VIP"
        positive = self.result.positive_class
        return "Coefficient" if positive is None else f"Coefficient (+ higher in {short(positive, 16)})"

    @property
    def name(self) -> str:
        return short(self.result.responses[self.index], 20)

    @property
    def title(self) -> str:
        return f"{self.name}: {self['selected'].sum():,} selected, {self['associated'].sum():,} associated"

    @property
    def null_label(self) -> str:
        return f"{100 * (1 - self.result.settings['alpha']):g}% null interval"

    def order(self) -> np.ndarray:
        order = ranking(self["selected"], self["associated"], self["z"], self["effect"])
        return order[np.isin(self["status"][order], ("tested", "filtered"))]

    def draw_outcomes(self, axes: Axes, x: np.ndarray, y: np.ndarray, rows: np.ndarray | slice) -> None:
        """A marker for each of the features `rows`, by what the test made of it."""
        selected, associated = self["selected"][rows], self["associated"][rows]
        size, rest, only = marks.dot_size(len(x)), ~selected & ~associated, associated & ~selected
        marks.dots(axes, x[rest], y[rest], size=0.8 * size, color=GREY, label="Not associated")
        marks.dots(
            axes, x[only], y[only], size=max(size, 2.5), color=BLUE, marker="s", label="Associated only"
        )
        _draw_selected(axes, x[selected], y[selected], max(size, 3))


def coefficients(result: FeatureResult, *, response: str | None = None, xlabel: str | None = None) -> Figure:
    """Every coefficient with its null interval, along the spectral axis or in column order."""
    shown, axis = _responses(result, response), axis_of(result.features)
    figure, grid = panels(len(shown), size=(PAGE_WIDTH, 3.4 if len(shown) == 1 else 2.3))
    for axes, one in zip(grid, shown, strict=True):
        marks.zero_line(axes)
        axes.set(title=f"{one.title}, of {len(result.features):,}", ylabel=one.quantity)
        if axis is None:
            _draw_columns(axes, one)
        else:
            _draw_spectrum(axes, one, axis)
    if xlabel is None:
        unit = unit_of(result.features[0])
        xlabel = (
            "Feature, in input order"
            if axis is None
            else "Spectral position" + (f" ({unit})" if unit else "")
        )
    grid[-1].set_xlabel(xlabel)
    legend_below(figure)
    return figure


def ranked(result: FeatureResult, *, response: str | None = None, top: int | None = None) -> Figure:
    """The `top` features by name, strongest first, each against its null interval."""
    if top is not None and top < 1:
        raise ValueError(f"top is {top}: ask for at least one feature.")
    shown = _responses(result, response)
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
        axes.set_yticks(places, [short(name, 48 if alone else 20) for name in result.features[best]])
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
    candidates = [one for one in _responses(result, response) if np.isfinite(one["null_low"]).any()]
    if not candidates:
        raise ValueError(
            "No feature passed the filter, so none has a null distribution. Plot 'coefficients'."
        )
    one = max(candidates, key=lambda one: one["selected"].sum())
    tested = np.isfinite(one["null_low"])
    column = next(j for j in one.order() if tested[j]) if feature is None else _column_of(result, feature)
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
    relation = "≤" if one["p_is_bound"][column] else "="
    axes.set(
        title=f"{short(result.features[column], 28)} ({one.name})\n"
        f"z = {one['z'][column]:.3g}, adjusted p {relation} {one['p_adjusted'][column]:.2g}",
        xlabel=one.quantity,
        ylabel="Share of refits (%)",
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    legend_below(figure)
    return figure


def _responses(result: FeatureResult, response: str | None) -> list[_Response]:
    """The response asked for; otherwise all, or as many as fit of those with the most selections."""
    if response is not None:
        if str(response) not in result.responses:
            raise ValueError(f"There is no response {response!r}. Choose from {', '.join(result.responses)}.")
        return [_Response(result, result.responses.index(str(response)))]
    counts = result.selected.reshape(len(result.features), -1).sum(axis=0)
    return [_Response(result, index) for index in sorted(np.argsort(-counts, kind="stable")[:MOST_RESPONSES])]


def _column_of(result: FeatureResult, feature: str | int) -> int:
    named = np.flatnonzero(result.features.astype(str) == str(feature))
    if len(named):
        return int(named[0])
    if isinstance(feature, int | np.integer) and 0 <= feature < len(result.features):
        return int(feature)
    raise ValueError(f"There is no feature {feature!r}. Give one of result.features, or its position.")


def _histogram(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of the null in bins of equal width, read off its distribution function."""
    edges = np.histogram_bin_edges(quantiles, bins=int(np.clip(len(quantiles) // 3, 5, 25)))
    cumulative = np.interp(edges[1:], quantiles, np.linspace(0, 1, len(quantiles)))
    return np.diff(cumulative, prepend=0), edges


def _draw_selected(axes: Axes, x: np.ndarray, y: np.ndarray, size: float) -> None:
    look = {"color": VERMILION, "marker": "D", "markeredgecolor": "white", "markeredgewidth": 0.3}
    marks.dots(axes, x, y, size=1.1 * size, zorder=3, label="Selected", **look)


def _draw_columns(axes: Axes, one: _Response) -> None:
    names, values = one.result.features, one.observed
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
        best = [j for j in one.order()[:_MOST_LABELS] if one["selected"][j]]
        points = [(positions[j], values[j], short(names[j], 32)) for j in best]
        marks.name_points(axes, points, avoid=(positions, values))


def _draw_spectrum(axes: Axes, one: _Response, axis: np.ndarray) -> None:
    values, selected = one.observed, one["selected"]
    x, low, high = marks.envelope(axis, one["null_low"], one["null_high"])
    _, least, most = marks.envelope(axis, values, values)

    def trace(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Two vertices for each point, with a break wherever a region was cut out."""
        return np.insert(np.column_stack([first, second]).ravel(), 2 * (np.flatnonzero(gaps(x)) + 1), np.nan)

    # Each point gets a step's width, so that a lone one between filtered neighbours shows.
    half_step = np.median(np.diff(x)) / 2
    sides = trace(x - half_step, x + half_step)
    axes.fill_between(
        sides, trace(low, low), trace(high, high), color=PALE, linewidth=0, label=one.null_label
    )
    axes.plot(trace(x, x), trace(least, most), color=INK, linewidth=0.7, label="Observed")
    _draw_selected(axes, axis[selected], values[selected], 2.8)
    axes.margins(y=0.08)
    axes.set_xlim(sides[0], sides[-1])
    _draw_bands(axes, one, axis)
    marks.name_points(axes, _band_labels(one, axis), avoid=(axis, values))


def _band_labels(one: _Response, axis: np.ndarray) -> list[tuple[float, float, str]]:
    """The range of each of the strongest selected bands, at the band's peak."""
    bands = intervals(axis, one["selected"])
    starts = np.flatnonzero(np.isin(axis, [first for first, _ in bands]))
    members = one.order()[: one["selected"].sum()]
    band_of = np.searchsorted(starts, members, side="right") - 1
    labels = []
    for band in list(dict.fromkeys(band_of))[:_MOST_LABELS]:
        inside = members[band_of == band]
        peak = inside[np.abs(one.observed[inside]).argmax()]
        labels.append((axis[peak], one.observed[peak], spell(bands[band])))
    return labels


def _draw_bands(axes: Axes, one: _Response, axis: np.ndarray) -> None:
    """Two tracks under the curve, which show where the associated and the selected points lie."""
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom - 0.12 * (top - bottom), top)
    height = axes.get_xaxis_transform()
    for field, colour, level in (("associated", BLUE, 0.015), ("selected", VERMILION, 0.06)):
        x, _, flags = marks.envelope(axis, one[field], one[field])
        half_step = abs(np.median(np.diff(x))) / 2
        spans = [(min(run) - half_step, abs(run[1] - run[0]) + 2 * half_step) for run in intervals(x, flags)]
        if spans:
            label = f"{field.capitalize()} bands"
            axes.broken_barh(spans, (level, 0.03), transform=height, color=colour, linewidth=0.2, label=label)
            if field == "selected":
                axes.broken_barh(spans, (0.09, 0.91), transform=height, color=colour, alpha=0.12, linewidth=0)
