"""Batches on a Dask cluster. The data goes to each worker once, and each uses its own best device."""

import io
import logging
import pickle
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, Self

from distributed import CancelledError, Client, Future, KilledWorker

from gpuperm._version import __version__
from gpuperm.execution.backends import choose_backend
from gpuperm.execution.batches import Budget
from gpuperm.execution.machine import blas_threads
from gpuperm.execution.workers import LEAST_BATCH_VALUES, Task
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device

SIZE_SCALE, WORK_SCALE = 4, 16
"""CPU batches are this much larger than local ones, to hide the milliseconds that Dask takes over each."""

CONNECT_SECONDS = 5
WAIT_SECONDS = 60
SURVEY_SECONDS = 0.5

MOST_LOSSES = 3
"""How often the data is sent again with no batch finished in between."""

_DYING = "The Dask workers keep dying, most often for lack of memory. See their logs, and --memory-limit."


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client for the command line."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ValueError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give the address "
            "that it prints."
        ) from None
    try:
        yield client
    finally:
        logging.disable(logging.ERROR)  # closing a client whose scheduler has gone logs a traceback
        client.close()
        logging.disable(logging.NOTSET)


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


def _budget(version: str) -> tuple[int, float]:
    if version != __version__:
        raise ValueError(f"A Dask worker has gpuperm {__version__}, not {version}. Install the same on all.")
    device = _best_device()
    size, work = (SIZE_SCALE, WORK_SCALE) if isinstance(device, CpuDevice) else (1, 1)
    return size * device.batch_values, work * device.batch_flops


def _need(content: Any) -> None:
    """Does nothing, but Dask brings `content` to where this runs, and keeps it until then."""


def _run(task: Task, job: Parcel, data: Any, batch: tuple[Any, ...]) -> Any:
    with blas_threads(1):
        return task(_best_device(), job.open(data), *batch)


class Delivery(NamedTuple):
    """An object on the cluster, and for each worker the tasks that bring it there and keep it there."""

    future: Future
    errands: dict[str, tuple[Future, Future]]


class ClusterWorkers:
    name = "dask"

    def __init__(self, client: Client, data: Any) -> None:
        self.client, self.data = client, data
        self.sent: dict[int, Delivery] = {}
        self.threads: dict[str, int] = {}
        self.survey_at, self.n_losses = 0.0, 0

    def __enter__(self) -> Self:
        def ask() -> list[tuple[int, float]]:
            return self.client.gather([self._on(worker, _budget, __version__) for worker in self.threads])

        self.values, self.flops = map(min, zip(*self._despite_losses(ask), strict=True))
        return self

    def __exit__(self, *details: Any) -> None:
        self.sent.clear()  # Dask frees what no future refers to

    @property
    def budget(self) -> Budget:
        return Budget(self.values, self.flops, sum(self.threads.values()))

    def shrink(self) -> bool:
        self.values //= 2
        return self.values >= LEAST_BATCH_VALUES

    def submit(self, task: Task, job: Any, batch: tuple[Any, ...]) -> Callable[[], Any]:
        def start() -> Future:
            data = None if self.data is None else self._deliver(self.data)
            return self.client.submit(_run, task, self._deliver(job), data, batch, pure=False)

        future, sent = self._despite_losses(start), self.sent

        def wait() -> Any:
            try:
                result = future.result()
            except KilledWorker:
                raise ValueError(_DYING) from None
            except CancelledError:  # Dask repeats a lost batch itself, unless the last copy of its data went
                if sent is self.sent:
                    self._forget()
                return self.submit(task, job, batch)()
            self.n_losses = 0
            return result

        return wait

    def _deliver(self, content: Any) -> Future:
        """Have `content` on every worker, for as long as it lives here."""
        if (key := id(content)) not in self.sent:
            packed = content if content is self.data else Parcel(content, self.data)
            self.sent[key] = Delivery(self.client.scatter([packed], hash=False)[0], {})
            weakref.finalize(content, self.sent.pop, key, None)
        future, errands = self.sent[key]
        # Dask's broadcast fails if a worker dies meanwhile, and its memory manager drops every copy that no
        # task waits for. So one task fetches each copy, and one that can never start waits for it.
        fetches = {worker: self._on(worker, _need, future) for worker in self.threads.keys() - errands}
        for worker, fetch in fetches.items():
            errands[worker] = fetch, self.client.submit(_need, future, resources={"never": 1}, pure=False)
        self.client.gather(list(fetches.values()))
        return future

    def _on(self, worker: str, function: Callable[..., Any], argument: Any) -> Future:
        """Run on that worker, or on another if it has gone."""
        return self.client.submit(function, argument, workers=[worker], allow_other_workers=True, pure=False)

    def _despite_losses(self, action: Callable[[], Any]) -> Any:
        while True:
            try:
                self._survey()
                return action()
            except (OSError, CancelledError, KilledWorker):
                self._forget()

    def _forget(self) -> None:
        self.sent.clear()
        self.sent, self.survey_at, self.n_losses = {}, 0.0, self.n_losses + 1

    def _survey(self) -> None:
        """Notice workers that came or went."""
        if self.client.status != "running":
            raise ValueError("The connection to the Dask scheduler is closed. Connect, and run this again.")
        if self.n_losses > MOST_LOSSES:
            raise ValueError(_DYING)
        while time.monotonic() >= self.survey_at:
            try:
                self.client.wait_for_workers(1, timeout=WAIT_SECONDS)
            except TimeoutError:
                raise ValueError(
                    f"The Dask cluster has had no worker for {WAIT_SECONDS} seconds. Start one with "
                    "`dask worker`."
                ) from None
            if threads := self.client.nthreads():
                self.threads, self.survey_at = threads, time.monotonic() + SURVEY_SECONDS
