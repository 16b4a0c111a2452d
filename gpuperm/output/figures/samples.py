"""The figures of the check of the samples, and of an external test set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpuperm.output.figures import marks
from gpuperm.output.figures.scores import as_colouring, draw_amounts, draw_classes
from gpuperm.output.figures.style import (
    BLUE,
    COLUMN_WIDTH,
    GREY,
    INK,
    MOST_KEYS,
    PAGE_WIDTH,
    VERMILION,
    class_look,
    legend_below,
    panels,
    short,
    slant,
)

if TYPE_CHECKING:
    from gpuperm.prediction.evaluation import Evaluation
    from gpuperm.quality.outliers import SampleCheck

_MOST_NAMED, _MOST_PANELS = 8, 6


def pca(check: "SampleCheck", colourings: Sequence[pd.Series]) -> Figure:
    """The first two principal components, once for each colouring, with the QCs."""
    points, qcs = (
        np.pad(scores[:, :2], ((0, 0), (0, max(2 - scores.shape[1], 0))))
        for scores in (check.table.filter(regex=r"^pc\d").to_numpy(), check.qc_scores)
    )
    shares, count = [*check.explained, 0], len(colourings)
    figure, grid = panels(count, size=(min(PAGE_WIDTH / count, COLUMN_WIDTH), 3.2 - 0.2 * count), columns=3)
    for axes, colouring in zip(grid, colourings, strict=True):
        colouring = as_colouring(colouring, check.table.index.to_numpy(str))
        keys = []
        if colouring.dtype == "category":
            keys = draw_classes(axes, points, colouring, False)
        else:
            draw_amounts(axes, points, colouring)
        if len(qcs):
            marks.dots(axes, *qcs.T, size=3.5, color=INK, marker="x", markeredgewidth=0.7, zorder=3)
            keys.append(("QC", axes.lines[-1]))
        axes.set(title=f"By {short(colouring.name, 20)}", xlabel=f"PC 1 ({shares[0]:.0%})")
        if 0 < len(keys) <= MOST_KEYS + 1:
            names, handles = zip(*keys, strict=True)
            letters = 13 * figure.get_figwidth() / count  # that fit under a panel
            fits = sum(len(name) + 4 for name in names) <= letters
            columns = len(names) if fits else max(1, int(letters / (4 + max(map(len, names)))))
            look: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "ncols": columns}
            axes.legend(handles, names, handlelength=0.8, columnspacing=0.8, **look)
    grid[0].set_ylabel(f"PC 2 ({shares[1]:.0%})")
    _name_outliers(grid[0], check, *points.T)
    return figure


def outliers(check: "SampleCheck", order: pd.Series | None) -> Figure:
    """T² against DModX; and if there are gaps, each sample's share of them."""
    table = check.table
    has_gaps = bool(table["missing"].any())
    figure, grid = panels(1 + has_gaps, size=(COLUMN_WIDTH, 2.9), columns=2)
    limit: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": "--", "zorder": 1}
    grid[0].axvline(check.limits["t2"], label="Limit", **limit)
    grid[0].axhline(check.limits["dmodx"], **limit)
    grid[0].set(title="Distances", xlabel="Hotelling's T²", ylabel="DModX, over the median sample's")
    _draw_samples(grid[0], check, table["t2"].to_numpy(), table["dmodx"].to_numpy())
    if has_gaps:
        places = np.arange(1, len(table) + 1) if order is None else order.to_numpy()
        xlabel = "Sample, in input order" if order is None else short(order.name)
        grid[1].set(title="Missing values", xlabel=xlabel, ylabel="Missing (%)")
        if check.limits["missing"] < table["missing"].max():
            grid[1].axhline(100 * check.limits["missing"], **limit)
        _draw_samples(grid[1], check, places, 100 * table["missing"].to_numpy())
    legend_below(figure)
    return figure


def _draw_samples(axes: Axes, check: "SampleCheck", x: np.ndarray, y: np.ndarray) -> None:
    flags, size = check.table["outlier"].to_numpy(), marks.dot_size(len(x))
    marks.dots(axes, x[~flags], y[~flags], size=size, color=BLUE, alpha=0.7, label="Sample")
    marks.dots(axes, x[flags], y[flags], size=size + 1, color=VERMILION, marker="D", label="Outlier")
    axes.margins(0.08)
    _name_outliers(axes, check, x, y)


def _name_outliers(axes: Axes, check: "SampleCheck", x: np.ndarray, y: np.ndarray) -> None:
    names = check.outliers[:_MOST_NAMED]
    rows = check.table.index.map(str).get_indexer_for(names)
    marks.name_points(axes, [(x[i], y[i], short(check.table.index[i], 18)) for i in rows], (x, y))


def test_set(evaluation: "Evaluation") -> Figure:
    """Predicted against measured values; for classes, each sample's score by its true class."""
    predictor, flags = evaluation.predictor, evaluation.table["outlier"].to_numpy()
    figure, grid = panels(min(len(evaluation.measures), _MOST_PANELS), columns=2)
    size = marks.dot_size(len(flags))
    for place, (axes, row) in enumerate(zip(grid, evaluation.measures.itertuples(), strict=False)):
        x, y, name = evaluation.truth[:, place], evaluation.fitted[:, place], short(row.Index, 24)
        if predictor.classes:
            codes = pd.Index(predictor.classes).get_indexer(evaluation.table["class"])
            x = codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
            names = [short(label, 14) for label in predictor.classes]
            axes.axhline(predictor.boundaries[place], color=GREY, linewidth=0.7, ls="--", label="Boundary")
            axes.set_xticks(range(len(names)), names, **slant(names, 0.8 * COLUMN_WIDTH))
            title = "Test set" + f": AUROC = {row.auroc:.3f}" * bool(row.auroc >= 0)
            axes.set(
                title=title, xlabel="True class", ylabel=f"Score for {name}", xlim=(-0.6, len(names) - 0.4)
            )
            for code in range(len(names)):
                colour, marker, _ = class_look(code)
                marks.dots(axes, x[codes == code], y[codes == code], size=size, color=colour, marker=marker)
        else:
            axes.update_datalim(np.column_stack([y, x]))  # so that both axes span the same range
            axes.axline((x.mean(), x.mean()), slope=1, color=GREY, linewidth=0.5, label="Perfect prediction")
            marks.dots(axes, x, y, size=size, color=BLUE, alpha=0.8)
            title = f"Test set: RMSEP = {row.rmsep:.3g}\nbias {row.bias:.2g}, slope {row.slope:.3f}"
            axes.set(title=title, xlabel=f"Measured {name}", ylabel=f"Predicted {name}")
        ring = {"markerfacecolor": "none", "markeredgewidth": 0.7, "color": INK, "label": "Outlier"}
        marks.dots(axes, x[flags], y[flags], size=2 * size, **ring)
    legend_below(figure)
    return figure
