"""The subset null, which is the paper's shortcut: many columns are permuted in one refit."""

import math
from itertools import pairwise

import numpy as np

from gpuperm.data.permutations import Strata, Stream
from gpuperm.execution.batches import STACKED_FLOPS, Cost
from gpuperm.execution.checkpoint import digest
from gpuperm_kernels.arrays import Array
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import user_responses
from gpuperm_kernels.refits.pool import Pool
from gpuperm_kernels.refits.subset import SubsetRefits
from gpuperm_kernels.refits.subset_routes import Change


class SubsetNull:
    """Refits with a random share of the pool permuted, each column on its own.

    Draw i puts the pool in random order and cuts it into subsets, filling up the last from the first.
    So each subset is a fair sample, and each feature counts exactly once in every draw.
    """

    def __init__(
        self, pool: Pool, response_map: np.ndarray, strata: Strata, seed: int, fraction: float
    ) -> None:
        self.refits, self.response_map = SubsetRefits(pool), response_map
        self.n_members = len(pool.features)
        self.subset_size = max(1, round(fraction * self.n_members))
        self.n_subsets = math.ceil(self.n_members / self.subset_size)
        self.orders = Strata.single(self.n_members).shuffles(seed, Stream.SUBSET)
        self.shuffles = strata.shuffles(seed, Stream.COLUMN)
        self.name = f"subset {digest([pool.features])}"
        self.n_arrangements = np.zeros(pool.observed.columns.shape[1], int)  # it never enumerates
        n_samples, rank = pool.observed.factorization.vectors.shape
        per_refit = (
            STACKED_FLOPS * rank**2 * (rank + self.subset_size) + 4 * n_samples * rank * self.subset_size
        )
        per_draw = self.n_subsets * (per_refit + 1e6) * (4 if pool.observed.recipe.cuts else 1)
        self.cost = Cost(per_draw, 1, 0, 2 * self.n_members, 1, response_map.shape[1])

    def _needed(
        self, features: np.ndarray, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The orders; the refits that hold the features; and where each feature is among their columns."""
        orders = self.orders.on_host(start, stop)
        places = np.empty_like(orders)
        np.put_along_axis(places, orders, np.arange(self.n_members), axis=1)
        places = places[:, np.searchsorted(self.refits.pool.features, features)]
        subset, place = np.divmod(places, self.subset_size)
        refits, refit = np.unique(
            subset + self.n_subsets * np.arange(stop - start)[:, None], return_inverse=True
        )
        return orders, refits, refit.reshape(place.shape) * self.subset_size + place

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        orders, refits, wanted = self._needed(features, start, stop)
        within = np.arange(self.subset_size)
        places = (refits % self.n_subsets * self.subset_size)[:, None] + within
        subsets = orders[(refits // self.n_subsets)[:, None], places % self.n_members]
        counters = (refits + start * self.n_subsets)[:, None] * self.subset_size + within
        size = max(1, device.batch_values // self.refits.values_per_refit(self.subset_size))
        parts = np.array_split(np.arange(len(refits)), math.ceil(len(refits) / size))
        values = np.concatenate([self._refit(device, subsets[part], counters[part]) for part in parts])
        values = values.reshape(-1, len(self.response_map))[wanted].transpose(1, 2, 0)
        return user_responses(device, device.upload(values), self.response_map, axis=1)

    def _refit(self, device: Device, subsets: np.ndarray, counters: np.ndarray) -> np.ndarray:
        members, which = np.unique(subsets, return_inverse=True)
        rows, which = device.columns(self.refits.pool.columns, members), device.upload(which.reshape(-1))
        new = self.shuffles.shuffle(device, rows, which, device.upload(counters.reshape(-1)))
        new = self.refits.pool.observed.nuisance.after_shuffling(device, new, keep_length=True)
        change = Change(subsets, rows, which.reshape(subsets.shape), new.reshape(*subsets.shape, -1))
        return self.refits(device, change)

    def count_refits(self, draws: np.ndarray) -> int:
        shared = int(draws[self.refits.pool.features].min())
        ends = np.union1d(draws[draws >= shared], np.arange(shared, draws.max(), 1000))
        later = (
            self._needed(np.flatnonzero(draws >= stop), start, stop)[1] for start, stop in pairwise(ends)
        )
        return shared * self.n_subsets + sum(map(len, later))
