"""From y as given to the centred columns that a model sees."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from gpuperm.data.dataset import in_row_order
from gpuperm.data.response import code_classes
from gpuperm.data.scaling import Scaling, center_and_scale
from gpuperm.options import check_flag
from gpuperm_kernels.stacked.pls import orthonormalize


class ScaledResponses(NamedTuple):
    """`values` is samples x responses, centred and perhaps scaled; `basis` spans them and is orthonormal."""

    values: np.ndarray
    scaling: Scaling
    basis: np.ndarray

    @property
    def rank(self) -> int:
        return self.basis.shape[1]


def are_labels(y: np.ndarray) -> bool:
    return isinstance(y.flat[0], str | bytes)


def from_numbers(y: np.ndarray, scale_y: bool) -> ScaledResponses:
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
    return ScaledResponses(values, scaling, basis[:, basis.any(axis=0)])


def from_labels(y: np.ndarray) -> tuple[np.ndarray, ScaledResponses]:
    """The sorted classes; and one 0/1 column for two of them, or an unscaled indicator for each of more."""
    if y.size != len(y):
        raise ValueError("y has several columns of labels; give one.")
    check_classification_targets(y)
    classes, _, indicators = code_classes(y)
    if len(classes) < 2:
        raise ValueError(f"y holds only one class, '{classes[0]}'; give samples of at least two.")
    return classes, from_numbers(indicators, scale_y=False)


class ScoresByIndex:
    """Comes before scikit-learn's regressor or classifier mixin."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for a classifier the share of correct predictions. y is joined to X as in `fit`."""
        return super().score(X, in_row_order("y", y, X), in_row_order("sample_weight", sample_weight, X))  # type: ignore[misc]
