"""Figures of results. They are plain Matplotlib figures, made without pyplot."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpuperm.analysis.results import FeatureResult, ModelResult, Result
from gpuperm.analysis.set_result import SetResult
from gpuperm.output.figures import effects, features, loadings, prediction, scores, sets
from gpuperm.output.figures.style import house_style, to_files, wrap_titles
from gpuperm.spectra import axis_of

__all__ = ["FEATURE_KINDS", "KINDS", "MODEL_KINDS", "SET_KINDS", "kinds_of", "plot", "to_files"]

FEATURE_KINDS: dict[str, Callable[..., Figure]] = {
    "ranked": features.ranked,
    "coefficients": features.coefficients,
    "volcano": effects.volcano,
    "boxes": effects.boxes,
    "heatmap": effects.heatmap,
    "null": features.null,
}
MODEL_KINDS: dict[str, Callable[..., Figure]] = {
    "permutation": prediction.permutation,
    "components": prediction.components,
    "rmsecv": prediction.rmsecv,
    "scores": scores.scores,
    "roc": prediction.roc,
    "confusion": prediction.confusion,
    "predictions": prediction.predictions,
    "vip": loadings.vip,
    "s_plot": loadings.s_plot,
}
SET_KINDS: dict[str, Callable[..., Figure]] = {"bands": sets.bands, "sets": sets.ranked}
KINDS = FEATURE_KINDS | MODEL_KINDS | SET_KINDS


def _offered(result: Result) -> dict[str, bool]:
    """The figures that can be drawn, the main one first, and whether each is worth saving unasked."""
    if isinstance(result, FeatureResult):
        is_spectrum = axis_of(result.features) is not None
        kinds = dict.fromkeys(["coefficients", "ranked"] if is_spectrum else ["ranked", "coefficients"], True)
        kinds["volcano"] = not is_spectrum
        if result.top_values is not None:
            has_findings = bool(result.n_associated or result.n_selected) and not is_spectrum
            kinds |= {"boxes": has_findings, "heatmap": has_findings and len(result.classes) > 2}
        return kinds | ({"null": True} if np.isfinite(result.null_low).any() else {})
    if isinstance(result, SetResult):
        return {"sets": True} if result.axis is None else {"bands": True, "sets": False}
    assert isinstance(result, ModelResult)
    of_response = ["scores", "roc", "confusion"] if result.classes else ["rmsecv", "scores", "predictions"]
    kinds = dict.fromkeys(
        ["permutation", "components", *of_response, *["vip"] * (result.vip is not None)], True
    )
    return kinds | {"s_plot": result.settings["model"]["scale"] != "unit"}  # else its points lie on a line


def kinds_of(result: Result) -> list[str]:
    """The figures that are saved with `result`, the main one first."""
    return [kind for kind, is_saved in _offered(result).items() if is_saved]


def plot(result: Result, kind: str | None = None, **options: Any) -> Figure:
    """Draw one figure of `result`; the main one by default.

    A feature result has ``ranked``, ``coefficients``, ``volcano``, ``boxes``, ``heatmap`` and ``null``. A
    model result has ``permutation``, ``components``, ``scores``, ``vip`` and ``s_plot``; and ``roc`` and
    ``confusion`` for classes, or ``rmsecv`` and ``predictions`` for numbers. A set result has ``sets``, and
    on a spectrum ``bands``.
    """
    kinds = list(_offered(result))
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
        wrap_titles(figure)
        for axes in figure.axes:
            # Later ticks copy the first, which would otherwise be made at drawing time in the user's style.
            axes.xaxis.get_major_ticks(1)
            axes.yaxis.get_major_ticks(1)
    return figure
