"""Notice samples that are unlike the training samples: outliers, and those that were prepared otherwise."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gpuperm.data.history import looks_prepared
from gpuperm.estimators.distances import residual_squares
from gpuperm.estimators.factors import Factors, ratio

FAR = 10.0
"""The distance of a typical new sample, beyond which they cannot be of the training samples' kind."""

FEWEST_LEFT = 5
"""With fewer samples or features beyond the components, the training residuals are no yardstick."""

_PROBED_ROWS = 20
_REMEDY = "Prepare them with prepared.preparation.apply(X).X, or put a gpuperm.Preparation in a pipeline."


def distance_limit(distances: np.ndarray, alpha: float, all_count: bool = False) -> float:
    """What a share `alpha` of samples like these would exceed. Outliers hardly move it, unless `all_count`.

    The cube root of a sum of squares is nearly normal (Wilson and Hilferty). Its spread is taken from the
    median absolute deviation, which is as precise as a standard deviation of 37% as many values.
    """
    roots = distances ** (2 / 3)
    spread = stats.median_abs_deviation(roots, scale="normal") * np.sqrt(1 + np.pi / 2 / len(roots))
    limit = np.median(roots) + stats.t.isf(alpha, max(0.37 * len(roots), 2)) * spread
    if all_count:
        limit = max(limit, roots.mean() + stats.t.isf(alpha, len(roots) - 1) * roots.std(ddof=1))
    return float(limit**1.5)


def _typical_distance(scaled: np.ndarray, factors: Factors, squares: np.ndarray, r2x: float) -> float:
    """Of some of the rows, the median DModX or the median score in standard deviations, if that is larger.

    The training residual comes from R²X, without a pass over X.
    """
    n_samples, n_components = factors.scores.shape
    if min(n_samples - 1, np.count_nonzero(squares)) - n_components < FEWEST_LEFT:
        return 0.0
    pooled = squares.sum() * max(1 - r2x, 1e-8) / (n_samples - n_components - 1)
    probed = scaled[:: 1 + len(scaled) // _PROBED_ROWS]
    within = np.square(ratio(probed @ factors.rotations, factors.scores.std(axis=0))).mean(axis=1)
    return float(np.sqrt(np.median(np.maximum(residual_squares(probed, factors) / pooled, within))))


def warn_of_strangers(
    X: Any, scaled: np.ndarray, factors: Factors, squares: np.ndarray, r2x: float, was_prepared: bool
) -> None:
    """X is as it was given, `squares` are the scaled training columns', and those `was_prepared` or not."""
    if (distance := _typical_distance(scaled, factors, squares, r2x)) > FAR:
        warnings.warn(
            f"These samples lie {distance:.0f} times as far from the model as its training samples, "
            f"so their predictions mean nothing. Are they raw, or in other units? {_REMEDY}",
            stacklevel=4,
        )
    elif was_prepared and isinstance(X, pd.DataFrame) and not looks_prepared(X):
        warnings.warn(
            f"The model was fitted to prepared samples, and these seem not to be. {_REMEDY}",
            stacklevel=4,
        )
