"""PLS, O-PLS and OPLSR for numeric responses."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from gpuperm.estimators.base import LatentModel
from gpuperm.estimators.responses import ScaledResponses, ScoresByIndex, from_numbers
from gpuperm.options import ModelOptions


class LatentRegressor(ScoresByIndex, MultiOutputMixin, RegressorMixin, LatentModel):
    scale_y: bool

    def _read_responses(self, y: np.ndarray) -> ScaledResponses:
        return from_numbers(y, self.scale_y)

    def predict(self, X: Any) -> np.ndarray:
        """The responses, in the units and the shape of the y that was fitted."""
        return self._fitted_responses(X)


class PLS(LatentRegressor):
    """Partial least squares regression.

    Parameters
    ----------
    n_components
        A count, or ``"auto"`` to choose it by cross-validation.
    algorithm
        ``"simpls"`` or ``"nipals"``. With one response they are the same model.
    scale
        ``"unit"`` (standard deviation 1), ``"pareto"`` or ``"center"``.
    scale_y
        Whether several responses are scaled to standard deviation 1. One response is only centred.
    missing
        What stands in for NaN in X: ``"auto"``, ``"half_min"``, ``"median"``; or ``"error"``.

    Attributes
    ----------
    coef_, intercept_
        In the units of X and y: (features,) for a vector y, otherwise (responses, features).
    beta_a_, beta_b_
        The coefficients for scaled X and centred y, with and without the orthogonal filter applied to X.
    x_weights_, x_scores_, x_loadings_, x_rotations_, y_loadings_
        A column per predictive component; ``orthogonal_weights_`` and so on hold the orthogonal ones.
    n_components_, n_orthogonal_
        The counts that were fitted.
    r2x_, r2y_, r2x_components_, r2y_components_
        The shares of the scaled X and Y that are fitted: in all, and by component, orthogonal ones first.
    """

    def __init__(
        self,
        n_components: int | str = 2,
        algorithm: str = "simpls",
        *,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.n_components, self.algorithm = n_components, algorithm
        self.scale, self.scale_y, self.missing = scale, scale_y, missing


class OPLS(LatentRegressor):
    """Trygg and Wold's O-PLS: the variation that disturbs the predictive scores is set apart first.

    Parameters
    ----------
    n_orthogonal
        A count, or ``"auto"`` to choose it by cross-validation.
    n_components
        Predictive components; by default one for each linearly independent response.
    scale, scale_y, missing
        As in `PLS`, whose attributes this model has too.
    """

    _filter = "opls"

    def __init__(
        self,
        n_orthogonal: int | str = 1,
        *,
        n_components: int | str | None = None,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.n_orthogonal, self.n_components = n_orthogonal, n_components
        self.scale, self.scale_y, self.missing = scale, scale_y, missing


class OPLSR(LatentRegressor):
    """Lee and Lee's OPLSR: direct orthogonal signal correction (DOSC), then SIMPLS.

    Parameters
    ----------
    n_components, n_orthogonal
        Counts of PLS and of DOSC components, or ``"auto"`` to choose by cross-validation. In
        `feature_test`, ``n_components=None`` takes that test's default.
    ridge
        Keeps DOSC from fitting noise: the model is that of XX' + λI, and `ridge` is λ over the mean
        eigenvalue of XX'. ``"auto"`` takes the value under which y is most likely, and ``ridge_`` records
        it. 0 is the paper's filter. Without orthogonal components the model is plain PLS, with no ridge.
    tol
        In place of the ridge, an absolute cut on the singular values of the scaled X, as in the authors'
        program, which uses 1e-3.
    scale, scale_y, missing
        As in `PLS`, whose attributes this model has too.
    """

    _filter = "dosc"

    def __init__(
        self,
        n_components: int | str | None = 2,
        n_orthogonal: int | str = 1,
        tol: float | None = None,
        *,
        ridge: float | str = ModelOptions.ridge,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.n_components, self.n_orthogonal, self.tol, self.ridge = n_components, n_orthogonal, tol, ridge
        self.scale, self.scale_y, self.missing = scale, scale_y, missing
