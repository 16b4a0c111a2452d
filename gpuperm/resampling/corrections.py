"""Corrections for testing many features."""

import math

import numpy as np
from scipy.special import digamma
from scipy.stats import false_discovery_control


def lone_factor(correction: str, n_tests: int) -> float:
    """What the correction multiplies the p-value of a lone hit by."""
    if correction == "fdr_by":
        return n_tests * float(digamma(n_tests + 1) + np.euler_gamma)
    return 1 if correction in ("none", "max_t") else n_tests


def adjust(p_values: np.ndarray, correction: str) -> np.ndarray:
    """Adjusted p-values, over all the entries. Max-T needs the joint null, and is counted elsewhere."""
    if correction.startswith("fdr"):
        return false_discovery_control(p_values, axis=None, method=correction[-2:]).reshape(p_values.shape)
    if correction != "holm":
        return np.minimum(lone_factor(correction, p_values.size) * p_values, 1)
    order, adjusted = np.argsort(p_values, axis=None), np.empty(p_values.size)
    adjusted[order] = np.maximum.accumulate(p_values.ravel()[order] * np.arange(p_values.size, 0, -1))
    return np.minimum(adjusted, 1).reshape(p_values.shape)


def fewest_together(smallest_p: float, correction: str, n_tests: int, alpha: float) -> int | None:
    """How many tests must reach the smallest p-value for any to pass; None if that can never be."""
    needed = max(1, math.ceil(smallest_p * lone_factor(correction, n_tests) / alpha * (1 - 1e-12)))
    return needed if needed <= (n_tests if correction.startswith("fdr") else 1) else None
