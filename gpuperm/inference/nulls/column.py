"""The feature null."""

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm.inference.nulls.base import SHUFFLE_FLOPS, STACKED_FLOPS, fused_flops
from gpuperm.inference.permutations import Arrangements, Shuffles, Stream, tie_codes
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.column_refits import ColumnRefits
from gpuperm_kernels.device import Device
from gpuperm_kernels.mixing import unmixed
from gpuperm_kernels.pool import Pool


class ColumnNull:
    """Refits with one column permuted. `n_arrangements` is not 0 for the members that are enumerated."""

    def __init__(self, pool: Pool, mixing: np.ndarray, seed: int, n_arrangements: np.ndarray) -> None:
        self.refits, self.mixing, self.n_arrangements = ColumnRefits(pool), mixing, n_arrangements
        self.shuffles = Shuffles(seed, Stream.COLUMN, pool.observed.firsts)
        self.cost = column_cost(self.refits)

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        pool = self.refits.pool
        members = np.searchsorted(pool.features, features)

        def refit(members: np.ndarray, permutations: Shuffles | Arrangements) -> Array:
            orders = permutations.rearrange(device, self.shuffles.positions, start, stop)
            return unmixed(device, self.refits(device, members, orders), self.mixing, axis=1)

        # Features are only ever drawn together if they have the same number of arrangements.
        if (count := int(self.n_arrangements[members[0]])) == 0:
            return refit(members, self.shuffles)
        codes = np.array([tie_codes(column) for column in pool.columns.take(members)])
        if codes.max(axis=1).min() == codes.shape[1] - 1:  # no ties, so all can share their arrangements
            return refit(members, Arrangements(codes[0], self.shuffles.firsts, count))
        parts = [
            refit(members[[k]], Arrangements(ties, self.shuffles.firsts, count))
            for k, ties in enumerate(codes)
        ]
        return namespace(parts[0]).concatenate(parts)

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.sum())


def column_cost(refits: ColumnRefits) -> Cost:
    observed = refits.pool.observed
    (n_samples, rank), n_responses = observed.spectrum.vectors.shape, observed.responses.shape[1]
    n_steps = observed.recipe.n_components + 2 * (observed.recipe.n_orthogonal + len(refits.frame.cut_starts))
    stacked = (
        np.isnan(refits.slack).sum() / max(len(refits.slack), 1) * STACKED_FLOPS * 10 * n_samples * rank**2
    )
    per_value = fused_flops(n_samples, rank, n_responses, n_steps) + stacked
    return Cost(
        SHUFFLE_FLOPS * n_samples, 4 * n_samples * rank, per_value, n_samples, 4 * n_samples, n_responses
    )
