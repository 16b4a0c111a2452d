"""From y as given to the centred columns that a model sees."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from gpuperm.inputs.options import check_flag
from gpuperm.inputs.scaling import Scaling, center_and_scale
from gpuperm_kernels.stacked.pls import orthonormalize


class Responses(NamedTuple):
    """`values` is samples x responses, centred and perhaps scaled; `basis` spans them and is orthonormal."""

    values: np.ndarray
    scaling: Scaling
    basis: np.ndarray

    @property
    def rank(self) -> int:
        return self.basis.shape[1]


def in_row_order(X: Any, y: Any) -> Any:
    """A pandas y in the order of a pandas X's index; any other y as it is."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)) or X.index.equals(
        y.index
    ):
        return y
    if not (y.index.is_unique and X.index.isin(y.index).all()):
        raise ValueError(
            "y is joined to X by index, but its index repeats or lacks samples of X; "
            "give both the same index, or pass y.to_numpy() to match them by position."
        )
    return y.loc[X.index]


def are_labels(y: np.ndarray) -> bool:
    return isinstance(y.flat[0], str | bytes)


def from_numbers(y: np.ndarray, scale_y: bool) -> Responses:
    check_flag("scale_y", scale_y)
    if are_labels(y):
        raise ValueError("y holds text, but this model needs numbers; for class labels use PLSDA or OPLSDA.")
    values = np.array(y, dtype=np.float64).reshape(len(y), -1)
    if not np.isfinite(values).all():
        raise ValueError("y has missing or infinite values; drop those samples.")
    several = values.shape[1] > 1
    scaling = center_and_scale(values, "unit" if scale_y and several else "center")
    if not scaling.factor.all():
        which = f"Column {np.argmin(scaling.factor)} of y" if several else "y"
        raise ValueError(f"{which} is constant, so there is nothing to model; use a response that varies.")
    basis = orthonormalize(values) if several else values / np.linalg.norm(values)
    return Responses(values, scaling, basis[:, basis.any(axis=0)])


def from_labels(y: np.ndarray) -> tuple[np.ndarray, Responses]:
    """The sorted classes; and one 0/1 column for two of them, or an unscaled indicator for each of more."""
    if y.size != len(y):
        raise ValueError("y has several columns of labels; give one.")
    if y.dtype.kind not in "Uib" or len(np.unique(y)) > len(y) / 2:  # otherwise it has nothing to say
        check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y holds only one class, '{classes[0]}'; give samples of at least two.")
    indicated = np.arange(len(classes)) if len(classes) > 2 else 1
    return classes, from_numbers(codes.reshape(-1, 1) == indicated, scale_y=False)


class ScoresByIndex:
    """Comes before scikit-learn's regressor or classifier mixin."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for a classifier the share of correct predictions. y is joined to X as in `fit`."""
        return super().score(X, in_row_order(X, y), in_row_order(X, sample_weight))  # type: ignore[misc]
