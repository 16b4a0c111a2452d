"""Marks that stay readable, quick and small from ten points to a hundred thousand."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from gpuperm.output.figures.style import GREY, INK

MOST_VECTOR_POINTS = 1500  # a layer with more becomes a bitmap inside the SVG
_MOST_COLUMNS = 1200  # about what print resolves across a page
_LABEL_POINTS = 7
_LABEL_OFFSETS = ((5, 0), (10, 10), (16, 0), (16, -10), (12, 20), (28, -10), (28, -20), (40, -30))


def dot_size(count: int) -> float:
    """A marker's diameter in points, smaller as the plot fills."""
    return float(np.interp(np.log10(max(count, 1)), [1, 3, 5], [5, 2.8, 1.4]))


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, *, size: float, **look: Any) -> None:
    if len(x):
        look = {"marker": "o", "markeredgewidth": 0, **look}
        axes.plot(x, y, linestyle="none", markersize=size, rasterized=len(x) > MOST_VECTOR_POINTS, **look)


def zero_line(axes: Axes, *, vertical: bool = False) -> None:
    (axes.axvline if vertical else axes.axhline)(0, color=GREY, linewidth=0.5, zorder=1)


def envelope(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge the ranges that would be printed on top of one another, keeping their extremes."""
    if len(x) <= _MOST_COLUMNS:
        return x, low, high
    column = np.floor((x - x[0]) / (x[-1] - x[0]) * _MOST_COLUMNS)
    starts = np.flatnonzero(np.diff(column, prepend=-1))
    return x[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)


def bars(axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, **look: Any) -> None:
    """An upright bar from `low` to `high` at each x, as one broken line."""
    x, low, high = envelope(x, low, high)
    known = np.isfinite(low) & np.isfinite(high)
    if known.any():
        ends = np.column_stack([low, high, np.full(len(x), np.nan)])[known]
        axes.plot(np.repeat(x[known], 3), ends.ravel(), solid_capstyle="butt", **look)


def name_points(
    axes: Axes, points: Iterable[tuple[float, float, str]], avoid: tuple[np.ndarray, np.ndarray]
) -> None:
    """Name points, most important first, wherever that covers no name and none of the points `avoid`."""
    axes.autoscale_view()
    # Sizes are estimated in points, because the layout is not final until the figure is drawn.
    extent = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    obstacles = axes.transLimits.transform(np.column_stack(avoid)) * extent
    taken: list[Bbox] = []
    for x, y, name in points:
        spot = axes.transLimits.transform((x, y)) * extent
        size = np.array([0.55 * len(name), 1.3]) * _LABEL_POINTS
        inward, outward = (1 if spot[0] < extent[0] / 2 else -1), (1 if y >= 0 else -1)
        for (across, up), side in product(_LABEL_OFFSETS, (inward, -inward)):
            offset = (side * across, outward * up)
            low = spot + offset - size * [side < 0, 0.5]
            high, box = low + size, Bbox([low, low + size])
            fits = (low >= 0).all() and (high <= extent).all() and not box.count_overlaps(taken)
            if fits and not ((obstacles > low - 2) & (obstacles < high + 2)).all(axis=1).any():
                taken.append(box.padded(4, 0))
                leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
                axes.annotate(
                    name,
                    (x, y),
                    xytext=offset,
                    textcoords="offset points",
                    horizontalalignment="left" if side > 0 else "right",
                    verticalalignment="center",
                    fontsize=_LABEL_POINTS,
                    color=INK,
                    in_layout=False,
                    arrowprops={**leader, "relpos": (side < 0, 0.5), "patchA": None} if across > 5 else None,
                )
                break
