"""What the regressors and the classifiers share: one fit, and all that is read from it."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gpuperm.data.dataset import collect
from gpuperm.data.history import looks_prepared
from gpuperm.estimators import importance
from gpuperm.estimators.distances import Plane
from gpuperm.estimators.factors import Fit, explained_by, fit_recipe, sums_of_squares
from gpuperm.estimators.preprocessing import Deferred, Preprocessing, Scaled
from gpuperm.estimators.responses import ScaledResponses
from gpuperm.estimators.strangers import warn_of_strangers
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import check_count


class LatentModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Preprocessing, ABC):
    """An optional orthogonal filter, then PLS. A subclass reads y and sets the parameters that it has."""

    n_components: int | str | None
    n_orthogonal: int | str = 0

    _filter: ClassVar[str | None] = None
    _reads_classes: ClassVar[bool] = False

    @abstractmethod
    def _read_responses(self, y: np.ndarray) -> ScaledResponses: ...

    def specification(self) -> ModelSpecification:
        """Its checked parameters, as the tests read them."""
        return ModelSpecification.among(
            self.get_params(), filter=self._filter, is_classifier=self._reads_classes
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (samples x features) and y. A pandas y is joined to a pandas X by index."""
        model = self.specification()
        if self._filter != "opls":
            check_count("n_components", self.n_components, or_auto=True)
        scaled, values = self._fit_preprocessing(X, y, multi_output=not self._reads_classes)
        responses = self._read_responses(values)
        counts = model.n_components, model.n_orthogonal
        if model.is_automatic:
            from gpuperm.crossval.repeat import choose_counts  # a plain fit should not load the back ends

            counts = choose_counts(collect(X, values, as_classes=self._reads_classes), model)
        n_components, n_orthogonal = self._feasible_counts(*counts, responses.rank, scaled.n_varying)
        fit = fit_recipe(scaled, responses, model.recipe(n_components, n_orthogonal))
        if fit.ridge:  # the plane that describes X is that of the scores as the ridge has shrunk them
            loadings = scaled.products(np.linalg.pinv(fit.factors.scores)).T
            fit = fit._replace(factors=fit.factors._replace(loadings=loadings))
        factors = fit.factors

        self.n_components_, self.n_orthogonal_, self.ridge_ = n_components, n_orthogonal, fit.ridge
        self._n_features_out, self._was_prepared = n_components, looks_prepared(X)
        self.x_weights_, self.x_scores_, self.x_loadings_, self.x_rotations_ = factors.part(
            slice(n_orthogonal, None)
        )
        (
            self.orthogonal_weights_,
            self.orthogonal_scores_,
            self.orthogonal_loadings_,
            self.orthogonal_rotations_,
        ) = factors.part(slice(n_orthogonal))
        self._set_coefficients(responses, fit, flat=values.ndim == 1 and not self._reads_classes)
        self._set_summaries(scaled, responses, fit)
        return self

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

    def _set_coefficients(self, responses: ScaledResponses, fit: Fit, flat: bool) -> None:
        self.y_loadings_ = fit.y_loadings
        rows = 0 if flat else slice(None)
        to_y = (self.y_loadings_ / responses.scaling.factor[:, None])[rows]
        self.beta_a_ = to_y @ fit.filtered_rotations.T
        self.beta_b_ = to_y @ self.x_rotations_.T
        self.coef_ = self.beta_b_ * self.x_factor_
        self.y_mean_ = responses.scaling.mean[rows]
        self.intercept_ = self.y_mean_ - self.coef_ @ self.x_mean_

    def _set_summaries(self, X: Scaled, responses: ScaledResponses, fit: Fit) -> None:
        fitted_squares = explained_by(self.x_scores_, self.y_loadings_, responses.values.T @ self.x_scores_)
        scores, loadings = fit.factors.scores, fit.factors.loadings
        self._x_products = loadings @ (scores.T @ scores)
        self.r2x_components_ = explained_by(scores, loadings, self._x_products) / X.squares.sum()
        self.r2y_components_ = np.zeros_like(self.r2x_components_)
        self.r2y_components_[self.n_orthogonal_ :] = fitted_squares / sums_of_squares(responses.values).sum()
        self.r2x_, self.r2y_ = float(self.r2x_components_.sum()), float(self.r2y_components_.sum())
        self._fit, self._feature_squares = fit, X.squares
        self._plane = Deferred(partial(Plane.through, X, fit.factors))
        self._contributions = Deferred(partial(importance.contributions, self.beta_b_, X, responses))

    def _fitted_responses(self, X: Any) -> np.ndarray:
        scaled = self._scaled(X)  # centring first keeps the digits that a large intercept would cancel
        warn_of_strangers(X, scaled, self._fit.factors, self._feature_squares, self.r2x_, self._was_prepared)
        return scaled @ self.beta_b_.T + self.y_mean_

    def transform(self, X: Any) -> np.ndarray:
        """The predictive scores, samples x `n_components_`."""
        return self._scaled(X) @ self.x_rotations_

    def transform_orthogonal(self, X: Any) -> np.ndarray:
        """The orthogonal scores, samples x `n_orthogonal_`."""
        return self._scaled(X) @ self.orthogonal_rotations_

    @property
    def vip_(self) -> np.ndarray:
        """`vip` in this model's usual variant: ``"loadings"`` for O-PLS, otherwise ``"weights"``."""
        return self.vip("loadings" if self._filter == "opls" else "weights")

    def vip(self, variant: str) -> np.ndarray:
        """Variable importance in projection; its squares average 1 over the features that vary.

        ``"weights"`` is Wold's, from the predictive weights and each component's share of y. The others
        are from loadings, weighted by the shares of X and of y: of the predictive components
        (``"loadings"``), of the ``"orthogonal"`` ones, or of all (``"total"``).
        """
        check_is_fitted(self)
        unit = importance.vip(self._fit, self.n_orthogonal_, variant)
        return np.sqrt(np.count_nonzero(self._feature_squares)) * unit

    @property
    def contributions_(self) -> np.ndarray:
        """Each coefficient times its feature's range, over the range of the response; shaped as `coef_`."""
        check_is_fitted(self)
        return self._contributions.get()

    def s_plot_values(self, component: int = 0) -> pd.DataFrame:
        """Each scaled feature's ``covariance`` and ``correlation`` with a predictive score."""
        check_is_fitted(self)
        check_count("component", component, 0)
        if component >= self.n_components_:
            raise ValueError(f"component counts from 0 and must be below {self.n_components_}.")
        products = self._x_products[:, self.n_orthogonal_ + component]
        values = importance.s_plot(self.x_scores_[:, component], products, self._feature_squares)
        return pd.DataFrame(values, index=getattr(self, "feature_names_in_", None)).rename_axis("feature")

    def hotelling_t2(self, X: Any) -> np.ndarray:
        """Each sample's squared distance from the centre, in standard deviations of all the scores."""
        scaled = self._scaled(X)
        return self._plane.get().hotelling_t2(scaled)

    def hotelling_t2_limit(self, alpha: float = 0.05, *, new_samples: bool = True) -> float:
        """The T² that a share `alpha` of new samples (F limit), or of training samples (beta), exceeds."""
        check_is_fitted(self)
        return self._plane.get().hotelling_t2_limit(alpha, new_samples)

    def distance_to_model(self, X: Any) -> np.ndarray:
        """DModX: each sample's residual standard deviation over the pooled one of the training samples."""
        scaled = self._scaled(X)
        return self._plane.get().distance(scaled)

    def distance_to_model_limit(self, alpha: float = 0.05, *, method: str = "moments") -> float:
        """The DModX that a share `alpha` of the training samples is expected to exceed.

        ``"moments"`` fits the limit to their residuals. ``"f"``, the classical F limit, takes the features'
        residuals as independent, and flags too many samples where they are not.
        """
        check_is_fitted(self)
        return self._plane.get().distance_limit(alpha, method)
