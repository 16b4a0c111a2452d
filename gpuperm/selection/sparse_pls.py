"""Sparse PLS (Chun and Keleş 2010), for a whole grid of thresholds at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuperm.crossval.candidates import fewest_best
from gpuperm.estimators.preprocessing import Scaled
from gpuperm.options import ModelOptions, check_count
from gpuperm.selection.base import SparseRegressor, check_grid, check_number
from gpuperm.selection.training import TuningData
from gpuperm_kernels.arrays import inverse_root
from gpuperm_kernels.stacked.masked import masked_coefficients

DIRECTION_STEPS = 100
DIRECTION_CHANGE = 1e-8
EXHAUSTED = 1e-12
"""Covariances with the residual below this share of those with Y are rounding error."""


def sparse_path(X: np.ndarray, Y: np.ndarray, etas: np.ndarray, n_components: int) -> Iterator[np.ndarray]:
    """The coefficients, etas x responses x features, with 1 to `n_components` components.

    Each step adds the features of a sparse direction for the residual, then refits PLS on all added so far.
    """
    active = np.zeros((len(etas), X.shape[1]), dtype=bool)
    covariances = np.broadcast_to(Y.T @ X, (len(etas), Y.shape[1], X.shape[1]))
    floor = EXHAUSTED * np.abs(covariances[0]).max()
    for count in range(1, n_components + 1):
        active |= _direction_support(covariances, etas[:, None], floor)
        # On collinear data many thresholds give the same set.
        packed = np.packbits(active, axis=1)
        _, first, copies = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        coefficients = masked_coefficients(X, Y, active[first].astype(np.float64), count)
        yield coefficients[copies]
        residuals = Y.T - np.tensordot(coefficients, X.T, 1)
        covariances = np.tensordot(residuals, X, 1)[copies]


def _direction_support(covariances: np.ndarray, etas: np.ndarray, floor: float) -> np.ndarray:
    """Where c is not 0 at the fixed point of c = threshold(Z'Z Z'Z c), for each Z (responses x features)."""
    sizes = np.abs(covariances).max(axis=1)
    largest = sizes.max(axis=1, keepdims=True)
    if covariances.shape[1] == 1:
        return (sizes > etas * largest) & (largest > floor)
    Z = covariances * inverse_root(largest**2, floor**2)[:, :, None]
    # The start is c = 1, as in R's spls. Where that cancels exactly, it is the strongest feature.
    mixes = Z.sum(axis=2)
    mixes = np.where(mixes.any(axis=1, keepdims=True), mixes, Z[np.arange(len(Z)), :, sizes.argmax(axis=1)])
    gram, support, moving = Z @ Z.mT, np.zeros_like(sizes, dtype=bool), np.arange(len(Z))
    for _ in range(DIRECTION_STEPS):
        direction = (mixes[:, None, :] @ gram @ Z)[:, 0]
        threshold = etas * np.abs(direction).max(axis=1, keepdims=True)
        direction -= np.clip(direction, -threshold, threshold)
        support[moving] = direction != 0
        last, mixes = mixes, (Z @ direction[:, :, None])[..., 0]
        mixes *= inverse_root(np.sum(mixes**2, axis=1, keepdims=True))
        going = np.abs(mixes - last).max(axis=1) > DIRECTION_CHANGE
        if not going.any():
            break
        if not going.all():
            Z, gram, etas, mixes, moving = (array[going] for array in (Z, gram, etas, mixes, moving))
    return support


def sparse_coefficients(X: np.ndarray, Y: np.ndarray, eta: float, n_components: int) -> np.ndarray:
    *_, last = sparse_path(X, Y, np.array([eta]), n_components)
    return last[0]


class SparsePLS(SparseRegressor):
    """Sparse PLS with a fixed number of components and threshold.

    Parameters
    ----------
    eta
        From 0, which is plain PLS, to below 1. Each component adds the features whose weight exceeds this
        share of the largest.
    scale, scale_y, missing
        As in `PLS`.

    Attributes
    ----------
    support_
        Which features the model uses; `transform` keeps those columns.
    coef_, intercept_
        In the units of X and y: (features,) for a vector y, otherwise (responses, features).
    beta_
        The coefficients for scaled X and centred y.
    """

    def __init__(
        self,
        n_components: int = 2,
        eta: float = 0.5,
        *,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.n_components, self.eta = n_components, eta
        self.scale, self.scale_y, self.missing = scale, scale_y, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        check_count("n_components", self.n_components)
        check_number("eta", self.eta, below=1)
        self.n_components_ = samples.most_components(self.n_components)
        return sparse_coefficients(X.values(), samples.Y, self.eta, self.n_components_)


class SparsePLSCV(SparseRegressor):
    """Sparse PLS at the threshold and number of components with the least cross-validated error.

    Parameters
    ----------
    etas
        The thresholds to try; by default 0, 0.01, ..., 0.99.
    cv, random_state
        A number of random folds and their seed, or a scikit-learn splitter.

    Attributes
    ----------
    eta_, n_components_
        What was chosen; a tie goes to fewer components, then to the higher threshold.
    etas_, mse_path_
        The thresholds in rising order, and the mean squared error for each x number of components.
        Its least value is optimistic: judge the model by `compare` or an outer cross-validation.
    """

    def __init__(
        self,
        max_components: int = 15,
        etas: Any = None,
        *,
        cv: Any = 10,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
        random_state: Any = 0,
    ) -> None:
        self.max_components, self.etas, self.cv, self.random_state = max_components, etas, cv, random_state
        self.scale, self.scale_y, self.missing = scale, scale_y, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        check_count("max_components", self.max_components)
        self.etas_ = np.arange(100) / 100 if self.etas is None else check_grid("etas", self.etas, below=1)
        most = samples.most_components(self.max_components)
        press, n_values = np.zeros((most, len(self.etas_))), 0
        for fold in samples.folds(self.cv, self.random_state):
            n_values += fold.Y_held.size
            fold = fold.compact()
            for row, coefficients in zip(press, sparse_path(fold.X, fold.Y, self.etas_, most), strict=True):
                row += np.sum(
                    (fold.Y_held.T - np.tensordot(coefficients, fold.X_held.T, 1)) ** 2, axis=(1, 2)
                )
        self.mse_path_ = press.T / n_values
        count, from_top = divmod(int(fewest_best(press[:, ::-1].ravel())), len(self.etas_))
        self.n_components_, self.eta_ = count + 1, float(self.etas_[-1 - from_top])
        return sparse_coefficients(X.values(), samples.Y, self.eta_, self.n_components_)
