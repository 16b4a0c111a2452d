"""The threads and memory of this machine."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

import joblib
import psutil
import scipy.linalg.cython_blas  # noqa: F401  (Numba's matrix products use it; load it before the search)
from threadpoolctl import ThreadpoolController


def thread_count(n_jobs: int | None) -> int:
    """All cores for None or -1, all but one for -2, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs is not None and n_jobs > 0 else max(1, _n_cores() + 1 + (n_jobs or -1))


@contextmanager
def thread_pool(n_threads: int, on_start: Callable[[], None] | None = None) -> Iterator[ThreadPoolExecutor]:
    """Ctrl-C or an error does not wait for the work in hand, which ends by itself and is dropped."""
    pool = ThreadPoolExecutor(n_threads, "gpuperm", on_start)
    try:
        yield pool
        pool.shutdown(cancel_futures=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


_n_cores = cache(joblib.cpu_count)
_libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))


class _BlasRequests:
    """The BLAS thread count is global, so concurrent callers share it: the lowest request holds."""

    def __init__(self) -> None:
        self.lock, self.counts = threading.Lock(), list[int]()
        self.original: Any = None

    def apply(self) -> None:
        if self.counts:
            limits = _libraries().limit(limits=min(self.counts))
            self.original = self.original or limits
        else:
            self.original.restore_original_limits()
            self.original = None


_requests = _BlasRequests()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _BlasRequests.__init__(_requests))


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    with _requests.lock:
        _requests.counts.append(count)
        _requests.apply()
    try:
        yield
    finally:
        with _requests.lock:
            _requests.counts.remove(count)
            _requests.apply()


def available_memory() -> int:
    """Bytes, within a container's limit if there is one."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if os.access(limit, os.R_OK) else "max"
    return min(psutil.virtual_memory().available, int(text) if text.isdigit() else 1 << 62)


def check_memory(n_values: float, job: str, remedy: str) -> None:
    """Refuse a job that would hold that many float64 values at once, if they cannot fit."""
    if 8 * n_values > (available := available_memory()):
        raise ValueError(
            f"{job} needs about {8 * n_values / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is "
            f"available. {remedy}"
        )
