"""Refits after any subset of the pool's columns is rearranged, quickly, or else by an SVD."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from gpuperm_kernels.arrays import namespace, raising_linalg_errors
from gpuperm_kernels.device import Device
from gpuperm_kernels.factorization import compress
from gpuperm_kernels.refits.pool import Pool
from gpuperm_kernels.refits.subset_routes import Change, choose_route
from gpuperm_kernels.stacked.changed import refit_factor


class SubsetRefits:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.route = pool, choose_route(pool)

    def values_per_refit(self, subset_size: int) -> int:
        """Roughly, for sizing batches."""
        n_samples, rank = self.pool.observed.factorization.vectors.shape
        return rank * rank + subset_size * n_samples

    def __call__(self, device: Device, change: Change) -> np.ndarray:
        """The statistics (m, s, q) of the changed columns."""
        subsets, rows, which, new = change
        xp, readers = namespace(new), new
        if (fixed := self.pool.fixed_filter) is not None:
            moved = device.upload(fixed.loadings[subsets]).mT @ (new - rows[which])
            readers = new - device.upload(fixed.weights[subsets]) @ (device.resident(fixed.images) + moved)
        values = np.full((*subsets.shape, self.pool.observed.responses.shape[1]), np.nan)
        if self.route is not None:
            # One singular matrix stops the whole stack.
            with suppress(np.linalg.LinAlgError), raising_linalg_errors(new):
                quick, settled = self.route(device, change, readers)
                values = device.download(xp.where(settled[:, None, None], quick, xp.nan))
        unsettled = np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))
        if len(unsettled):
            # On the host: a GPU factors one matrix at a time no faster.
            new, readers = device.download(new), device.download(readers)
            for refit in unsettled:
                values[refit] = self._refit_exactly(subsets[refit], new[refit], readers[refit])
        return values

    def _refit_exactly(self, subset: np.ndarray, new: np.ndarray, readers: np.ndarray) -> np.ndarray:
        observed = self.pool.observed
        unchanged = compress(self.pool.columns, np.setdiff1d(np.arange(len(self.pool.features)), subset))
        factor = np.hstack([self._outside_pool, unchanged, new.T])
        if ridge := observed.factorization.ridge:  # the ridge matters only where X or the responses reach
            reach = np.linalg.qr(np.hstack([factor, observed.responses]))[0]
            factor = np.hstack([ridge**0.5 * reach, factor])
        return refit_factor(
            factor,
            observed.responses,
            readers.T,
            observed.recipe,
            self.pool.statistic,
            observed.factorization.cutoff,
        )

    @cached_property
    def _outside_pool(self) -> np.ndarray:
        columns = self.pool.observed.columns
        return compress(columns, np.setdiff1d(np.arange(columns.shape[1]), self.pool.features))
