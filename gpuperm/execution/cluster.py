"""Batches on a Dask cluster. The data goes to each worker once, and each uses its own best device."""

import io
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, Self

from gpuperm.execution.backends import choose_backend
from gpuperm.execution.batches import Budget
from gpuperm.execution.machine import blas_threads
from gpuperm.execution.workers import LEAST_BATCH_VALUES, Task
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device

BATCH_SCALE = 4
"""Batches are this much longer than local ones, to hide the few milliseconds that Dask takes over each."""

WAIT_SECONDS = 30


class Parcel:
    """An object that a worker opens once. References to the run's data travel as a mark, not as a copy."""

    def __init__(self, content: Any, data: Any) -> None:
        class Packer(pickle.Pickler):
            def persistent_id(self, item: Any) -> str | None:
                return "data" if item is data and data is not None else None

        file = io.BytesIO()
        Packer(file, pickle.HIGHEST_PROTOCOL).dump(content)
        self.packed, self.content = file.getvalue(), None

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": self.packed, "content": None}

    def open(self, data: Any) -> Any:
        class Unpacker(pickle.Unpickler):
            def persistent_load(self, mark: Any) -> Any:
                return data

        if self.content is None:
            self.content = Unpacker(io.BytesIO(self.packed)).load()
        return self.content


@cache
def _best_device() -> Device:
    return choose_backend("auto", float("inf"))


def _budget() -> tuple[int, float]:
    return _best_device().batch_values, _best_device().batch_flops


def _run(task: Task, job: Parcel, data: Any, batch: tuple[Any, ...]) -> Any:
    with blas_threads(1):
        return task(_best_device(), job.open(data), *batch)


class ClusterWorkers:
    name = "dask"

    def __init__(self, client: Any, data: Any) -> None:
        self.client, self.data = client, data
        self.job: Any = None
        self.job_future = self.data_future = None
        self.futures: set[Any] = set()

    def __enter__(self) -> Self:
        try:
            self.client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise ValueError(
                f"The Dask cluster has had no worker for {WAIT_SECONDS} seconds; start one with `dask "
                "worker`."
            ) from None
        values, flops = map(min, zip(*self.client.run(_budget).values(), strict=True))
        if flops == CpuDevice.batch_flops:
            values, flops = BATCH_SCALE * values, BATCH_SCALE * flops
        self.budget = Budget(values, flops, sum(self.client.nthreads().values()))
        if self.data is not None:
            self.data_future = self._send(self.data)
        return self

    def __exit__(self, *details: Any) -> None:
        for future in (*self.futures, self.job_future, self.data_future):
            if future is not None:
                future.release()

    def _send(self, content: Any) -> Any:
        return self.client.scatter([content], broadcast=True, hash=False)[0]

    def submit(self, task: Task, job: Any, batch: tuple[Any, ...]) -> Callable[[], Any]:
        if job is not self.job:
            self.job, self.job_future = job, self._send(Parcel(job, self.data))
        future = self.client.submit(_run, task, self.job_future, self.data_future, batch, pure=False)
        self.futures.add(future)

        def wait() -> Any:
            self.futures.discard(future)
            return future.result()

        return wait

    def shrink(self) -> bool:
        self.budget = self.budget._replace(values=self.budget.values // 2)
        return self.budget.values >= LEAST_BATCH_VALUES
