"""The set test: bands along their spectrum, and any sets by rank."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpuperm.analysis.set_result import SetResult, spell_q2
from gpuperm.options import check_choice, check_count
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import (
    GREY,
    INK,
    PAGE_WIDTH,
    PALE,
    SKY,
    VERMILION,
    legend_below,
    panels,
    short,
)
from gpuperm.spectra import axis_label, gaps

LOWEST_Q2 = -0.25
"""How far below 0 a useless set falls says nothing, so its bar ends here."""

_OUTCOMES = (("Selected, in order", VERMILION), ("Associated", SKY), ("Not associated", PALE))


def bands(result: SetResult, measure: str = "q2", xlabel: str | None = None) -> Figure:
    """The mean spectrum above each band's bar, with the selected bands numbered in both."""
    axis, spectrum, values = result.axis, result.mean_spectrum, _values(result, measure)
    assert axis is not None
    assert spectrum is not None
    figure, (above, below) = panels(2, size=(PAGE_WIDTH, 2.1))
    above.get_gridspec().set_height_ratios([2, 3])  # type: ignore[union-attr]
    above.sharex(below)
    above.tick_params(labelbottom=False)

    x, low, high = marks.envelope(axis, spectrum, spectrum)
    breaks = 2 * (np.flatnonzero(gaps(x)) + 1)
    trace = (np.insert(np.column_stack(pair).ravel(), breaks, np.nan) for pair in ((x, x), (low, high)))
    above.plot(*trace, color=INK, linewidth=0.8)
    above.set_ylabel("Mean spectrum")

    half_step = np.median(np.abs(np.diff(axis))) / 2
    starts, ends = (result.to_frame()[["low", "high"]].to_numpy() + np.array([-half_step, half_step])).T
    colours, edge = _colours(result), 0.6 if len(values) <= 100 else 0
    tallest_first = np.argsort(-np.abs(values))  # bands may overlap
    below.bar(
        starts[tallest_first],
        values[tallest_first],
        (ends - starts)[tallest_first],
        align="edge",
        color=colours[tallest_first],
        edgecolor="white",
        linewidth=edge,
    )
    for place in np.flatnonzero(result.selected):
        above.axvspan(starts[place], ends[place], facecolor=VERMILION, alpha=0.16, edgecolor="white")
        above.annotate(
            str(result.step[place]),
            ((starts[place] + ends[place]) / 2, 1),
            (0, 2),
            xycoords=above.get_xaxis_transform(),
            textcoords="offset points",
            ha="center",
            va="bottom",
            color=VERMILION,
            weight="bold",
        )
    marks.zero_line(below)
    below.set(
        xlim=(
            axis[0] - half_step * np.sign(axis[-1] - axis[0]),
            axis[-1] + half_step * np.sign(axis[-1] - axis[0]),
        ),
        xlabel=axis_label(result.features[0]) if xlabel is None else xlabel,
        ylabel=_title(result, measure),
    )
    legend_below(figure, [*_keys(colours), *_levels(below, result, measure, vertical=False)])
    return figure


def ranked(result: SetResult, measure: str = "q2", top: int = 25) -> Figure:
    """A bar for each of the `top` sets: the selected ones in their order, then the others by Q²."""
    check_count("top", top)
    rows, values = result.ranking()[:top], _values(result, measure)
    figure, (axes,) = panels(size=(PAGE_WIDTH, 1.1 + 0.17 * len(rows)))
    colours, places = _colours(result)[rows], np.arange(len(rows))
    axes.barh(places, values[rows], 0.72, color=colours)
    for place, row in zip(places[result.selected[rows]], rows[result.selected[rows]], strict=True):
        axes.annotate(
            str(result.step[row]),
            (max(values[row], 0), place),
            (3, 0),
            textcoords="offset points",
            va="center_baseline",
            color=VERMILION,
            weight="bold",
        )
    axes.set_yticks(places, [f"{short(result.sets[row], 44)} ({result.n_features[row]:,})" for row in rows])
    axes.tick_params(axis="y", length=0)
    marks.zero_line(axes, vertical=True)
    shown = f", the first {len(rows)} of {len(result.sets):,}" * (len(rows) < len(result.sets))
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=_title(result, measure))
    axes.set_title(f"{result.noun.capitalize()}s, with their numbers of features{shown}")
    legend_below(figure, [*_keys(colours), *_levels(axes, result, measure, vertical=True)])
    return figure


def _values(result: SetResult, measure: str) -> np.ndarray:
    check_choice("measure", measure, ("q2", "rmsecv"))
    return np.nan_to_num(np.maximum(result.q2, LOWEST_Q2) if measure == "q2" else result.rmsecv)


def _title(result: SetResult, measure: str) -> str:
    return f"{'Q²' if measure == 'q2' else 'RMSECV'} of the {result.noun} alone"


def _colours(result: SetResult) -> np.ndarray:
    outcomes = np.select([result.selected, result.associated], [0, 1], 2)
    return np.array([colour for _, colour in _OUTCOMES])[outcomes]


def _keys(colours: np.ndarray) -> list[tuple[str, Artist]]:
    return [(label, Patch(color=colour)) for label, colour in _OUTCOMES if colour in colours]


def _levels(axes: Axes, result: SetResult, measure: str, vertical: bool) -> list[tuple[str, Artist]]:
    """Lines at what all features, and the search, achieve on held-out samples."""
    if not result.settings["n_outer_folds"]:
        return []
    levels = [("All features" if result.axis is None else "Whole spectrum", "all", GREY, "--")]
    levels += [("Selection", "selected", VERMILION, ":")] * bool(result.n_selected)
    keys: list[tuple[str, Artist]] = []
    for label, of, colour, dashes in levels:
        value = getattr(result, f"{measure}_{of}")
        line = (axes.axvline if vertical else axes.axhline)(
            max(value, LOWEST_Q2), color=colour, linestyle=dashes
        )
        keys.append((f"{label}: {spell_q2(value) if measure == 'q2' else format(value, '.3g')}", line))
    return keys
