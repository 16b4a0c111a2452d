"""Cutting features x draws into batches. Results never depend on the cut."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

LEAST_SHARE = 1 / 16
"""A batch shrinks to this share of the usual work, at most, to give every worker some."""

# Work that is not a matrix product, in the flops that a product would do in the same time.
SHUFFLE_FLOPS = 60
LOOP_FLOPS = 60
STACKED_FLOPS = 6


def fused_flops(n_samples: int, rank: int, n_responses: int, n_steps: int) -> float:
    return 2 * n_samples * rank + LOOP_FLOPS * (rank + 30) * n_responses * n_steps


class Cost(NamedTuple):
    """Rough flops, and numbers held, for each draw, each feature and each pair of them in a batch."""

    per_draw: float
    per_feature: float
    per_value: float
    draw_size: int
    feature_size: int
    value_size: int

    def flops(self, n_features: float, n_draws: float) -> float:
        return n_draws * (self.per_draw + n_features * self.per_value)


class Budget(NamedTuple):
    values: int
    flops: float
    n_workers: int


def batch_shape(cost: Cost, n_features: int, n_draws: int, budget: Budget) -> tuple[int, int]:
    flops = min(
        budget.flops,
        max(cost.flops(n_features, n_draws) / (4 * budget.n_workers), LEAST_SHARE * budget.flops),
    )
    capacity = min(budget.values / cost.value_size, flops / max(cost.per_value, 1))
    most_features = min(n_features, max(1, budget.values // cost.feature_size))
    # This aspect repeats the least work: every batch redoes that of its draws and that of its features.
    features = min(most_features, math.ceil(math.sqrt(capacity * cost.per_draw / cost.per_feature)))
    draws = max(
        1,
        int(
            min(n_draws, capacity / features, flops / cost.flops(features, 1), budget.values / cost.draw_size)
        ),
    )
    draws = _even_part(n_draws, draws)
    if 8 < draws < n_draws:
        draws += -draws % 8  # whole SIMD registers
    return _even_part(n_features, max(features, min(most_features, int(capacity / draws)))), draws


def _even_part(total: int, most: int) -> int:
    return math.ceil(total / math.ceil(total / most))


def batches(
    cost: Cost, features: np.ndarray, start: int, stop: int, budget: Budget
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Features, first draw and end. Each feature's draws come in order, and before the next features'."""
    n_features, n_draws = batch_shape(cost, len(features), stop - start, budget)
    for first in range(0, len(features), n_features):
        for ends in draw_ranges(start, stop, n_draws):
            yield features[first : first + n_features], *ends


def draw_ranges(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + step, stop)) for first in range(start, stop, step))
