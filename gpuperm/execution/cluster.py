"""Batches on a Dask cluster. The data goes to each worker once, and each uses its own best device."""

import io
import logging
import math
import os
import pickle
import socket
import sys
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple, Self

from distributed import CancelledError, Client, Future, KilledWorker, get_worker

from gpuperm._version import __version__
from gpuperm.execution.backends import choose_backend, count_gpus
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


class Seat(NamedTuple):
    """A worker's place among those that see the same GPUs, and how many threads they have in all."""

    place: int
    n_threads: int


@cache
def _device_at(seat: Seat | None) -> Device:
    """Workers take the GPUs in turn, and share their memory. One with no seat yet stays on the CPU."""
    if seat is None or not (n_gpus := count_gpus()):
        return CpuDevice()
    import cupy

    with cupy.cuda.Device(seat.place % n_gpus):
        n_sharing = math.ceil(seat.n_threads / n_gpus)
        device = choose_backend("auto", math.inf, n_sharing)
    if device.name == "cuda":
        device.batch_values //= n_sharing
        device.batch_flops /= n_sharing
    return device


def _check_version(version: str) -> None:
    if version != __version__:
        raise ValueError(f"A Dask worker has gpuperm {__version__}, not {version}. Install the same on all.")


def _site(version: str) -> tuple[str, str | None]:
    """Workers for which this is the same see the same GPUs."""
    _check_version(version)
    return socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")


def _budget(seat: Seat) -> tuple[int, float]:
    device = _device_at(seat)
    size, work = (SIZE_SCALE, WORK_SCALE) if isinstance(device, CpuDevice) else (1, 1)
    return size * device.batch_values, work * device.batch_flops


def _need(content: Any) -> None:
    """Does nothing, but Dask brings `content` to where this runs, and keeps it until then."""


def _run(
    version: str, seats: dict[str, Seat], task: Task, job: Parcel, data: Any, batch: tuple[Any, ...]
) -> Any:
    _check_version(version)  # a worker that has just joined can get a batch before it is noticed
    device = _device_at(seats.get(get_worker().address))
    device.activate()
    try:
        with blas_threads(1):
            return task(device, job.open(data), *batch)
    except MemoryError as error:
        reason = str(error)
    # A client without CuPy could not unpickle CuPy's kind of error, even as the cause of this one.
    raise MemoryError(reason)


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
        self.seats: dict[str, Seat] = {}
        self.values, self.flops = sys.maxsize, math.inf
        self.survey_at, self.n_losses, self.is_direct = 0.0, 0, True

    def __enter__(self) -> Self:
        self._despite_losses(lambda: None)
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
            work = partial(_run, __version__, self.seats)
            return self.client.submit(work, task, self._deliver(job), data, batch, pure=False)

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
            self.sent[key] = Delivery(self._scatter(packed), {})
            weakref.finalize(content, self.sent.pop, key, None)
        future, errands = self.sent[key]
        # Dask's broadcast fails if a worker dies meanwhile, and its memory manager drops every copy that no
        # task waits for. So one task fetches each copy, and one that can never start waits for it.
        fetches = {worker: self._on(worker, _need, future) for worker in self.threads.keys() - errands}
        for worker, fetch in fetches.items():
            errands[worker] = fetch, self.client.submit(_need, future, resources={"never": 1}, pure=False)
        self.client.gather(list(fetches.values()))
        return future

    def _scatter(self, content: Any) -> Future:
        """Straight to a worker; through the scheduler, which may be small, only if none can be reached."""
        try:
            return self.client.scatter([content], hash=False, direct=self.is_direct)[0]
        except OSError:
            self.is_direct = False
            raise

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
                if threads != self.threads:
                    self._seat(threads)
                self.threads, self.survey_at = threads, time.monotonic() + SURVEY_SECONDS

    def _seat(self, threads: dict[str, int]) -> None:
        """Share out the GPUs, and size the batches for the weakest worker."""
        by_site = defaultdict(list)
        sites = self.client.gather({worker: self._on(worker, _site, __version__) for worker in threads})
        for worker in sorted(threads):
            by_site[sites[worker]].append(worker)
        self.seats = {
            worker: Seat(place, sum(threads[peer] for peer in peers))
            for peers in by_site.values()
            for place, worker in enumerate(peers)
        }
        budgets = self.client.gather([self._on(worker, _budget, self.seats[worker]) for worker in threads])
        self.values, self.flops = map(min, zip((self.values, self.flops), *budgets, strict=True))
