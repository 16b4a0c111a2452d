"""Linear algebra with the draws along the last axis. A LAPACK call for each tiny matrix is slow."""

from gpuperm_kernels.arrays import Array, inverse_root, namespace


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
