"""How much each feature matters to a fitted model."""

import numpy as np

from gpuperm.estimators.factors import Fit, ratio
from gpuperm.estimators.preprocessing import Scaled
from gpuperm.estimators.responses import ScaledResponses
from gpuperm.options import check_choice

VIP_VARIANTS = ("weights", "loadings", "orthogonal", "total")


def vip(fit: Fit, n_orthogonal: int, variant: str) -> np.ndarray:
    """The root of a weighted mean over components of their squared unit vectors; its squares sum to 1."""
    factors, r2x, r2y = fit.factors, fit.x_squares, fit.y_squares
    check_choice("variant", variant, VIP_VARIANTS)
    if variant == "orthogonal" and not n_orthogonal:
        raise ValueError('The "orthogonal" VIP needs a model with orthogonal components; use "weights".')
    if variant == "weights":
        vectors, shares = factors.weights, r2y
    else:
        vectors, shares = factors.loadings, ratio(r2x, r2x.sum()) + ratio(r2y, r2y.sum())
    part = {"orthogonal": slice(n_orthogonal), "total": slice(None)}.get(variant, slice(n_orthogonal, None))
    squares, shares = vectors[:, part] ** 2, shares[part]
    return np.sqrt(ratio(squares, squares.sum(axis=0)) @ ratio(shares, shares.sum()))


def contributions(beta: np.ndarray, X: Scaled, responses: ScaledResponses) -> np.ndarray:
    """`beta`, which is for the scaled X, times the ranges of X and over the ranges of y."""
    y_ranges = np.ptp(responses.values, axis=0) / responses.scaling.factor
    return (beta.T / y_ranges).T * (np.ptp(X.centred, axis=0) * X.factor)


def s_plot(score: np.ndarray, products: np.ndarray, squares: np.ndarray) -> dict[str, np.ndarray]:
    """Each feature's covariance and correlation with `score`, from X' score and its sum of squares."""
    return {
        "covariance": products / (len(score) - 1),
        "correlation": ratio(products, np.sqrt(squares * (score @ score))),
    }
