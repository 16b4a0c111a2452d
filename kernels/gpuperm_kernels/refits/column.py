"""Refits after one column is permuted: the fused loop, and the stacked core for what it leaves."""

from functools import cached_property

import numpy as np

from gpuperm_kernels.arrays import Array, namespace, row_squares
from gpuperm_kernels.columns import feature_chunks
from gpuperm_kernels.device import Device
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan, secular_starts
from gpuperm_kernels.refits.observed import Observed
from gpuperm_kernels.refits.pool import Pool
from gpuperm_kernels.refits.single import SingleColumns
from gpuperm_kernels.refits.subset import SubsetRefits
from gpuperm_kernels.refits.subset_routes import Change

LEAST_SLACK = 1e-6
"""Below this, 1 - x'K⁺x has lost too many digits, and the slack is summed over the other columns."""


class ColumnRefits:
    """The `permutations` of each method are (draws, n), or (members, draws, n); of int32."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.coordinates = pool.observed.rotated(pool.features)
        self.slack = column_slack(pool.observed, pool.features)
        n_uncut = count_uncut(pool.observed, self.slack)
        self.frame = column_frame(pool.observed, n_uncut)
        plan = Plan.of(pool.observed.recipe, pool.statistic, n_uncut)
        self.plan = plan._replace(
            cuts=int(len(self.frame.cut_starts) > 0),
            n_extra=min(pool.observed.n_outside, 1),
            n_covariates=pool.observed.nuisance.n_covariates,
        )
        self.general = SubsetRefits(pool)

    def __call__(self, device: Device, members: np.ndarray, permutations: Array) -> Array:
        """Statistics (members, q, draws) of the pool's `members`."""
        values = self.fused(device, members, permutations)
        xp = namespace(values)
        if bool(xp.isfinite(xp.sum(values))):
            return values
        unsettled = xp.nonzero(~xp.isfinite(xp.sum(values, axis=1)))
        size = max(1, device.batch_values // self.general.values_per_refit(1))
        for first in range(0, len(unsettled[0]), size):
            places, draws = (indices[first : first + size] for indices in unsettled)
            orders = permutations[draws] if permutations.ndim == 2 else permutations[places, draws]
            values[places, :, draws] = device.upload(
                self.stacked(device, members[device.download(places)], orders)
            )
        return values

    def stacked(self, device: Device, members: np.ndarray, orders: Array) -> np.ndarray:
        """Statistics (m, q) from the stacked core, each member under its row of `orders`."""
        xp, old = namespace(orders), device.columns(self.pool.columns, members)
        new = xp.take_along_axis(old, orders, axis=1)[:, None]
        new = self.pool.observed.nuisance.after_shuffling(device, new, keep_length=True)
        return self.general(device, Change(members[:, None], old, xp.arange(len(old))[:, None], new))[:, 0]

    def fused(self, device: Device, members: np.ndarray, permutations: Array, single: bool = False) -> Array:
        """The same from the fused loop alone, in float32 if `single`: NaN where it does not settle."""
        frame, batch = self.frame, self._batch(device, members)
        if single:
            frame, batch = self._single.frame, self._single.batch(batch)
        orders = permutations[None] if permutations.ndim == 2 else permutations
        values = device.refit_columns(ColumnFrame(*map(device.resident, frame)), batch, orders, self.plan)
        if single:
            values = self._single.restore(values, self.pool.statistic)
        if np.isnan(slack := self.slack[members]).any():
            values = values + device.upload(0 * slack[:, None, None])
        return values

    @cached_property
    def _single(self) -> SingleColumns:
        return SingleColumns(self.frame, self.plan)

    def _batch(self, device: Device, members: np.ndarray) -> ColumnBatch:
        columns, factorization = device.columns(self.pool.columns, members), self.pool.observed.factorization
        xp, rank = namespace(columns), factorization.rank
        coordinates, probes = xp.zeros((2, len(members), len(self.frame.eigenvalues)))
        coordinates[:, :rank], gains = device.columns(self.coordinates, members), xp.ones(len(members))
        if (fixed := self.pool.fixed_filter) is not None:
            shares = device.upload((fixed.weights[members] * fixed.loadings[members]).sum(axis=1))
            gains, probes = 1 - shares, shares[:, None] * coordinates
            probes[:, :rank] -= device.upload(fixed.weights[members] @ (fixed.images @ factorization.vectors))
        squares, slack = row_squares(columns), device.upload(self.slack[members])
        return ColumnBatch(columns, coordinates, squares, slack, gains, probes)


def column_frame(observed: Observed, n_uncut: int) -> ColumnFrame:
    vectors, eigenvalues = observed.factorization.vectors, observed.factorization.eigenvalues
    basis, limits, n_extra = [vectors], (1e-10, 1e-4), min(observed.n_outside, 1)
    if n_extra:
        basis.append(observed.responses - vectors @ observed.fitted)
    if 0 < observed.n_outside <= max(16, len(vectors) // 8):
        # Little of a column then lies outside, and |x|² - |U'x|² would lose its digits.
        known = np.hstack([vectors, observed.nuisance.as_columns()])
        basis.append(np.linalg.qr(known, mode="complete")[0][:, known.shape[1] :])
        limits = (1e-20, 1e-10)
    removed, size = observed.removed, len(eigenvalues) + n_extra
    starts = secular_starts(
        eigenvalues,
        np.arange(removed.shape[1]),
        eigenvalues @ removed**2,
        np.abs(removed).argmax(axis=0),
        observed.fitted.shape[1] + 1,
    )
    # The last eigenvalue is 0 in every refit of tall X of full rank.
    cut = np.arange(n_uncut, size - (n_extra and len(eigenvalues) == observed.columns.shape[1]))
    padded = np.pad(eigenvalues, (0, n_extra), constant_values=observed.factorization.ridge)
    shifts = (padded[cut] + np.r_[2 * padded[0], padded][cut]) / 2
    return ColumnFrame(
        basis=np.ascontiguousarray(
            np.concatenate([part.T for part in (*basis, observed.nuisance.covariates)])
        ),
        eigenvalues=padded,
        inverses=1 / np.where(padded > 0, padded, np.inf),
        fitted=np.ascontiguousarray(np.pad(observed.fitted.T, [(0, 0), (0, n_extra)])),
        starts=starts,
        cut_starts=secular_starts(padded, cut, shifts, cut, 1),
        limits=np.array([*limits, (observed.recipe.tol or 0) ** 2]),
    )


def count_uncut(observed: Observed, slack: np.ndarray) -> int:
    """How many of the largest singular values stay above `tol` in every refit of columns with that slack."""
    eigenvalues, size = (
        observed.factorization.eigenvalues,
        observed.factorization.rank + min(observed.n_outside, 1),
    )
    if not observed.recipe.cuts:
        return size
    # Without the column, an eigenvalue falls by one place at most, and to no less than its slack's share.
    lowest = np.maximum(np.append(eigenvalues[1:], 0), np.nanmin(slack, initial=1) * eigenvalues)
    return int(np.count_nonzero(lowest > (observed.recipe.tol or 0) ** 2))


def column_slack(observed: Observed, features: np.ndarray) -> np.ndarray:
    """The slack 1 - x'K⁺x of those columns, which says how well the others can stand in for each.

    It is 0 if X loses rank without the column, and NaN if the fused loop cannot refit it.
    """
    factorization = observed.factorization
    if factorization.rank == observed.columns.shape[1] and not factorization.ridge:
        return np.zeros(len(features))
    slack = 1 - observed.coordinate_norms(features, 1 / factorization.singular_values) ** 2
    for part in feature_chunks(np.flatnonzero(slack < LEAST_SLACK), observed.columns.shape[0]):
        slack[part] = _small_slack(observed, features[part]) / (1 - slack[part])
    if observed.recipe.cuts and observed.n_outside:  # only some columns would have an eigenvalue of 0
        slack[slack == 0] = np.nan
    return slack


def _small_slack(observed: Observed, features: np.ndarray) -> np.ndarray:
    """slack (1 - slack), which is the sum of squares of the other columns and the ridge along K⁺x."""
    columns, factorization = observed.columns, observed.factorization
    directions = factorization.vectors @ (observed.coordinates(features) / factorization.eigenvalues).T
    lengths = np.square(directions).sum(axis=0)
    squares = factorization.ridge * lengths
    for others in feature_chunks(np.arange(columns.shape[1]), columns.shape[0]):
        squares += np.square((columns.take(others) @ directions) * (others[:, None] != features)).sum(axis=0)
    return np.where(factorization.ridge or squares > factorization.cutoff**2 * lengths, squares, 0)
