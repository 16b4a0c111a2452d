"""One run of a test: its seed, its checkpoint, its progress bar, and the one loop over batches."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from gpuperm.data.permutations import make_seed
from gpuperm.execution.batches import Budget
from gpuperm.execution.checkpoint import Checkpoint, digest
from gpuperm.execution.machine import blas_threads, thread_count
from gpuperm.execution.progress import Progress, show_progress
from gpuperm.execution.workers import Devices, Task, Work, Workers, check_backend, is_cluster
from gpuperm.options import Options, RunOptions
from gpuperm_kernels.columns import chunk_mapper
from gpuperm_kernels.device import Device

PARALLEL_BLAS_FLOPS = 2e9

Batch = tuple[Any, ...]


class Run:
    def __init__(self, options: RunOptions, progress: Progress, stack: ExitStack) -> None:
        check_backend(options.backend)
        self.backend, self.n_threads, self.progress = options.backend, thread_count(options.n_jobs), progress
        self.devices = Devices(self.backend, self.n_threads, stack)
        self.checkpoint = Checkpoint(options.checkpoint)
        begun_with = self.checkpoint.header.get("seed")
        self.seed = make_seed(begun_with if options.random_state is None else options.random_state)
        self.notes: tuple[str, ...] = ()

    def as_begun[SomeOptions: Options](self, options: SomeOptions) -> SomeOptions:
        """Options left at their defaults go back to those with which an older checkpoint began."""
        earlier = self.checkpoint.header.get("earlier_defaults", {})
        changed = (
            {
                option.name: earlier[option.name]
                for option in fields(options)
                if getattr(options, option.name) == option.default != earlier.get(option.name, option.default)
            }
            if earlier
            else {}
        )
        if changed:
            settings = ", ".join(f"{name}={value!r}" for name, value in earlier.items())
            self.notes = (
                "The defaults have changed since this checkpoint was begun. The run went on with the "
                f"settings it began with ({settings}); start without the checkpoint to get today's.",
            )
        return replace(options, **changed)

    def claim(
        self,
        settings: dict[str, Any],
        count: int | None,
        data: Iterable[np.ndarray],
        earlier: Iterable[np.ndarray] | None,
    ) -> None:
        """Tie the checkpoint, if there is one, to these settings and this data.

        `earlier` is the data as format 1 digested it, for a design that it tested by another rule.
        """
        earlier_data = None if earlier is None else partial(digest, earlier)
        self.checkpoint.claim(
            self.seed, json.loads(json.dumps(settings)), partial(digest, data), count, earlier_data
        )
        if self.checkpoint.header.get("recounted"):
            self.notes += (
                "This design is now tested by a better rule than when the checkpoint was begun. The seed was "
                "kept, but none of the earlier counts still applied, so all were made again.",
            )

    @contextmanager
    def factoring(self, shape: tuple[int, ...], n_matrices: int = 1) -> Iterator[Device]:
        """Gives the device that factors so many matrices of that shape, and sets the BLAS threads.

        A GPU, or a second thread, only slows a small one down.
        """
        flops = max(shape) * min(shape) ** 2
        is_large = flops > PARALLEL_BLAS_FLOPS
        with blas_threads(self.n_threads if is_large else 1):
            yield self.devices.choose(n_matrices * flops, "double" if is_large else "host")

    @contextmanager
    def computing(self, flops: float, data: Any) -> Iterator[None]:
        """Open workers for about that many flops. `data` is the large object that their jobs share.

        `workers` are a GPU's if it did any of the work.
        """
        with ExitStack() as stack:
            stack.enter_context(blas_threads(1))
            if is_cluster(self.backend):
                from gpuperm.execution.cluster import ClusterWorkers

                cluster = stack.enter_context(ClusterWorkers(self.backend, data))
                self._workers_for: Callable[[Work], Workers] = lambda work: cluster
            else:
                self._workers_for = cache(partial(self.devices.workers, flops))
            self.workers: Workers = self._workers_for("double")
            stack.enter_context(self.checkpoint.keeping_work())
            yield

    def compute(
        self,
        task: Task,
        job: Any,
        remaining: Callable[[Budget], Iterable[Batch]],
        record: Callable[..., int],
        work: Work = "double",
    ) -> None:
        """Run ``task(device, job, *batch)`` for the `remaining` batches, and record the results in order.

        ``record(result, *batch)`` changes the checkpoint's sections, and returns the progress made. When
        memory runs out, what remains is cut anew into smaller batches.
        """
        if (workers := self._workers_for(work)).name == "cuda":
            self.workers = workers
        while True:
            try:
                for batch, result in _in_order(workers, task, job, remaining(workers.budget)):
                    with self.checkpoint.changing():
                        done = record(result, *batch)
                    self.progress.advance(done)
                return
            except MemoryError as error:
                if not workers.shrink():
                    raise ValueError(f"Even the smallest batch does not fit in memory ({error}).") from None


def _in_order(
    workers: Workers, task: Task, job: Any, batches: Iterable[Batch]
) -> Iterator[tuple[Batch, Any]]:
    """Only a few batches are in flight, so memory does not grow with their number."""
    pending: deque[tuple[Batch, Callable[[], Any]]] = deque()
    for batch in batches:
        pending.append((batch, workers.submit(task, job, batch)))
        if len(pending) > 2 * workers.budget.n_workers:
            yield pending[0][0], pending.popleft()[1]()
    while pending:
        yield pending[0][0], pending.popleft()[1]()


@contextmanager
def open_run(options: RunOptions) -> Iterator[Run]:
    with show_progress(options.progress) as progress, ExitStack() as stack:
        run = Run(options, progress, stack)
        host = run.devices.choose(0, "host")
        stack.callback(chunk_mapper.reset, chunk_mapper.set(run.devices.mapper(host)))
        yield run
