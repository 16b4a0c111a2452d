"""The figures of a model test."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpuperm.analysis.results import ModelResult
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    class_look,
    legend_below,
    panels,
    short,
)

_MOST_PANELS = 6
_LABELS_PER_END = 4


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
        title=f"Q² against chance: p {result.relation(result.p_q2).replace('<=', '≤')} {result.p_q2:.2g}",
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
    used = result.n_components + result.n_orthogonal
    axes.axvline(used, color=INK, linewidth=0.7, linestyle="--", zorder=1, label="This model")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(title="Fit and prediction", xlabel="Components, predictive and orthogonal", ylabel="R²Y and Q²")
    legend_below(figure)
    return figure


def scores(result: ModelResult, *, held_out: bool = True) -> Figure:
    """Each sample's scores when it was held out. Fitted scores separate the classes even in pure noise."""
    values = result.cv_scores if held_out else result.scores
    names = [name[:1].upper() + name[1:] for name in result.score_names]
    across = values[:, 0]
    up = values[:, 1] if values.shape[1] > 1 else np.arange(1, len(values) + 1)
    figure, (axes,) = panels()
    marks.zero_line(axes, vertical=True)
    if values.shape[1] > 1:
        marks.zero_line(axes)
    axes.set(
        title="Cross-validated scores" if held_out else "Fitted scores",
        xlabel=names[0],
        ylabel=names[1] if values.shape[1] > 1 else "Sample, in input order",
    )
    size = 1.1 * marks.dot_size(len(values))
    if not result.classes:
        cloud = axes.scatter(across, up, s=size**2, c=result.y[:, 0], cmap="viridis", linewidths=0, zorder=2)
        cloud.set_rasterized(len(values) > marks.MOST_VECTOR_POINTS)
        figure.colorbar(cloud, label=short(result.responses[0]), aspect=30)
        return figure
    labels = result.y[:, 0] if len(result.classes) == 2 else result.y.argmax(axis=1)
    for index in range(len(result.classes)):
        (colour, marker, _), members = class_look(index), labels == index
        marks.dots(axes, across[members], up[members], size=size, color=colour, marker=marker, alpha=0.85)
    names = [short(name, 14) for name in result.classes]
    entries = list(zip(names, axes.lines[-len(names) :], strict=True))
    legend_below(figure, entries, columns=4 if max(map(len, names)) < 8 else 2)
    return figure


def roc(result: ModelResult) -> Figure:
    """The ROC curve of the held-out predictions; with several classes, each against the rest."""
    from sklearn.metrics import roc_curve  # slow to import, and loading a result does not need it

    figure, (axes,) = panels()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    names = result.classes[1:] if len(result.classes) == 2 else result.classes
    for index in range(len(names)):
        colour, _, dashes = class_look(index)
        axes.plot(*roc_curve(result.y[:, index], result.cv_predictions[:, index])[:2], dashes, color=colour)
    rival = short(result.classes[0], 14) if len(names) == 1 else "rest"
    axes.legend(axes.lines[1:], [f"{short(name, 14)} against {rival}" for name in names], loc="lower right")
    axes.set(
        title=f"Cross-validated AUROC = {result.auroc:.3f}, p = {result.p_auroc:.2g}",
        xlabel="False positive rate",
        ylabel="True positive rate",
        xlim=(-0.02, 1.02),
        ylim=(-0.02, 1.02),
    )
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
        "Cross-validated predictions" + (f", RMSECV = {result.rmsecv:.3g}" if len(grid) == 1 else "")
    )
    return figure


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
    labels = [(covariance[j], correlation[j], short(result.features[j], 26)) for j in ends]
    marks.name_points(axes, labels, avoid=(covariance, correlation))
    return figure
