"""Imputation. It never looks at y."""

import numpy as np

from gpuperm.options import MISSING_RULES, check_choice

MIN_OBSERVED = 3
"""A feature with fewer observed values is not tested."""


def fill_values(X: np.ndarray, missing: str) -> np.ndarray:
    """What stands in for NaN in each column of X (samples x features); 0 for an empty column.

    "auto" takes half the minimum of a feature whose values are all positive, since a missing peak is
    usually one below the detection limit, and the median of any other feature.
    """
    check_choice("missing", missing, MISSING_RULES)
    gaps = np.isnan(X)
    if missing == "error" and gaps.any():
        raise ValueError('X has missing values (NaN) and missing="error"; fill them, or use missing="auto".')
    lowest = np.fmin.reduce(X, axis=0).astype(np.float64)
    if missing == "half_min" and np.any((lowest < 0) & gaps.any(axis=0)):
        raise ValueError(
            'missing="half_min" needs values of 0 or more, but a feature with missing values has negative '
            'ones; use missing="median" or "auto".'
        )
    fills = lowest / 2
    by_median = {"median": np.isfinite(lowest), "half_min": lowest < 0}.get(missing, lowest <= 0)
    if by_median.any():
        ordered = np.sort(X[:, by_median], axis=0)  # NaN sorts last
        n_observed = len(X) - gaps[:, by_median].sum(axis=0)
        middle = np.stack([(n_observed - 1) // 2, n_observed // 2])
        fills[by_median] = np.take_along_axis(ordered, middle, axis=0).mean(axis=0, dtype=np.float64)
    return np.nan_to_num(fills)


def empty_rows(X: np.ndarray) -> np.ndarray:
    """Which samples hold nothing but gaps and zeros."""
    is_empty = np.ones(len(X), bool)
    for first in range(0, X.shape[1], 256):  # few samples are left after the first columns
        rows = np.flatnonzero(is_empty)
        is_empty[rows] = ~np.nan_to_num(X[rows, first : first + 256]).any(axis=1)
    return is_empty
