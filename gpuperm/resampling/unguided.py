"""Multilevel splitting on the statistic itself, for the few tests that no guide can follow.

It reads the statistic after every move, which takes a hundred times as many readings.
"""

import numpy as np

from gpuperm.resampling.tail_estimate import Search, Tail, as_estimate
from gpuperm_kernels.splitting import JITTER

MOVES, ACCEPTED = 16, 0.35
"""Each copy is offered so many moves a level, of as many swaps as let about that share through."""

INFLATION = 2
"""Copies still resemble their parents, which about doubles the variance."""


def search_unguided(tail: Tail, start: np.ndarray, starts: np.ndarray, key: int, floor: float) -> Search:
    """`start` holds random permutations within the strata that begin at `starts`."""
    random, orders, half = np.random.default_rng(key), start.copy(), len(start) // 2
    stratum_sizes, copies = np.bincount(starts)[starts], np.arange(half)
    movable = np.flatnonzero(stratum_sizes > 1)
    sizes = (yield orders).copy()
    heights = sizes * (1 + JITTER * random.random(len(sizes)))
    n_levels, n_swaps = 0, len(movable) / 4
    while (reached := int(np.count_nonzero(sizes >= tail.threshold))) < half:
        if 0.5**n_levels < max(tail.smallest, floor) / 2:
            break
        ranks = np.argsort(heights, kind="stable")
        lower, upper, level = np.sort(ranks[:half]), np.sort(ranks[half:]), heights[ranks[half - 1]]
        orders[lower], sizes[lower], heights[lower] = orders[upper], sizes[upper], heights[upper]
        n_levels, n_accepted = n_levels + 1, 0
        for _ in range(MOVES):
            moved = orders[lower]
            for here in random.choice(movable, (round(n_swaps), half)):
                there = starts[here] + random.integers(stratum_sizes[here])
                moved[copies, here], moved[copies, there] = moved[copies, there], moved[copies, here]
            new_sizes = yield moved
            new_heights = new_sizes * (1 + JITTER * random.random(half))
            is_taken = new_heights > level
            taken, n_accepted = lower[is_taken], n_accepted + int(is_taken.sum())
            orders[taken], sizes[taken], heights[taken] = (
                moved[is_taken],
                new_sizes[is_taken],
                new_heights[is_taken],
            )
        n_swaps = min(max(n_swaps * n_accepted / (MOVES * half * ACCEPTED), 1), len(movable) / 4 + 1)
    variance = INFLATION * n_levels / len(start) + 1 / max(reached, 1) - 1 / len(start)
    return as_estimate(0.5**n_levels * reached / len(start), variance, tail, floor)
