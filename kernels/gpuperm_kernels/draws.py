"""Linear algebra on responses, with the draws along the last axis. LAPACK is slow for many tiny matrices."""

import numpy as np

from gpuperm_kernels.arrays import Array, inverse_root, namespace
from gpuperm_kernels.device import Device

ROUNDED = 1e-14
"""A difference of two sums of squares is rounding error below this share of them."""


def sums_of_squares(values: Array) -> Array:
    """(..., draws) -> (draws,), in one pass."""
    flat = values.reshape(-1, values.shape[-1])
    return namespace(values).einsum("ij,ij->j", flat, flat)


def cross_products(vectors: Array) -> Array:
    """(q, m, draws) -> (q, q, draws)."""
    return namespace(vectors).einsum("imd,jmd->ijd", vectors, vectors)


def times(matrices: Array, vectors: Array) -> Array:
    """(q, q, draws) and (q, m, draws) -> (q, m, draws)."""
    return namespace(vectors).einsum("ijd,jmd->imd", matrices, vectors)


def cholesky(matrices: Array, floors: Array) -> Array:
    """Upper R with R'R = `matrices` (q, q, draws). A pivot within its floor (q, draws) is 0."""
    root = namespace(matrices).zeros_like(matrices)
    for pivot, floor in enumerate(floors):
        row = matrices[pivot, pivot:] - sum(above[pivot] * above[pivot:] for above in root[:pivot])
        root[pivot, pivot:] = row * inverse_root(row[0], floor)
    return root


def solve_upper(root: Array, vectors: Array) -> None:
    """vectors = R⁻¹ vectors, in place: (q, q, draws) and (q, m, draws)."""
    for pivot in reversed(range(len(root))):
        vectors[pivot] /= root[pivot, pivot]
        vectors[:pivot] -= root[:pivot, pivot, None] * vectors[pivot]


def outside_coordinates(products: Array, inside: Array) -> Array:
    """(q, q, draws): coordinates for what is left of q vectors beyond their coordinates `inside`.

    `products` are the cross-products of the whole vectors.
    """
    root = cholesky(products - cross_products(inside), ROUNDED * products.diagonal().T)
    return root.transpose(1, 0, 2)


def explained_squares(along: Array, score_products: Array, loading_products: Array) -> Array:
    """By how much each component t p' in turn lowers the sum of squares of a matrix M: (k, draws).

    `along` holds t'Mp. The others are the (k, k, draws) cross-products of the t and of the p, because scores
    that a ridge has shrunk are not orthogonal.
    """
    overlaps = score_products * loading_products
    return namespace(along).stack(
        [2 * along[k] - 2 * overlaps[k, :k].sum(axis=0) - overlaps[k, k] for k in range(len(along))]
    )


def independent_responses(responses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Y = independent @ response_map, whose rows are orthonormal. PLS of either Y is the same model.

    Class indicators sum to a constant, and the filters need responses that are linearly independent.
    """
    if responses.shape[1] == 1:
        return responses, np.ones((1, 1))
    _, values, response_map = np.linalg.svd(responses, full_matrices=False)
    response_map = response_map[values > 1e-12 * values[0]]
    return responses @ response_map.T, response_map


def user_responses(device: Device, values: Array, response_map: np.ndarray, axis: int = 0) -> Array:
    """Back to the user's responses, along that axis. One response comes back as the same array."""
    if response_map.size == 1:
        return values
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    return (device.upload(response_map.T) @ values.reshape(*before, len(response_map), -1)).reshape(
        *before, -1, *after
    )
