"""What every estimator does to X first."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.estimators.responses import in_row_order
from gpuperm.inputs.missing import fill_values
from gpuperm.inputs.scaling import center_and_scale
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.spectrum import Spectrum, decompose


class Scaled(NamedTuple):
    """The training X, imputed, centred and scaled.

    `squares` are its columns' sums of squares, and `offset` is the norm of what centring took away.
    """

    values: np.ndarray
    squares: np.ndarray
    offset: float

    @property
    def n_varying(self) -> int:
        return int(np.count_nonzero(self.squares))

    def kernel(self, vectors: np.ndarray) -> np.ndarray:
        return self.values @ (self.values.T @ vectors)

    def spectrum(self) -> Spectrum:
        varying = self.values if self.squares.all() else self.values[:, self.squares > 0]
        return decompose(HeldColumns(varying.T), offset=self.offset)


class Preprocessing(BaseEstimator):
    """Learns fills, means and scale factors from the training samples, and applies them to others."""

    scale: str
    missing: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        tags.target_tags.required = True
        return tags

    def _fit_preprocessing(self, X: Any, y: Any, *, multi_output: bool) -> tuple[Scaled, np.ndarray]:
        X, y = validate_data(
            self,
            X,
            in_row_order(X, y),
            dtype=np.float64,
            copy=True,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2,
            multi_output=multi_output,
        )
        self.fill_values_ = fill_values(X, self.missing)
        self._fill(X)
        self.x_mean_, self.x_factor_ = center_and_scale(X, self.scale)
        if not self.x_factor_.any():
            raise ValueError("Every feature of X is constant; give at least one that varies.")
        offset = np.sqrt(len(X)) * np.linalg.norm(self.x_mean_ * self.x_factor_)
        return Scaled(X, np.einsum("ij,ij->j", X, X), float(offset)), y

    def _fill(self, X: np.ndarray) -> None:
        gaps = np.isnan(X)
        if gaps.any():
            if self.missing == "error":
                fill_values(X, self.missing)  # raises, in the words used by fit
            np.copyto(X, self.fill_values_, where=gaps)

    def _imputed(self, X: Any) -> np.ndarray:
        """A checked, complete copy of new samples."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64, copy=True, ensure_all_finite="allow-nan")
        self._fill(X)
        return X

    def _scaled(self, X: Any) -> np.ndarray:
        X = self._imputed(X)
        X -= self.x_mean_
        X *= self.x_factor_
        return X
