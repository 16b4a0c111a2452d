"""How far a sample lies from the centre of a model's plane, and from the plane itself."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from gpuperm.estimators.factors import Factors, ratio, sums_of_squares
from gpuperm.estimators.preprocessing import Scaled
from gpuperm.options import check_choice, check_share

LIMIT_METHODS = ("moments", "f")

NO_RESIDUAL = 1e-20
"""A residual with this share of its sample's sum of squares is rounding error."""


def residual_squares(X: np.ndarray, factors: Factors) -> np.ndarray:
    """Each row's sum of squares of X - TP'."""
    left = sums_of_squares((X - (X @ factors.rotations) @ factors.loadings.T).T)
    return left * (left > NO_RESIDUAL * sums_of_squares(X.T))


@dataclass(frozen=True)
class Plane:
    """All the components of a model, and the training samples' squared distances from them."""

    factors: Factors
    residuals: np.ndarray
    n_features: int

    @classmethod
    def through(cls, X: Scaled, factors: Factors) -> "Plane":
        return cls(factors, residual_squares(X.values(), factors), X.n_varying)

    @property
    def size(self) -> tuple[int, int]:
        """Training samples, and components that are not spent."""
        return len(self.residuals), int(self.factors.scores.any(axis=0).sum())

    def hotelling_t2(self, X: np.ndarray) -> np.ndarray:
        sd = self.factors.scores.std(axis=0, ddof=1)
        training, scores = ratio(self.factors.scores, sd), ratio(X @ self.factors.rotations, sd)
        return (len(training) - 1) * sums_of_squares(
            np.linalg.pinv(np.linalg.qr(training, mode="r")).T @ scores.T
        )

    def hotelling_t2_limit(self, alpha: float, new_samples: bool) -> float:
        check_share("alpha", alpha)
        n, k = self.size
        if new_samples:
            return float(k * (n**2 - 1) / (n * (n - k)) * stats.f.isf(alpha, k, n - k))
        share = stats.beta.isf(alpha, k / 2, (n - k - 1) / 2) if k < n - 1 else 1.0
        return float((n - 1) ** 2 / n * share)

    def distance(self, X: np.ndarray) -> np.ndarray:
        squares = residual_squares(X, self.factors)
        return np.sqrt(squares / self._pooled_residual())

    def distance_limit(self, alpha: float, method: str) -> float:
        check_share("alpha", alpha)
        check_choice("method", method, LIMIT_METHODS)
        n, k = self.size
        squares = self.residuals / self._pooled_residual()
        if method == "f":
            return float(
                np.sqrt(stats.f.isf(alpha, self.n_features - k, (n - k - 1) * (self.n_features - k)))
            )
        # Box's approximation: a multiple of chi-squared with the mean and variance of the training values.
        mean, variance = squares.mean(), squares.var(ddof=1)
        if not variance:
            return float(np.sqrt(mean))
        return float(np.sqrt(stats.chi2.isf(alpha, 2 * mean**2 / variance) * variance / (2 * mean)))

    def _pooled_residual(self) -> float:
        n, k = self.size
        if k >= min(n - 1, self.n_features) or not self.residuals.any():
            raise ValueError("The model reproduces X exactly, so it has no distances; fit fewer components.")
        return float(self.residuals.sum() / (n - k - 1))
