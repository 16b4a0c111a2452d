"""Timing for ratios: both sides of a ratio are measured in the same run, the same way."""

import os
import time
from collections.abc import Callable

QUICK = os.environ.get("GPUPERM_BENCH") == "quick"
"""Only shows that the benchmarks run: one repeat of each, at reduced sizes."""


def best_time(function: Callable[[], object], seconds: float = 1.0) -> float:
    """The shortest of the calls that fit in `seconds`, after one that warms up; at least two."""
    times: list[float] = []
    function()
    while len(times) < (1 if QUICK else 2) or (not QUICK and sum(times) < seconds):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)
