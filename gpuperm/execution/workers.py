"""Running batches on local threads, a GPU or a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from gpuperm.execution.backends import choose_backend
from gpuperm.execution.batches import Budget
from gpuperm.execution.machine import blas_threads, thread_pool
from gpuperm_kernels.device import Device

Task = Callable[..., Any]
"""task(device, job, *batch). The job holds the data, and is the same for many batches."""

LEAST_BATCH_VALUES = 1 << 12


class Workers(Protocol):
    name: str

    @property
    def budget(self) -> Budget: ...

    def submit(self, task: Task, job: Any, batch: tuple[Any, ...]) -> Callable[[], Any]:
        """Start a batch, and return the function that waits for its result."""

    def shrink(self) -> bool:
        """Halve the batches after one ran out of memory; False if they are as small as they get."""


class LocalWorkers:
    def __init__(self, device: Device, pool: ThreadPoolExecutor | None, n_threads: int) -> None:
        self.device, self.pool, self.n_threads, self.name = device, pool, n_threads, device.name

    @property
    def budget(self) -> Budget:
        return Budget(self.device.batch_values, self.device.batch_flops, self.n_threads)

    def submit(self, task: Task, job: Any, batch: tuple[Any, ...]) -> Callable[[], Any]:
        if self.pool is None:
            return lambda: task(self.device, job, *batch)
        return self.pool.submit(task, self.device, job, *batch).result

    def shrink(self) -> bool:
        self.device.batch_values //= 2
        return self.device.batch_values >= LEAST_BATCH_VALUES


def is_cluster(backend: Any) -> bool:
    return hasattr(backend, "scatter") and hasattr(backend, "scheduler_info")


def check_backend(backend: Any) -> None:
    """Refuse a back end that cannot be used, before any work is done."""
    if not is_cluster(backend):
        choose_backend(backend, 0)


@contextmanager
def open_workers(backend: Any, n_threads: int, flops: float, data: Any) -> Iterator[Workers]:
    """Workers for about that many flops. `data` is the large object that the jobs share."""
    with ExitStack() as stack:
        stack.enter_context(blas_threads(1))
        if is_cluster(backend):
            from gpuperm.execution.cluster import ClusterWorkers

            yield stack.enter_context(ClusterWorkers(backend, data))
        elif (device := choose_backend(backend, flops, n_threads)).name == "cuda" or n_threads == 1:
            yield LocalWorkers(device, None, 1)
        else:
            yield LocalWorkers(device, stack.enter_context(thread_pool(n_threads)), n_threads)
