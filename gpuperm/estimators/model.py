"""What the regressors and the classifiers share: one fit, and the scores."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gpuperm.estimators.factors import fit_factors, rotations_of
from gpuperm.estimators.preprocessing import Preprocessing
from gpuperm.estimators.responses import Responses, in_row_order
from gpuperm.inputs.options import check_choice, check_count
from gpuperm_kernels.recipe import Recipe

ALGORITHMS = ("simpls", "nipals")


class LatentModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Preprocessing):
    """An optional orthogonal filter, then PLS. A subclass reads y and sets the parameters that it has."""

    n_components: int | str | None
    n_orthogonal: int | str = 0
    algorithm: str = "simpls"
    tol: float | None = None

    _opls: ClassVar[bool] = False
    _reads_classes: ClassVar[bool] = False

    def _read_responses(self, y: np.ndarray) -> Responses:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (samples x features) and y. A pandas y is joined to a pandas X by index."""
        self._check_parameters()
        scaled, values = self._fit_preprocessing(X, y, multi_output=not self._reads_classes)
        responses = self._read_responses(values)
        counts = self._requested_counts(X, in_row_order(X, y))
        n_components, n_orthogonal = self._feasible_counts(*counts, responses.rank, scaled.n_varying)
        simpls = self.algorithm == "simpls" and not self._opls
        recipe = Recipe(n_components, n_orthogonal, self._opls, simpls, self.tol)
        factors = fit_factors(scaled, responses, recipe)

        self.n_components_, self.n_orthogonal_ = n_components, n_orthogonal
        self._n_features_out = n_components
        self.x_weights_, self.x_scores_, self.x_loadings_, self.x_rotations_ = factors.part(
            slice(n_orthogonal, None)
        )
        (
            self.orthogonal_weights_,
            self.orthogonal_scores_,
            self.orthogonal_loadings_,
            self.orthogonal_rotations_,
        ) = factors.part(slice(n_orthogonal))
        self._set_coefficients(responses, flat=values.ndim == 1 and not self._reads_classes)
        return self

    def _check_parameters(self) -> None:
        if not (self._opls and self.n_components is None):
            check_count("n_components", self.n_components, or_auto=True)
        check_count("n_orthogonal", self.n_orthogonal, 0, or_auto=True)
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_tol(self.tol)

    def _requested_counts(self, X: Any, y: Any) -> tuple[Any, Any]:
        if "auto" not in (self.n_components, self.n_orthogonal):
            return self.n_components, self.n_orthogonal
        from gpuperm.validation import choose_counts  # it imports the estimators

        return choose_counts(X, y, self)

    def _feasible_counts(
        self, n_components: int | None, n_orthogonal: int, n_responses: int, n_varying: int
    ) -> tuple[int, int]:
        # With fewer components than independent indicators, some class could never be predicted.
        if n_components is None or self._reads_classes:
            n_components = max(n_components or 1, min(n_responses, n_varying))
        if max(n_components, n_responses) + n_orthogonal > n_varying and self._has_default_counts():
            n_components = min(n_components, n_varying)
            n_orthogonal = max(n_varying - max(n_components, n_responses), 0) if n_orthogonal else 0
        return int(n_components), int(n_orthogonal)

    def _has_default_counts(self) -> bool:
        default = type(self)()
        return (self.n_components, self.n_orthogonal) == (default.n_components, default.n_orthogonal)

    def _set_coefficients(self, responses: Responses, flat: bool) -> None:
        squares = np.sum(self.x_scores_**2, axis=0)
        self.y_loadings_ = responses.values.T @ self.x_scores_ / np.where(squares, squares, 1)
        rows = 0 if flat else slice(None)
        to_y = (self.y_loadings_ / responses.scaling.factor[:, None])[rows]
        self.beta_a_ = to_y @ rotations_of(self.x_weights_, self.x_loadings_).T
        self.beta_b_ = to_y @ self.x_rotations_.T
        self.coef_ = self.beta_b_ * self.x_factor_
        self.y_mean_ = responses.scaling.mean[rows]
        self.intercept_ = self.y_mean_ - self.coef_ @ self.x_mean_

    def _fitted_responses(self, X: Any) -> np.ndarray:
        # Centring first keeps the digits that a large intercept would cancel.
        return self._scaled(X) @ self.beta_b_.T + self.y_mean_

    def transform(self, X: Any) -> np.ndarray:
        """The predictive scores, samples x `n_components_`."""
        return self._scaled(X) @ self.x_rotations_

    def transform_orthogonal(self, X: Any) -> np.ndarray:
        """The orthogonal scores, samples x `n_orthogonal_`."""
        return self._scaled(X) @ self.orthogonal_rotations_


def check_tol(tol: object) -> None:
    if tol is not None and not (isinstance(tol, int | float | np.number) and 0 <= tol < np.inf):
        raise ValueError(f"tol must be None or a number of at least 0, not {tol!r}.")
