"""Figures of results. They are plain Matplotlib figures, made without pyplot."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpuperm.analysis.results import FeatureResult, Result
from gpuperm.output.figures import features, prediction
from gpuperm.output.figures.style import house_style, to_files
from gpuperm.spectra import axis_of

__all__ = ["KINDS", "kinds_of", "plot", "to_files"]

KINDS: dict[str, Callable[..., Figure]] = {
    "coefficients": features.coefficients,
    "ranked": features.ranked,
    "null": features.null,
    "permutation": prediction.permutation,
    "components": prediction.components,
    "scores": prediction.scores,
    "roc": prediction.roc,
    "predictions": prediction.predictions,
    "s_plot": prediction.s_plot,
}


def kinds_of(result: Result) -> list[str]:
    """The figures that `result` has, the main one first."""
    if not isinstance(result, FeatureResult):
        return ["permutation", "components", "scores", "roc" if result.classes else "predictions", "s_plot"]
    kinds = ["ranked", "coefficients"] if axis_of(result.features) is None else ["coefficients", "ranked"]
    return [*kinds, "null"] if np.isfinite(result.null_low).any() else kinds


def plot(result: Result, kind: str | None = None, **options: Any) -> Figure:
    """Draw one figure of `result`; the main one by default.

    A feature result has ``coefficients`` (options `response`, `xlabel`), ``ranked`` (`response`, `top`) and
    ``null`` (`feature`, `response`). A model result has ``permutation``, ``components``, ``scores``
    (`held_out`), ``s_plot``, and ``roc`` for classes or ``predictions`` for numbers.
    """
    kinds = kinds_of(result)
    kind = kinds[0] if kind is None else kind
    if kind not in kinds:
        raise ValueError(f"This result has no {kind!r} figure. Choose from {', '.join(kinds)}.")
    accepted = list(signature(KINDS[kind]).parameters)[1:]
    if unknown := [name for name in options if name not in accepted]:
        raise ValueError(
            f"The {kind} figure has no option {unknown[0]!r}. It takes {', '.join(accepted) or 'none'}."
        )
    with house_style():
        figure = KINDS[kind](result, **options)
        for axes in figure.axes:
            # Later ticks copy the first, which would otherwise be made at drawing time in the user's style.
            axes.xaxis.get_major_ticks(1)
            axes.yaxis.get_major_ticks(1)
    return figure
