"""The time of one refit or permutation, from whole calls."""

from functools import partial

from benchmarks.timing import QUICK, best_time, seconds

FEWEST = 39
"""Fewer permutations would let no feature past the marginal filter."""

LEAST_SECONDS = 0.02 if QUICK else 0.25


def per_unit(run, count_units, timer, least_seconds=LEAST_SECONDS):
    """Seconds of set-up, and for each further unit of work; and the result of the longer call.

    `run(n_permutations)` is timed with very few permutations, and with enough to outweigh that.
    """
    results = {}

    def call(count):
        results[count] = run(count)

    setup = best_time(lambda: call(FEWEST), 0.05)
    count, wanted = 999, max(least_seconds, setup)
    while (duration := seconds(partial(call, count))) < setup + wanted:
        if count_units(results[count]) < count:  # all arrangements are enumerated
            break
        count = int(count * min(10, 1.3 * wanted / max(duration - setup, 0.1 * setup)))
    extra = timer(lambda: call(count), duration) - setup
    return setup, extra / (count_units(results[count]) - count_units(results[FEWEST])), results[count]
