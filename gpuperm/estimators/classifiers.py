"""PLS-DA and OPLS-DA: the same models, fitted to class indicators."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from gpuperm.estimators.base import LatentModel
from gpuperm.estimators.responses import ScaledResponses, ScoresByIndex, from_labels
from gpuperm.options import ModelOptions

MIDWAY = 0.5


class LatentClassifier(ScoresByIndex, ClassifierMixin, LatentModel):
    _reads_classes = True

    def _read_responses(self, y: np.ndarray) -> ScaledResponses:
        self.classes_, responses = from_labels(y)
        return responses

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (samples x features) and class labels. A pandas y is joined to a pandas X by index."""
        super().fit(X, y)
        self.intercept_ -= MIDWAY
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """X @ coef_.T + intercept_: the fitted indicators less 0.5; of two classes, the later one's."""
        margins = self._fitted_responses(X) - MIDWAY
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest fitted indicator."""
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(axis=1)]


class PLSDA(LatentClassifier):
    """PLS discriminant analysis, for any number of classes.

    Parameters
    ----------
    n_components
        A count, or ``"auto"``. It is raised to classes - 1 where that is more; see ``n_components_``.
    algorithm, scale, missing
        As in `PLS`, whose attributes this model has too.

    Attributes
    ----------
    classes_
        The sorted labels. Of two, a positive coefficient means higher in the later.
    coef_
        (1, features) for two classes, otherwise (classes, features).
    """

    def __init__(
        self,
        n_components: int | str = 2,
        algorithm: str = "simpls",
        *,
        scale: str = ModelOptions.scale,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.n_components, self.algorithm = n_components, algorithm
        self.scale, self.missing = scale, missing


class OPLSDA(LatentClassifier):
    """O-PLS discriminant analysis, for any number of classes.

    Parameters
    ----------
    n_orthogonal
        A count, or ``"auto"`` to choose it by cross-validation.
    n_components
        Predictive components: classes - 1 by default, and never fewer.
    scale, missing
        As in `PLSDA`, whose attributes this model has too.
    """

    _filter = "opls"

    def __init__(
        self,
        n_orthogonal: int | str = 1,
        *,
        n_components: int | str | None = None,
        scale: str = ModelOptions.scale,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.n_orthogonal, self.n_components = n_orthogonal, n_components
        self.scale, self.missing = scale, missing
