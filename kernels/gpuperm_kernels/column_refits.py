"""Refits after one column is permuted: the fused loop, and the stacked core for what it leaves."""

import numpy as np

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import hold
from gpuperm_kernels.device import Device
from gpuperm_kernels.frame import column_frame, column_slack, count_uncut, n_outside
from gpuperm_kernels.observed import RotatedColumns
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan
from gpuperm_kernels.pool import Pool
from gpuperm_kernels.subset_refits import SubsetRefits
from gpuperm_kernels.subset_routes import Change


class ColumnRefits:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.slack = column_slack(pool.observed, pool.features)
        self.coordinates = hold(RotatedColumns(pool.observed), pool.features)
        n_uncut = count_uncut(pool.observed, self.slack)
        self.frame = column_frame(pool.observed, n_uncut)
        plan = Plan.of(pool.observed.recipe, pool.statistic, n_uncut)
        self.plan = plan._replace(
            cuts=int(len(self.frame.cut_starts) > 0), n_extra=min(n_outside(pool.observed), 1)
        )
        self.general = SubsetRefits(pool)

    def __call__(self, device: Device, members: np.ndarray, permutations: Array) -> Array:
        """Statistics (members, q, draws) of the pool's `members` under `permutations` (draws, n; int32)."""
        columns = self.pool.columns.take(members)
        values = self.fused(device, members, columns, permutations)
        xp = namespace(values)
        if bool(xp.isfinite(xp.sum(values))):
            return values
        values, permutations = device.download(values), device.download(permutations)
        places, draws = np.nonzero(~np.isfinite(values).all(axis=1))
        size = max(1, device.batch_values // self.general.values_per_refit(1))
        for first in range(0, len(places), size):
            place, draw = places[first : first + size], draws[first : first + size]
            new = columns[place[:, None], permutations[draw]]
            values[place, :, draw] = self.stacked(device, members[place], columns[place], new)
        return device.upload(values)

    def stacked(self, device: Device, members: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Statistics (m, q) from the stacked core, when each member goes from its row of `old` to `new`."""
        arrays = old, np.arange(len(old))[:, None], new[:, None]
        return self.general(device, Change(members[:, None], *map(device.upload, arrays)))[:, 0]

    def fused(self, device: Device, members: np.ndarray, columns: np.ndarray, permutations: Array) -> Array:
        """The same from the fused loop alone: NaN where it does not settle."""
        slack = self.slack[members]
        spectrum = self.pool.observed.spectrum
        padding = [(0, 0), (0, len(self.frame.eigenvalues) - spectrum.rank)]
        coordinates = np.pad(self.coordinates.take(members), padding)
        gains, probes = np.ones(len(members)), np.zeros_like(coordinates)
        if (fixed := self.pool.fixed_filter) is not None:
            shares = (fixed.weights[members] * fixed.loadings[members]).sum(axis=1)
            gains = 1 - shares
            probes = shares[:, None] * coordinates - np.pad(
                fixed.weights[members] @ (fixed.images @ spectrum.vectors), padding
            )
        batch = ColumnBatch(
            *map(device.upload, (columns, coordinates, np.square(columns).sum(axis=1), slack, gains, probes))
        )
        values = device.refit_columns(
            ColumnFrame(*map(device.resident, self.frame)), batch, permutations, self.plan
        )
        if np.isnan(slack).any():
            values = values + device.upload(0 * slack[:, None, None])
        return values
