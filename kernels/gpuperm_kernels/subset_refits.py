"""Refits after any subset of the pool's columns is rearranged, on the stacked core."""

from functools import cached_property

import numpy as np

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.frame import n_outside
from gpuperm_kernels.pool import Pool
from gpuperm_kernels.recipe import Statistic
from gpuperm_kernels.spectrum import compress
from gpuperm_kernels.stacked.changed import generic_vector, refit_factor, refit_gram, refit_unfiltered
from gpuperm_kernels.stacked.dosc import lanczos_steps


class SubsetRefits:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        observed = pool.observed
        self.is_complete = n_outside(observed) == 0
        self.start = generic_vector(observed.spectrum.rank)
        if self.is_complete:  # only then does a refit keep the observed basis
            self.start = 1e-3 * self.start + observed.removed.sum(axis=1, keepdims=True)

    def values_per_refit(self, subset_size: int) -> int:
        """Roughly, for sizing batches."""
        n_samples, rank = self.pool.observed.spectrum.vectors.shape
        return rank * rank + subset_size * n_samples

    def __call__(
        self, device: Device, subsets: np.ndarray, rows: Array, which: Array, new: Array
    ) -> np.ndarray:
        """The statistics (m, s, q) when the pool's columns `subsets` (m, s) become `new` (m, s, n).

        They were rows[which]: refits share most of their columns, so each is given once.
        """
        observed = self.pool.observed
        xp = namespace(new)
        readers = new
        if (fixed := self.pool.fixed_filter) is not None:
            change = device.upload(fixed.loadings[subsets]).mT @ (new - rows[which])
            readers = new - device.upload(fixed.weights[subsets]) @ (device.resident(fixed.images) + change)
        values = np.full((*subsets.shape, observed.responses.shape[1]), np.nan)
        try:
            quick = self._refit_quickly(device, subsets, rows, which, new, readers)
        except np.linalg.LinAlgError:  # one singular matrix stops NumPy's whole stack
            quick = None
        if quick is not None:
            values = device.download(
                xp.where(quick[1][:, None, None], quick[0], xp.full_like(quick[0], xp.nan))
            )
        unsettled = np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))
        if len(unsettled):
            # On the host: a GPU factors one matrix at a time no faster.
            new, readers = device.download(new), device.download(readers)
            for refit in unsettled:
                values[refit] = self._refit_exactly(subsets[refit], new[refit], readers[refit])
        return values

    def _refit_quickly(
        self, device: Device, subsets: np.ndarray, rows: Array, which: Array, new: Array, readers: Array
    ) -> tuple[Array, Array] | None:
        observed, statistic = self.pool.observed, self.pool.statistic
        spectrum, recipe = observed.spectrum, observed.recipe
        xp = namespace(new)
        n_refits, subset_size, n_samples = new.shape
        basis, eigenvalues = device.resident(spectrum.vectors), device.upload(spectrum.eigenvalues[:, None])

        def stacked(host: np.ndarray) -> Array:
            return xp.broadcast_to(device.resident(host), (n_refits, *host.shape))

        squares = xp.sum(xp.sum(rows * rows, axis=1)[which], axis=1)
        start = None if xp is np and self.is_crowded else stacked(self.start)
        if recipe.n_orthogonal == 0 and statistic == Statistic.BETA_A:
            old = rows[which]

            def kernel(vectors: Array) -> Array:
                return (
                    basis @ (eigenvalues * (basis.mT @ vectors))
                    + new.mT @ (new @ vectors)
                    - old.mT @ (old @ vectors)
                )

            return refit_unfiltered(kernel, stacked(observed.responses), readers.mT, recipe, squares)
        if self.is_complete:
            old, new = (
                (rows @ basis)[which],
                (new.reshape(-1, n_samples) @ basis).reshape(n_refits, subset_size, -1),
            )
            # BB' - AA' is the symmetric part of (B - A)(B + A)': one product in place of two.
            total = new + old
            old -= new
            half = old.mT @ total
            gram = half + half.mT
            gram *= -0.5
            gram.reshape(n_refits, -1)[:, :: spectrum.rank + 1] += eigenvalues[:, 0]
            return refit_gram(gram, stacked(observed.fitted), new.mT, recipe, statistic, start, squares)
        if spectrum.rank < observed.columns.shape[1]:
            return None
        # Tall X of full rank: with X'X = LL', the columns of L' are those of X in an orthonormal basis.
        change = new - rows[which]
        rows, cross, covariances = map(device.resident, self._cross_products)
        places = device.upload((self.pool.features[subsets][..., None] == np.arange(len(rows))).astype(float))
        half = places.mT @ (change @ rows.mT + (change @ change.mT) @ places / 2)
        lower = xp.linalg.cholesky(cross + half + half.mT)
        fitted = xp.linalg.solve(
            lower, covariances + places.mT @ (change @ device.resident(observed.responses))
        )
        rounded = xp.full_like(squares, float(spectrum.eigenvalues[0]))
        return refit_gram(lower.mT @ lower, fitted, (places @ lower).mT, recipe, statistic, start, rounded)

    def _refit_exactly(self, subset: np.ndarray, new: np.ndarray, readers: np.ndarray) -> np.ndarray:
        observed = self.pool.observed
        unchanged = compress(self.pool.columns, np.setdiff1d(np.arange(len(self.pool.features)), subset))
        factor = np.hstack([self._outside_pool, unchanged, new.T])
        return refit_factor(
            factor,
            observed.responses,
            readers.T,
            observed.recipe,
            self.pool.statistic,
            observed.spectrum.cutoff,
        )

    @cached_property
    def is_crowded(self) -> bool:
        """Whether the leading eigenvalues lie too close together for Lanczos steps to pay on a CPU."""
        observed = self.pool.observed
        spectrum, count = observed.spectrum, observed.recipe.n_orthogonal
        return count > 0 and lanczos_steps(spectrum.eigenvalues, observed.fitted, count) > spectrum.rank / 5

    @cached_property
    def _cross_products(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        observed = self.pool.observed
        rows = observed.columns.take(np.arange(observed.columns.shape[1]))
        return rows, rows @ rows.T, rows @ observed.responses

    @cached_property
    def _outside_pool(self) -> np.ndarray:
        columns = self.pool.observed.columns
        return compress(columns, np.setdiff1d(np.arange(columns.shape[1]), self.pool.features))
