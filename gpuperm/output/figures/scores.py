"""The score plot."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpuperm.analysis.results import ModelResult
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import (
    COLUMN_WIDTH,
    GREY,
    MOST_KEYS,
    PAGE_WIDTH,
    PALE,
    class_look,
    legend_below,
    panels,
    short,
)
from gpuperm.wording import some

_RADIUS = np.sqrt(-2 * np.log(0.05))
"""In standard deviations, of the ellipse that holds 95% of a normal cloud."""

_MOST_COLOURS = 21


def scores(result: ModelResult, *, held_out: bool = True, color_by: Any = None) -> Figure:
    """Each sample's scores when it was held out. Fitted scores separate the classes even in pure noise.

    `color_by` has a value for each sample, and adds a panel that is coloured by it.
    """
    points = result.cv_scores if held_out else result.scores
    names = [name[:1].upper() + name[1:] for name in result.score_names]
    if is_single := len(names) == 1:
        points = np.column_stack([points, np.arange(1, len(points) + 1)])
    if result.classes:
        response = pd.Series(pd.Categorical.from_codes(result.class_codes(result.y), list(result.classes)))
    else:
        response = pd.Series(result.y[:, 0], name=result.responses[0])
    colourings = [response] if color_by is None else [response, as_colouring(color_by, result.samples)]
    is_crowded = len(result.classes) > MOST_KEYS and color_by is None
    figure, grid = panels(
        len(colourings), size=(PAGE_WIDTH, 6) if is_crowded else (COLUMN_WIDTH, 3.2), columns=2
    )
    keys = []
    for axes, colouring in zip(grid, colourings, strict=True):
        marks.zero_line(axes, vertical=True)
        if not is_single:
            marks.zero_line(axes)
        title = "Cross-validated scores" if held_out else "Fitted scores"
        axes.set(
            title=title if colouring is response else f"The same, by {short(colouring.name, 24)}",
            xlabel=names[0],
            ylabel="Sample, in input order" if is_single else names[1],
        )
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        if colouring.dtype == "category":
            keys.append(draw_classes(axes, points, colouring, colouring is response and not is_single))
        else:
            draw_amounts(axes, points, colouring)
            keys.append([])
    if color_by is not None:
        for axes, entries in zip(grid, keys, strict=True):
            _legend_under(axes, entries)
    elif keys[0]:
        legend_below(figure, keys[0], columns=_columns(keys[0], figure.get_figwidth()))
    return figure


def as_colouring(values: Any, samples: np.ndarray) -> pd.Series:
    """In the order of the samples: labels, or a few whole numbers such as batches, as a categorical."""
    if isinstance(values, pd.Series) and not values.index.map(str).equals(pd.Index(samples)):
        values = values.rename(index=str)
        if len(absent := pd.Index(samples).difference(values.index)) or values.index.has_duplicates:
            fault = f"lacks {some(absent)}" if len(absent) else "repeats one"
            raise ValueError(
                f"color_by is joined to the samples by name, and {fault}. "
                "To match by position, pass color_by.to_numpy()."
            )
        values = values.loc[samples]
    if np.shape(values) != samples.shape:
        raise ValueError(f"color_by needs one value for each of the {len(samples)} samples.")
    column = pd.Series(values).reset_index(drop=True)
    column.name = "the given values" if column.name is None else column.name
    if column.dtype.kind == "M":
        return ((column - column.min()) / pd.Timedelta(days=1)).rename(f"{column.name} (days)")
    if column.dtype.kind in "iuf":
        if column.nunique() > MOST_KEYS or (column.dropna() % 1).any():
            return column.astype(float)
        column = column.astype("Int64")
    return column.astype("category").cat.remove_unused_categories()


def draw_classes(
    axes: Axes, points: np.ndarray, labels: pd.Series, with_ellipses: bool
) -> list[tuple[str, Line2D]]:
    size, codes, keys = 1.1 * marks.dot_size(len(points)), labels.cat.codes.to_numpy(), []
    shade = 0.1 * (len(labels.cat.categories) <= MOST_KEYS)  # many would hide the points
    if (codes < 0).any():
        marks.dots(axes, *points[codes < 0].T, size=size, color=PALE)
        keys.append(("unknown", axes.lines[-1]))
    for index, name in enumerate(labels.cat.categories):
        (colour, marker, _), members = class_look(index), points[codes == index]
        if with_ellipses and len(members) > 2:
            axes.fill(*_ellipse(members), facecolor=(colour, shade), edgecolor=colour, linewidth=0.6)
        marks.dots(axes, *members.T, size=size, color=colour, marker=marker, alpha=0.85)
        keys.append((short(name, 14), axes.lines[-1]))
    return keys


def _ellipse(points: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(np.cov(points.T))
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    radii = _RADIUS * np.sqrt(np.maximum(variances, 0))
    return points.mean(axis=0)[:, None] + directions * radii @ np.array([np.cos(angles), np.sin(angles)])


def draw_amounts(axes: Axes, points: np.ndarray, amounts: pd.Series) -> None:
    size = 1.1 * marks.dot_size(len(points))
    marks.dots(axes, *points[amounts.isna()].T, size=size, color=GREY, marker="x", markeredgewidth=0.6)
    cloud = axes.scatter(
        points[:, 0], points[:, 1], s=size**2, c=amounts, cmap="viridis", linewidths=0, zorder=2
    )
    cloud.set_rasterized(len(points) > marks.MOST_VECTOR_POINTS)
    axes.figure.colorbar(cloud, label=short(amounts.name), aspect=30)


def _legend_under(axes: Axes, entries: list[tuple[str, Line2D]]) -> None:
    if 0 < len(entries) <= _MOST_COLOURS:
        names, handles = zip(*entries, strict=True)
        columns = _columns(entries, COLUMN_WIDTH - 0.5)
        axes.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=columns)


def _columns(entries: list[tuple[str, Line2D]], inches: float) -> int:
    return max(1, int(inches / (0.42 + 0.07 * max(len(name) for name, _ in entries))))
