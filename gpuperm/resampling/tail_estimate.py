"""One small p-value, from a population that a cheap guide leads into the tail of the null.

The guide only decides where to look. The statistic itself is then read for a sample of each of the top
levels, so a poor guide costs precision, which is measured, and more effort is spent until it is enough.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuperm_kernels.splitting import Ascent, Guide

SAMPLE = 32
"""The statistic is read for multiples of this many arrangements."""

DEPTH = 24
"""How many levels below the top keep their samples."""

LEVELS_BETWEEN_LOOKS = 8

OUTLIER_INFLATION = 4
"""With outliers the estimates were measured to vary this much more than the climb can tell."""

VERY_DEEP, GOOD_MISFIT = 8.0, 0.05

OUT_OF_REACH = 6
"""So many times its misfit, a guide cannot be wrong."""


class Effort(NamedTuple):
    """The population's size and the sample of each level. Sampling may add `tolerance` times the variance
    that the climb itself has.
    """

    size: int
    n_sampled: int
    tolerance: float


SCOUT, BRIEF = Effort(32, 0, 0), Effort(64, SAMPLE, 2)
USUAL, CAREFUL, CROWD = Effort(256, SAMPLE, 0.6), Effort(512, 4 * SAMPLE, 2.5), Effort(2048, 4 * SAMPLE, 10)


class Estimate(NamedTuple):
    """`error` is the standard error of log10 p, and NaN if `p_value` is only an upper bound."""

    p_value: float
    error: float


@dataclass(frozen=True)
class Tail:
    """How often does the statistic's size reach `threshold`? The design allows no less than `smallest`.

    The guide's height is about (statistic / `unit`)², a squared z; with `is_exact` it is just that.
    `misfit` is by how much it typically misses z. Outliers in y split the tail into parts between which
    no swap leads, and only a large population shares itself fairly among those.
    """

    guide: Guide
    threshold: float
    unit: float
    smallest: float
    is_exact: bool = False
    misfit: float = 0.0
    has_outliers: bool = False

    def is_out_of_reach(self, sizes: np.ndarray) -> bool:
        """Of the arrangements that the guide ranks no higher than those with these `sizes`."""
        return bool(sizes.mean() + OUT_OF_REACH * max(sizes.std(), self.misfit * self.unit) < self.threshold)

    @property
    def is_deep_and_well_guided(self) -> bool:
        """A refit's p-value that is likely below 1e-15. Its levels cost most, and its digits matter least."""
        return not self.is_exact and 0 < self.misfit < GOOD_MISFIT and self.goal >= VERY_DEEP**2

    @property
    def goal(self) -> float:
        return (self.threshold / self.unit) ** 2


Search = Generator[np.ndarray, np.ndarray, Estimate | None]
"""Yields orders of the samples, is sent the statistic's size for each, and returns None if it is unsure."""


def scout(tail: Tail, start: np.ndarray, starts: np.ndarray, key: int, floor: float) -> Search:
    """Settles only a p-value that is ten thousand times below the `floor`, which needs no precision."""
    ascent = Ascent(tail.guide, starts, start, key, 0, 1)
    ascent.climb(tail.goal if tail.is_exact else math.inf, 1e-4 * floor)
    if ascent.untied_share > 1e-2 * floor:
        return None
    if not tail.is_exact and not tail.is_out_of_reach((yield ascent.top(SAMPLE))):
        return None
    return Estimate(floor, math.nan)


def search(
    tail: Tail, start: np.ndarray, starts: np.ndarray, key: int, floor: float, effort: Effort
) -> Search:
    """`start` holds random permutations within the strata that begin at `starts`."""
    smallest = max(tail.smallest, floor)
    ascent = Ascent(tail.guide, starts, start, key, 0 if tail.is_exact else effort.n_sampled, DEPTH)
    if tail.is_exact:
        ascent.climb(tail.goal, smallest / 2)
        reached = int(np.count_nonzero(ascent.heights >= tail.goal))
        p_value, variance = ascent.share * reached / effort.size, 1 / max(reached, 1) - 1 / effort.size
    else:
        sizes = yield from _approach(ascent, tail, effort, smallest / 2)
        p_value = variance = 0.0
        if not tail.is_out_of_reach(sizes):
            p_value, variance = yield from _descend(ascent, tail.threshold, sizes)
            is_rough = variance > effort.tolerance * max(ascent.variance, 15 / effort.size)
            if not p_value and tail.is_deep_and_well_guided and ascent.untied_share <= 4 * smallest:
                return as_estimate(0.0, 0.0, tail, floor)  # none reached it, even at the floor
            if variance == math.inf or (is_rough and p_value * math.exp(3 * variance**0.5) > smallest):
                return None
    if not p_value and ascent.untied_share > 4 * smallest:  # a summit, from which no swap leads higher
        return None
    return as_estimate(p_value, ascent.variance + variance, tail, floor)


def as_estimate(p_value: float, variance: float, tail: Tail, floor: float) -> Estimate:
    """`variance` is that of log p. The error is rounded, so that all back ends give the same."""
    if (p_value := max(p_value, tail.smallest)) <= floor:
        return Estimate(floor, math.nan)
    variance *= OUTLIER_INFLATION if tail.has_outliers else 1
    return Estimate(p_value, round(math.sqrt(variance) / math.log(10), 3))


def _approach(
    ascent: Ascent, tail: Tail, effort: Effort, least_share: float
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Climb until the statistic often reaches its threshold, and return its last sample."""
    can_climb = ascent.climb(tail.goal * 0.7 * min(USUAL.size / effort.size, 1) ** 0.5, least_share)
    while True:
        sizes = yield ascent.top(effort.n_sampled)
        if (
            not can_climb
            or ascent.share < least_share
            or np.count_nonzero(sizes >= tail.threshold) > 0.35 * len(sizes)
        ):
            return sizes
        goal = tail.threshold**2 * ascent.heights[: len(sizes)].sum() / max(sizes @ sizes, 1e-300)
        can_climb = ascent.climb(goal, max(least_share, ascent.share / 2**LEVELS_BETWEEN_LOOKS))


def _descend(
    ascent: Ascent, threshold: float, sizes: np.ndarray
) -> Generator[np.ndarray, np.ndarray, tuple[float, float]]:
    """Add up the levels from the top, until one is far below the threshold: p, and the variance of log p."""
    mass, level = ascent.share, ascent.n_levels
    p_value = expected = variance = 0.0
    while True:
        reached = np.count_nonzero(sizes >= threshold) / len(sizes)
        # A level where none reached the threshold may still hide much, since each weighs twice the last.
        mean = float(sizes.sum()) / len(sizes)
        spread = math.sqrt(max(float(sizes @ sizes) / len(sizes) - mean**2, 1e-12 * mean**2, 1e-300))
        likely = max(reached, math.erfc((threshold - mean) / spread / math.sqrt(2)) / 2)
        p_value, expected = p_value + mass * reached, expected + mass * likely
        variance += mass**2 * likely * (1 - likely) / len(sizes)
        is_far_below = not reached and level < ascent.n_levels and mass * likely <= 0.02 * expected
        if is_far_below or level == 0:
            return p_value, variance / p_value**2 if p_value else math.inf
        if (level := level - 1) < ascent.n_levels - DEPTH:
            return p_value, math.inf
        orders, mass = ascent.left_at(level)
        sizes = yield orders
