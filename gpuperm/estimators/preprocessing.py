"""What every estimator does to X first."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.estimators.deferred import Deferred
from gpuperm.estimators.responses import in_row_order
from gpuperm.inputs.missing import MISSING_RULES, fill_values
from gpuperm.inputs.options import check_choice
from gpuperm.inputs.scaling import center_and_scale
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.spectrum import Spectrum, decompose

AS_FLOAT_COPY = {"dtype": np.float64, "copy": True, "ensure_all_finite": "allow-nan"}


class Scaled(NamedTuple):
    """The training X, imputed, centred and scaled. Deferred work reads `values` later: never change them.

    `squares` are its columns' sums of squares, and `offset` is the norm of what centring took away.
    """

    values: np.ndarray
    squares: np.ndarray
    offset: float

    @property
    def n_varying(self) -> int:
        return int(np.count_nonzero(self.squares))

    def kernel(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors.T @ self.values @ self.values.T).T  # as rows, which BLAS takes twice as fast

    def transposed_times(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X' first and X' second, in one pass over X."""
        products = np.concatenate([first.T, second.T]) @ self.values
        return products[: first.shape[1]].T, products[first.shape[1] :].T

    def spectrum(self) -> Spectrum:
        varying = self.values if self.squares.all() else self.values[:, self.squares > 0]
        return decompose(HeldColumns(varying.T), offset=self.offset)


def _fills_of_scaled(X: np.ndarray, factor: np.ndarray, lowest: np.ndarray, missing: str) -> np.ndarray:
    # Scaling is undone from the minimum, whose sign decides the rule and so must come back exactly.
    return fill_values((X - X.min(axis=0)) / np.where(factor, factor, 1) + lowest, missing)


def _is_plain(X: Any, y: Any, multi_output: bool) -> bool:
    """Whether these are finite float64 arrays of matching shapes; y may be text."""
    if not (type(X) is type(y) is np.ndarray and X.ndim == 2 and 1 <= y.ndim <= 1 + multi_output):
        return False
    if not (len(X) == len(y) > 1 and X.size and y.size and X.dtype == np.float64):
        return False
    is_sound = y.dtype.kind in "Uib" or (y.dtype == np.float64 and np.isfinite(y).all())
    with np.errstate(all="ignore"):
        return bool(is_sound and np.isfinite(np.ones(len(X)) @ X).all())


class Preprocessing(BaseEstimator):
    """Learns fills, means and scale factors from the training samples, and applies them to others."""

    scale: str
    missing: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        tags.target_tags.required = True
        return tags

    @property
    def fill_values_(self) -> np.ndarray:
        """What stands in for a missing value of each feature."""
        check_is_fitted(self)
        return self._fills.get()

    def _validated(self, X: Any, y: Any, multi_output: bool) -> tuple[np.ndarray, np.ndarray]:
        # scikit-learn's checks take as long as a small fit, and these arrays need none.
        if _is_plain(X, y, multi_output):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X.copy(order="K"), y
        options = {"ensure_min_samples": 2, "multi_output": multi_output}
        return validate_data(self, X, in_row_order(X, y), **AS_FLOAT_COPY, **options)

    def _fit_preprocessing(self, X: Any, y: Any, *, multi_output: bool) -> tuple[Scaled, np.ndarray]:
        check_choice("missing", self.missing, MISSING_RULES)
        X, y = self._validated(X, y, multi_output)
        lowest = X.min(axis=0)
        has_gaps = np.isnan(lowest).any()
        if has_gaps:
            self._fills = Deferred(partial(fill_values, X, self.missing))
            self._fill(X)
        self.x_mean_, self.x_factor_, squares = center_and_scale(X, self.scale)
        if not has_gaps:
            self._fills = Deferred(partial(_fills_of_scaled, X, self.x_factor_, lowest, self.missing))
        if not self.x_factor_.any():
            raise ValueError("Every feature of X is constant; give at least one that varies.")
        offset = np.sqrt(len(X)) * np.linalg.norm(self.x_mean_ * self.x_factor_)
        return Scaled(X, squares, float(offset)), y

    def _fill(self, X: np.ndarray) -> None:
        gaps = np.isnan(X)
        if gaps.any():
            if self.missing == "error":
                fill_values(X, self.missing)  # raises
            np.copyto(X, self._fills.get(), where=gaps)

    def _imputed(self, X: Any) -> np.ndarray:
        """A checked, complete copy of new samples."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **AS_FLOAT_COPY)
        self._fill(X)
        return X

    def _scaled(self, X: Any) -> np.ndarray:
        X = self._imputed(X)
        X -= self.x_mean_
        X *= self.x_factor_
        return X
