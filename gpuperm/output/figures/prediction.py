"""The figures of how well a model predicts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpuperm.analysis.results import ModelResult
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import (
    BLUE,
    COLUMN_WIDTH,
    GREY,
    INK,
    MOST_KEYS,
    PAGE_WIDTH,
    PALE,
    VERMILION,
    class_look,
    legend_below,
    p_in_words,
    panels,
    short,
    slant,
)

_MOST_PANELS = 6


def permutation(result: ModelResult) -> Figure:
    """R²Y and Q² of each permuted model against its correlation with the real y, and the null of Q²."""
    figure, (cloud, histogram) = panels(2, columns=2)
    marks.zero_line(cloud)
    size = marks.dot_size(len(result.null_q2))
    for name, observed, null, intercept, colour, marker in (
        ("R²Y", result.r2y, result.null_r2y, result.r2_intercept, BLUE, "s"),
        ("Q²", result.q2, result.null_q2, result.q2_intercept, VERMILION, "o"),
    ):
        marks.dots(cloud, result.null_correlation, null, size=size, color=colour, marker=marker, alpha=0.35)
        label = f"{name} = {observed:.{4 if observed > 0.999 else 3}f}, intercept {intercept:.2f}"
        cloud.plot([0, 1], [intercept, observed], f"{marker}--", color=colour, markevery=[1], label=label)
    cloud.set(
        title=f"{len(result.null_q2):,} permutations",
        xlabel="Correlation of the permuted with the real response",
        ylabel="R²Y and Q²",
    )
    # One wild fold can give a Q² of -100, which would flatten everything else.
    floor = min(np.quantile(result.null_q2, 0.01), result.q2, result.q2_intercept, 0)
    floor = max(2 * floor - 0.1, min(result.null_q2.min(), floor))
    cloud.set_ylim(floor - 0.04 * (1 - floor), 1 + 0.05 * (1 - floor))

    counts, edges = np.histogram(
        np.maximum(result.null_q2, floor), bins=min(40, 5 + len(result.null_q2) // 10)
    )
    histogram.stairs(counts, edges, fill=True, color=PALE, label="Permuted Q²")
    histogram.axvline(result.q2, color=VERMILION, linewidth=1.6, label="Observed Q²")
    below = int((result.null_q2 < floor).sum())
    histogram.set(
        title=f"Q² against chance: {p_in_words(result.p_q2, result.relation(result.p_q2) != '=')}",
        xlabel="Q²" + (f" (the first bar includes {below:,} lower)" if below else ""),
        ylabel="Permutations",
    )
    legend_below(figure)
    return figure


def components(result: ModelResult) -> Figure:
    """R²Y and Q² against the total number of components."""
    figure, (axes,) = panels()
    marks.zero_line(axes)
    axes.plot(result.curve_components, result.curve_r2y, "s-", color=BLUE, markersize=4, label="R²Y")
    axes.plot(result.curve_components, result.curve_q2, "o-", color=VERMILION, markersize=4, label="Q²")
    _along_components(axes, result)
    axes.set(title="Fit and prediction", ylabel="R²Y and Q²")
    legend_below(figure)
    return figure


def rmsecv(result: ModelResult) -> Figure:
    """The error of prediction against the number of components. It still falls where Q² looks flat."""
    figure, (axes,) = panels()
    errors = result.curve_rmsecv
    axes.plot(result.curve_components, errors, "o-", color=VERMILION, markersize=4, label="RMSECV")
    _along_components(axes, result)
    unit = short(result.responses[0], 24) if len(result.responses) == 1 else "all responses together"
    axes.set(title="Error of prediction", ylabel=f"RMSECV, {unit}", ylim=(0, 1.06 * errors.max() or 1))
    legend_below(figure)
    return figure


def _along_components(axes: Axes, result: ModelResult) -> None:
    used = result.n_components + result.n_orthogonal
    axes.axvline(used, color=INK, linewidth=0.7, linestyle="--", zorder=1, label="This model")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set_xlabel(
        "Components" + ", predictive and orthogonal" * ("n_orthogonal" in result.settings["model"])
    )


def roc(result: ModelResult) -> Figure:
    """The ROC curve of the held-out predictions; with several classes, each against the rest."""
    figure, (axes,) = panels()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    names = result.classes[1:] if len(result.classes) == 2 else result.classes
    for index in range(len(names)):
        colour, _, dashes = class_look(index)
        rates = _error_rates(result.y[:, index], result.cv_predictions[:, index])
        axes.plot(*rates, dashes, color=colour, clip_on=False)
    rival = short(result.classes[0], 14) if len(names) == 1 else "rest"
    if len(names) <= MOST_KEYS:
        keys = [f"{short(name, 14)} against {rival}" for name in names]
        axes.legend(axes.lines[1:], keys, loc="lower right")
    axes.set(
        title=f"Cross-validated ROC\n{result.auroc_in_words}",
        xlabel="False positive rate",
        ylabel="True positive rate",
        xlim=(-0.02, 1.02),
        ylim=(-0.02, 1.02),
    )
    return figure


def _error_rates(is_member: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The false and the true positive rate above each distinct score."""
    places = np.unique(-scores, return_inverse=True)[1] + 1
    counts = np.cumsum([np.bincount(places, weights) for weights in (1 - is_member, is_member)], axis=1)
    return counts / counts[:, -1:]


def confusion(result: ModelResult) -> Figure:
    """How many samples of each class were taken for each class when held out, shaded by their share."""
    counts, n_classes = np.asarray(result.confusion), len(result.classes)
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure, (axes,) = panels(size=(COLUMN_WIDTH, 3.2) if n_classes <= MOST_KEYS else (PAGE_WIDTH, 6.6))
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    size = min(9, 220 / n_classes)
    for (row, column), count in np.ndenumerate(counts):
        if count or n_classes <= MOST_KEYS:
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(
                column + 0.5, row + 0.5, f"{count:,}", color=colour, size=size, ha="center", va="center"
            )
    names, places = [short(name, 14) for name in result.classes], np.arange(n_classes) + 0.5
    axes.set_xticks(places, names, **slant(names, 0.65 * figure.get_figwidth()))
    axes.set_yticks(places, names)
    axes.set(title="Classes when held out", xlabel="Predicted", ylabel="True", ylim=(n_classes, 0))
    axes.tick_params(length=0, labelsize=min(8, 1.5 * size))
    axes.spines[:].set_visible(False)
    return figure


def predictions(result: ModelResult) -> Figure:
    """The held-out predictions of a numeric response against its measured values."""
    figure, grid = panels(min(len(result.responses), _MOST_PANELS), columns=2)
    for axes, name, measured, predicted in zip(
        grid, result.responses, result.y.T, result.cv_predictions.T, strict=False
    ):
        axes.update_datalim(np.column_stack([predicted, measured]))  # so that both axes span the same range
        axes.axline((measured.mean(), measured.mean()), slope=1, color=GREY, linewidth=0.5, zorder=1)
        marks.dots(axes, measured, predicted, size=marks.dot_size(len(measured)), color=BLUE, alpha=0.8)
        axes.set(xlabel=f"Measured {short(name, 28)}", ylabel=f"Predicted {short(name, 28)}")
    grid[0].set_title(
        "Cross-validated predictions" + (f"\nRMSECV = {result.rmsecv:.3g}" if len(grid) == 1 else "")
    )
    return figure
