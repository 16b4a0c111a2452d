"""What prediction needs of a fitted estimator, as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuperm.estimators.distances import Plane, residual_squares
from gpuperm.estimators.factors import Factors, sums_of_squares


@dataclass(frozen=True, eq=False)
class LinearModel:
    """For p features, q responses, k components and n training samples.

    fills, means, factors : (p,). Scaled X is (X - means) * factors, once its gaps hold the fills.
    coefficients, y_means : (p, q) and (q,), for scaled X.
    scores, loadings, rotations : (n, k), (p, k) and (p, k), of all components.
    squares, residuals : sums of squares of the scaled training columns, and of each row's residual.
    """

    fills: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    coefficients: np.ndarray
    y_means: np.ndarray
    scores: np.ndarray
    loadings: np.ndarray
    rotations: np.ndarray
    squares: np.ndarray
    residuals: np.ndarray

    def __post_init__(self) -> None:
        (p, q), (n, k) = self.coefficients.shape, self.scores.shape
        shapes = [(p,), (p,), (p,), (p, q), (q,), (n, k), (p, k), (p, k), (p,), (n,)]
        if [array.shape for array in vars(self).values()] != shapes:
            raise ValueError("the model's arrays do not fit each other")

    @classmethod
    def fitted(cls, estimator: Any, X: np.ndarray, Y: np.ndarray) -> "LinearModel":
        """Fit one of the regressors to Y (samples x responses)."""
        estimator.fit(X, Y)
        scaling = estimator.fill_values_, estimator.x_mean_, estimator.x_factor_
        scores, loadings, rotations = (
            np.hstack([getattr(estimator, f"{kind}_{name}_") for kind in ("orthogonal", "x")])
            for name in ("scores", "loadings", "rotations")
        )
        scaled = _scaled(X, *scaling)
        residuals = residual_squares(scaled, Factors(rotations, scores, loadings, rotations))
        line, plane = (estimator.beta_b_.T, estimator.y_mean_), (scores, loadings, rotations)
        return cls(*scaling, *line, *plane, sums_of_squares(scaled), residuals)

    @cached_property
    def plane(self) -> Plane:
        factors = Factors(self.rotations, self.scores, self.loadings, self.rotations)
        return Plane(factors, self.residuals, int(np.count_nonzero(self.squares)))

    def scaled(self, X: np.ndarray) -> np.ndarray:
        return _scaled(X, self.fills, self.means, self.factors)

    def dmodx(self, squares: np.ndarray) -> np.ndarray:
        """From residual sums of squares. NaN if the model leaves nothing of the training samples."""
        n_samples, n_components = self.plane.size
        if not self.residuals.any():
            return np.full(len(squares), np.nan)
        return np.sqrt(squares * max(n_samples - n_components - 1, 1) / self.residuals.sum())


def _scaled(X: np.ndarray, fills: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    scaled = np.where(np.isnan(X), fills, X)
    scaled -= means
    scaled *= factors
    return scaled
