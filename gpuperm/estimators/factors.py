"""Runs the stacked core on one X, and gives its components in their textbook form."""

from typing import NamedTuple

import numpy as np

from gpuperm.estimators.preprocessing import Scaled
from gpuperm.estimators.responses import Responses
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.stacked import diagonal
from gpuperm_kernels.stacked.pls import no_vectors, opls_filter, pls

NEGLIGIBLE = 1e-12
"""A component that fits less than this share of the norm of y was computed from rounding error."""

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
        return np.sum(self.scores**2, axis=0) * np.sum(self.loadings**2, axis=0)

    def part(self, components: slice) -> "Factors":
        return Factors(*(array[:, components] for array in self))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The quotient, or 0 for a spent component or a constant feature, whose divisor is 0."""
    return above / np.where(below, below, np.inf)


def rotations_of(weights: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """W (P'W)⁻¹."""
    return np.linalg.solve(weights.T @ loadings + np.diag(~weights.any(axis=0)), weights.T).T


def signs_of(vectors: np.ndarray) -> np.ndarray:
    """The sign of each column's largest entry."""
    return np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])


def factors_from(X: np.ndarray, scores: np.ndarray, directions: np.ndarray, n_orthogonal: int) -> Factors:
    """From orthonormal scores and the duals of their weights, the orthogonal components first.

    y cannot orient an orthogonal component, so its largest loading is made positive.
    """
    weights, loadings = np.hsplit(X.T @ np.hstack([directions, scores]), 2)
    signs = scores.any(axis=0).astype(np.float64)
    signs[:n_orthogonal] = signs_of(loadings[:, :n_orthogonal])
    weights = weights * ratio(signs, np.linalg.norm(weights, axis=0))
    lengths = np.einsum("ij,ij->j", weights, loadings)
    loadings = ratio(loadings, lengths)
    return Factors(weights, scores * lengths, loadings, rotations_of(weights, loadings))


def check_tol(tol: object) -> None:
    if tol is not None and not (isinstance(tol, int | float | np.number) and 0 <= tol < np.inf):
        raise ValueError(f"tol must be None or a number of at least 0, not {tol!r}.")


def check_rank(X: Scaled, rank: int, needed: int) -> None:
    if needed > rank:
        n_samples, n_features = X.values.shape
        raise ValueError(
            f"This model needs {needed} components in all, but X has rank {rank} after centring "
            f"({n_samples} samples, {n_features} feature(s)); ask for fewer components."
        )


def fit_factors(X: Scaled, responses: Responses, recipe: Recipe) -> Factors:
    """The recipe's orthogonal components, then its predictive ones."""
    # The filter works in what the responses leave, however few predictive components follow it.
    needed = recipe.n_orthogonal + max(recipe.n_components, responses.rank if recipe.n_orthogonal else 0)
    by_dosc = recipe.n_orthogonal > 0 and not recipe.opls
    scores, directions = (_by_spectrum if by_dosc else _by_kernel)(X, responses.values, recipe, needed)
    fitted = responses.values.T @ scores[:, recipe.n_orthogonal :]
    fits = np.linalg.norm(fitted, axis=0) > NEGLIGIBLE * np.linalg.norm(responses.values)
    signs = np.concatenate([np.ones(recipe.n_orthogonal), fits * signs_of(fitted)])
    return factors_from(X.values, scores * signs, directions * signs, recipe.n_orthogonal)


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
    scores = np.hstack([removed, found.scores])
    # Factoring X costs far more than the fit. Independent loadings prove the rank without it.
    floor = SURELY_DATA * (np.sqrt(X.squares.sum()) + X.offset)
    if np.linalg.matrix_rank(X.values.T @ scores, tol=floor) < needed:
        check_rank(X, X.spectrum().rank, needed)
    return scores, np.hstack([directions, found.directions])
