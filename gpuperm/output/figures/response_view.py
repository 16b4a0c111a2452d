"""One response's part of a feature result, as the figures read it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from gpuperm.analysis.results import FeatureResult
from gpuperm.models.statistics import statistic_named
from gpuperm.output.figures import marks
from gpuperm.output.figures.style import BLUE, GREY, VERMILION, short

MOST_RESPONSES = 6

MOST_LABELS = 8


@dataclass(frozen=True)
class ResponseView:
    """One response's share of a result."""

    result: FeatureResult
    index: int

    def __getitem__(self, field: str) -> np.ndarray:
        values = getattr(self.result, field)
        return values if len(self.result.responses) == 1 else values[:, self.index]

    @property
    def _is_coefficient(self) -> bool:
        return statistic_named(self.result.settings["statistic"]).is_coefficient

    @property
    def observed(self) -> np.ndarray:
        """The values on whose scale the null is given."""
        return self["coef" if self._is_coefficient else "statistic"]

    @property
    def quantity(self) -> str:
        if not self._is_coefficient:
            return self.result.settings["statistic"].upper()
        positive = self.result.positive_class
        return "Coefficient" if positive is None else f"Coefficient (+ predicts {short(positive, 16)})"

    @property
    def name(self) -> str:
        return short(self.result.responses[self.index], 20)

    @property
    def title(self) -> str:
        return f"{self.name}: {self['associated'].sum():,} associated, {self['selected'].sum():,} selected"

    @property
    def null_label(self) -> str:
        return f"{100 * (1 - self.result.settings['alpha']):g}% null interval"

    def order(self) -> np.ndarray:
        order = self.result.ranking(self.index)
        return order[np.isin(self["status"][order], ("tested", "filtered"))]

    def draw_outcomes(self, axes: Axes, x: np.ndarray, y: np.ndarray, rows: np.ndarray | slice) -> None:
        """A marker for each of the features `rows`, by what the test made of it."""
        selected, associated = self["selected"][rows], self["associated"][rows]
        size, rest, only = marks.dot_size(len(x)), ~selected & ~associated, associated & ~selected
        marks.dots(axes, x[rest], y[rest], size=0.8 * size, color=GREY, label="Not associated")
        marks.dots(
            axes, x[only], y[only], size=max(size, 2.5), color=BLUE, marker="s", label="Associated only"
        )
        draw_selected(axes, x[selected], y[selected], max(size, 3))


def views_of(
    result: FeatureResult, response: str | None, most: int | None = MOST_RESPONSES
) -> list[ResponseView]:
    """The response asked for; otherwise all, or as many as fit of those with the most findings."""
    if response is not None:
        if str(response) not in result.responses:
            raise ValueError(f"There is no response {response!r}. Choose from {', '.join(result.responses)}.")
        return [ResponseView(result, result.responses.index(str(response)))]
    counts = (result.selected | result.associated).reshape(len(result.features), -1).sum(axis=0)
    return [ResponseView(result, index) for index in sorted(np.argsort(-counts, kind="stable")[:most])]


def column_of(result: FeatureResult, feature: str | int) -> int:
    named = np.flatnonzero(
        (result.features.astype(str) == str(feature)) | (result.shown_names == str(feature))
    )
    if len(named):
        return int(named[0])
    if isinstance(feature, int | np.integer) and 0 <= feature < len(result.features):
        return int(feature)
    raise ValueError(f"There is no feature {feature!r}. Give one of result.features, or its position.")


def draw_selected(axes: Axes, x: np.ndarray, y: np.ndarray, size: float) -> None:
    look = {"color": VERMILION, "marker": "D", "markeredgecolor": "white", "markeredgewidth": 0.3}
    marks.dots(axes, x, y, size=1.1 * size, zorder=3, label="Selected", **look)
