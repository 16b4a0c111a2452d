"""The time of one refit or permutation, from whole calls."""

from functools import partial
from typing import Any, NamedTuple

from benchmarks.timing import QUICK, rounds_for, seconds

FEWEST = 39
"""Fewer permutations would let no feature past the marginal filter."""

MOST = 150_000
"""Beyond this, the smallest table's arrangements would be enumerated."""

LEAST_SECONDS = 0.01 if QUICK else 0.25


class Rate(NamedTuple):
    """Seconds of a call with the fewest permutations, and for each further unit of work."""

    setup: float
    time: float
    result: Any


def per_unit(run, units="n_refits", timer=seconds, least_seconds=LEAST_SECONDS):
    """Time `run(n_permutations)`, already compiled, with few draws and with enough to outweigh that."""
    results = {}

    def call(count):
        results[count] = run(count)

    setup = seconds(partial(call, FEWEST))
    if setup < 1:
        setup = min(setup, *(seconds(partial(call, FEWEST)) for _ in range(rounds_for(setup, 0.05))))
    count, wanted = 2 * FEWEST, max(least_seconds, 0.7 * setup)
    while (extra := seconds(partial(call, count)) - setup) < wanted and count < MOST:
        count = min(MOST, int(count * min(50, max(2, 1.5 * wanted / max(extra, 0.02 * setup)))))
    extra = min(extra, timer(partial(call, count)) - setup)
    few, many = (getattr(results[key], units) for key in (FEWEST, count))
    return Rate(setup, extra / (many - few), results[count])
