"""PLS on many subsets of the columns of one X. A subset is a row of `masks`, (m, p), of 0.0 and 1.0.

The subsets share X, so a product with all their kernels is two GEMMs. X is (..., d, p) and the responses
are (..., d, q), both centred; leading axes are folds, and rows of zeros pad a short one.
"""

import numpy as np

from gpuperm_kernels.arrays import Array, beside, namespace
from gpuperm_kernels.stacked.pls import Components, pls

WEIGHTLESS = 2.0**-100
"""Rows scaled by this change no dot product, but go through every step of a fit: their scores come free."""


def masked_coefficients(X: Array, responses: Array, masks: Array, n_components: int) -> Array:
    """The SIMPLS coefficients of each subset, (..., m, q, p)."""
    components = _fit(X, responses, masks, n_components, X.shape[-2], simpls=True)
    return _masked_products(X, masks, components.duals @ components.loadings)


def masked_press(
    X: Array,
    responses: Array,
    X_held: Array,
    responses_held: Array,
    masks: Array,
    n_components: int,
    *,
    simpls: bool = True,
) -> Array:
    """The squared error on held-out rows, summed over the folds of axis 0, with 1 to k components: (m, k)."""
    xp = namespace(X)
    n_train = X.shape[-2]
    X = xp.concat([X, X_held * WEIGHTLESS], axis=-2)
    responses = xp.concat([responses, xp.zeros_like(responses_held)], axis=-2)
    components = _fit(X, responses, masks, n_components, n_train, simpls)
    scores = components.scores[..., n_train:, :] / WEIGHTLESS
    residual, press = responses_held[:, None, ...], []
    for component in range(n_components):
        residual = residual - scores[..., component, None] * components.loadings[..., component, None, :]
        press.append(xp.sum(xp.sum(residual**2, axis=0), axis=(-2, -1)))
    return xp.stack(press, axis=-1)


def _fit(
    X: Array, responses: Array, masks: Array, n_components: int, n_train: int, simpls: bool
) -> Components:
    """Only the first `n_train` rows shape the weights. Loadings beyond a subset's size are zero."""
    xp = namespace(X)

    def kernel(vectors: Array) -> Array:
        return _rows_times(_masked_products(X[..., :n_train, :], masks, vectors[..., :n_train, :]), X.mT).mT

    shape = (*responses.shape[:-2], masks.shape[0], *responses.shape[-2:])
    components = pls(kernel, xp.broadcast_to(responses[..., None, :, :], shape), n_components, simpls=simpls)
    exists = beside(X, np.arange(float(n_components))[:, None]) < xp.sum(masks, axis=-1)[:, None, None]
    return components._replace(loadings=components.loadings * xp.astype(exists, xp.float64))


def _masked_products(X: Array, masks: Array, vectors: Array) -> Array:
    """mask * X'v as rows: (..., m, d, k) -> (..., m, k, p)."""
    products = _rows_times(vectors.mT, X)
    products *= masks[:, None, :]
    return products


def _rows_times(rows: Array, matrix: Array) -> Array:
    """(..., m, k, a) and (..., a, b) -> (..., m, k, b), as one GEMM of m k rows."""
    xp = namespace(rows)
    flat = xp.reshape(rows, (*rows.shape[:-3], -1, rows.shape[-1]))
    return xp.reshape(flat @ matrix, (*rows.shape[:-1], matrix.shape[-1]))
