"""Orthogonal signal correction as a transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import column_or_1d

from gpuperm.estimators.factors import (
    Factors,
    check_rank,
    explained_by,
    factors_from,
    fit_recipe,
    ratio,
    signs_of,
)
from gpuperm.estimators.osc_scores import INDIRECT, fearn_scores, indirect_scores
from gpuperm.estimators.preprocessing import Preprocessing, Scaled
from gpuperm.estimators.responses import ScaledResponses, are_labels, from_labels, from_numbers
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import ModelOptions, check_choice, check_count

METHODS = ("dosc", "opls", "fearn", *INDIRECT)


class OSC(OneToOneFeatureMixin, TransformerMixin, Preprocessing):
    """Removes from X large systematic variation that is orthogonal to y.

    The filter looks at y, so keep it inside a `Pipeline` when cross-validating.

    Parameters
    ----------
    method
        ``"dosc"``, ``"opls"``, ``"fearn"``, ``"wold"``, ``"sjoblom"`` or ``"posc"``.
    n_components
        How many components to remove.
    n_inner_components
        The size of the inner PLS model of Wold's, Sjöblom's and the POSC filter, at most the rank of X.
    ridge, tol
        DOSC's ridge, or its absolute cut on singular values, as in `OPLSR`.
    scale, scale_y, missing
        As in `PLS`. y may also be text labels.

    Attributes
    ----------
    weights_, scores_, loadings_, rotations_
        A column per removed component, for the scaled X.
    r2x_
        The share of the scaled X's sum of squares that was removed.
    ridge_
        The ridge that was used.
    """

    def __init__(
        self,
        method: str = "dosc",
        n_components: int = 1,
        *,
        n_inner_components: int = 10,
        ridge: float | str = ModelOptions.ridge,
        tol: float | None = None,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.method, self.n_components = method, n_components
        self.n_inner_components, self.ridge, self.tol = n_inner_components, ridge, tol
        self.scale, self.scale_y, self.missing = scale, scale_y, missing

    def fit(self, X: Any, y: Any) -> Self:
        """Find the components in X (samples x features). A pandas y is joined to a pandas X by index."""
        check_choice("method", self.method, METHODS)
        check_count("n_components", self.n_components)
        check_count("n_inner_components", self.n_inner_components)
        filter: Any = "opls" if self.method == "opls" else "dosc"
        model = ModelSpecification(filter=filter, ridge=self.ridge, tol=self.tol)
        if (self.tol is not None or self.ridge not in ("auto", 0)) and self.method != "dosc":
            given = "ridge" if self.tol is None else "tol"
            raise ValueError(f'{given} belongs to method="dosc"; leave it out for {self.method!r}.')
        scaled, y = self._fit_preprocessing(X, y, multi_output=True)
        responses = from_labels(column_or_1d(y))[1] if are_labels(y) else from_numbers(y, self.scale_y)
        factors, self.ridge_ = self._factors(scaled, responses, model)
        self.weights_, self.scores_, self.loadings_, self.rotations_ = factors
        removed = explained_by(self.scores_, self.loadings_, scaled.products(self.scores_.T).T)
        self.r2x_ = float(removed.sum() / scaled.squares.sum())
        return self

    def _factors(
        self, X: Scaled, responses: ScaledResponses, model: ModelSpecification
    ) -> tuple[Factors, float]:
        count = self.n_components
        if self.method in ("dosc", "opls"):
            fit = fit_recipe(X, responses, model.recipe(1, count))
            return fit.factors.part(slice(count)), fit.ridge
        factorization = X.factorization()
        check_rank(X, factorization.rank, count + responses.rank)
        U, values = factorization.vectors, factorization.singular_values[:, None]
        basis = U.T @ responses.basis
        if self.method == "fearn":
            scores = fearn_scores(values, basis, count)
        else:
            fitted = U.T @ responses.values
            scores = indirect_scores(self.method, values, fitted, basis, count, self.n_inner_components)
        weights, loadings = X.transposed_times(U @ (scores / values**2), U @ scores)
        return factors_from(U @ scores, weights, loadings, signs_of(loadings), len(weights)), 0.0

    def transform(self, X: Any) -> np.ndarray:
        """X less its orthogonal components, in the units of X and with missing values filled."""
        X = self._imputed(X)
        scores = (X - self.x_mean_) @ (self.rotations_ * self.x_factor_[:, None])
        X -= scores @ ratio(self.loadings_.T, self.x_factor_)
        return X

    def transform_orthogonal(self, X: Any) -> np.ndarray:
        """The scores that `transform` removes, samples x `n_components`."""
        return self._scaled(X) @ self.rotations_
