"""The figure of a comparison: how often each method picks each feature."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from gpuperm.options import check_count
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import BLUE, INK, PAGE_WIDTH, house_style, panels, short
from gpuperm.spectra import axis_label, axis_of, gaps

if TYPE_CHECKING:
    from gpuperm.selection.result import Comparison


def frequencies(result: "Comparison", top: int = 25) -> Figure:
    """A strip per method along a spectrum; for other data, a table of the `top` features."""
    check_count("top", top)
    shares = 100 * result.selected.mean(axis=1)
    labels = [
        f"{short(name, 24)}\nQ² {q2:.3f}, {count:,.0f} selected"
        for name, q2, count in zip(result.methods, result.q2, shares.sum(axis=1) / 100, strict=True)
    ]
    axis = axis_of(result.features)
    with house_style():
        if axis is None:
            figure = _table(shares, labels, result.features, top)
        else:
            figure = _strips(shares, labels, axis, axis_label(result.features[0]))
        figure.suptitle(f"Share of {len(result.held_out)} splits that selected each feature (%)", fontsize=9)
    return figure


def _strips(shares: np.ndarray, labels: list[str], axis: np.ndarray, xlabel: str) -> Figure:
    figure, grid = panels(len(labels), size=(PAGE_WIDTH, 0.55 + 0.7 / len(labels)))
    for axes, row, label in zip(grid, shares, labels, strict=True):
        for stretch in np.split(np.arange(len(axis)), np.flatnonzero(gaps(axis)) + 1):
            x, low, high = marks.envelope(axis[stretch], np.zeros(len(stretch)), row[stretch])
            axes.fill_between(x, low, high, step="mid", color=BLUE, linewidth=0.2)
        axes.set(xlim=(axis.min(), axis.max()), ylim=(0, 100), yticks=[0, 100])
        axes.set_ylabel(label, rotation=0, horizontalalignment="right", verticalalignment="center")
        axes.tick_params(labelbottom=axes is grid[-1])
    grid[-1].set_xlabel(xlabel)
    return figure


def _table(shares: np.ndarray, labels: list[str], features: np.ndarray, top: int) -> Figure:
    best = np.argsort(-shares.sum(axis=0), kind="stable")[:top]
    figure, (axes,) = panels(size=(PAGE_WIDTH, 1.6 + 0.36 * len(labels)))
    axes.pcolormesh(shares[:, best], cmap="Blues", vmin=0, vmax=100, edgecolors="white", linewidth=0.5)
    for (row, column), share in np.ndenumerate(shares[:, best]):
        if share:
            colour = "white" if share > 55 else INK
            axes.text(column + 0.5, row + 0.5, f"{share:.0f}", color=colour, size=6, ha="center", va="center")
    names = [short(name, 24) for name in features[best]]
    axes.set_xticks(np.arange(len(best)) + 0.5, names, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
