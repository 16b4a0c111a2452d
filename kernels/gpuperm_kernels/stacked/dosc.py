"""The DOSC scores: the leading eigenvectors of AKA, where A projects the fitted responses out."""

import math

import numpy as np
from scipy.linalg.lapack import dsyevr

from gpuperm_kernels.arrays import Array, beside, column_dots, inverse_root, namespace
from gpuperm_kernels.stacked.pls import KernelProduct, orthonormalize, project_out

LANCZOS_RESIDUAL = 1e-12
"""Relative to the eigenvalue. The error of a score is this over the relative gap to the next one."""


def exact_scores(singular_values: Array, fitted: Array, n_orthogonal: int) -> Array:
    """In the basis where K is diagonal: (..., d, 1) and (..., d, q) -> (..., d, n_orthogonal)."""
    xp = namespace(fitted)
    factor = singular_values * beside(fitted, np.eye(fitted.shape[-2]))
    return xp.linalg.svd(project_out(factor, orthonormalize(fitted)), full_matrices=False)[0][
        ..., :n_orthogonal
    ]


def lanczos_steps(eigenvalues: np.ndarray, fitted: np.ndarray, n_orthogonal: int) -> float:
    """About how many steps the scores take, on a kernel like this diagonal one."""
    basis = orthonormalize(fitted)
    projected = project_out(project_out(np.diag(eigenvalues), basis).T, basis)
    last, following = np.linalg.eigvalsh(projected)[::-1][n_orthogonal - 1 : n_orthogonal + 1]
    gap = (last - following) / max(following - eigenvalues[-1], 1e-12 * last)
    return -math.log(LANCZOS_RESIDUAL) / 2 / math.asinh(math.sqrt(max(gap, 1e-18)))


def lapack_scores(gram: np.ndarray, fitted: np.ndarray, n_orthogonal: int) -> np.ndarray:
    """The scores of NumPy kernels (m, d, d), one at a time: quicker than many Lanczos steps."""
    basis, size = orthonormalize(fitted), gram.shape[-1]
    images = gram @ basis
    images -= basis @ (basis.mT @ images) / 2
    left, right = np.concatenate([basis, images], axis=-1), np.concatenate([images, basis], axis=-1)
    scores = np.full((len(gram), size, n_orthogonal), np.nan)
    for place in np.flatnonzero(np.isfinite(images).all(axis=(1, 2))):
        projected = (gram[place] - left[place] @ right[place].T).T
        _, vectors, _, _, failed = dsyevr(
            projected, range="I", lower=1, il=size - n_orthogonal + 1, iu=size, overwrite_a=1
        )
        scores[place] = np.nan if failed else vectors[:, ::-1]
    return scores


def lanczos_scores(
    kernel: KernelProduct, fitted: Array, start: Array, n_orthogonal: int
) -> tuple[Array, Array]:
    """The scores by Lanczos steps from `start` (m, d, 1), and which of the m problems they settled."""
    xp = namespace(start)
    n_problems, size, n_responses = fitted.shape
    n_steps = size - n_responses
    # Rows, so that the vectors found so far are one contiguous block. The responses come first, which
    # makes the projection A part of the reorthogonalisation.
    room = xp.empty_like(xp.broadcast_to(start[0, 0, :], (n_problems * size * size,)))
    rows = xp.reshape(room, (n_problems, size, size))
    rows[:, :n_responses, :] = orthonormalize(fitted).mT
    diagonal: list[Array] = []
    off_diagonal = []
    vector = start
    check_at = min(8 + 2 * n_orthogonal, n_steps)
    for step in range(n_steps + 1):
        found = rows[:, : n_responses + step, :].mT
        vector = project_out(project_out(vector, found), found)
        squares = column_dots(vector, vector)
        off_diagonal.append(xp.sqrt(squares))
        if step == check_at:
            values, mixes = _tridiagonal_eigh(diagonal, off_diagonal[1:-1])
            mixes = mixes[..., -n_orthogonal:]
            residuals = off_diagonal[-1][:, 0, :] * xp.abs(mixes[:, -1, :])
            settled = xp.all(residuals < LANCZOS_RESIDUAL * values[:, -n_orthogonal:], axis=-1)
            if step == n_steps or bool(xp.all(settled)):
                break
            check_at = min(check_at * 3 // 2, n_steps)
        unit = vector * inverse_root(squares)
        rows[:, n_responses + step, :] = unit[..., 0]
        vector = kernel(unit)
        diagonal.append(column_dots(unit, vector))
    return found[..., n_responses:] @ xp.flip(mixes, axis=-1), settled


def _tridiagonal_eigh(diagonal: list[Array], off_diagonal: list[Array]) -> tuple[Array, Array]:
    xp = namespace(diagonal[0])
    size = len(diagonal)
    main = xp.concat(diagonal, axis=-1)
    below = xp.concat([*off_diagonal, diagonal[0]], axis=-1) * beside(main, np.eye(size, k=-1))
    return xp.linalg.eigh(main * beside(main, np.eye(size)) + below + below.mT)
