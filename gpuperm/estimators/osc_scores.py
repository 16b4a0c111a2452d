"""The scores that the OSC filters remove, in the basis where X is the diagonal of its singular values.

`singular_values` is (r, 1), `basis` (r, q) holds the coordinates of an orthonormal basis of the responses,
and each function returns orthonormal scores (r, k). DOSC and O-PLS belong to the stacked core.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpuperm_kernels.stacked.pls import append, no_vectors, orthonormalize, pls, project_out

WOLD_MISFIT = 1e-3
"""Wold's iteration ends once the predicted score is this close to the orthogonalised one, of length 1."""

WOLD_STEPS = 500

Regression = Callable[[np.ndarray], np.ndarray]
"""A target -> its values as fitted by the inner PLS model."""


def leading_scores(X: np.ndarray, count: int = 1) -> np.ndarray:
    return np.linalg.svd(X, full_matrices=False)[0][:, :count]


def fearn_scores(singular_values: np.ndarray, basis: np.ndarray, count: int) -> np.ndarray:
    """The longest scores whose unit weights are orthogonal to X'Y."""
    X = np.diagflat(singular_values)
    return leading_scores(project_out(X, orthonormalize(X @ basis)).T, count)


def wold_score(X: np.ndarray, responses: np.ndarray, basis: np.ndarray, regress: Regression) -> np.ndarray:
    """From the first principal component, orthogonalise to y and predict from X in turn."""
    score = leading_scores(X)
    for _ in range(WOLD_STEPS):
        fitted = regress(project_out(score, basis))
        # The coordinates hold only the part of y within X, so the target's full length comes from Pythagoras.
        misfit = 1 - np.sum(fitted**2) / (1 - np.sum((basis.T @ score) ** 2))
        score = orthonormalize(fitted)
        if misfit < WOLD_MISFIT**2:
            break
    else:
        message = f"Wold's filter did not converge in {WOLD_STEPS} steps; raise n_inner_components."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return score


def sjoblom_score(X: np.ndarray, responses: np.ndarray, basis: np.ndarray, regress: Regression) -> np.ndarray:
    """Predict the limit of NIPALS PCA whose score is orthogonalised to y in every step."""
    weight = np.linalg.eigh(X.T @ project_out(X, basis))[1][:, -1:]
    return regress(project_out(X @ weight, basis))


def posc_score(X: np.ndarray, responses: np.ndarray, basis: np.ndarray, regress: Regression) -> np.ndarray:
    """The first principal component of what the PLS prediction of y leaves of X."""
    return leading_scores(project_out(X, orthonormalize(regress(responses))))


INDIRECT = {"wold": wold_score, "sjoblom": sjoblom_score, "posc": posc_score}


def indirect_scores(
    method: str,
    singular_values: np.ndarray,
    responses: np.ndarray,
    basis: np.ndarray,
    count: int,
    n_inner: int,
) -> np.ndarray:
    """Each score from what the earlier ones leave of X, with an inner PLS model of `n_inner` components."""

    def regress(target: np.ndarray, removed: np.ndarray) -> np.ndarray:
        size = min(n_inner, len(target) - removed.shape[1])
        found = pls(partial(np.multiply, singular_values**2), target, size, removed=removed)
        return found.scores @ found.loadings

    removed = no_vectors(basis)
    for _ in range(count):
        X = project_out(np.diagflat(singular_values), removed)
        score = INDIRECT[method](X, responses, basis, partial(regress, removed=removed))
        removed = orthonormalize(append(removed, score))
    return removed
