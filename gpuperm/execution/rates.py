"""How fast this machine multiplies matrices, which is most of a test's work."""

import time
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuperm.execution.machine import blas_threads

GPU_SIZE, CPU_SIZE = 2048, 400


class Rates(NamedTuple):
    """Flops a second."""

    double: float
    single: float


def _measure(xp: Any, size: int) -> Rates:
    def rate(dtype: type) -> float:
        square, seconds = xp.ones((size, size), dtype), []
        for _ in range(4):  # the first wakes the device
            started = time.perf_counter()
            float((square @ square)[0, 0])
            seconds.append(time.perf_counter() - started)
        return 2 * size**3 / min(seconds)

    return Rates(rate(np.float64), rate(np.float32))


@cache
def thread_rates() -> Rates:
    """Of one CPU thread."""
    with blas_threads(1):
        return _measure(np, CPU_SIZE)


@cache
def gpu_rates(number: int) -> Rates:
    import cupy

    with cupy.cuda.Device(number):
        return _measure(cupy, GPU_SIZE)
