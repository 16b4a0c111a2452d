"""The whole model, in the basis of X's left singular vectors, where K is diagonal."""

from gpuperm_kernels.arrays import Array, column_dots, inverse_root, namespace
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.stacked.dosc import exact_scores
from gpuperm_kernels.stacked.pls import Components, no_vectors, opls_filter, orthonormalize, pls


def cut_scores(scores: Array, singular_values: Array, tol: float) -> Array:
    """T = X X⁺ T, with X⁺ cut at `tol`, made orthonormal again."""
    xp = namespace(scores)
    return orthonormalize(scores * xp.astype(singular_values > tol, xp.float64))


def fit(
    singular_values: Array, fitted: Array, recipe: Recipe, dosc_scores: Array | None = None
) -> tuple[Array, Components]:
    """The orthonormal orthogonal scores T, and the PLS components of what they leave.

    `singular_values` is (..., d, 1) and `fitted`, the responses' coordinates, is (..., d, q). With
    X = U S V', the coefficients on the filtered X (beta_a) are V S duals @ loadings, and those of the
    same model on X (beta_b) are V S⁻¹ scores @ loadings.
    """
    eigenvalues = singular_values**2

    def kernel(vectors: Array) -> Array:
        return eigenvalues * vectors

    if recipe.n_orthogonal == 0:
        removed = no_vectors(fitted)
    elif recipe.opls:
        removed = opls_filter(kernel, fitted, recipe.n_orthogonal)[0]
    else:
        removed = (
            exact_scores(singular_values, fitted, recipe.n_orthogonal) if dosc_scores is None else dosc_scores
        )
        if recipe.tol is not None:
            removed = cut_scores(removed, singular_values, recipe.tol)
    return removed, pls(kernel, fitted, recipe.n_components, simpls=recipe.simpls, removed=removed)


def read(singular_values: Array, components: Components, columns: Array, statistic: Readout) -> Array:
    """The statistic (..., s, q) of the columns of X whose coordinates are `columns` (..., d, s)."""
    if statistic == Readout.BETA_A:
        return columns.mT @ (components.duals @ components.loadings)
    solved = columns * inverse_root(singular_values**2) ** 2
    if statistic == Readout.STUDENTIZED:
        solved = solved * inverse_root(column_dots(solved, solved))
    return solved.mT @ (components.scores @ components.loadings)
