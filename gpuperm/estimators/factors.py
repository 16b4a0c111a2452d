"""Runs the stacked core on one X, and gives its components in their textbook form."""

from typing import NamedTuple

import numpy as np

from gpuperm.estimators.preprocessing import Scaled
from gpuperm.estimators.responses import ScaledResponses
from gpuperm_kernels.draws import explained_squares
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.stacked import diagonal
from gpuperm_kernels.stacked.pls import append, no_vectors, opls_filter, pls

NEGLIGIBLE = 1e-24
"""After a component that fits less than this share of y's sum of squares, only rounding error is left."""

SURELY_DATA = 1e-10
"""A singular value above this share of the norm of the uncentred X is not rounding error."""


class Factors(NamedTuple):
    """Components of the scaled X, a column each. A component with nothing left to fit is all zeros.

    weights : of unit length; each gives its score from the X that the earlier components leave.
    scores : mutually orthogonal, unless a ridge has shrunk them.
    loadings : X is scores @ loadings.T plus a residual.
    rotations : X @ rotations is the scores.
    """

    weights: np.ndarray
    scores: np.ndarray
    loadings: np.ndarray
    rotations: np.ndarray

    def part(self, components: slice) -> "Factors":
        return Factors(*(array[:, components] for array in self))


class Fit(NamedTuple):
    """A fitted recipe, for the scaled X and Y. The orthogonal components come first.

    y_loadings, filtered_rotations : of the predictive components. The second apply to the filtered X.
    x_squares, y_squares : what each component accounts for before a ridge shrinks it, which VIP weighs by.
    ridge : as a share of the mean eigenvalue of XX'.
    """

    factors: Factors
    y_loadings: np.ndarray
    filtered_rotations: np.ndarray
    x_squares: np.ndarray
    y_squares: np.ndarray
    ridge: float


def sums_of_squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The quotient, or 0 for a spent component or a constant feature, whose divisor is 0."""
    return above / np.where(below, below, np.inf)


def explained_by(scores: np.ndarray, loadings: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """By how much each component in turn lowers the sum of squares of a matrix M; `cross` is M' scores."""
    parts = np.einsum("ij,ij->j", cross, loadings), scores.T @ scores, loadings.T @ loadings
    return explained_squares(*(part[..., None] for part in parts))[:, 0]


def rotations_of(weights: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """W (P'W)⁻¹."""
    overlaps = loadings.T @ weights
    return weights @ np.linalg.inv(overlaps + np.diag(overlaps.diagonal() == 0))


def signs_of(vectors: np.ndarray) -> np.ndarray:
    """The sign of each column's largest entry."""
    return np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])


def factors_from(
    scores: np.ndarray, weights: np.ndarray, loadings: np.ndarray, signs: np.ndarray, n_features: int
) -> Factors:
    """From orthonormal scores T, weights of any length and X'T. A sign of 0 drops its component.

    Any rows after the first `n_features` belong to the columns that a ridge appends to X.
    """
    weights = weights * ratio(signs, np.sqrt(sums_of_squares(weights[:n_features])))
    lengths = np.einsum("ij,ij->j", weights, loadings)
    loadings = ratio(loadings, lengths)
    return Factors(weights, scores * lengths, loadings, rotations_of(weights, loadings))


def check_rank(X: Scaled, rank: int, needed: int) -> None:
    if needed > rank:
        n_samples, n_features = X.centred.shape
        raise ValueError(
            f"This model needs {needed} components in all, but X has rank {rank} after centring "
            f"({n_samples} samples, {n_features} feature(s)); ask for fewer components."
        )


def fit_recipe(X: Scaled, responses: ScaledResponses, recipe: Recipe) -> Fit:
    needed, Y, n_features = recipe.rank_needed(responses.rank), responses.values, len(X.factor)
    by_dosc = recipe.n_orthogonal > 0 and not recipe.opls
    scores, weights, loadings, ridge = (_by_spectrum if by_dosc else _by_kernel)(X, Y, recipe, needed)
    signs = _signs(Y, scores, loadings[:n_features], recipe.n_orthogonal)
    factors = factors_from(scores, weights, loadings, signs, n_features)
    predictive = factors.part(slice(recipe.n_orthogonal, None))
    y_loadings = ratio(Y.T @ predictive.scores, sums_of_squares(predictive.scores))
    y_squares = np.zeros(len(signs))
    y_squares[recipe.n_orthogonal :] = sums_of_squares(y_loadings) * sums_of_squares(predictive.scores)
    filtered = predictive.rotations
    if recipe.n_orthogonal:
        filtered = rotations_of(predictive.weights, predictive.loadings)[:n_features]
    x_squares = sums_of_squares(factors.scores) * sums_of_squares(factors.loadings[:n_features])
    if ridge:  # samples have no values in the ridge's columns, so their scores come from X alone
        weights, loadings, rotations = (
            part[:n_features] for part in (factors.weights, factors.loadings, factors.rotations)
        )
        factors = Factors(weights, X.centred @ (rotations * X.factor[:, None]), loadings, rotations)
    mean_eigenvalue = X.squares.sum() / (len(Y) - 1)
    return Fit(factors, y_loadings, filtered, x_squares, y_squares, ridge / mean_eigenvalue)


def _signs(Y: np.ndarray, scores: np.ndarray, loadings: np.ndarray, n_orthogonal: int) -> np.ndarray:
    """Scores rise with y, and orthogonal ones with their main feature. Once PLS has converged, 0."""
    fitted = Y.T @ scores[:, n_orthogonal:]
    fits = np.logical_and.accumulate(sums_of_squares(fitted) > NEGLIGIBLE * sums_of_squares(Y).sum())
    return np.concatenate([signs_of(loadings[:, :n_orthogonal]), signs_of(fitted) * fits])


class _Components(NamedTuple):
    """As `factors_from` takes them."""

    scores: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray
    ridge: float = 0.0


def _by_spectrum(X: Scaled, Y: np.ndarray, recipe: Recipe, needed: int) -> _Components:
    plain = X.factorization()
    check_rank(X, plain.rank, needed)
    factorization = plain.with_ridge(Y, len(Y) - 1, recipe.ridges)
    U, singular_values = factorization.vectors, factorization.singular_values[:, None]
    removed, found = diagonal.fit(singular_values, U.T @ Y, recipe)
    if not removed.any(axis=0).all():
        raise ValueError(
            f"tol={recipe.tol} cuts too many singular values of X to leave the orthogonal components "
            f"(the largest is {singular_values.max():.3g}); lower it, or use tol=None."
        )
    scores = np.hstack([removed, found.scores])
    directions = np.hstack([removed / singular_values**2, found.directions])
    weights, loadings = X.transposed_times(
        *(plain.vectors @ part[: plain.rank] for part in (directions, scores))
    )
    if root := factorization.ridge**0.5:
        weights, loadings = np.vstack([weights, root * directions]), np.vstack([loadings, root * scores])
    return _Components(U @ scores, weights, loadings, factorization.ridge)


def _by_kernel(X: Scaled, Y: np.ndarray, recipe: Recipe, needed: int) -> _Components:
    if needed > min(len(Y) - 1, X.n_varying):
        check_rank(X, X.factorization().rank, needed)
    removed = directions = no_vectors(Y)
    if recipe.n_orthogonal:
        removed, directions = opls_filter(X.kernel, Y, recipe.n_orthogonal)
    found = pls(X.kernel, Y, recipe.n_components, simpls=recipe.simpls, removed=removed)
    scores = append(removed, found.scores)
    weights, loadings = X.transposed_times(append(directions, found.directions), scores)
    # Factoring X costs far more than PLS does. Independent loadings prove the rank without it.
    floor = SURELY_DATA * (np.sqrt(X.squares.sum()) + X.offset)
    if np.count_nonzero(np.linalg.svdvals(loadings) > floor) < needed:
        check_rank(X, X.factorization().rank, needed)
    return _Components(scores, weights, loadings)
