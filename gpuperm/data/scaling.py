"""Centring and scaling of columns."""

from typing import NamedTuple

import numpy as np

from gpuperm.options import SCALES, check_choice
from gpuperm.wording import some

SD_POWERS = {"unit": 1.0, "pareto": 0.5, "center": 0.0}

ROUNDING = 8 * float(np.finfo(np.float64).eps)

PROJECTION_ROUNDING = 1000
"""Projecting covariates out can leave this many times the rounding error of subtracting a mean."""

LARGEST = 1e50
"""Squares of squares of the data are formed; beyond this, or below its inverse, they leave float64."""

OFF_CENTRE = 1e-14
"""A mean within this share of the standard deviation stays below the cut at the numerical rank."""


class Scaling(NamedTuple):
    """Scaled X is (X - mean) * factor, and `squares` are its columns' sums of squares.

    The factor of a constant column is 0, so it drops out.
    """

    mean: np.ndarray
    factor: np.ndarray
    squares: np.ndarray


def scale_factors(sd: np.ndarray, magnitude: np.ndarray, scale: str) -> np.ndarray:
    """Each column's factor; 0 where its `sd` is only the rounding error of values of that `magnitude`."""
    check_choice("scale", scale, SCALES)
    varies = sd > ROUNDING * np.abs(magnitude)
    return varies / np.where(varies, sd, 1.0) ** SD_POWERS[scale]


def center(X: np.ndarray, scale: str, out: np.ndarray) -> Scaling:
    """Centre the columns of a complete float64 array into `out`. The factors are found, but not applied."""
    weights = np.full(len(X), 1 / len(X))
    mean = weights @ X
    X = np.subtract(X, mean, out=out)
    # That mean is rounded at the size of the data, which can leave a spurious direction in X.
    rest, squares = weights @ X, np.einsum("ij,ij->j", X, X)
    if (rest * rest > OFF_CENTRE**2 / len(X) * squares).any():
        X -= rest
        mean, squares = mean + rest, np.einsum("ij,ij->j", X, X)
    factor = scale_factors(np.sqrt(squares / max(len(X) - 1, 1)), mean, scale)
    return Scaling(mean, factor, squares * factor * factor)


def center_and_scale(X: np.ndarray, scale: str) -> Scaling:
    """In place."""
    scaling = center(X, scale, X)
    if scale != "center" or not scaling.factor.all():
        X *= scaling.factor
    return scaling


def refuse_extremes(names: np.ndarray, magnitudes: np.ndarray) -> None:
    if (extreme := (magnitudes > LARGEST) | ((magnitudes > 0) & (magnitudes < 1 / LARGEST))).any():
        raise ValueError(
            f"The values of {some(names[extreme])} are beyond {LARGEST:g} or all below {1 / LARGEST:g}, "
            "which the arithmetic cannot hold; change their units."
        )
