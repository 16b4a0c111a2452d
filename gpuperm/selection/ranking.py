"""Features ranked by the coefficients or the VIP of a cross-validated model."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuperm.crossval.candidates import fewest_best
from gpuperm.estimators import PLS
from gpuperm.estimators.preprocessing import Scaled
from gpuperm.options import ModelOptions, check_choice, check_count
from gpuperm.selection.base import Selector, check_number
from gpuperm.selection.training import TuningData
from gpuperm_kernels.arrays import inverse_root
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.factorization import decompose

MOST_PLS_COMPONENTS = 15


class RankingSelector(Selector):
    """Keeps the features whose importance is above `threshold` for any response.

    Parameters
    ----------
    method
        ``"pls"`` or ``"pcr"``: the absolute coefficients of one model of all the responses, by NIPALS or on
        principal components. ``"vip"``: the VIP of a PLS model of each response.
    threshold
        Importances have a mean square of 1, as VIP has, so 1 is the usual greater-than-one rule. The rule
        controls no error rate: it selects features from pure noise too.
    max_components
        The most that cross-validation may choose; by default 15 for PLS, and all for PCR.
    cv, random_state
        A number of random folds and their seed, or a scikit-learn splitter.

    Attributes
    ----------
    importances_, n_components_
        Responses x features, and the count chosen for each response.
    """

    def __init__(
        self,
        method: str = "vip",
        threshold: float = 1.0,
        *,
        max_components: int | None = None,
        cv: Any = 10,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
        random_state: Any = 0,
    ) -> None:
        self.method, self.threshold, self.max_components = method, threshold, max_components
        self.cv, self.random_state = cv, random_state
        self.scale, self.scale_y, self.missing = scale, scale_y, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        check_choice("method", self.method, ("vip", "pls", "pcr"))
        check_number("threshold", self.threshold)
        if self.max_components is not None:
            check_count("max_components", self.max_components)
        values = X.values()
        if self.method == "pcr":
            count, weights = self._pcr(values, samples)
            counts = [count]
        elif self.method == "pls":
            model = self._pls(values, samples)
            counts, weights = [model.n_components_], model.coef_
        else:
            models = [self._pls(values, replace(samples, Y=y[:, None])) for y in samples.Y.T]
            counts, weights = [one.n_components_ for one in models], np.array([one.vip_ for one in models])
        self.n_components_ = np.resize(counts, len(weights))
        mean_squares = np.sum(weights**2, axis=1, keepdims=True) / np.count_nonzero(self.x_factor_)
        self.importances_ = np.abs(weights) * inverse_root(mean_squares)
        return self.importances_ > self.threshold

    def _pls(self, X: np.ndarray, samples: TuningData) -> PLS:
        most = self.max_components or MOST_PLS_COMPONENTS
        count = samples.best_components(most, self.cv, self.random_state, simpls=False)
        return PLS(count, "nipals", scale="center", scale_y=False).fit(X, samples.Y)

    def _pcr(self, X: np.ndarray, samples: TuningData) -> tuple[int, np.ndarray]:
        press = np.zeros(samples.most_components(self.max_components or len(X)))
        for fold in samples.folds(self.cv, self.random_state):
            rotations, loadings = _principal_components(fold.X, fold.Y, len(press))
            predictions = np.cumsum((fold.X_held @ rotations).T[:, :, None] * loadings[:, None, :], axis=0)
            press += np.sum((fold.Y_held - predictions) ** 2, axis=(1, 2))
        count = int(fewest_best(press)) + 1
        rotations, loadings = _principal_components(X, samples.Y, count)
        return count, (rotations @ loadings).T


def _principal_components(X: np.ndarray, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rotations of X to its unit scores, and the loadings of Y on those; zeros beyond the rank."""
    scores, duals = np.zeros((2, len(X), count))
    if X.any():
        spectrum = decompose(HeldColumns(X.T))
        scores[:, : spectrum.rank] = spectrum.vectors[:, :count]
        duals[:, : spectrum.rank] = (spectrum.vectors / spectrum.eigenvalues)[:, :count]
    return X.T @ duals, scores.T @ Y
