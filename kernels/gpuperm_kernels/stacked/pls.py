"""PLS and the O-PLS filter, from products with the kernel alone."""

from collections.abc import Callable
from typing import NamedTuple

from gpuperm_kernels.arrays import Array, column_dots, inverse_root, namespace
from gpuperm_kernels.limits import SPENT

type KernelProduct = Callable[[Array], Array]
"""v -> K v, on (..., d, k)."""

DEPENDENT = 1e-20
"""The same for X'v, where rounding error grows with the condition number of X."""


class Components(NamedTuple):
    """Latent components of Z, which is X less any orthogonal scores. A spent component is all zeros.

    scores : (..., d, k), orthonormal.
    duals : (..., d, k). Z X' duals = scores, so the coefficients on Z are X' duals @ loadings.
    directions : (..., d, k). X' directions are the unit weight vectors.
    loadings : (..., k, q). The fitted values are scores @ loadings.
    """

    scores: Array
    duals: Array
    directions: Array
    loadings: Array


def no_vectors(like: Array) -> Array:
    return like[..., :0]


def append(vectors: Array, vector: Array) -> Array:
    # Joined as rows, so that each vector stays contiguous.
    return namespace(vector).concat([vectors.mT, vector.mT], axis=-2).mT


def project_out(vectors: Array, basis: Array) -> Array:
    """(I - BB') vectors, for an orthonormal B."""
    return vectors - basis @ (basis.mT @ vectors) if basis.shape[-1] else vectors


def orthonormalize(vectors: Array) -> Array:
    """Gram-Schmidt, twice over. A dependent vector becomes zero."""
    basis = no_vectors(vectors)
    for index in range(vectors.shape[-1]):
        vector = vectors[..., index : index + 1]
        rest = project_out(project_out(vector, basis), basis)
        basis = append(
            basis, rest * inverse_root(column_dots(rest, rest), SPENT * column_dots(vector, vector))
        )
    return basis


def leading_direction(kernel: KernelProduct, responses: Array) -> tuple[Array, Array]:
    """The mix d of the responses with the longest X'd, scaled so that |X'd| = 1; and K d."""
    image = kernel(responses)
    if responses.shape[-1] > 1:
        mix = namespace(image).linalg.eigh(responses.mT @ image)[1][..., -1:]
        responses, image = responses @ mix, image @ mix
    scale = inverse_root(column_dots(responses, image))
    return responses * scale, image * scale


def next_score(score: Array, dual: Array, removed: Array, scores: Array, duals: Array) -> tuple[Array, Array]:
    """The unit part of `score` that is new to `removed` and `scores`, and the dual vector that gives it."""
    before = column_dots(score, score)
    for _ in range(2):
        score = project_out(score, removed)
        if scores.shape[-1]:
            overlap = scores.mT @ score
            score, dual = score - scores @ overlap, dual - duals @ overlap
    scale = inverse_root(column_dots(score, score), SPENT * before)
    return score * scale, dual * scale


class LoadingSpace:
    """The span of some vectors X'v. Its dual vectors are kept orthonormal in the inner product of K."""

    def __init__(self, kernel: KernelProduct, like: Array, removed: Array) -> None:
        self.kernel, self.removed = kernel, removed
        self.vectors = self.images = no_vectors(like)

    def project_out(self, duals: Array) -> Array:
        return duals - self.vectors @ (self.images.mT @ duals) if self.vectors.shape[-1] else duals

    def add(self, dual: Array) -> None:
        rest = self.project_out(self.project_out(dual))
        image = project_out(self.kernel(rest), self.removed)
        known = self.images.mT @ dual
        scale = inverse_root(column_dots(rest, image), DEPENDENT * column_dots(known, known))
        self.vectors, self.images = append(self.vectors, rest * scale), append(self.images, image * scale)


def pls(
    kernel: KernelProduct,
    responses: Array,
    n_components: int,
    *,
    simpls: bool = True,
    removed: Array | None = None,
) -> Components:
    """PLS of centred `responses` (..., d, q) on Z = (I - TT')X, with T the orthonormal scores `removed`.

    NIPALS takes each weight vector from the residual. SIMPLS first projects it off the loadings found so
    far. With one response they are the same model, and the weights returned are those of NIPALS.
    """
    xp = namespace(responses)
    removed = no_vectors(responses) if removed is None else removed
    residual = project_out(responses, removed)
    scores = duals = directions = no_vectors(residual)
    loadings = []
    space = LoadingSpace(kernel, residual, removed)
    for component in range(n_components):
        direction, score = leading_direction(kernel, space.project_out(residual))
        score, dual = next_score(score, direction, removed, scores, duals)
        loadings.append(score.mT @ residual)
        residual = residual - score @ loadings[-1]
        scores, duals, directions = append(scores, score), append(duals, dual), append(directions, direction)
        if simpls and residual.shape[-1] > 1 and component + 1 < n_components:
            space.add(score)
    return Components(scores, duals, directions, xp.concat(loadings, axis=-2))


def opls_filter(kernel: KernelProduct, responses: Array, n_orthogonal: int) -> tuple[Array, Array]:
    """O-PLS: the orthonormal orthogonal scores (..., d, k), and the duals of their unit weights.

    Each weight vector is the part of the first PLS loading that lies outside the span of X'Y.
    """
    scores = directions = nothing = no_vectors(responses)
    space = LoadingSpace(kernel, responses, nothing)
    for index in range(responses.shape[-1]):
        space.add(responses[..., index : index + 1])
    predictive = leading_direction(kernel, responses)[1]
    for _ in range(n_orthogonal):
        predictive = project_out(predictive, scores)
        direction = space.project_out(predictive)
        image = kernel(direction)
        # Once more, on the product as it was rounded: an overlap with Y would grow at every step.
        overlap = space.vectors.mT @ image
        direction, image = direction - space.vectors @ overlap, image - space.images @ overlap
        # |X't| is at least t't. Where the loading lies within X'Y, nothing orthogonal is left to remove.
        scale = inverse_root(column_dots(direction, image), SPENT * column_dots(predictive, predictive) ** 2)
        score, _ = next_score(image * scale, direction, scores, nothing, nothing)
        scores, directions = append(scores, score), append(directions, direction * scale)
    return scores, directions
