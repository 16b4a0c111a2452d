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
from gpuperm.inputs.options import check_choice, some
from gpuperm.inputs.scaling import center
from gpuperm_kernels.columns import ChosenColumns, HeldColumns, ScaledColumns
from gpuperm_kernels.spectrum import Spectrum, decompose

AS_FLOAT_COPY = {"dtype": np.float64, "copy": True, "ensure_all_finite": "allow-nan"}


class Scaled(NamedTuple):
    """The training X, imputed and centred. Deferred work reads it later: never change it.

    The scale factors go into each product, which saves a pass over X. `squares` are the scaled columns'
    sums of squares, and `offset` is the norm of what centring took from them.
    """

    centred: np.ndarray
    factor: np.ndarray
    squares: np.ndarray
    offset: float

    @property
    def n_varying(self) -> int:
        return int(np.count_nonzero(self.squares))

    def values(self) -> np.ndarray:
        return self.centred * self.factor

    def products(self, rows: np.ndarray) -> np.ndarray:
        """`rows` times the scaled X. BLAS takes vectors twice as fast as rows."""
        return rows @ self.centred * self.factor

    def kernel(self, vectors: np.ndarray) -> np.ndarray:
        return ((self.products(vectors.T) * self.factor) @ self.centred.T).T

    def transposed_times(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X' first and X' second, in one pass over X."""
        products = self.products(np.concatenate([first.T, second.T]))
        return products[: first.shape[1]].T, products[first.shape[1] :].T

    def spectrum(self) -> Spectrum:
        columns = ScaledColumns(HeldColumns(self.centred.T), self.factor)
        return decompose(ChosenColumns(columns, np.flatnonzero(self.squares)), offset=self.offset)


def _fills_of_centred(X: np.ndarray, lowest: np.ndarray, missing: str) -> np.ndarray:
    # Centring is undone from the minimum, whose sign decides the rule and so must come back exactly.
    return fill_values(X - X.min(axis=0) + lowest, missing)


def _is_plain(X: Any, y: Any, multi_output: bool) -> bool:
    """Whether these are float64 arrays of matching shapes, and y is finite; it may also be text."""
    if not (type(X) is type(y) is np.ndarray and X.ndim == 2 and 1 <= y.ndim <= 1 + multi_output):
        return False
    if not (len(X) == len(y) > 1 and X.size and y.size and X.dtype == np.float64):
        return False
    return y.dtype.kind in "Uib" or (y.dtype == np.float64 and bool(np.isfinite(y).all()))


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
            return X, y
        options = {"ensure_min_samples": 2, "multi_output": multi_output}
        return validate_data(self, X, in_row_order(X, y), **AS_FLOAT_COPY, **options)

    def _fit_preprocessing(self, X: Any, y: Any, *, multi_output: bool) -> tuple[Scaled, np.ndarray]:
        check_choice("missing", self.missing, MISSING_RULES)
        checked, y = self._validated(X, y, multi_output)
        centred = np.empty_like(checked) if checked is X else checked
        lowest = checked.min(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):  # refused below
            if np.isnan(lowest).any():
                np.copyto(centred, checked)
                checked = centred
                self._fills = Deferred(partial(fill_values, checked, self.missing))
                self._fill(checked)
            else:
                self._fills = Deferred(partial(_fills_of_centred, centred, lowest, self.missing))
            self.x_mean_, self.x_factor_, squares = center(checked, self.scale, centred)
        if not np.isfinite(squares).all():
            names = getattr(self, "feature_names_in_", np.arange(len(squares)))[~np.isfinite(squares)]
            raise ValueError(
                f"X contains infinity, or values too large to square, in the features {some(names)}; "
                "mend them, or change their units."
            )
        if not self.x_factor_.any():
            raise ValueError("Every feature of X is constant; give at least one that varies.")
        offset = np.sqrt(len(centred)) * np.linalg.norm(self.x_mean_ * self.x_factor_)
        return Scaled(centred, self.x_factor_, squares, float(offset)), y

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
