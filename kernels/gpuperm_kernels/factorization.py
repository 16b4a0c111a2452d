"""The one factorisation of X that all refits share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import Columns, column_chunks, feature_chunks, transposed_times
from gpuperm_kernels.device import HOST, Memory
from gpuperm_kernels.ridge import RidgeChoice, most_likely
from gpuperm_kernels.stacked.pls import orthonormalize, project_out

EPS = float(np.finfo(np.float64).eps)

GRAM_CONDITION = 1e5
"""A Gram matrix squares the condition number; up to this one it still leaves 11 digits."""

WITHIN_SPAN = 1e-9
"""A response with less than this share of its length outside the span of X counts as within it."""


@dataclass(frozen=True)
class Factorization:
    """X = U S V' at the numerical rank r: `vectors` is U (n x r); singular values below `cutoff` are 0.

    For tall X, `loadings` is VS (p x r). X'U is the same, but its small entries carry the rounding error of
    the large ones, which a division by the eigenvalues then magnifies.

    With a `ridge`, the eigenvalues are those of XX' + ridge·I. U then spans the responses too, and every
    direction outside U has the ridge as its eigenvalue.
    """

    vectors: np.ndarray
    singular_values: np.ndarray
    cutoff: float
    loadings: np.ndarray | None = None
    ridge: float = 0.0

    @property
    def rank(self) -> int:
        return len(self.singular_values)

    @property
    def eigenvalues(self) -> np.ndarray:
        return self.singular_values**2

    def weights(self, columns: Columns, duals: np.ndarray) -> np.ndarray:
        """X'U duals: (p, k)."""
        return (
            transposed_times(columns, self.vectors @ duals)
            if self.loadings is None
            else self.loadings @ duals
        )

    def with_ridge(
        self, responses: np.ndarray, n_directions: int, shares: tuple[float, ...]
    ) -> "Factorization":
        """With the most likely of the ridges `shares`, for centred responses (n, q). See `RidgeChoice`."""
        if not shares:
            return self
        outside, lengths, _ = np.linalg.svd(project_out(responses, self.vectors), full_matrices=False)
        outside = outside[:, lengths > WITHIN_SPAN * np.linalg.norm(responses)][:, : n_directions - self.rank]
        vectors = np.hstack([self.vectors, orthonormalize(project_out(outside, self.vectors))])
        added = (0, outside.shape[1])
        eigenvalues = np.pad(self.eigenvalues, added)
        choice = RidgeChoice(eigenvalues, n_directions, shares)
        ridge = float(choice.values[most_likely(choice.weights, (responses.T @ vectors)[..., None])[0]])
        loadings = None if self.loadings is None else np.pad(self.loadings, [(0, 0), added])
        return Factorization(vectors, np.sqrt(eigenvalues + ridge), self.cutoff, loadings, ridge)


def compress(columns: Columns, features: np.ndarray | None = None) -> np.ndarray:
    """F with at most n columns and FF' = XX', without squaring the condition number."""
    n_samples = columns.shape[0]
    held = [np.empty((0, n_samples))]
    for chunk in column_chunks(columns, features):
        held.append(chunk)
        if sum(map(len, held)) > 2 * n_samples:
            held = [_triangle(np.concatenate(held))]
    rows = np.concatenate(held)
    return (_triangle(rows) if len(rows) > n_samples else rows).T


def _triangle(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def gram_matrix(read: Callable[[np.ndarray], Array], shape: tuple[int, int], device: Memory) -> Array:
    """XX', where `read` gives any features of X as rows on that device."""
    n_samples, features = shape[0], np.arange(shape[1])
    parts = (
        feature_chunks(features, n_samples)
        if device.name == "cpu"
        else np.array_split(features, -(-n_samples * len(features) // (device.batch_values // 4)))
    )
    return sum(chunk.T @ chunk for chunk in map(read, parts))


def leading_eigenpairs(gram: Array, rank: int, device: Memory) -> tuple[np.ndarray, Array] | None:
    """Eigenvalues on the host and vectors on the device, largest first; None if the last is too inexact."""
    eigenvalues, vectors = namespace(gram).linalg.eigh(gram)
    eigenvalues = device.download(eigenvalues)[::-1][:rank]
    if eigenvalues[-1] * GRAM_CONDITION > eigenvalues[0]:
        return eigenvalues, namespace(gram).ascontiguousarray(vectors[:, ::-1][:, :rank])
    return None


def decompose(
    columns: Columns, n_means: int = 1, offset: float = 0.0, device: Memory = HOST
) -> Factorization:
    """Factor X, from whose columns `n_means` means were subtracted.

    `offset` is the Frobenius norm of what was subtracted. The data was rounded at that size, so a
    direction smaller than its rounding error is not data.
    """
    n_samples, n_features = columns.shape
    full_rank = min(n_samples - n_means, n_features)
    is_tall = n_features < n_samples
    if is_tall:
        rows = device.columns(columns, np.arange(n_features))
    gram = rows @ rows.T if is_tall else gram_matrix(partial(device.columns, columns), columns.shape, device)
    if (pairs := leading_eigenpairs(gram, full_rank, device)) is None:
        factor = device.download(rows).T if is_tall else compress(columns)
        vectors, values, right = np.linalg.svd(factor, full_matrices=False)
    elif is_tall:
        values, right = np.sqrt(pairs[0]), device.download(pairs[1]).T
        vectors = device.download(rows.T @ (pairs[1] / device.upload(values)))
    else:
        values, vectors = np.sqrt(pairs[0]), device.download(pairs[1])
    cutoff = float(EPS * (max(columns.shape) * values[0] + offset))
    rank = min(full_rank, int(np.count_nonzero(values > cutoff)))
    loadings = right[:rank].T * values[:rank] if is_tall else None
    return Factorization(np.ascontiguousarray(vectors[:, :rank]), values[:rank].copy(), cutoff, loadings)
