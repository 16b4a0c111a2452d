"""Notice samples that are unlike the training samples: outliers, and those that were prepared otherwise."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gpuperm.data.history import looks_prepared

FAR = 6.0
"""In standard deviations. No sample of the training samples' kind has most of its features this far out."""

FEWEST_FEATURES, FEWEST_SAMPLES, _PROBED_ROWS = 8, 8, 20
_REMEDY = "Prepare them with prepared.preparation.apply(X).X, or put a gpuperm.Preparation in a pipeline."


def distance_limit(distances: np.ndarray, alpha: float) -> float:
    """What a share `alpha` of samples like these would exceed. Outliers among them hardly move it.

    The cube root of a sum of squares is nearly normal (Wilson and Hilferty). Its spread is taken from the
    median absolute deviation, which is as precise as a standard deviation of 37% as many values.
    """
    roots = distances ** (2 / 3)
    spread = stats.median_abs_deviation(roots, scale="normal") * np.sqrt(1 + np.pi / 2 / len(roots))
    return float((np.median(roots) + stats.t.isf(alpha, max(0.37 * len(roots), 2)) * spread) ** 1.5)


def are_far(scaled: np.ndarray, squares: np.ndarray, n_training: int) -> bool:
    """Whether most values of the new samples are far out. `squares` are the scaled training columns'."""
    varies = squares > 0
    if n_training < FEWEST_SAMPLES or varies.sum() < FEWEST_FEATURES:
        return False
    probed = scaled[:: 1 + len(scaled) // _PROBED_ROWS]
    return bool(np.mean(np.square(probed) > FAR**2 * squares / (n_training - 1), where=varies) > 0.5)


def warn_of_strangers(
    X: Any, scaled: np.ndarray, squares: np.ndarray, n_training: int, was_prepared: bool
) -> None:
    """X is as it was given, and `was_prepared` says whether the training table came from `prepare`."""
    if are_far(scaled, squares, n_training):
        warnings.warn(
            f"Most values of these samples are more than {FAR:g} standard deviations from those of the "
            "training samples, so their predictions mean nothing. Are they raw, or in other units? "
            + _REMEDY,
            stacklevel=4,
        )
    elif was_prepared and isinstance(X, pd.DataFrame) and not looks_prepared(X):
        warnings.warn(
            f"The model was fitted to prepared samples, and these seem not to be. {_REMEDY}",
            stacklevel=4,
        )
