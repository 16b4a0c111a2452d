"""Running batches on local threads, a GPU or a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Literal, Protocol

from gpuperm.execution.backends import choose_backend
from gpuperm.execution.batches import Budget
from gpuperm.execution.machine import thread_pool
from gpuperm_kernels.device import Device, Memory

Task = Callable[..., Any]
"""task(device, job, *batch). The job holds the data, and is the same for many batches."""

Work = Literal["double", "single", "host"]
"""Mostly arithmetic in float64, or in float32; or work that only a CPU can do."""

LEAST_BATCH_VALUES = 1 << 12

GPU_THREADS = 2
"""One prepares or reads a batch while the GPU works on the other's."""


class Workers(Protocol):
    name: str

    @property
    def budget(self) -> Budget: ...

    def submit(self, task: Task, job: Any, batch: tuple[Any, ...]) -> Callable[[], Any]:
        """Start a batch, and return the function that waits for its result."""

    def shrink(self) -> bool:
        """Halve the batches after one ran out of memory; False if they are as small as they get."""


class LocalWorkers:
    """`gain` enlarges the batches, for work in float32."""

    def __init__(self, device: Device, pool: ThreadPoolExecutor | None, n_threads: int, gain: float) -> None:
        self.device, self.pool, self.n_threads, self.gain = device, pool, n_threads, gain
        self.name = device.name

    @property
    def budget(self) -> Budget:
        return Budget(self.device.batch_values, self.gain * self.device.batch_flops, self.n_threads)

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


class Devices:
    """This machine's devices and their threads, for one run. They are started when first needed."""

    def __init__(self, backend: Any, n_threads: int, stack: ExitStack) -> None:
        self.backend, self.n_threads = "cpu" if is_cluster(backend) else backend, n_threads
        self._stack, self._devices = stack, dict[str, Device]()
        self._pools: dict[str, ThreadPoolExecutor | None] = {}

    def choose(self, flops: float, work: Work = "double") -> Device:
        name = "cpu" if work == "host" else self.backend
        device = choose_backend(name, flops, self.n_threads, work == "single")
        if device.name not in self._devices:
            self._stack.callback(device.release)
            self._devices[device.name], n_threads = device, self._count_threads(device)
            threads = thread_pool(n_threads, device.activate)
            self._pools[device.name] = self._stack.enter_context(threads) if n_threads > 1 else None
        return self._devices[device.name]

    def mapper(self, device: Memory) -> Callable[..., Iterator[Any]]:
        """Like `map`, on the threads that serve a chosen device."""
        return map if (pool := self._pools[device.name]) is None else pool.map

    def workers(self, flops: float, work: Work) -> LocalWorkers:
        device = self.choose(flops, work)
        gain = device.single_gain if work == "single" else 1
        return LocalWorkers(device, self._pools[device.name], self._count_threads(device), gain)

    def _count_threads(self, device: Device) -> int:
        return min(self.n_threads, GPU_THREADS) if device.name == "cuda" else self.n_threads
