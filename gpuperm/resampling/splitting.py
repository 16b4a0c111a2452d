"""Estimating many small p-values, batch by batch. Each depends on the seed and on its own test alone."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuperm.execution.batches import Budget, draw_ranges
from gpuperm.execution.machine import thread_pool
from gpuperm.execution.run import Batch
from gpuperm.resampling.counting import Tally
from gpuperm.resampling.guides import LARGEST_FORM, Tails
from gpuperm.resampling.tail_estimate import (
    BRIEF,
    CAREFUL,
    CROWD,
    DEPTH,
    SAMPLE,
    SCOUT,
    USUAL,
    Effort,
    Search,
    Tail,
    scout,
    search,
)
from gpuperm.resampling.unguided import search_unguided
from gpuperm_kernels.device import Device

FLOOR = 1e-30

FIRST_DRAW = 1 << 50
"""The populations begin as draws of the null that counting never reaches."""

FAR_BEYOND, DEEP = 13.0, 7.0
"""From the first z on, p is likely below the floor. From the second, its order of magnitude is enough."""


class Stage(NamedTuple):
    begin: Callable[..., Search]
    effort: Effort
    suits: Callable[[Tail], bool] = lambda tail: True


STAGES = (
    Stage(scout, SCOUT, lambda tail: tail.smallest <= FLOOR and tail.goal >= FAR_BEYOND**2),
    Stage(partial(search, effort=CROWD), CROWD, lambda tail: tail.has_outliers),
    Stage(partial(search, effort=BRIEF), BRIEF, lambda tail: tail.is_deep_and_well_guided),
    Stage(partial(search, effort=USUAL), USUAL),
    Stage(partial(search, effort=CAREFUL), CAREFUL),
    Stage(search_unguided, Effort(2 * SAMPLE, 0, 0), lambda tail: tail.goal >= DEEP**2),
    Stage(search_unguided, USUAL),
)
"""Each takes the tests that it suits, of those that the earlier ones left unsure."""

MOST_VALUES = 1 << 26
MOST_TESTS = 256


@dataclass(frozen=True)
class Job:
    """`n_threads` host threads climb for one batch, where a GPU leaves them idle."""

    tails: Tails
    n_threads: int

    def n_together(self, effort: Effort, n_values: int) -> int:
        """How many searches fit in a batch. They hold their arrays for long, so they get a larger one."""
        n_samples = len(self.tails.shuffles.positions)
        per_sample = 2 * effort.size + DEPTH * effort.n_sampled // 2 + n_samples * (n_samples <= LARGEST_FORM)
        return min(max(1, min(8 * n_values, MOST_VALUES) // (per_sample * n_samples)), MOST_TESTS)


def estimate_batch(
    device: Device, job: Job, features: np.ndarray, responses: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """(3, tests): the p-values; their errors, NaN for a bound; and the readings that each took."""
    tails, starts = (
        job.tails.describe(device, features, responses, thresholds),
        job.tails.shuffles.stratum_starts,
    )
    out = np.full((3, len(tails)), np.nan)
    out[2] = job.tails.n_calibrating

    def advance(test: int, running: Search, sizes: Any) -> np.ndarray | None:
        try:
            return running.send(sizes).reshape(-1, SAMPLE, len(starts))
        except StopIteration as stop:
            out[:2, test] = stop.value or np.nan
            return None

    def run_together(searches: dict[int, Search], spread: Callable[..., Any]) -> None:
        """In step, so that one call of the device reads the statistic for all."""
        answers: list[Any] = [None] * len(searches)
        while searches:
            asked = dict(zip(searches, spread(advance, searches, searches.values(), answers), strict=True))
            if not (asked := {test: orders for test, orders in asked.items() if orders is not None}):
                return
            searches, counts = {test: searches[test] for test in asked}, [*map(len, asked.values())]
            tests = np.repeat([*asked], counts)
            values = job.tails.read(
                device, features[tests], responses[tests], np.concatenate([*asked.values()])
            )
            answers = np.split(np.abs(values).ravel(), SAMPLE * np.cumsum(counts[:-1], dtype=int))
            np.add.at(out[2], tests, SAMPLE)

    with ExitStack() as stack:
        spread = stack.enter_context(thread_pool(job.n_threads)).map if job.n_threads > 1 else map
        for stage, (begin, effort, suits) in enumerate(STAGES):
            if not (left := [k for k, tail in enumerate(tails) if math.isnan(out[0, k]) and suits(tail)]):
                continue
            first, size = FIRST_DRAW << stage, job.n_together(effort, device.batch_values)
            parts = draw_ranges(first, first + effort.size, max(1, device.batch_values // len(starts)))
            start = np.concatenate([job.tails.shuffles.on_host(*ends) for ends in parts])
            key = job.tails.shuffles.key ^ first
            for place in range(0, len(left), size):
                group = left[place : place + size]
                run_together({test: begin(tails[test], start, starts, key, FLOOR) for test in group}, spread)
    return out


def estimate_tails(tally: Tally, tails: Tails, wanted: np.ndarray, label: str) -> np.ndarray:
    """As `estimate_batch`, for the `wanted` of a tally's features x responses. The others are NaN."""
    run, thresholds = tally.run, tally.thresholds
    state = run.checkpoint.section(
        f"tails {tally.name}", lambda: {"estimates": np.full((3, *wanted.shape), np.nan)}
    )
    estimates = state["estimates"]
    job = Job(tails, run.n_threads if run.workers.name == "cuda" and tails.work != "host" else 1)

    def remaining(budget: Budget) -> Iterator[Batch]:
        features, responses = np.nonzero(wanted & np.isnan(estimates[2]))
        share = math.ceil(len(features) / (1 if budget.n_workers == 1 else 2 * budget.n_workers))
        size = max(1, min(job.n_together(USUAL, budget.values), share))
        for first in range(0, len(features), size):
            tests = features[first : first + size], responses[first : first + size]
            yield *tests, thresholds[tests]

    def record(found: np.ndarray, features: np.ndarray, responses: np.ndarray, *asked: Any) -> int:
        estimates[:, features, responses] = found
        return len(features)

    if count := int(np.count_nonzero(wanted & np.isnan(estimates[2]))):
        run.progress.begin(f"{label}, small p-values: {count:,} features", count)
        run.compute(estimate_batch, job, remaining, record, tails.work)
    return np.where(wanted, estimates, np.nan)
