"""Centring and scaling of columns."""

from typing import NamedTuple

import numpy as np

from gpuperm.inputs.options import check_choice

SD_POWERS = {"unit": 1.0, "pareto": 0.5, "center": 0.0}

ROUNDING = 8 * float(np.finfo(np.float64).eps)


class Scaling(NamedTuple):
    """Scaled X is (X - mean) * factor. The factor of a constant column is 0, so it drops out."""

    mean: np.ndarray
    factor: np.ndarray


def scale_factors(sd: np.ndarray, magnitude: np.ndarray, scale: str) -> np.ndarray:
    """Each column's factor; 0 where its `sd` is only the rounding error of values of that `magnitude`."""
    check_choice("scale", scale, SD_POWERS)
    varies = sd > ROUNDING * np.abs(magnitude)
    return varies / np.where(varies, sd, 1.0) ** SD_POWERS[scale]


def center_and_scale(X: np.ndarray, scale: str) -> Scaling:
    """Centre and scale the columns of a complete float64 array in place."""
    mean = X.mean(axis=0)
    X -= mean
    # The first mean is rounded at the size of the data, which would leave a spurious direction in X.
    rest = X.mean(axis=0)
    X -= rest
    factor = scale_factors(np.sqrt(np.einsum("ij,ij->j", X, X) / max(len(X) - 1, 1)), mean, scale)
    X *= factor
    return Scaling(mean + rest, factor)
