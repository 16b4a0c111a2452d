"""Which features drive a model. These figures describe the model, and test nothing."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpuperm.analysis.results import ModelResult
from gpuperm.options import check_count
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import BLUE, INK, PAGE_WIDTH, VERMILION, legend_below, panels, short
from gpuperm.spectra import axis_label, axis_of, gaps

_LABELS_PER_END = 4
_AVERAGE = {"color": INK, "linewidth": 0.7, "linestyle": "--", "label": "An average feature"}


def vip(result: ModelResult, *, top: int = 20) -> Figure:
    """The VIP along a spectrum; otherwise that of the `top` features, by name."""
    check_count("top", top)
    assert result.vip is not None
    if (axis := axis_of(result.features)) is None:
        best = np.argsort(-result.vip, kind="stable")[: min(top, np.isfinite(result.vip).sum())]
        figure, (axes,) = panels(size=(PAGE_WIDTH, 1.1 + 0.15 * len(best)))
        _draw_bars(axes, result, best, result.vip[best])
    else:
        figure, (axes,) = panels(size=(PAGE_WIDTH, 2.6))
        x, _, highest = marks.envelope(axis, result.vip, result.vip)
        breaks = np.flatnonzero(gaps(x)) + 1
        axes.plot(np.insert(x, breaks, np.nan), np.insert(highest, breaks, np.nan), color=BLUE, label="VIP")
        axes.axhline(1, **_AVERAGE)  # type: ignore[arg-type]
        axes.set(
            xlim=(axis[0], axis[-1]), ylim=(0, None), xlabel=axis_label(result.features[0]), ylabel="VIP"
        )
    axes.set_title("Variable importance in projection")
    legend_below(figure)
    return figure


def _draw_bars(axes: Axes, result: ModelResult, best: np.ndarray, lengths: np.ndarray) -> None:
    places, rises = np.arange(len(best)), result.score_correlation[best] > 0
    if len(result.responses) > 1:
        sides = [("VIP", np.ones(len(best), bool), BLUE)]
    else:
        names = [short(name, 20) for name in result.classes or result.responses]
        up, down = ("Higher in", "Higher in") if result.classes else ("Rises with", "Falls with")
        sides = [(f"{down} {names[0]}", ~rises, BLUE), (f"{up} {names[-1]}", rises, VERMILION)]
    for label, members, colour in sides:
        if members.any():
            axes.hlines(places[members], 0, lengths[members], color=colour, linewidth=7, label=label)
    axes.axvline(1, **_AVERAGE)  # type: ignore[arg-type]
    axes.set_yticks(places, [short(name, 48) for name in result.shown_names[best]])
    axes.set(xlabel="VIP", xlim=(0, None), ylim=(len(best) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)


def s_plot(result: ModelResult) -> Figure:
    """Each feature's covariance and correlation with the leading score, with the extremes named."""
    covariance, correlation = result.score_covariance, result.score_correlation
    figure, (axes,) = panels()
    marks.zero_line(axes)
    marks.zero_line(axes, vertical=True)
    marks.dots(axes, covariance, correlation, size=marks.dot_size(len(covariance)), color=BLUE, alpha=0.6)
    axes.set(
        title="S-plot",
        xlabel="Covariance with the predictive score",
        ylabel="Correlation with the predictive score",
        ylim=(-1.08, 1.08),
    )
    reach = np.nan_to_num(covariance * np.abs(correlation))
    order = np.argsort(-np.abs(reach), kind="stable")
    ends = np.concatenate([order[sign * reach[order] > 0][:_LABELS_PER_END] for sign in (1, -1)])
    labels = [(covariance[j], correlation[j], short(result.shown_names[j], 26)) for j in ends]
    marks.name_points(axes, labels, avoid=(covariance, correlation))
    return figure
