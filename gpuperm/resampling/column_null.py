"""The feature null: one column is permuted, and the whole model is refitted."""

import numpy as np

from gpuperm.data.permutations import Arrangements, Permutations, Strata, Stream, tie_codes
from gpuperm.execution.batches import SHUFFLE_FLOPS, STACKED_FLOPS, Cost, fused_flops
from gpuperm.resampling.screening import Sketch
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import over_columns
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import user_responses
from gpuperm_kernels.refits.column import ColumnRefits
from gpuperm_kernels.refits.pool import Pool
from gpuperm_kernels.refits.single import fits_single


class ColumnNull:
    """A column with no more than `most_enumerated` arrangements gets them all, and the others random ones."""

    least_margin, most_doubts = 1e-3, 0.02

    def __init__(
        self, pool: Pool, response_map: np.ndarray, strata: Strata, seed: int, most_enumerated: int
    ) -> None:
        self.refits, self.response_map = ColumnRefits(pool), response_map
        self.shuffles, self.cost = strata.shuffles(seed, Stream.COLUMN), _cost(self.refits)
        counts = np.concatenate([[], *over_columns(strata.count_arrangements, pool.columns)])
        self.n_arrangements = np.zeros(pool.observed.columns.shape[1], int)
        self.n_arrangements[pool.features] = np.where(counts <= most_enumerated, counts, 0)
        self.name = f"column {most_enumerated if self.n_arrangements.any() else 0}"

    def refit(self, device: Device, members: np.ndarray, orders: Array) -> Array:
        """Those members of the pool x responses x the `orders`, which are (draws, n) or each member's own."""
        return user_responses(device, self.refits(device, members, orders), self.response_map, axis=1)

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        pool = self.refits.pool
        members = np.searchsorted(pool.features, features)

        def refit(members: np.ndarray, permutations: Permutations) -> Array:
            return self.refit(
                device, members, permutations.rearrange(device, self.shuffles.positions, start, stop)
            )

        # Features are only ever drawn together if they have the same number of arrangements.
        if (count := int(self.n_arrangements[features[0]])) == 0:
            return refit(members, self.shuffles)
        codes = np.array([tie_codes(column) for column in pool.columns.take(members)])
        if codes.max(axis=1).min() == codes.shape[1] - 1:  # no ties, so all can share their arrangements
            return refit(members, Arrangements(codes[0], self.shuffles.stratum_starts, count))
        parts = [
            refit(members[[k]], Arrangements(ties, self.shuffles.stratum_starts, count))
            for k, ties in enumerate(codes)
        ]
        return namespace(parts[0]).concatenate(parts)

    def can_sketch(self, features: np.ndarray) -> bool:
        return fits_single(self.refits.frame, self.refits.plan) and not self.n_arrangements[features].any()

    def sketch(self, device: Device, features: np.ndarray, start: int, stop: int) -> Sketch:
        members = np.searchsorted(self.refits.pool.features, features)
        orders = self.shuffles.rearrange(device, self.shuffles.positions, start, stop)

        def exact(places: np.ndarray, draws: np.ndarray) -> Array:
            return self.refit(device, members[places], orders[device.upload(draws)][:, None])[..., 0].T

        values = self.refits.fused(device, members, orders, single=True)
        return Sketch(user_responses(device, values, self.response_map, axis=1), exact)

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.sum())


def _cost(refits: ColumnRefits) -> Cost:
    observed = refits.pool.observed
    (n_samples, rank), n_responses = observed.factorization.vectors.shape, observed.responses.shape[1]
    n_steps = observed.recipe.n_components + 2 * (observed.recipe.n_orthogonal + len(refits.frame.cut_starts))
    stacked = (
        np.isnan(refits.slack).sum() / max(len(refits.slack), 1) * STACKED_FLOPS * 10 * n_samples * rank**2
    )
    per_value = fused_flops(n_samples, rank, n_responses, n_steps) + stacked
    return Cost(
        SHUFFLE_FLOPS * n_samples, 4 * n_samples * rank, per_value, n_samples, 4 * n_samples, n_responses
    )
