"""What every estimator does to X first."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.data.dataset import in_row_order
from gpuperm.data.missing import fill_values
from gpuperm.data.scaling import center
from gpuperm.options import MISSING_RULES, check_choice
from gpuperm.wording import some
from gpuperm_kernels.columns import ChosenColumns, HeldColumns, ScaledColumns
from gpuperm_kernels.factorization import Factorization, decompose


class Deferred[T]:
    """A costly value, computed on first use. Then, and in a pickle, only the value is kept."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute: Callable[[], T] | None = compute

    def get(self) -> T:
        if (compute := self._compute) is not None:
            self._value = compute()
            self._compute = None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        return {"_value": self.get(), "_compute": None}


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

    def factorization(self) -> Factorization:
        columns = ScaledColumns(HeldColumns(self.centred.T), self.factor)
        return decompose(ChosenColumns(columns, np.flatnonzero(self.squares)), offset=self.offset)


def _fills_of_centred(X: np.ndarray, lowest: np.ndarray, missing: str) -> np.ndarray:
    # Centring is undone from the minimum, whose sign decides the rule and so must come back exactly.
    return fill_values(X - X.min(axis=0) + lowest, missing)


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

    def _fit_preprocessing(self, X: Any, y: Any, *, multi_output: bool) -> tuple[Scaled, np.ndarray]:
        check_choice("missing", self.missing, MISSING_RULES)
        checked, y = validate_data(
            self,
            X,
            in_row_order("y", y, X),
            dtype=np.float64,
            ensure_all_finite=False,
            ensure_min_samples=2,
            multi_output=multi_output,
        )
        centred, lowest = np.empty_like(checked), checked.min(axis=0)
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
        X = validate_data(self, X, reset=False, dtype=np.float64, copy=True, ensure_all_finite="allow-nan")
        self._fill(X)
        return X

    def _scaled(self, X: Any) -> np.ndarray:
        X = self._imputed(X)
        X -= self.x_mean_
        X *= self.x_factor_
        return X
