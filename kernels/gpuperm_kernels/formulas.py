"""Formulas for one value. The CPU compiles each into a single pass, and a GPU applies it to whole arrays."""

import numpy as np

from gpuperm_kernels.arrays import Array


def studentized(slope: Array, squares: Array, pull: Array, limits: tuple[float, float, float]) -> Array:
    """The slope over its standard error, whose square is `squares - weight * pull * slope`.

    `limits` are that weight; the least variance; and the share of the subtracted part that must be left.
    Where less is left, too many digits were lost, and the result is not finite.
    """
    weight, least, least_left = limits
    explained = weight * pull * slope
    variance = squares - explained
    is_sound = (variance >= least_left * explained) | (least_left == 0)
    return slope / np.sqrt(np.maximum(variance, least) * is_sound)


def is_doubtful(value: Array, threshold: Array, margin: Array) -> Array:
    """Whether it is within the margin of the threshold in size, or not finite."""
    distance = np.abs(np.abs(value) - threshold)
    return ~((distance > margin) & (distance < np.inf))
