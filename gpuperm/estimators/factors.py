"""Runs the stacked core on one X, and gives its components in their textbook form."""

from typing import NamedTuple

import numpy as np

from gpuperm.estimators.preprocessing import Scaled
from gpuperm.estimators.responses import Responses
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
    scores : mutually orthogonal.
    loadings : X is scores @ loadings.T plus a residual.
    rotations : X @ rotations is the scores.
    """

    weights: np.ndarray
    scores: np.ndarray
    loadings: np.ndarray
    rotations: np.ndarray

    @property
    def squares(self) -> np.ndarray:
        """The sum of squares of X that each component accounts for."""
        return sums_of_squares(self.scores) * sums_of_squares(self.loadings)

    def part(self, components: slice) -> "Factors":
        return Factors(*(array[:, components] for array in self))


def sums_of_squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The quotient, or 0 for a spent component or a constant feature, whose divisor is 0."""
    return above / np.where(below, below, np.inf)


def rotations_of(weights: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """W (P'W)⁻¹."""
    overlaps = loadings.T @ weights
    return weights @ np.linalg.inv(overlaps + np.diag(overlaps.diagonal() == 0))


def signs_of(vectors: np.ndarray) -> np.ndarray:
    """The sign of each column's largest entry."""
    return np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])


def factors_from(scores: np.ndarray, weights: np.ndarray, loadings: np.ndarray, signs: np.ndarray) -> Factors:
    """From orthonormal scores T, weights of any length and X'T. A sign of 0 drops its component."""
    weights = weights * ratio(signs, np.sqrt(sums_of_squares(weights)))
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


def fit_factors(X: Scaled, responses: Responses, recipe: Recipe) -> Factors:
    """The recipe's orthogonal components, then its predictive ones."""
    needed = recipe.rank_needed(responses.rank)
    by_dosc = recipe.n_orthogonal > 0 and not recipe.opls
    scores, directions = (_by_spectrum if by_dosc else _by_kernel)(X, responses.values, recipe, needed)
    weights, loadings = X.transposed_times(directions, scores)
    # Factoring X costs far more than PLS does. Independent loadings prove the rank without it.
    floor = SURELY_DATA * (np.sqrt(X.squares.sum()) + X.offset)
    if not by_dosc and np.count_nonzero(np.linalg.svdvals(loadings) > floor) < needed:
        check_rank(X, X.spectrum().rank, needed)
    return factors_from(
        scores, weights, loadings, _signs(responses.values, scores, loadings, recipe.n_orthogonal)
    )


def _signs(Y: np.ndarray, scores: np.ndarray, loadings: np.ndarray, n_orthogonal: int) -> np.ndarray:
    """Scores rise with y, and orthogonal ones with their main feature. Once PLS has converged, 0."""
    fitted = Y.T @ scores[:, n_orthogonal:]
    fits = np.logical_and.accumulate(sums_of_squares(fitted) > NEGLIGIBLE * sums_of_squares(Y).sum())
    return np.concatenate([signs_of(loadings[:, :n_orthogonal]), signs_of(fitted) * fits])


def _by_spectrum(X: Scaled, Y: np.ndarray, recipe: Recipe, needed: int) -> tuple[np.ndarray, np.ndarray]:
    spectrum = X.spectrum()
    check_rank(X, spectrum.rank, needed)
    U, singular_values = spectrum.vectors, spectrum.singular_values[:, None]
    removed, found = diagonal.fit(singular_values, U.T @ Y, recipe)
    if not removed.any(axis=0).all():
        raise ValueError(
            f"tol={recipe.tol} cuts too many singular values of X to leave the orthogonal components "
            f"(the largest is {singular_values.max():.3g}); lower it, or use tol=None."
        )
    return U @ np.hstack([removed, found.scores]), U @ np.hstack(
        [removed / singular_values**2, found.directions]
    )


def _by_kernel(X: Scaled, Y: np.ndarray, recipe: Recipe, needed: int) -> tuple[np.ndarray, np.ndarray]:
    if needed > min(len(Y) - 1, X.n_varying):
        check_rank(X, X.spectrum().rank, needed)
    removed = directions = no_vectors(Y)
    if recipe.n_orthogonal:
        removed, directions = opls_filter(X.kernel, Y, recipe.n_orthogonal)
    found = pls(X.kernel, Y, recipe.n_components, simpls=recipe.simpls, removed=removed)
    return append(removed, found.scores), append(directions, found.directions)
