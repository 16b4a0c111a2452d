"""Coefficients along a spectral axis, with the selected bands."""

import numpy as np
from matplotlib.axes import Axes

from gpuperm.output.figures import marks
from gpuperm.output.figures.response_view import (
    MOST_LABELS,
    ResponseView,
    draw_selected,
)
from gpuperm.output.figures.style import BLUE, INK, PALE, VERMILION
from gpuperm.spectra import gaps, intervals, spell


def draw_spectrum(axes: Axes, one: ResponseView, axis: np.ndarray) -> None:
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
    draw_selected(axes, axis[selected], values[selected], 2.8)
    axes.margins(y=0.08)
    axes.set_xlim(sides[0], sides[-1])
    _draw_bands(axes, one, axis)
    marks.name_points(axes, _band_labels(one, axis), avoid=(axis, values))


def _band_labels(one: ResponseView, axis: np.ndarray) -> list[tuple[float, float, str]]:
    """The range of each of the strongest selected bands, at the band's peak."""
    bands = intervals(axis, one["selected"])
    starts = np.flatnonzero(np.isin(axis, [first for first, _ in bands]))
    members = one.order()[: one["selected"].sum()]
    band_of = np.searchsorted(starts, members, side="right") - 1
    labels = []
    for band in list(dict.fromkeys(band_of))[:MOST_LABELS]:
        inside = members[band_of == band]
        peak = inside[np.abs(one.observed[inside]).argmax()]
        labels.append((axis[peak], one.observed[peak], spell(bands[band])))
    return labels


def _draw_bands(axes: Axes, one: ResponseView, axis: np.ndarray) -> None:
    """Two tracks under the curve, which show where the associated and the selected points lie."""
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom - 0.12 * (top - bottom), top)
    height = axes.get_xaxis_transform()
    for field, colour, level in (("associated", BLUE, 0.015), ("selected", VERMILION, 0.06)):
        x, _, flags = marks.envelope(axis, one[field], one[field])
        half_step = abs(np.median(np.diff(x))) / 2
        spans = [(min(run) - half_step, abs(run[1] - run[0]) + 2 * half_step) for run in intervals(x, flags)]
        if spans:
            label = f"{field.capitalize()} ranges"
            axes.broken_barh(spans, (level, 0.03), transform=height, color=colour, linewidth=0.2, label=label)
            if field == "selected":
                axes.broken_barh(spans, (0.09, 0.91), transform=height, color=colour, alpha=0.12, linewidth=0)
