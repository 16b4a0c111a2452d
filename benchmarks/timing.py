"""Timing for ratios: both sides of a ratio are measured in the same run, the same way."""

import os
import time
from collections.abc import Callable

QUICK = os.environ.get("GPUPERM_BENCH") == "quick"
"""Only shows that the benchmarks run: one repeat of each, at reduced sizes."""

BUDGET = 0.25
"""Seconds to spend on repeats of a call."""

LONG_CALL = 2.0
"""A call of this many seconds is timed only once."""


def seconds(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def rounds_for(duration: float, budget: float = BUDGET) -> int:
    return 1 if QUICK or duration > LONG_CALL else min(max(2, round(budget / duration)), 1000)


def best_time(function: Callable[[], object], budget: float = BUDGET) -> float:
    """The shortest of the calls that fit in `budget`, after one that warms up."""
    return min(seconds(function) for _ in range(rounds_for(seconds(function), budget)))
