"""The quick ways to refit after a subset of columns changes. Each also says which refits it settled."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.refits.pool import Pool
from gpuperm_kernels.stacked.changed import generic_vector, refit_gram, refit_unfiltered
from gpuperm_kernels.stacked.dosc import lanczos_steps


class Change(NamedTuple):
    """The pool's columns `subsets` (m, s; on the host) go from rows[which] to `new` (m, s, n).

    Refits share most of their old columns, so `rows` has each once.
    """

    subsets: np.ndarray
    rows: Array
    which: Array
    new: Array

    @property
    def squares(self) -> Array:
        xp = namespace(self.rows)
        return xp.sum(xp.sum(self.rows * self.rows, axis=1)[self.which], axis=1)


def _repeated(device: Device, host: np.ndarray, count: int) -> Array:
    array = device.resident(host)
    return namespace(array).broadcast_to(array, (count, *host.shape))


def _times(stack: Array, matrix: Array) -> Array:
    """As one product, which packs the matrix once."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


class Route(ABC):
    def __init__(self, pool: Pool) -> None:
        self.pool, self.observed = pool, pool.observed

    @abstractmethod
    def __call__(self, device: Device, change: Change, readers: Array) -> tuple[Array, Array]: ...


class Unfiltered(Route):
    """Plain PLS needs only products with K, at any rank."""

    def __call__(self, device: Device, change: Change, readers: Array) -> tuple[Array, Array]:
        factorization, old, new = self.observed.factorization, change.rows[change.which], change.new
        basis, eigenvalues = device.resident(factorization.vectors), device.upload(factorization.eigenvalues)
        eigenvalues = eigenvalues - factorization.ridge

        def kernel(vectors: Array) -> Array:
            unchanged = (
                _times(_times(vectors.mT, basis) * eigenvalues, basis.mT).mT + factorization.ridge * vectors
            )
            return unchanged + new.mT @ (new @ vectors) - old.mT @ (old @ vectors)

        responses = _repeated(device, self.observed.responses, len(new))
        return refit_unfiltered(kernel, responses, readers.mT, self.observed.recipe, change.squares)


class GramRoute(Route):
    """Through each refit's own K, r x r."""

    def refit(
        self, device: Device, gram: Array, fitted: Array, readers: Array, rounded: Array
    ) -> tuple[Array, Array]:
        by_lapack = namespace(gram) is np and self.is_crowded
        start = None if by_lapack else _repeated(device, self.start(gram.shape[-1]), len(gram))
        return refit_gram(gram, fitted, readers, self.observed.recipe, self.pool.statistic, start, rounded)

    def start(self, size: int) -> np.ndarray:
        """Where the Lanczos steps begin."""
        return generic_vector(size)

    @cached_property
    def is_crowded(self) -> bool:
        """Whether the leading eigenvalues lie too close together for Lanczos steps to pay on a CPU."""
        factorization, count = self.observed.factorization, self.observed.recipe.n_orthogonal
        return (
            count > 0
            and lanczos_steps(factorization.eigenvalues, self.observed.fitted, count) > factorization.rank / 5
        )


class Wide(GramRoute):
    """X spans every permuted column, so a refit keeps the observed basis."""

    def start(self, size: int) -> np.ndarray:
        return 1e-3 * generic_vector(size) + self.observed.removed.sum(axis=1, keepdims=True)

    def __call__(self, device: Device, change: Change, readers: Array) -> tuple[Array, Array]:
        factorization = self.observed.factorization
        basis = device.resident(factorization.vectors)
        old, new = (change.rows @ basis)[change.which], _times(change.new, basis)
        # BB' - AA' is the symmetric part of (B - A)(B + A)': one product in place of two.
        total = new + old
        old -= new
        half = old.mT @ total
        gram = half + half.mT
        gram *= -0.5
        gram.reshape(len(gram), -1)[:, :: factorization.rank + 1] += device.upload(factorization.eigenvalues)
        fitted = _repeated(device, self.observed.fitted, len(gram))
        return self.refit(device, gram, fitted, new.mT, change.squares)


class Tall(GramRoute):
    """X has full column rank. With X'X = LL', the columns of L' are those of X in an orthonormal basis.

    Y is factored along with X, which gives its coordinates in that basis. With a ridge, the basis also
    spans what X leaves of Y.
    """

    @cached_property
    def _joint(self) -> tuple[np.ndarray, np.ndarray]:
        """[X Y]' and its cross-products."""
        columns, n_features = self.observed.columns, self.observed.columns.shape[1]
        rows = np.vstack([columns.take(np.arange(n_features)), self.observed.responses.T])
        cross = rows @ rows.T
        cross[n_features:, n_features:] *= 2  # so that a perfect fit leaves it positive definite
        return rows, cross

    def __call__(self, device: Device, change: Change, readers: Array) -> tuple[Array, Array]:
        rows, cross = map(device.resident, self._joint)
        xp, rank, step = (
            namespace(rows),
            self.observed.columns.shape[1],
            change.new - change.rows[change.which],
        )
        features = self.pool.features[change.subsets]
        places = device.upload((features[..., None] == np.arange(len(rows))).astype(float))
        half = places.mT @ (_times(step, rows.mT) + (step @ step.mT) @ places / 2)
        lower, ridge = xp.linalg.cholesky(cross + half + half.mT), self.observed.factorization.ridge
        if ridge:
            outside = lower[:, rank:, rank:]
            squares, axes = xp.linalg.eigh(outside @ outside.mT - cross[rank:, rank:] / 2)
            lower[:, rank:, rank:] = axes * xp.sqrt(xp.maximum(squares, 0))[:, None]
        else:
            lower = lower[..., :rank]
        factor, fitted = lower[:, :rank], lower[:, rank:].mT
        gram = factor.mT @ factor + ridge * xp.eye(lower.shape[-1])
        rounded = xp.full(len(lower), float(self.observed.factorization.eigenvalues[0]))
        return self.refit(device, gram, fitted, (places @ lower).mT, rounded)


def choose_route(pool: Pool) -> Route | None:
    """None for X that is neither of full row nor of full column rank."""
    observed = pool.observed
    if observed.recipe.n_orthogonal == 0 and pool.statistic == Readout.BETA_A:
        return Unfiltered(pool)
    if observed.n_outside == 0:
        return Wide(pool)
    return Tall(pool) if observed.plain_factorization.rank == observed.columns.shape[1] else None
