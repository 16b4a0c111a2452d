"""What the selection methods share as scikit-learn estimators."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.data.dataset import label_codes, per_sample
from gpuperm.estimators.preprocessing import Preprocessing, Scaled
from gpuperm.estimators.responses import (
    ScaledResponses,
    ScoresByIndex,
    are_labels,
    from_labels,
    from_numbers,
)
from gpuperm.selection.training import TuningData


def group_codes(X: Any, groups: Any) -> np.ndarray | None:
    """A number for each sample's group. A pandas `groups` is joined to a pandas X by index."""
    if groups is None:
        return None
    names = X.index if isinstance(X, pd.DataFrame) else np.arange(len(np.asarray(X)))
    return label_codes(per_sample("groups", groups, X, np.asarray(names)), np.arange(len(names)))


class Selector(SelectorMixin, MultiOutputMixin, Preprocessing):
    """Sets `support_`, a flag per feature; `transform` keeps those columns."""

    scale_y: bool = True

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to X (samples x features) and y. Samples of one of the `groups` stay in one fold."""
        scaled, values = self._fit_preprocessing(X, y, multi_output=True)
        responses = self._read_responses(values)
        measured = X
        if type(X) is not np.ndarray or X.dtype != np.float64:
            measured = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        samples = TuningData(measured, responses.values, group_codes(X, groups), self.scale, self.missing)
        self._record(self._select(scaled, samples), responses, flat=values.ndim == 1)
        return self

    @abstractmethod
    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        """From X and `samples.Y`, centred: responses x features, 0 for a feature left out."""

    def _read_responses(self, y: np.ndarray) -> ScaledResponses:
        return from_labels(y)[1] if are_labels(y) else from_numbers(y, self.scale_y)

    def _record(self, weights: np.ndarray, responses: ScaledResponses, flat: bool) -> None:
        self.support_ = np.count_nonzero(weights, axis=0) > 0

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class SparseRegressor(ScoresByIndex, RegressorMixin, Selector):
    """A selector that is also a linear model: `_select` gives the coefficients."""

    def _read_responses(self, y: np.ndarray) -> ScaledResponses:
        if are_labels(y):
            raise ValueError("y holds text, but this model needs numbers; give each class a 0/1 column.")
        return super()._read_responses(y)

    def _record(self, weights: np.ndarray, responses: ScaledResponses, flat: bool) -> None:
        super()._record(weights, responses, flat)
        rows = 0 if flat else slice(None)
        self.beta_ = (weights / responses.scaling.factor[:, None])[rows]
        self.y_mean_ = responses.scaling.mean[rows]
        self.coef_ = self.beta_ * self.x_factor_
        self.intercept_ = self.y_mean_ - self.coef_ @ self.x_mean_

    def predict(self, X: Any) -> np.ndarray:
        """The responses, in the units and the shape of the y that was fitted."""
        return self._scaled(X) @ self.beta_.T + self.y_mean_


def check_grid(name: str, values: Any, *, below: float = np.inf, up_to: float = np.inf) -> np.ndarray:
    """One number or several, each at least 0, as a sorted array."""
    grid = np.ravel(values)
    if not (
        grid.size and grid.dtype.kind in "iuf" and np.all((grid >= 0) & (grid < below) & (grid <= up_to))
    ):
        limit = f" and below {below}" if below < np.inf else f" and at most {up_to}" if up_to < np.inf else ""
        raise ValueError(f"{name} must be at least 0{limit}, not {values!r}.")
    return np.unique(grid).astype(np.float64)


def check_number(name: str, value: Any, **limits: float) -> np.ndarray:
    """As `check_grid`, for a grid of one."""
    if np.ndim(value):
        raise ValueError(f"{name} must be one number, not {value!r}.")
    return check_grid(name, value, **limits)
