"""Refits after any columns of X change, from the quickest way to the surest.

Each returns the statistic that the `readers` (m, d, s) pick out, as (m, s, q). A reader is a changed
column itself, unless the filter is held fixed. All but the last also say which refits they settled.
"""

import numpy as np

from gpuperm_kernels.arrays import Array, beside, column_dots, inverse_root, namespace
from gpuperm_kernels.limits import LIMITS
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.stacked import diagonal
from gpuperm_kernels.stacked.dosc import lanczos_scores, lapack_scores
from gpuperm_kernels.stacked.pls import KernelProduct, no_vectors, pls

SOLVE_CONDITION = 1e9
"""A Gram matrix is used while its smallest eigenvalue is within this of the terms rounded in forming it."""

EIGH_CONDITION = 1e11

LARGEST_BATCHED = 256
"""CuPy solves a stack of larger systems one by one."""


def refit_unfiltered(
    kernel: KernelProduct, responses: Array, readers: Array, recipe: Recipe, removed_squares: Array
) -> tuple[Array, Array]:
    """Plain PLS needs only products with K, at any rank. `removed_squares` (m,) is what K had subtracted."""
    xp = namespace(readers)
    components = pls(kernel, responses, recipe.n_components, simpls=recipe.simpls)
    gain = xp.sqrt(xp.max(column_dots(components.duals, components.duals), axis=(-2, -1)))
    settled = gain * removed_squares * LIMITS["float64"].cancellation < 1
    return readers.mT @ (components.duals @ components.loadings), settled


def refit_gram(
    gram: Array,
    fitted: Array,
    readers: Array,
    recipe: Recipe,
    statistic: Readout,
    start: Array | None,
    rounded: Array,
) -> tuple[Array, Array]:
    """From a kernel (m, d, d) of full rank, whose entries were rounded at the size `rounded` (m,).

    Lanczos steps from `start` (m, d, 1) find the DOSC scores; with None, for NumPy only, LAPACK does.
    """
    xp = namespace(gram)

    def kernel(vectors: Array) -> Array:
        return gram @ vectors

    removed, settled = no_vectors(fitted), rounded > 0
    if recipe.n_orthogonal and start is None:
        removed = lapack_scores(gram, fitted, recipe.n_orthogonal)
    elif recipe.n_orthogonal:
        removed, settled = lanczos_scores(kernel, fitted, start, recipe.n_orthogonal)
    if recipe.cuts:
        eigenvalues, basis = xp.linalg.eigh(gram)
        settled &= eigenvalues[:, 0] * SOLVE_CONDITION > rounded
        settled &= eigenvalues[:, 0] * EIGH_CONDITION > eigenvalues[:, -1]
        rotated = [basis.mT @ vectors for vectors in (fitted, readers, removed)]
        return _refit_diagonal(xp.sqrt(xp.abs(eigenvalues))[..., None], recipe, statistic, *rotated), settled
    components = pls(kernel, fitted, recipe.n_components, simpls=recipe.simpls, removed=removed)
    # A generic vector among the right-hand sides measures the inverse, which a near loss of rank blows up.
    generic = xp.broadcast_to(beside(gram, generic_vector(gram.shape[-1])), (*gram.shape[:-1], 1))
    fit = components.scores @ components.loadings
    sides = xp.concat([generic, readers if statistic == Readout.STUDENTIZED else fit], axis=-1)
    solved = _solve_symmetric(gram, sides)
    settled &= xp.sqrt(xp.sum(solved[..., 0] ** 2, axis=-1)) * rounded < SOLVE_CONDITION
    solved = solved[..., 1:]
    if statistic == Readout.STUDENTIZED:
        return (solved * inverse_root(column_dots(solved, solved))).mT @ fit, settled
    return readers.mT @ (
        solved if statistic == Readout.BETA_B else components.duals @ components.loadings
    ), settled


def _solve_symmetric(gram: Array, sides: Array) -> Array:
    xp = namespace(gram)
    if xp is not np and gram.shape[-1] > LARGEST_BATCHED:
        # By halves, through the Schur complement. A positive definite matrix needs no pivoting.
        half = gram.shape[-1] // 2
        corner, n_sides = gram[..., :half, half:], sides.shape[-1]
        top = _solve_symmetric(gram[..., :half, :half], xp.concat([sides[..., :half, :], corner], axis=-1))
        known, pull = top[..., :n_sides], top[..., n_sides:]
        rest = gram[..., half:, half:] - corner.mT @ pull
        bottom = _solve_symmetric(rest, sides[..., half:, :] - corner.mT @ known)
        return xp.concat([known - pull @ bottom, bottom], axis=-2)
    if sides.shape[-1] <= sides.shape[-2]:
        return xp.linalg.solve(gram, sides)
    # A product is quicker than many triangular solves, and as exact if its factor is a left inverse.
    return xp.linalg.inv(gram).mT @ sides


def refit_factor(
    factor: Array, responses: Array, readers: Array, recipe: Recipe, statistic: Readout, cutoff: float
) -> Array:
    """From any F (m, n, c) with FF' = K that ends with the changed columns: as exact as a refit of X."""
    xp = namespace(factor)
    basis, singular_values, right = xp.linalg.svd(factor, full_matrices=False)
    in_range = xp.astype(singular_values > cutoff, xp.float64)[..., None]
    singular_values = in_range * singular_values[..., None]
    if statistic == Readout.BETA_A:
        readers = basis.mT @ readers
    else:  # the same, but with small entries exact enough to divide by the eigenvalues
        readers = singular_values * right[..., -readers.shape[-1] :]
    return _refit_diagonal(singular_values, recipe, statistic, in_range * (basis.mT @ responses), readers)


def generic_vector(size: int) -> np.ndarray:
    """(size, 1), with entries near 1 in size and no pattern that data could share."""
    return np.random.default_rng(size).standard_normal((size, 1))


def _refit_diagonal(
    singular_values: Array,
    recipe: Recipe,
    statistic: Readout,
    fitted: Array,
    readers: Array,
    dosc_scores: Array | None = None,
) -> Array:
    components = diagonal.fit(singular_values, fitted, recipe, dosc_scores)[1]
    return diagonal.read(singular_values, components, readers, statistic)
